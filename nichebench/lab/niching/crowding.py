"""Deterministic crowding (Mahfoud 1992)."""

from dataclasses import dataclass

import numpy as np

from .distance_based import DistanceNiching
from .distances import compute_row_distances


@dataclass(frozen=True)
class Crowding(DistanceNiching):
    """Deterministic crowding: every individual mates once, and an offspring replaces its nearer parent if it is better.

    Args:
        distance: As for `Sharing`. The default is "box" on a bounded task, and otherwise "euclidean".
    """

    def parents(self, population: np.ndarray, losses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(len(losses))

    def survivors(
        self, population: np.ndarray, losses: np.ndarray, parents: np.ndarray, separately: bool
    ) -> np.ndarray:
        count = len(parents)
        indices = np.arange(count)
        mate_indices = np.minimum(indices ^ 1, count - 1)
        parent_positions = population[parents]
        offspring_positions = population[count:]
        with np.errstate(all="ignore"):
            direct = compute_row_distances(parent_positions, offspring_positions[indices], self.metric)
            swapped = compute_row_distances(parent_positions, offspring_positions[mate_indices], self.metric)
            is_swap_nearer = swapped + swapped[mate_indices] < direct + direct[mate_indices]
        competitors = count + np.where(is_swap_nearer, mate_indices, indices)
        return np.where(losses[competitors] < losses[parents], competitors, parents)
