"""From a dataset to a tree."""
