"""Espalier's engine: it grows, prunes, scores and explains trees, with NumPy and Numba alone."""
