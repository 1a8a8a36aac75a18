"""Decision trees in NumPy and Numba. The engine knows nothing of files, HTTP or pydantic."""
