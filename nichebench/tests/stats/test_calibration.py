"""Simulated error rates and power of the sequential test."""

import math
from itertools import tee

import pytest

from nichebench.stats.hypothesis import Region

from ..error_rates import MAX_TRIALS, is_error_rate_controlled
from .calibration import DISTRIBUTIONS, EQUIVALENT, LOWER, estimate_rates, simulate_tests

PRECISE_TRIAL_COUNT = 4000


@pytest.fixture(params=["sequential", pytest.param("precise", marks=pytest.mark.slow)])
def is_calibrated(request):
    """Return a predicate for whether each of `verdicts` has a probability of at most `rate`."""

    def check_rates(distribution, hypothesis, verdicts=("supported", "contradicted"), rate=0.025, **settings):
        if request.param == "precise":  # three standard errors, because there are many test cases
            rates = estimate_rates(distribution, hypothesis, PRECISE_TRIAL_COUNT, **settings)
            max_rate = rate + 3 * math.sqrt(rate * (1 - rate) / PRECISE_TRIAL_COUNT)
            return all(rates[verdict] <= max_rate for verdict in verdicts)
        outcomes = (analysis.verdict for analysis in simulate_tests(distribution, hypothesis, MAX_TRIALS, **settings))
        return all(
            is_error_rate_controlled((outcome == verdict for outcome in stream), rate)
            for verdict, stream in zip(verdicts, tee(outcomes, len(verdicts)), strict=True)
        )

    return check_rates


def test_calibration_check_detects_doubled_error_rate(is_calibrated):
    assert not is_calibrated("normal", LOWER, alpha=0.05)


@pytest.mark.parametrize("correlation", [0, 0.9])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_error_rate_is_controlled_for_equal_distributions(distribution, correlation, is_calibrated):
    assert is_calibrated(distribution, LOWER, correlation=correlation)


@pytest.mark.parametrize("settings", [{"max_runs": 80}, {"max_runs": 10}, {"sample_sizes": (5, 10, 20)}], ids=str)
def test_error_rate_is_controlled_for_other_sample_sizes(settings, is_calibrated):
    assert is_calibrated("normal", LOWER, **settings)


@pytest.mark.parametrize(("design", "correlation"), [("plain", 0), ("paired", 0), ("paired", 0.8)])
@pytest.mark.parametrize("distribution", ["normal", "log-normal"])
def test_error_rate_is_controlled_for_unequal_variances(distribution, design, correlation, is_calibrated):
    assert is_calibrated(distribution, LOWER._replace(design=design), rate=0.03, scale=4, correlation=correlation)


@pytest.mark.parametrize("factor", [0.9, 1.1])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_error_rate_is_controlled_at_equivalence_bounds(distribution, factor, is_calibrated):
    assert is_calibrated(distribution, EQUIVALENT, ["supported"], factor=factor)


def test_error_rate_is_controlled_at_negligible_bound(is_calibrated):
    hypothesis = LOWER._replace(negligible=Region("lower", abs_margin=0.05))
    assert is_calibrated("normal", hypothesis, ["contradicted"], shift=-0.05)


@pytest.mark.parametrize("trial_count", [250, pytest.param(PRECISE_TRIAL_COUNT, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("shift", "correlation", "min_power", "max_mean_runs"),
    [(0.5, 0.8, 0.78, 15), (0.3, 0.95, 0.9, 13), (1, 0.8, 0.99, 9.5), (1, 0, 0.72, 15.5)],
)
def test_power_and_mean_sample_size_meet_targets(shift, correlation, min_power, max_mean_runs, trial_count):
    rates = estimate_rates("normal", LOWER, trial_count, shift=-shift, correlation=correlation)
    assert rates["supported"] >= min_power
    assert rates["runs"] <= max_mean_runs + 10 / math.sqrt(trial_count)
