"""The two backends that compute networks: compiled Numba kernels and torch."""
