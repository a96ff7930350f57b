"""Compute the exact failure rates of the tests that replace `assert f(seed) < 3`, and pytest-stochastic's runs.

It prints the figures of docs/suite/flaky.md.

pip install pytest-stochastic==0.1.0 && python benchmarks/flaky_assert.py
"""

from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from nichebench.stats import DEFAULT_ALPHA
from nichebench.stats.hypothesis import Hypothesis, Region
from nichebench.stats.interim_analysis import InterimAnalysis
from nichebench.stats.sequential import plan_stopping_rule

HEALTHY_RATE = 0.99
MAX_FALSE_FAILURE_RATE = 1e-6


class Recipe(NamedTuple):
    """`claim.higher(lambda seed: f(seed) < 3, threshold)` and its marker; with no threshold, `claim.lower(f, 3)`."""

    threshold: float | None
    alpha: float = DEFAULT_ALPHA
    most_runs: int | None = None


class Outcome(NamedTuple):
    supported: float
    contradicted: float
    inconclusive: float
    mean_runs: float

    @property
    def failure_rate(self):
        return self.contradicted + self.inconclusive


RECIPES = (Recipe(0.8, 1e-6, 180), Recipe(0.9, 1e-6, 500), Recipe(0.8, 0.01, 100), Recipe(None, 1e-6))


@cache
def tabulate_verdicts(recipe):
    """Return, for each look's runs, the verdict at each number of successes, or "" where the test continues."""
    hypothesis = Hypothesis(Region("lower" if recipe.threshold is None else "higher"), "sign")
    rule = plan_stopping_rule(hypothesis, recipe.alpha, max_runs=recipe.most_runs)

    def decide_verdict(look, success_count):
        if recipe.threshold is None:
            a, b = np.arange(look.runs) - success_count + 3.5, 3.0  # distinct values, `success_count` of them below 3
        else:
            a, b = (np.arange(look.runs) < success_count).astype(float), recipe.threshold
        analysis = rule.conclude(InterimAnalysis(a, np.asarray(b), None, hypothesis, look))
        return analysis.verdict if analysis else ""

    return {
        look.runs: np.array([decide_verdict(look, success_count) for success_count in range(look.runs + 1)])
        for look in rule.plan_looks("sign")
    }


def compute_outcome(recipe, rate):
    """Return the probability of each verdict and the mean runs, if the assertion holds on `rate` of the seeds."""
    totals = np.zeros(len(Outcome._fields))
    probabilities = np.ones(1)  # of each number of successes, with the test still running
    for runs, verdicts in tabulate_verdicts(recipe).items():
        added_runs = runs + 1 - len(probabilities)
        probabilities = np.convolve(probabilities, binom.pmf(np.arange(added_runs + 1), added_runs, rate))
        stop_probabilities = [probabilities[verdicts == verdict].sum() for verdict in Outcome._fields[:3]]
        totals += [*stop_probabilities, runs * sum(stop_probabilities)]
        probabilities[verdicts != ""] = 0
    return Outcome(*totals.tolist())


def find_peer_runs(broken_rate, miss_rate):
    """Return pytest-stochastic's minimum runs, and their `atol`, at which `broken_rate` passes within `miss_rate`.

    It gets all that is known: the bounds, the variance and the side. Its miss rate is computed exactly.
    """
    from pytest_stochastic.selection import select_bound

    properties = {"bounds": (0, 1), "variance": HEALTHY_RATE * (1 - HEALTHY_RATE)}
    for atol in np.arange(HEALTHY_RATE - broken_rate, 0, -0.0005):
        _, runs = select_bound(properties, atol, MAX_FALSE_FAILURE_RATE, "greater")
        if binom.sf(np.floor(runs * (HEALTHY_RATE - atol)), runs, broken_rate) <= miss_rate:
            return runs, float(atol)
    raise ValueError(f"no atol gives a miss rate of {miss_rate}")


def find_min_fixed_runs(broken_rate, miss_rate):
    """Return the minimum runs with which any cutoff on a fixed number of runs keeps both error rates."""

    def keeps_error_rates(runs):
        max_failure_count = binom.isf(MAX_FALSE_FAILURE_RATE, runs, 1 - HEALTHY_RATE)
        return binom.cdf(max_failure_count, runs, 1 - broken_rate) <= miss_rate

    return next(filter(keeps_error_rates, count(1)))


def print_figures():
    for rate in (0.99, 0.9, 0.8, 0.7):
        print(f"claim.lower(f, 3) at a rate of {rate} fails {compute_outcome(Recipe(None), rate).failure_rate:.2g}")
    for recipe in RECIPES:
        healthy, broken_rate = compute_outcome(recipe, HEALTHY_RATE), recipe.threshold or 0.5
        peer_runs, atol = find_peer_runs(broken_rate, recipe.alpha)
        print(
            f"{recipe}: false failures {healthy.failure_rate:.2g}, "
            f"misses at {broken_rate} {compute_outcome(recipe, broken_rate).supported:.2g}, "
            f"{healthy.mean_runs:.1f} runs; pytest-stochastic {peer_runs} (atol {atol:.4f}), "
            f"ratio {healthy.mean_runs / peer_runs:.2f}; fixed {find_min_fixed_runs(broken_rate, recipe.alpha)}"
        )
        for rate in (0.98, 0.95, 0.9, 0.85, 0.7):
            print(f"  at a rate of {rate} it fails {compute_outcome(recipe, rate).failure_rate:.3g}")


if __name__ == "__main__":
    print_figures()
