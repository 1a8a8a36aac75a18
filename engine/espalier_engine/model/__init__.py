"""Models: trees with their schema and their decision rule."""
