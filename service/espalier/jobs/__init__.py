"""Operations that run apart from the server."""
