"""Simulation of whole sequential tests, for the calibration tests and benchmarks/verdicts.py."""

from collections import Counter

import numpy as np

from nichebench.stats import DEFAULT_ALPHA, MIN_RUNS_FOR_MEAN
from nichebench.stats.hypothesis import Hypothesis, Region
from nichebench.stats.sequential import plan_stopping_rule, simulate_sequential_test

# Each transforms a normal variate z and a uniform variate u.
DISTRIBUTIONS = {
    "normal": lambda z, u: 100 + z,
    "log-normal": lambda z, u: 100 * np.exp(z),
    "heavily tied": lambda z, u: 100 + np.round(z),
    "binary": lambda z, u: 100.0 + (z > 0),
    "rare events": lambda z, u: 100.0 + (z > 1.28),
    "a fifth diverged": lambda z, u: np.where(u < 0.2, np.inf, 100 + z),
}
LOWER = Hypothesis(Region("lower"), "paired")
EQUIVALENT = Hypothesis(Region("equivalent", margin=0.1), "paired")


def generate_sample_pairs(distribution, trial_count, runs, *, shift=0.0, correlation=0.0, scale=1.0, factor=1.0):
    """Yield samples (a, b). `shift`, `correlation` and `scale` apply to a's normal variate, and `factor` to a."""
    transform = DISTRIBUTIONS[distribution]
    rng = np.random.default_rng(0)
    for _ in range(trial_count):
        noise, normal_b = rng.normal(size=(2, runs))
        uniform_a, uniform_b = rng.random((2, runs))
        normal_a = correlation * normal_b + np.sqrt(1 - correlation**2) * noise
        yield factor * transform(scale * normal_a + shift, uniform_a), transform(normal_b, uniform_b)


def simulate_tests(
    distribution,
    hypothesis,
    trial_count,
    *,
    max_runs=None,
    sample_sizes=None,
    alpha=DEFAULT_ALPHA,
    **sample_settings,
):
    """Yield the final analysis of each simulated sequential test."""
    rule = plan_stopping_rule(hypothesis, alpha, max_runs=max_runs, sample_sizes=sample_sizes)
    run_count = max(rule.sample_sizes[-1], MIN_RUNS_FOR_MEAN)
    for a, b in generate_sample_pairs(distribution, trial_count, run_count, **sample_settings):
        yield simulate_sequential_test(a, b, hypothesis, rule)


def estimate_rates(distribution, hypothesis, trial_count, **settings):
    """Return each verdict's relative frequency and, under "runs", the mean number of runs per arm."""
    rates = Counter()
    for analysis in simulate_tests(distribution, hypothesis, trial_count, **settings):
        rates.update({analysis.verdict: 1 / trial_count, "runs": analysis.look.runs / trial_count})
    return rates
