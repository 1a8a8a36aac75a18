"""Pruning, shrinking and constraining a grown tree into the one that is served."""
