"""Confidence distributions of a mean, which give exact tests for rates and conservative ones for other scores.

The runs get random weights from a flat Dirichlet distribution, and so does one added run at the least favorable end
of the scale, which stands for the outcomes that were not seen (Gaffke's bound). For two-valued scores, that gives the
Clopper-Pearson interval, McNemar's exact test for pairs, and Fisher's exact test for independent samples.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

_NORMAL_NODES = np.linspace(-9, 9, 145)
_NODE_WEIGHTS = np.exp(-(_NORMAL_NODES**2) / 2) / np.exp(-(_NORMAL_NODES**2) / 2).sum()


class WeightedRuns(NamedTuple):
    """`counts[i]` runs have the value `values[i]`, and each of them has the weight `weights[i]`."""

    values: np.ndarray
    weights: np.ndarray
    counts: np.ndarray

    @property
    def mean(self) -> float:
        return float(np.average(self.values, weights=self.weights * self.counts))

    def add_unseen_run(self, value: float, count_factor: float = 1) -> "WeightedRuns":
        """Return these runs, each repeated `count_factor` times, and one run of `value`."""
        return WeightedRuns(
            np.append(self.values, value),
            np.append(self.weights, self.weights.max()),
            np.append(self.counts * count_factor, 1),
        )


class MeanDistribution(NamedTuple):
    """The beta distribution from `low` to `high` with the mean and the variance of a randomly weighted mean."""

    low: float
    high: float
    shape_high: float = 1
    shape_low: float = 1
    standard_deviation: float = 0

    @classmethod
    def from_runs(cls, runs: WeightedRuns) -> Self:
        low, high = float(runs.values.min()), float(runs.values.max())
        if low == high:
            return cls(low, high)
        fractions = (runs.values - low) / (high - low)
        totals = runs.weights * runs.counts
        mean, complement = (float(np.average(part, weights=totals)) for part in (fractions, 1 - fractions))
        squares = totals * runs.weights
        variance = float((squares * (fractions - mean) ** 2).sum() / (totals.sum() ** 2 + squares.sum()))
        size = max(mean * complement / variance - 1, 1)
        return cls(low, high, mean * size, complement * size, variance**0.5 * (high - low))

    def compute_survival(self, thresholds: np.ndarray) -> np.ndarray:
        """Return the probability of a mean of at least each threshold."""
        from scipy.special import betainc

        if self.low == self.high:
            return (thresholds <= self.low).astype(float)
        return betainc(self.shape_low, self.shape_high, ((self.high - thresholds) / (self.high - self.low)).clip(0, 1))

    def compute_quantiles(self, probabilities: np.ndarray) -> np.ndarray:
        from scipy.special import betaincinv

        return self.low + (self.high - self.low) * betaincinv(self.shape_high, self.shape_low, probabilities)

    def negate(self) -> "MeanDistribution":
        return MeanDistribution(-self.high, -self.low, self.shape_low, self.shape_high, self.standard_deviation)


def compute_p_negative(runs: WeightedRuns) -> float:
    """Return the p-value for a negative mean. Satterthwaite's gamma approximates the sum on either side of zero."""
    from scipy.special import betainc

    if not (runs.values < 0).any():
        return 1
    if not (runs.values > 0).any():
        return 0
    terms = runs.values / np.abs(runs.values).max() * runs.weights
    shapes, scales = [], []
    for magnitudes in (np.maximum(-terms, 0), np.maximum(terms, 0)):
        total = (runs.counts * magnitudes).sum()
        scales.append(max((runs.counts * magnitudes * (magnitudes / total)).sum(), np.finfo(float).tiny))
        shapes.append(total / scales[-1])
    return float(betainc(*shapes, scales[1] / sum(scales)))


def compute_p_lower(lower: MeanDistribution, higher: MeanDistribution) -> float:
    """Return the p-value for the mean of `lower` lying below that of the independent `higher`."""
    if higher.standard_deviation > lower.standard_deviation:  # the wider distribution is the smoother integrand
        lower, higher = higher.negate(), lower.negate()
    return integrate_survival(lower, higher.compute_quantiles)


def integrate_survival(distribution: MeanDistribution, compute_quantiles: Callable[[np.ndarray], np.ndarray]) -> float:
    """Return the probability that `distribution` reaches an independent threshold with the given quantile function."""
    from scipy.special import ndtr

    thresholds = compute_quantiles(ndtr(_NORMAL_NODES).clip(max=1 - 1e-16))
    return min(1.0, float((distribution.compute_survival(thresholds) * _NODE_WEIGHTS).sum()))
