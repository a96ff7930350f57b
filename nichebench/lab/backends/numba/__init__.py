"""Compiled numerical kernels on NumPy arrays. Numba is imported when the first kernel is accessed.

Every kernel gives the same bits for any thread count and vector width: sums run in a fixed order over
16 logical lanes, no operation is reassociated, and the choice of a kernel never depends on the CPU.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
