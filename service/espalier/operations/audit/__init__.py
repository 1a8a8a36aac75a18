"""Operations that evaluate, diagnose and compare versions."""
