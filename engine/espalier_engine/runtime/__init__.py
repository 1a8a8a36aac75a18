"""How kernels are compiled, cached and put on threads."""
