"""Clearing (Pétrowski 1996)."""

from dataclasses import dataclass

import numpy as np

from ... import validation
from .distance_based import RadiusNiching


@dataclass(frozen=True)
class Clearing(RadiusNiching):
    """Clearing: the best `capacity` individuals of each niche keep their fitness, and the others get zero fitness.

    Args:
        radius: As for `Sharing`.
        capacity: The maximum number of individuals in a niche that keep their fitness.
        distance: As for `Sharing`.

    Raises:
        ValueError: If `radius` or `capacity` is not positive.
    """

    capacity: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        validation.require_integer("capacity", self.capacity)

    def scores(self, population: np.ndarray, losses: np.ndarray) -> np.ndarray:
        order = np.argsort(losses, kind="stable")
        index = self._build_index(population[order], losses[order])
        winners = order[index.finite_indices[~index.backend.compute_cleared_mask(self.capacity)]]
        scores = np.full(len(losses), np.inf)
        scores[winners] = losses[winners]
        return scores
