"""Editing a tree by hand."""
