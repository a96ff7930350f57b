"""Survivor selection operators."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .... import validation
from ...niching.base import argsort_by_score
from .index_validation import validate_indices


class Replacement(ABC):
    """Base class of survivor selection operators. Implement `survivors`."""

    @abstractmethod
    def survivors(self, scores: np.ndarray, losses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return (n,) survivor indices into 2n individuals: the old population, then its offspring.

        Args:
            scores: The (2n,) scores after niching. Lower is better.
            losses: The (2n,) losses before niching.
            rng: The source of all random numbers.
        """


@dataclass(frozen=True)
class Plus(Replacement):
    """Plus selection: the best half of the old population and its offspring together survives."""

    def survivors(self, scores: np.ndarray, losses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return argsort_by_score(scores, losses)[: len(scores) // 2]


@dataclass(frozen=True)
class Generational(Replacement):
    """Generational replacement: the offspring survive, except that the best `elite` old individuals replace the worst.

    Raises:
        ValueError: If `elite` is negative; and during a run, if it is not below the population size.
    """

    elite: int = 1

    def __post_init__(self) -> None:
        validation.require_integer("elite", self.elite, minimum=0)

    def survivors(self, scores: np.ndarray, losses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        count = len(scores) // 2
        validation.require_integer("elite", self.elite, minimum=0, maximum=count - 1)
        elite_indices = np.argsort(losses[:count], kind="stable")[: self.elite]
        offspring_indices = count + argsort_by_score(scores[count:], losses[count:])
        return np.concatenate([elite_indices, offspring_indices[: count - self.elite]])


def select_survivors(
    replacement: Replacement, scores: np.ndarray, losses: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Call `replacement.survivors`, and return its validated indices."""
    indices = replacement.survivors(scores, losses, rng)
    return validate_indices(
        replacement, "survivors", indices, expected_count=len(scores) // 2, candidate_count=len(scores)
    )
