"""Operations that predict and explain rows."""
