"""Operations that account for a version."""
