"""Fitness sharing and dynamic fitness sharing, with the equation numbers of Sun 2024."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ... import validation
from .base import argsort_by_score
from .distance_based import RadiusNiching
from .subclass_checks import find_overridden_methods


class SharingBase(RadiusNiching, ABC):
    """Base class of the fitness sharing methods."""

    @abstractmethod
    def compute_prefix_counts(self, population: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """Return niche counts to which no later individual contributes, for a population that is sorted best first."""

    @property
    def has_built_in_scores(self) -> bool:
        """Whether no subclass overrides `counts` or `scores`."""
        built_in_class = Sharing if isinstance(self, Sharing) else DynamicSharing
        return not find_overridden_methods(self, built_in_class, "counts", "scores")


@dataclass(frozen=True)
class Sharing(SharingBase):
    """Fitness sharing among individuals closer than `radius` (Goldberg and Richardson 1987).

    Args:
        radius: The niche radius. The default is 5; on a bounded task, it is derived from the bounds and the
            population size.
        alpha: The exponent of the distance in the sharing function.
        distance: "euclidean", in the variables' units; "box", in fractions of their ranges; "outputs", the root mean
            square difference of two networks' outputs; or any f(a, b). With a radius, the default is "euclidean".

    Raises:
        ValueError: If `radius` or `alpha` is not positive; and during a run without bounds, if a loss is negative.
    """

    alpha: float = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        validation.require_positive("alpha", self.alpha)

    def counts(self, population: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """Return the (n,) niche counts (Sun 2024, equations 3 and 4)."""
        index = self._build_index(population, losses)
        return index.expand_counts(index.backend.compute_niche_counts(self.alpha))

    def compute_prefix_counts(self, population: np.ndarray, losses: np.ndarray) -> np.ndarray:
        index = self._build_index(population, losses)
        return index.expand_counts(index.backend.compute_niche_counts(self.alpha, earlier_only=True))


@dataclass(frozen=True)
class DynamicSharing(SharingBase):
    """Dynamic fitness sharing (Miller and Shaw 1996).

    The niche count of an individual near one of the best `niches` peaks is the size of that peak's niche.

    Args:
        radius: As for `Sharing`.
        niches: The maximum number of peaks. Individuals near none of them get the niche counts of `Sharing`.
        alpha: The exponent of the distance in the sharing function.
        distance: As for `Sharing`.

    Raises:
        ValueError: If `radius`, `niches` or `alpha` is not positive; and during a run without bounds, if a loss is
            negative.
    """

    niches: int = 50
    alpha: float = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        validation.require_integer("niches", self.niches)
        validation.require_positive("alpha", self.alpha)

    def counts(self, population: np.ndarray, losses: np.ndarray, among: int | None = None) -> np.ndarray:
        """Return the (n,) niche counts (Sun 2024, equation 6).

        An individual near several peaks belongs to the best one, and contributes to the niche size of each. If `among`
        is given, only the first `among` individuals can be peaks.
        """
        return self._compute_counts(population, losses, candidate_count=among, earlier_only=False)

    def compute_prefix_counts(self, population: np.ndarray, losses: np.ndarray) -> np.ndarray:
        return self._compute_counts(population, losses, candidate_count=None, earlier_only=True)

    def es_survivors(self, population: np.ndarray, losses: np.ndarray, old: int, keep: int) -> np.ndarray:
        """Return (keep,) survivor indices. As in the thesis's ES, only the `old` parents can be peaks."""
        if not self.has_built_in_scores:
            return super().es_survivors(population, losses, old, keep)
        counts = self.counts(population, losses, among=old or None)
        return argsort_by_score(self._apply_counts(losses, counts), losses)[:keep]

    def _compute_counts(
        self, population: np.ndarray, losses: np.ndarray, candidate_count: int | None, earlier_only: bool
    ) -> np.ndarray:
        index = self._build_index(population, losses)
        counts = np.zeros(len(index.finite_indices))
        for peak, neighbors in islice(index.iterate_peaks(candidate_count), self.niches):
            if len(neighbors) == 1:  # the common case, for which array operations are slow
                counts[peak] = 1
                continue
            unassigned = neighbors[counts[neighbors] == 0]
            counts[unassigned] = np.arange(1, len(unassigned) + 1) if earlier_only else len(neighbors)
        if not counts.all():
            counts = np.where(counts > 0, counts, index.backend.compute_niche_counts(self.alpha, earlier_only))
        return index.expand_counts(counts)
