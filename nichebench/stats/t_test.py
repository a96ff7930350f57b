"""One-sided t tests from summary statistics.

They use scipy.special, because importing scipy.stats takes about a second.
"""

import math
from typing import NamedTuple


class StandardError(NamedTuple):
    """The standard error of a mean or of a difference of means, with its degrees of freedom."""

    value: float
    degrees_of_freedom: float

    def compute_p_lower(self, estimate: float) -> float:
        """Return the one-sided p-value for the true value behind `estimate` lying below zero."""
        from scipy.special import stdtr

        return float(stdtr(self.degrees_of_freedom, estimate / self.value))

    def compute_half_width(self, confidence: float) -> float:
        """Return the distance from the estimate to its one-sided limit at `confidence`."""
        from scipy.special import stdtrit

        return float(stdtrit(self.degrees_of_freedom, confidence)) * self.value


def compute_welch_error(variance_a: float, size_a: float, variance_b: float, size_b: int) -> StandardError:
    """Return Welch's standard error of a difference of two means, from each mean's variance and sample size."""
    variance = variance_a + variance_b
    # The Welch-Satterthwaite equation, on fractions of the variance so that the squares cannot overflow.
    reciprocal = (variance_a / variance) ** 2 / (size_a - 1) + (variance_b / variance) ** 2 / (size_b - 1)
    return StandardError(math.sqrt(variance), degrees_of_freedom=1 / reciprocal)
