"""The index of which individuals of a population lie within a radius of each other."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from ..backends import numba as kernels
from .distances import Metric, MetricNeighborIndex


class NeighborIndex:
    """The neighbor relation among the finite individuals of a population.

    An individual with a non-finite loss or weight is excluded, so it contributes to no niche count.

    Attributes:
        finite_indices: The population indices of the finite individuals, in ascending order.
        backend: Answers the neighbor queries. Its indices are positions in `finite_indices`.
    """

    def __init__(self, population: ArrayLike, losses: ArrayLike, radius: float, metric: Metric | None = None) -> None:
        population = np.asarray(population)
        losses = np.asarray(losses, float)
        if population.ndim != 2 or losses.shape != population.shape[:1]:
            raise ValueError(f"population must be (n, size) and losses (n,), not {population.shape} and {losses.shape}")
        if population.dtype != np.float32 and len(losses) and not metric:
            # The kernels use float32, so center on the best individual to keep the precision of the differences.
            with np.errstate(all="ignore"):
                origin = np.nan_to_num(population[np.argsort(losses)[0]].astype(float), posinf=0, neginf=0)
                population = (population - origin).astype(np.float32)
        self._population_size = len(losses)
        self.finite_indices = np.flatnonzero(np.isfinite(losses) & kernels.compute_finite_mask(population))
        if len(self.finite_indices) < self._population_size:
            population = population[self.finite_indices]
        self.backend = (
            MetricNeighborIndex(population, radius, metric)
            if metric
            else kernels.build_neighbor_index(population, radius)
        )
        self._loss_order = np.argsort(losses[self.finite_indices], kind="stable")

    def iterate_peaks(self, candidate_count: int | None = None) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each peak, best first, with its neighbors. All are positions in `finite_indices`.

        This is dynamic peak identification (Miller and Shaw 1996; Algorithm 1 of Sun 2024). If `candidate_count` is
        given, only the population's first `candidate_count` individuals can be peaks.
        """
        is_excluded = self.finite_indices >= (self._population_size if candidate_count is None else candidate_count)
        for individual in self._loss_order.tolist():
            if not is_excluded[individual]:
                neighbors = self.backend.find_neighbors(individual)
                is_excluded[neighbors] = True
                yield individual, neighbors

    def expand_counts(self, finite_counts: np.ndarray) -> np.ndarray:
        """Return the niche counts of the whole population, with 1 for each non-finite individual."""
        counts = np.ones(self._population_size)
        counts[self.finite_indices] = finite_counts
        return counts
