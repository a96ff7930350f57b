"""Detects the individuals that have a non-finite parameter."""

import numpy as np

from ..codegen.compiler import jit_kernel
from ..codegen.layout import to_kernel_array
from ..codegen.pointers import get_pointer
from ..codegen.threads import run_on_row_slices

MAGNITUDE_MASK, INFINITY_BITS = 0x7FFFFFFF, 0x7F800000  # of a float32


def compute_finite_mask(population: np.ndarray) -> np.ndarray:
    """Return whether each row of `population` (n, dimension) is entirely finite in float32."""
    population = to_kernel_array(population)
    is_finite = np.empty(len(population), np.bool_)

    def check_rows(rows: slice) -> None:
        _fill_finite_mask(is_finite[rows], population[rows])

    run_on_row_slices(check_rows, len(population), cost=population.size * 8)
    return is_finite


@jit_kernel
def _fill_finite_mask(is_finite: np.ndarray, population: np.ndarray) -> None:
    dimension = population.shape[1]
    for i in range(len(is_finite)):
        individual, max_bits = get_pointer(population, i * dimension), np.int32(0)
        for k in range(dimension):  # as integers, infinity and NaN exceed every finite magnitude
            max_bits = np.int32(max(max_bits, np.int32(np.float32(individual[k]).view(np.int32) & MAGNITUDE_MASK)))
        is_finite[i] = max_bits < INFINITY_BITS
