"""Simulation of the sequential test on pass/fail scores, whose samples are determined by their counts."""

import math
from typing import NamedTuple

import numpy as np

from .boundary import Look
from .comparisons.selection import select_comparison
from .hypothesis import Hypothesis, Limit
from .ranks import choose_test
from .sequential import StoppingRule

# The scores of a and b on one seed. Outcome counts and probabilities have this order.
OUTCOMES = np.array([[1.0, 1.0], [1.0, 0.0], [0.0, 1.0], [0.0, 0.0]])


class RateStudy(NamedTuple):
    """A hypothesis on two rates, and their true values. In the "sign" design, `rate_b` is the constant b."""

    hypothesis: Hypothesis
    rate_a: float
    rate_b: float
    correlation: float = 0

    def compute_outcome_probabilities(self) -> np.ndarray:
        """Return the probability of each of `OUTCOMES`, or raise if the rates cannot have this `correlation`."""
        a, b = self.rate_a, self.rate_b
        deviation_product = math.sqrt(a * (1 - a) * b * (1 - b))
        max_correlation = (min(a, b) - a * b) / deviation_product if deviation_product else 0
        if self.correlation > max_correlation + 1e-12:
            raise ValueError(
                f"correlation must be at most {math.floor(1000 * max_correlation) / 1000:g} for rates of {a:g} and "
                f"{b:g}, got {self.correlation!r}"
            )
        both = a * b + self.correlation * deviation_product
        return np.array([both, a - both, b - both, 1 - a - b + both]).clip(0, 1)

    def compute_difference_variance(self) -> float:
        """Return the variance of a - b on one seed."""
        if self.hypothesis.design == "sign":
            return self.rate_a * (1 - self.rate_a)
        return max(0, float(self.compute_outcome_probabilities()[1:3].sum()) - (self.rate_a - self.rate_b) ** 2)

    def build_samples(self, outcome_counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        a, b = np.repeat(OUTCOMES, outcome_counts, axis=0).T
        return a, np.asarray(self.rate_b, float) if self.hypothesis.design == "sign" else b


def simulate_rate_studies(study: RateStudy, rule: StoppingRule, trial_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each trial is supported, and its runs per arm. No trial stops for futility."""
    rng = np.random.default_rng(0)
    probabilities = study.compute_outcome_probabilities()
    outcome_counts = np.zeros((trial_count, len(OUTCOMES)), int)
    is_supported, is_active = np.zeros(trial_count, bool), np.ones(trial_count, bool)
    run_counts = np.zeros(trial_count, int)
    for look in rule.plan_looks(study.hypothesis.design):
        outcome_counts += rng.multinomial(look.runs - outcome_counts[0].sum(), probabilities, trial_count)
        run_counts[is_active] = look.runs
        is_supported[is_active], is_contradicted = decide_trials(study, outcome_counts[is_active], look)
        is_active[is_active] = ~(is_supported[is_active] | is_contradicted)
    return is_supported, run_counts


def decide_trials(study: RateStudy, outcome_counts: np.ndarray, look: Look) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each row of `outcome_counts` is supported at `look`, and whether it is contradicted."""
    limits = study.hypothesis.region.limits
    is_supported = np.all([_test_limit(study, outcome_counts, look, limit) for limit in limits], axis=0)
    is_contradicted = np.any([_test_limit(study, outcome_counts, look, limit.reversed) for limit in limits], axis=0)
    return is_supported & ~is_contradicted, is_contradicted


def _test_limit(study: RateStudy, outcome_counts: np.ndarray, look: Look, limit: Limit) -> np.ndarray:
    """Return whether each row is significant for `limit`.

    The p-value is monotonic in the successes of a and of b, so one test also decides all stronger or all weaker rows.
    """
    both, only_a, only_b, _ = outcome_counts.T
    test_name = choose_test(study.hypothesis.design, look.runs, look.alpha).name
    successes_a, successes_b = (only_a, only_b) if test_name == "paired" else (both + only_a, both + only_b)
    evidence = np.stack([successes_a, -successes_b * (test_name != "sign")]) * (-1 if limit.is_upper else 1)
    is_significant = np.zeros(len(outcome_counts), bool)
    # A row whose observed rates lie outside `limit` is not significant.
    rates_b = np.asarray(study.rate_b) if test_name == "sign" else (both + only_b) / look.runs
    is_within = ((both + only_a) / look.runs < limit.add_margin(rates_b)) == limit.is_upper
    pending_indices = np.argsort(evidence.sum(axis=0), kind="stable")
    pending_indices = pending_indices[is_within[pending_indices]]
    while len(pending_indices):
        index = pending_indices[len(pending_indices) // 2]
        comparison = select_comparison(*study.build_samples(outcome_counts[index]), None, study.hypothesis, look)
        is_pivot_significant = comparison.get_p(limit) <= look.alpha
        excess = evidence[:, pending_indices] - evidence[:, [index]]
        is_implied = (excess >= 0 if is_pivot_significant else excess <= 0).all(axis=0)
        is_significant[pending_indices[is_implied]] = is_pivot_significant
        pending_indices = pending_indices[~is_implied]
    return is_significant
