"""Shaping a tree by hand: the splits that a node could have, and edits to it."""
