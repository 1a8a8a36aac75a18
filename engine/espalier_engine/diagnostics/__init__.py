"""Checks of how far a model can be trusted: drift, importance, refits and stability."""
