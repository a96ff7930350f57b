"""The base class of niching methods. Its default implementations select without niching."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import validation
from .subclass_checks import find_overridden_methods, validate_result_shape

ELITE_FRACTION = 0.4  # of the population, which is eligible as parents


class Niching:
    """Base class of niching methods. Override `counts`; or `scores`; or `parents` and `survivors`.

    `population` has shape (n, size). `losses` has shape (n,), with +inf for a diverged individual.
    """

    def counts(self, population: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """Return the (n,) niche counts, by which the losses are multiplied."""
        return np.ones(len(losses))

    def scores(self, population: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """Return the (n,) scores that selection uses. Lower is better."""
        if not find_overridden_methods(self, Niching, "counts"):
            return losses
        return self._apply_counts(losses, self.counts(population, losses))

    def parents(self, population: np.ndarray, losses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return (n,) parent indices, of which consecutive pairs mate.

        The default is roulette-wheel selection among the best 40% (Sun 2024, section 3.2.3).
        """
        scores = self.checked_scores(population, losses)
        elite = argsort_by_score(scores, losses)[: max(1, int(ELITE_FRACTION * len(scores)))]
        best_score, worst_score = scores[elite[0]], scores[elite[-1]]
        if best_score in (worst_score, 0):  # all weights would be 0, or the best fitness would be infinite
            return rng.choice(np.flatnonzero(scores == best_score), len(scores))
        if best_score > 0:
            fitness = best_score / scores[elite]  # 1 / loss, scaled so that it cannot overflow
        else:  # 1 / loss would rank negative losses in reverse order
            elite = elite[np.isfinite(scores[elite])]
            fitness = -scores[elite]
        weights = fitness - fitness[-1]
        return rng.choice(elite, len(scores), p=weights / weights.sum() if weights.any() else None)

    def survivors(
        self, population: np.ndarray, losses: np.ndarray, parents: np.ndarray, separately: bool
    ) -> np.ndarray:
        """Return (n,) survivor indices into 2n individuals: the old population, then the offspring of `parents`.

        If `separately` is true, each half is scored independently of the other (Sun 2024, section 4.1).
        """
        survivor_count = len(parents)
        groups = [slice(survivor_count), slice(survivor_count, None)] if separately else [slice(None)]
        scores = np.concatenate([self.checked_scores(population[group], losses[group]) for group in groups])
        return argsort_by_score(scores, losses)[:survivor_count]

    def es_survivors(self, population: np.ndarray, losses: np.ndarray, old: int, keep: int) -> np.ndarray:
        """Return (keep,) survivor indices into an ES's `old` parents followed by their offspring."""
        return argsort_by_score(self.checked_scores(population, losses), losses)[:keep]

    def checked_scores(self, population: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """Return the scores after validating their shape, with +inf for a diverged individual."""
        scores = np.asarray(validate_result_shape(self, "scores", self.scores(population, losses), losses.shape), float)
        return np.where(np.isfinite(losses) & ~np.isnan(scores), scores, np.inf)

    def _apply_counts(self, losses: np.ndarray, counts: ArrayLike) -> np.ndarray:
        """Return loss * count, which ranks individuals as fitness / count does (Sun 2024, equations 5 and 7)."""
        if (losses < 0).any():
            raise ValueError(
                f"{type(self).__name__} needs losses >= 0, but the minimum is {losses.min():g}: multiplying a negative "
                "loss by the niche count would favor crowded niches. Give the function bounds, or add a constant to it."
            )
        return losses * np.asarray(validate_result_shape(self, "counts", counts, losses.shape), float)


def argsort_by_score(scores: np.ndarray, losses: np.ndarray) -> np.ndarray:
    """Return the indices in order of ascending score. Ties are broken by raw loss, then by index."""
    return np.lexsort((losses, scores))


def validate_niching(niching: Any) -> None:
    """Raise TypeError unless the `niching` argument of an algorithm is None or a `Niching` instance."""
    if niching is not None:
        validation.require_instance("niching", niching, Niching, "nb.Sharing(radius=5)")


def find_overridden_selection_methods(niching: Niching | None) -> list[str]:
    """Return those of "parents" and "survivors" that `niching` overrides."""
    return [] if niching is None else find_overridden_methods(niching, Niching, "parents", "survivors")
