"""Null distributions of rank statistics. Scores are integers, and may be tied.

A distribution is exact up to `MAX_EXACT_OPERATIONS`. Beyond that, untied scores get the normal approximation, and tied
ones a seeded permutation test unless the samples are large.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

MAX_EXACT_OPERATIONS = 2e8  # additions
PERMUTATION_OPERATIONS = 2e7  # sets the number of permutations, within the two limits below
MIN_PERMUTATIONS = 9_999
MAX_PERMUTATIONS = 199_999
MIN_NORMAL_SIZE = 200  # with this many runs and distinct scores, ties no longer affect the normal approximation
_BATCH_SIZE = 500


class Lattice(NamedTuple):
    """An exact distribution: the value `offset + step * i` has the probability `probabilities[i]`."""

    offset: int
    step: int
    probabilities: np.ndarray


@dataclass(frozen=True, eq=False)
class NullDistribution:
    """The distribution of a test statistic under the null hypothesis.

    `lattice` is set if it is exact, and `min_p` if it is estimated from permutations.
    """

    cdf: Callable[[float], float]
    draw_samples: Callable[[np.random.Generator, int], np.ndarray]
    mean: float
    lattice: Lattice | None = None
    min_p: float = -1


@lru_cache(maxsize=512)
def build_rank_sum_null(scores: tuple[int, ...], sample_size: int) -> NullDistribution:
    """Return Mann and Whitney's null: the sum of `sample_size` of the sorted `scores`, drawn without replacement."""
    distinct_scores, counts = np.unique(scores, return_counts=True)
    step = max(1, math.gcd(*(distinct_scores - distinct_scores[0]).tolist()))
    offset = sample_size * scores[0]
    if len(distinct_scores) <= 2:
        high_score_count = int(counts[-1]) if len(distinct_scores) == 2 else 0
        return _build_exact_null(_compute_hypergeometric_pmf(len(scores), high_score_count, sample_size), offset, step)

    reduced_scores = (np.array(scores) - scores[0]) // step
    max_sum = int(reduced_scores[-sample_size:].sum())
    if len(scores) * sample_size * max_sum <= MAX_EXACT_OPERATIONS:
        subset_counts = np.zeros((sample_size + 1, max_sum + 1))  # indexed by a subset's size and sum
        subset_counts[0, 0] = 1
        for score in reduced_scores.tolist():
            subset_counts[1:, score:] += subset_counts[:-1, : max_sum + 1 - score].copy()
        return _build_exact_null(subset_counts[-1], offset, step)

    if len(distinct_scores) == len(scores) or min(len(distinct_scores), sample_size) >= MIN_NORMAL_SIZE:
        variance = np.var(scores, ddof=1) * sample_size * (1 - sample_size / len(scores))
        return _build_normal_null(sample_size * float(np.mean(scores)), variance, step)

    marginals_cost = 10 * len(distinct_scores)
    method: Literal["marginals", "count"] = "marginals" if marginals_cost < sample_size else "count"
    rng = np.random.default_rng(0)
    batches = [
        rng.multivariate_hypergeometric(counts, sample_size, batch_size, method) @ distinct_scores
        for batch_size in _generate_batch_sizes(min(marginals_cost, sample_size))
    ]
    return _build_empirical_null(np.concatenate(batches))


@lru_cache(maxsize=512)
def build_signed_rank_null(scores: tuple[int, ...]) -> NullDistribution:
    """Return the null of the signed-rank and sign tests: the sum of `scores`, each included with probability 1/2."""
    step = max(1, math.gcd(*scores))
    reduced_scores = [score // step for score in scores]
    if len(scores) * sum(reduced_scores) <= MAX_EXACT_OPERATIONS:
        probabilities = np.zeros(sum(reduced_scores) + 1)
        probabilities[0] = 1
        for score in reduced_scores:
            probabilities[score:] += probabilities[:-score].copy()
            probabilities /= 2
        return _build_exact_null(probabilities, 0, step)

    if len(set(scores)) == len(scores) or len(scores) >= 10 * MIN_NORMAL_SIZE:
        return _build_normal_null(sum(scores) / 2, float(np.square(scores, dtype=float).sum()) / 4, step)

    rng = np.random.default_rng(0)
    score_array = np.array(scores)
    batches = [
        rng.integers(2, size=(batch_size, len(scores)), dtype=bool) @ score_array
        for batch_size in _generate_batch_sizes(len(scores))
    ]
    return _build_empirical_null(np.concatenate(batches))


@lru_cache(maxsize=32)
def build_weighted_sum_null(terms: tuple[NullDistribution, ...], weights: tuple[float, ...]) -> NullDistribution:
    """Return the distribution of the weighted sum of independent statistics."""
    lattices = [term.lattice for term in terms if term.lattice]
    if len(lattices) == len(terms) and set(weights) == {1}:
        step = math.gcd(*(lattice.step for lattice in lattices if len(lattice.probabilities) > 1)) or 1
        strides = [lattice.step // step or 1 for lattice in lattices]
        lengths = [
            (len(lattice.probabilities) - 1) * stride + 1 for lattice, stride in zip(lattices, strides, strict=True)
        ]
        if sum(lengths) ** 2 / 2 <= 10 * MAX_EXACT_OPERATIONS:
            probabilities = np.ones(1)
            for lattice, stride, length in zip(lattices, strides, lengths, strict=True):
                upsampled = np.zeros(length)
                upsampled[::stride] = lattice.probabilities
                probabilities = np.convolve(probabilities, upsampled)
            return _build_exact_null(probabilities, sum(lattice.offset for lattice in lattices), step)

    rng = np.random.default_rng(0)
    permutation_count = _choose_permutation_count(10 * len(terms))
    samples = [weight * term.draw_samples(rng, permutation_count) for term, weight in zip(terms, weights, strict=True)]
    return _build_empirical_null(np.sum(samples, axis=0))


def _compute_hypergeometric_pmf(population_size: int, success_count: int, sample_size: int) -> np.ndarray:
    from scipy.stats import hypergeom

    return hypergeom.pmf(np.arange(sample_size + 1), population_size, success_count, sample_size)


def _build_exact_null(frequencies: np.ndarray, offset: int, step: int) -> NullDistribution:
    """Return the distribution in which `offset + step * i` has a probability proportional to `frequencies[i]`."""
    probabilities = frequencies / frequencies.sum()
    cumulative = np.concatenate([[0], probabilities.cumsum()])

    def compute_cdf(statistic: float) -> float:
        index = max(0, min(len(probabilities), int(statistic - offset) // step + 1))
        return min(1.0, float(cumulative[index]))

    return NullDistribution(
        cdf=compute_cdf,
        draw_samples=lambda rng, size: offset + step * (cumulative[:-1].searchsorted(rng.random(size), "right") - 1),
        mean=offset + step * float((probabilities * np.arange(len(probabilities))).sum()),
        lattice=Lattice(int(offset), step, probabilities),
    )


def _build_normal_null(mean: float, variance: float, step: int) -> NullDistribution:
    """Return the normal approximation, with a continuity correction of half a `step`."""
    normal = NormalDist(mean, math.sqrt(variance))
    return NullDistribution(
        cdf=lambda statistic: (
            math.erfc((mean - statistic - step / 2) / math.sqrt(2 * variance)) / 2
        ),  # exact in the tail
        draw_samples=lambda rng, size: rng.normal(mean, normal.stdev, size),
        mean=mean,
    )


def _build_empirical_null(statistics: np.ndarray) -> NullDistribution:
    """Return the distribution of permuted `statistics`. Its `cdf` counts the observed statistic as one more."""
    sorted_statistics = np.sort(statistics)

    def compute_cdf(statistic: float) -> float:
        count = int(np.searchsorted(sorted_statistics, statistic + 1e-12 * abs(statistic), "right"))
        return (1 + count) / (1 + len(sorted_statistics))

    return NullDistribution(
        cdf=compute_cdf,
        draw_samples=lambda rng, size: rng.choice(sorted_statistics, size),
        mean=float(sorted_statistics.mean()),
        min_p=1 / (1 + len(sorted_statistics)),
    )


def _choose_permutation_count(operations_per_permutation: int) -> int:
    return int(np.clip(PERMUTATION_OPERATIONS // operations_per_permutation, MIN_PERMUTATIONS, MAX_PERMUTATIONS))


def _generate_batch_sizes(operations_per_permutation: int) -> Iterator[int]:
    permutation_count = _choose_permutation_count(operations_per_permutation)
    return (min(_BATCH_SIZE, permutation_count - start) for start in range(0, permutation_count, _BATCH_SIZE))
