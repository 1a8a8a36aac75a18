"""The weakest-link path, and choosing a tree from it."""
