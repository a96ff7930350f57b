"""Builds the index of which individuals lie within a radius of each other.

Distances come from differences, never from a Gram matrix, so clones are exactly 0 apart. The parameters that vary most
are summed first. The dense and the sparse index sum in the same order, so the choice between them changes no bit.
"""

import numpy as np
from numpy import float32

from ..codegen.compiler import jit_kernel
from ..codegen.layout import to_kernel_array
from ..codegen.pointers import get_pointer
from .dense import DenseNeighborIndex
from .prefilter import find_candidates
from .sparse import SparseNeighborIndex

MIN_PREFILTER_EXTENT = 256  # the population size or dimension from which the prefilter saves time
PREFILTER_COLUMN_COUNT = 63
MAX_PAIRS_PER_INDIVIDUAL = 8  # with more candidates, tiles of pairs are faster than single pairs
VARIANCE_SAMPLE_SIZE = 32


def build_neighbor_index(population: np.ndarray, radius: float) -> DenseNeighborIndex | SparseNeighborIndex:
    """Return the index of `population` (n, dimension). An individual with a non-finite parameter has no neighbor."""
    population, radius = to_kernel_array(population), float(radius)
    count = len(population)
    columns = _sort_columns_by_variance(population)
    if not count or max(population.shape) < MIN_PREFILTER_EXTENT:
        return DenseNeighborIndex(population, columns, radius, np.arange(count))
    candidates = find_candidates(population, columns[:PREFILTER_COLUMN_COUNT], radius, MAX_PAIRS_PER_INDIVIDUAL * count)
    if candidates.pairs is None:
        return DenseNeighborIndex(population, columns, radius, candidates.individuals)
    return SparseNeighborIndex(population, columns, radius, candidates.pairs)


def _sort_columns_by_variance(population: np.ndarray) -> np.ndarray:
    """Return the column indices by descending variance, with NaN last and ties by index."""
    dimension = population.shape[1]
    keys = np.empty(dimension, np.int64)
    row_step = max(1, len(population) // VARIANCE_SAMPLE_SIZE)
    _fill_sort_keys(keys, population, row_step, *np.zeros((2, dimension), float32))
    keys.sort()
    return keys & 0xFFFFFFFF


@jit_kernel
def _fill_sort_keys(
    keys: np.ndarray, population: np.ndarray, row_step: int, means: np.ndarray, squared_deviations: np.ndarray
) -> None:
    """Pack each column's variance over every `row_step`th row, and its index, into one integer."""
    dimension, row_count = len(keys), float32((len(population) + row_step - 1) // row_step)
    mean, squared_deviation = get_pointer(means, 0), get_pointer(squared_deviations, 0)
    for i in range(0, len(population), row_step):
        row = get_pointer(population, i * dimension)
        for k in range(dimension):
            mean[k] += row[k]
    for k in range(dimension):
        mean[k] /= row_count
    for i in range(0, len(population), row_step):
        row = get_pointer(population, i * dimension)
        for k in range(dimension):
            squared_deviation[k] += (row[k] - mean[k]) * (row[k] - mean[k])
    for k in range(dimension):
        variance = float32(squared_deviation[k] / row_count)
        keys[k] = ((-np.int64(variance.view(np.int32)) if variance == variance else 1) << 32) + k
