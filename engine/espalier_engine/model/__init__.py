"""Trees with their schema, and how they decide."""
