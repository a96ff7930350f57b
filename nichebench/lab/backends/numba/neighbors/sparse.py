"""The neighbor index for a population in which few pairs are near: a list of those pairs."""

from functools import cached_property

import numpy as np
from numpy import float32

from ..codegen.compiler import jit_kernel
from ..codegen.layout import BLOCK_SIZE, round_up
from ..codegen.pair_tiles import sum_squares
from ..codegen.pointers import get_pointer
from .dense import FIXED_POINT_ONE, compute_sharing, count_next_panels
from .prefilter import widen_squared_radius


class SparseNeighborIndex:
    """An index with the interface of `DenseNeighborIndex`. `candidate_pairs` (pairs, 2) has the larger index first."""

    def __init__(self, population: np.ndarray, columns: np.ndarray, radius: float, candidate_pairs: np.ndarray) -> None:
        self._individual_count, self._radius = len(population), radius
        squared_distances = np.empty(len(candidate_pairs), float32)
        scratch = np.zeros((2, round_up(len(columns), BLOCK_SIZE)), float32)
        _measure_pairs(squared_distances, candidate_pairs, population, columns, widen_squared_radius(radius), scratch)
        is_near = squared_distances.astype(float) < radius * radius
        self._pairs, self._squared_distances = candidate_pairs[is_near], squared_distances[is_near]

    def find_neighbors(self, individual: int) -> np.ndarray:
        offsets, neighbors = self._adjacency
        return neighbors[offsets[individual] : offsets[individual + 1]]

    def compute_niche_counts(self, alpha: float, earlier_only: bool = False) -> np.ndarray:
        sums = np.zeros(self._individual_count, np.int64)
        _add_sharing(sums, self._pairs, self._squared_distances, self._radius, float(alpha), not earlier_only)
        return 1 + sums / FIXED_POINT_ONE

    def compute_cleared_mask(self, capacity: int) -> np.ndarray:
        vacancies = np.full(self._individual_count, min(capacity, self._individual_count) - 1, np.int64)
        _clear_niches(vacancies, self._pairs[np.lexsort(self._pairs.T[::-1])])
        return vacancies < 0

    @cached_property
    def _adjacency(self) -> tuple[list[int], np.ndarray]:
        """The offset of each individual's neighbors, and all neighbors: compressed sparse rows."""
        later, earlier = self._pairs.T
        count = self._individual_count
        diagonal_keys = np.arange(count) * (count + 1)
        keys = np.sort(np.concatenate([later * count + earlier, earlier * count + later, diagonal_keys]))
        return keys.searchsorted(np.arange(count + 1) * count).tolist(), keys % count


@jit_kernel
def _measure_pairs(
    squared_distances: np.ndarray,
    pairs: np.ndarray,
    population: np.ndarray,
    columns: np.ndarray,
    cutoff: np.float32,
    scratch: np.ndarray,
) -> None:
    """Set each pair's squared distance, summed as the dense index does; or any value of at least `cutoff`."""
    dimension, panel_count = len(columns), scratch.shape[1] // BLOCK_SIZE
    column_order = get_pointer(columns, 0)
    differences, sorted_differences = get_pointer(scratch, 0), get_pointer(scratch, scratch.shape[1])
    for i in range(len(pairs)):
        a, b = get_pointer(population, pairs[i, 0] * dimension), get_pointer(population, pairs[i, 1] * dimension)
        for k in range(dimension):
            differences[k] = a[k] - b[k]
        # Sorting the differences is the slow part, and this sum rules out most candidates without it.
        total = sum_squares(differences, panel_count)
        if 0 < total < cutoff:
            for k in range(dimension):
                sorted_differences[k] = differences[column_order[k]]
            total, summed_count = float32(0), 0
            while summed_count < panel_count:
                next_count = count_next_panels(summed_count, panel_count)
                total += sum_squares(get_pointer(sorted_differences, summed_count * BLOCK_SIZE), next_count)
                summed_count += next_count
        squared_distances[i] = total


@jit_kernel
def _add_sharing(
    sums: np.ndarray, pairs: np.ndarray, squared_distances: np.ndarray, radius: float, alpha: float, is_symmetric: bool
) -> None:
    for i in range(len(pairs)):
        sharing = compute_sharing(squared_distances[i], radius, alpha)
        sums[pairs[i, 0]] += sharing
        sums[pairs[i, 1]] += sharing * is_symmetric


@jit_kernel
def _clear_niches(vacancies: np.ndarray, sorted_pairs: np.ndarray) -> None:
    """Update vacancies[b], the number of individuals that b's niche still admits. It becomes -1 if b is cleared."""
    for i in range(len(sorted_pairs)):
        a, b = sorted_pairs[i, 0], sorted_pairs[i, 1]
        if vacancies[a] >= 0 and vacancies[b] == 0:
            vacancies[a] = -1
        elif vacancies[a] >= 0 and vacancies[b] > 0:
            vacancies[b] -= 1
