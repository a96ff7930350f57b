"""The looks of a sequential test, its stopping rule, and the causes of its verdicts."""

import numpy as np
import pytest
from scipy import stats

from nichebench.stats.boundary import build_sample_sizes
from nichebench.stats.hypothesis import Region
from nichebench.stats.interim_analysis import InterimAnalysis
from nichebench.stats.sequential import StoppingRule, simulate_sequential_test

from .calibration import LOWER

pytestmark = pytest.mark.filterwarnings("error")
LOWER_WITH_NEGLIGIBLE = LOWER._replace(negligible=Region("lower", margin=0.01))
SAMPLE_B = 100 + 10 * np.random.default_rng(0).normal(size=80)
NOISE = np.random.default_rng(1).normal(size=80)


def run_looks(a, b, hypothesis=LOWER, max_runs=20):
    rule = StoppingRule(build_sample_sizes(max_runs))
    return simulate_sequential_test(np.array(a, float), np.array(b, float), hypothesis, rule)


@pytest.mark.parametrize("max_runs", [5, 6, 10, 20, 80, 500])
@pytest.mark.parametrize("design", ["paired", "plain"])
def test_separated_samples_stop_at_five_runs(design, max_runs):
    analysis = run_looks(SAMPLE_B - 90, SAMPLE_B, LOWER._replace(design=design), max_runs)
    assert (analysis.verdict, analysis.look.runs, analysis.comparison.name) == ("supported", 5, "plain")


@pytest.mark.parametrize(("stops_for_futility", "expected_sizes"), [(True, [11, 15, 20]), (False, [20])])
def test_inconclusive_analysis_stops_if_futile_or_at_last_look(stops_for_futility, expected_sizes):
    rule = StoppingRule((5, 8, 11, 15, 20), stops_for_futility=stops_for_futility)
    analyses = [
        InterimAnalysis(np.ones(look.runs), np.ones(look.runs), None, LOWER, look) for look in rule.plan_looks("paired")
    ]
    assert [analysis.look.runs for analysis in analyses if rule.conclude(analysis)] == expected_sizes


def test_default_sample_sizes_are_truncated_or_extended_to_max_runs():
    assert [build_sample_sizes(max_runs) for max_runs in (3, 10, 20)] == [(3,), (5, 8, 10), (5, 8, 11, 15, 20)]
    assert build_sample_sizes(130)[-4:] == (60, 80, 120, 130)


def test_requested_sample_sizes_are_only_truncated():
    assert build_sample_sizes(99, (5, 10, 20)) == (5, 10, 20)
    assert build_sample_sizes(7, (5, 10)) == (5, 7)


def test_boundary_accounts_for_correlation_between_looks():
    looks = StoppingRule((100, 200, 300), alpha=0.025).plan_looks("paired")
    sizes = np.array([look.runs for look in looks])
    correlations = np.sqrt(np.minimum.outer(sizes, sizes) / np.maximum.outer(sizes, sizes))
    critical_values = stats.norm.isf([look.alpha for look in looks])
    crossing_probability = 1 - stats.multivariate_normal(cov=correlations, seed=0).cdf(critical_values)
    assert 0.024 < crossing_probability < 0.025 < sum(look.alpha for look in looks)


def test_separation_of_high_variance_arm_does_not_stop_at_first_look():
    low_variance_sample = 100 + NOISE / 10
    assert run_looks([99, 90, 97, 80, 98.5, *(SAMPLE_B + 1)], low_variance_sample).look.runs > 5
    assert run_looks([np.inf] * 20, low_variance_sample).look.runs == 5


@pytest.mark.parametrize(
    ("a", "expected_without_negligible", "expected_with_negligible"),
    [
        (SAMPLE_B + NOISE / 20, ("inconclusive", None), ("contradicted", "no effect")),
        (SAMPLE_B - 0.3 + NOISE / 50, ("supported", None), ("contradicted", "no effect")),
        (SAMPLE_B + 0.3 + NOISE / 50, ("contradicted", "reversed"), ("contradicted", "no effect")),
        (SAMPLE_B + 5 + NOISE / 20, ("contradicted", "reversed"), ("contradicted", "reversed")),
        (SAMPLE_B - 5 + NOISE / 20, ("supported", None), ("supported", None)),
        (SAMPLE_B, ("contradicted", "identical"), ("contradicted", "identical")),
    ],
)
def test_cause_distinguishes_no_effect_from_reversed_effect(a, expected_without_negligible, expected_with_negligible):
    analyses = [run_looks(a, SAMPLE_B, hypothesis) for hypothesis in (LOWER, LOWER_WITH_NEGLIGIBLE)]
    outcomes = [(analysis.verdict, analysis.cause) for analysis in analyses]
    assert outcomes == [expected_without_negligible, expected_with_negligible]


@pytest.mark.parametrize("values", [[1.0] * 20, [0, 1] * 10, [np.inf] * 20])
def test_equal_samples_with_repeated_values_are_inconclusive(values):
    assert run_looks(values, values).verdict == "inconclusive"
