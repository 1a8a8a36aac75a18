"""Assembling and running a server."""
