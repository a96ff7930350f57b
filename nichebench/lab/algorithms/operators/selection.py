"""Parent selection operators."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .... import validation
from ...niching.base import argsort_by_score
from .index_validation import validate_indices


class Selection(ABC):
    """Base class of parent selection operators. Implement `parents`."""

    @abstractmethod
    def parents(self, scores: np.ndarray, losses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return (n,) parent indices, of which consecutive pairs mate.

        Args:
            scores: The (n,) scores after niching. Lower is better.
            losses: The (n,) losses before niching. Lower is better, also if the function is maximized.
            rng: The source of all random numbers.
        """


@dataclass(frozen=True)
class Tournament(Selection):
    """Tournament selection: each parent is the best of `size` random individuals. Size 1 has no selection pressure.

    Raises:
        ValueError: If `size` is below 1.
    """

    size: int = 2

    def __post_init__(self) -> None:
        validation.require_integer("size", self.size)

    def parents(self, scores: np.ndarray, losses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        winner_ranks = rng.integers(len(scores), size=(self.size, len(scores))).min(axis=0)
        return argsort_by_score(scores, losses)[winner_ranks]


@dataclass(frozen=True)
class Proportional(Selection):
    """Stochastic universal sampling (Baker 1987), with fitness proportional to 1 / score.

    If any score is not positive, fitness is the difference to the worst finite score instead.
    """

    def parents(self, scores: np.ndarray, losses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        count = len(scores)
        is_finite = np.isfinite(scores)
        if not is_finite.any():
            return rng.permutation(count)
        best_score, worst_score = scores[is_finite].min(), scores[is_finite].max()
        fitness: np.ndarray | int
        if best_score == worst_score:
            fitness = 1
        elif best_score > 0:
            fitness = best_score / scores
        else:
            fitness = worst_score - scores
        cumulative_fitness = np.where(is_finite, fitness, 0).cumsum()
        pointers = (rng.random() + np.arange(count)) * (cumulative_fitness[-1] / count)
        return rng.permutation(np.minimum(cumulative_fitness.searchsorted(pointers, "right"), count - 1))


def select_parents(
    selection: Selection, scores: np.ndarray, losses: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Call `selection.parents`, and return its validated indices."""
    indices = selection.parents(scores, losses, rng)
    return validate_indices(selection, "parents", indices, expected_count=len(scores), candidate_count=len(scores))
