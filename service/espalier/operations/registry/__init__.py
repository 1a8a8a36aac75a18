"""Operations that read what is stored, and move aliases."""
