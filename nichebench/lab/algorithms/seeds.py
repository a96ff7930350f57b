"""Seeds for the random number generators of the compiled kernels."""

import numpy as np


def draw_seeds(rng: np.random.Generator, count: int) -> np.ndarray:
    """Return `count` uint64 seeds from `rng`."""
    return np.asarray(rng.bit_generator.random_raw(count), np.uint64)
