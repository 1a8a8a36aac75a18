"""Checks of how far a model can be trusted: leaks, drift, importance, refits and stability."""
