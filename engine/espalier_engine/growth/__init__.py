"""Growing a tree."""
