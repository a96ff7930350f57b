"""The adapter between an algorithm and its niching method."""

import numpy as np

from .base import Niching, argsort_by_score
from .crowding import Crowding
from .distance_based import DistanceNiching
from .distances import SearchSpace
from .sharing import SharingBase
from .subclass_checks import find_overridden_methods


class NichingContext:
    """Applies a niching method to the individuals of one run.

    The method receives their positions and, on a bounded task, rank-based losses in place of the raw ones.

    Args:
        niching: The method, or None for selection without niching.
        space: The run's objective.
        population_size: The number of individuals that survive a generation.
    """

    def __init__(self, niching: Niching | None, space: SearchSpace, population_size: int) -> None:
        self._niching = niching or Niching()
        self._space = space
        self._population_size = population_size
        may_read_losses = find_overridden_methods(self._niching, Niching, "scores", "parents", "survivors")
        self._uses_ranks = space.box is not None and (isinstance(niching, DistanceNiching) or not may_read_losses)

    def select_parents(self, population: np.ndarray, losses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the parent indices that `Niching.parents` selects."""
        if type(self._niching) is Crowding:  # it ignores the positions here, and they may be expensive
            return self._niching.parents(population, losses, rng)
        return self._niching.parents(*self._transform_inputs(population, losses), rng)

    def compute_scores(self, population: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """Return the (n,) scores for parent selection."""
        return self._niching.checked_scores(*self._transform_inputs(population, losses))

    def compute_survival_scores(self, population: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """Return the (n,) scores for survivor selection.

        Truncation by shared scores removes a crowded niche entirely. So on a bounded task, only better individuals
        contribute to a niche count.
        """
        if not self._counts_only_better_individuals:
            return self.compute_scores(population, losses)
        assert isinstance(self._niching, SharingBase)
        positions, rank_losses = self._transform_inputs(population, losses)
        order = np.argsort(rank_losses, kind="stable")
        counts = np.empty(len(rank_losses))
        counts[order] = self._niching.compute_prefix_counts(positions[order], rank_losses[order])
        return rank_losses * counts

    def select_survivors(
        self, population: np.ndarray, losses: np.ndarray, parents: np.ndarray, separately: bool
    ) -> np.ndarray:
        """Return the survivor indices that `Niching.survivors` selects."""
        return self._niching.survivors(*self._transform_inputs(population, losses), parents, separately)

    def select_es_survivors(self, population: np.ndarray, losses: np.ndarray, parent_count: int) -> np.ndarray:
        """Return the survivor indices into an ES's `parent_count` parents followed by their offspring."""
        if self._counts_only_better_individuals:
            return argsort_by_score(self.compute_survival_scores(population, losses), losses)[: self._population_size]
        positions, transformed_losses = self._transform_inputs(population, losses)
        return self._niching.es_survivors(positions, transformed_losses, parent_count, self._population_size)

    @property
    def _counts_only_better_individuals(self) -> bool:
        return self._uses_ranks and isinstance(self._niching, SharingBase) and self._niching.has_built_in_scores

    def _transform_inputs(self, population: np.ndarray, losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions and the losses that the niching method receives."""
        if isinstance(self._niching, DistanceNiching):
            population = self._niching.compute_positions(population, self._space, self._population_size)
        return population, _to_rank_losses(losses) if self._uses_ranks else losses


def selects_by_raw_loss(niching: Niching | None) -> bool:
    """Return whether an offspring can survive only by having a lower raw loss than some old individual."""
    return niching is None or type(niching) is Crowding


def _to_rank_losses(losses: np.ndarray) -> np.ndarray:
    """Return 1 / fitness, where fitness is the fraction of individuals whose loss is not lower.

    The result is invariant to shifting and to scaling the losses.
    """
    not_lower_counts = len(losses) - np.sort(losses).searchsorted(losses)
    return np.where(losses < np.inf, len(losses) / not_lower_counts, np.inf)
