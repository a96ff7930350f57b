"""Specializes kernels for small batches, which fill only the first vectors of a block.

`ActiveVectors` is a tuple with one item per vector in use. Its length is part of its Numba type, so each function that
takes one is compiled for that length. The other vectors would add only zeros to a gradient, so no bit changes.
"""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from .compiler import jit_kernel
from .layout import LANE_COUNT, VECTORS_PER_BLOCK

ActiveVectors = tuple[np.int8, ...]

ALL_VECTORS: ActiveVectors = (np.int8(0),) * VECTORS_PER_BLOCK


def get_active_vectors(batch_size: int) -> ActiveVectors:
    """Return one, two or all vectors: the fewest that hold `batch_size` samples."""
    return next((ALL_VECTORS[:count] for count in (1, 2) if batch_size <= count * LANE_COUNT), ALL_VECTORS)


def jit_kernel_per_vector_count(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function`, whose last argument is an `ActiveVectors`, as a separate kernel per length, on first use."""

    @functools.cache
    def get_kernel(vector_count: int) -> Any:
        copy = FunctionType(function.__code__, function.__globals__)
        copy.__qualname__ = f"{function.__qualname__}_{vector_count}"  # names its files in the cache
        return jit_kernel(copy)

    return lambda *arguments: get_kernel(len(arguments[-1]))(*arguments)
