"""The check that a run's vectors fit in memory, before they are allocated."""

import numpy as np
from numpy.typing import DTypeLike

from ...execution import resources

OVERHEAD_BYTES_PER_VECTOR = 64


def require_memory(argument_name: str, vector_count: int, dimension: int, dtype: DTypeLike) -> None:
    """Raise a ValueError that names `argument_name` if `vector_count` vectors exceed the memory limit."""
    required_bytes = vector_count * (np.dtype(dtype).itemsize * dimension + OVERHEAD_BYTES_PER_VECTOR)
    limit_bytes = resources.get_memory_limit()
    if required_bytes > limit_bytes:
        raise ValueError(
            f"{argument_name} is too large: with {dimension:,} parameters the run needs about "
            f"{required_bytes / 1e9:,.1f} GB, but the memory limit is {limit_bytes / 1e9:,.1f} GB"
        )
