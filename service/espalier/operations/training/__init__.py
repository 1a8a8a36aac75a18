"""Operations that make a version."""
