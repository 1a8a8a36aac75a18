"""A tree as flat arrays."""
