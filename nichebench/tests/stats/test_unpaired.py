"""Tests of unpaired samples, and of a sample against a constant, at a single look."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nichebench.core.sample import fill_diverged
from nichebench.stats.hypothesis import Hypothesis, Region
from nichebench.stats.interim_analysis import run_fixed_sample_test
from nichebench.stats.ranks import MANN_WHITNEY_TEST

pytestmark = pytest.mark.filterwarnings("error")
LOW_SAMPLE = np.arange(1.0, 6)
HIGH_SAMPLE = np.arange(6.0, 11)
TIED_SAMPLES = st.lists(st.integers(0, 5), min_size=2, max_size=6).map(lambda values: np.array(values, float))


def compute_decision(a, b, relation, **margin):
    a, b = np.array(a, float), np.array(b, float)
    return run_fixed_sample_test(a, b, Hypothesis(Region(relation, **margin), "plain" if b.ndim else "sign"))


def compute_verdict(a, b, relation, **margin):
    return compute_decision(a, b, relation, **margin).verdict


def test_verdict_follows_direction_of_shift():
    assert compute_verdict(LOW_SAMPLE, HIGH_SAMPLE, "lower") == "supported"
    assert compute_verdict(HIGH_SAMPLE, LOW_SAMPLE, "lower") == "contradicted"
    assert compute_verdict(LOW_SAMPLE, HIGH_SAMPLE, "higher") == "contradicted"
    assert compute_verdict(HIGH_SAMPLE, LOW_SAMPLE, "higher") == "supported"


@given(TIED_SAMPLES, TIED_SAMPLES)
def test_p_matches_exact_permutation_test(a, b):
    expected = stats.mannwhitneyu(a, b, alternative="less", method=stats.PermutationMethod(n_resamples=np.inf))
    assert MANN_WHITNEY_TEST.compute_p_lower(a, b) == pytest.approx(expected.pvalue)


def test_p_is_exact_with_ties():
    a, b = np.array([1.0, 1, 2, 2, 3]), np.array([2.0, 3, 3, 4, 4])
    assert MANN_WHITNEY_TEST.compute_p_lower(a, b) == pytest.approx(10 / 252)


@pytest.mark.parametrize(("size_a", "size_b", "distinct_count"), [(3000, 3000, 10**9), (400, 300, 5), (10, 1500, 5)])
def test_p_of_large_samples_matches_scipy(size_a, size_b, distinct_count):
    rng = np.random.default_rng(0)
    a = rng.integers(distinct_count, size=size_a).astype(float)
    b = rng.integers(distinct_count, size=size_b).astype(float)
    decision = compute_decision(a, b, "lower")
    assert decision.p == pytest.approx(stats.mannwhitneyu(a, b, alternative="less").pvalue, abs=0.03)
    assert decision.interval[0] <= decision.shift <= decision.interval[1]


def test_diverged_run_ranks_worst():
    a = fill_diverged([1, 2, np.nan, 3, 4], higher_is_better=False)
    decision = compute_decision(a, np.arange(5.0, 10), "lower")
    assert (decision.verdict, decision.p, decision.chance_lower) == ("inconclusive", pytest.approx(19 / 252), 0.8)
    nonfinite_values = [np.nan, np.inf, -np.inf, None]
    assert fill_diverged(nonfinite_values, higher_is_better=True).tolist() == [-np.inf] * 4


@pytest.mark.parametrize("relation", ["lower", "higher", "not_lower", "equivalent"])
def test_two_diverged_arms_are_inconclusive(relation):
    assert compute_verdict([np.inf] * 5, [np.inf] * 5, relation, margin=0.1) == "inconclusive"


def test_equal_values_support_equivalence_but_no_direction():
    assert compute_verdict([3] * 5, [3] * 5, "lower") == "inconclusive"
    assert compute_verdict([3] * 5, [3] * 5, "equivalent", margin=0.01) == "supported"
    # Zeros may be failures, and five of them say little about a rate.
    assert compute_verdict([0] * 5, [0] * 5, "equivalent", abs_margin=0.01) == "inconclusive"
    assert compute_verdict([0] * 500, [0] * 500, "equivalent", abs_margin=0.01) == "supported"


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("shift", "expected_not_lower", "expected_equivalent"),
    [
        (-20, "contradicted", "contradicted"),
        (-10, "inconclusive", "inconclusive"),
        (-5, "supported", "supported"),
        (20, "supported", "contradicted"),
    ],
)
def test_margins_apply_to_positive_and_negative_values(sign, shift, expected_not_lower, expected_equivalent):
    b = sign * 100 + np.linspace(-1, 1, 5)
    assert compute_verdict(b + shift, b, "not_lower", margin=0.1) == expected_not_lower
    assert compute_verdict(b + shift, b, "equivalent", margin=0.1) == expected_equivalent
    assert compute_verdict(b + shift, b, "equivalent", abs_margin=10) == expected_equivalent


@pytest.mark.parametrize("b", [[-1, 0, 1, 2, 3], [0] * 5])
def test_relative_margin_rejects_values_that_are_zero_or_cross_zero(b):
    with pytest.raises(ValueError, match="abs_margin"):
        compute_verdict(LOW_SAMPLE, b, "equivalent", margin=0.1)


@pytest.mark.parametrize(("a", "b", "margin"), [(0.2, 0.3, {"abs_margin": 0.1}), (0.9 * 99, 99, {"margin": 0.1})])
def test_rounding_does_not_break_tie_at_bound(a, b, margin):
    assert compute_verdict([a] * 9, [b] * 9, "equivalent", **margin) == "inconclusive"
    assert compute_verdict([a] * 9, b, "not_lower", **margin) == "inconclusive"


@pytest.mark.parametrize("convert", [np.float32, lambda value: float(np.float32(value))], ids=["float32", "widened"])
def test_single_precision_does_not_break_tie(convert):
    a, b = [convert(0.91)] * 10, [convert(0.90)] * 10
    assert compute_verdict(a, b, "higher", abs_margin=0.01) == "inconclusive"
    assert compute_verdict(a, 0.91, "higher") == "inconclusive"
    assert compute_verdict(a, b, "higher", abs_margin=0.0099) == "supported"


@pytest.mark.parametrize(
    ("size_a", "size_b", "events"), [(50, 200, [1]), (5000, 4000, [1, 1, 1]), (1000, 3000, [1, 2])]
)
def test_p_of_rare_events_is_hypergeometric_at_any_size(size_a, size_b, events):
    a = np.concatenate([events, np.zeros(size_a - len(events))])
    expected = stats.hypergeom.pmf(len(events), size_a + size_b, len(events), size_a)
    tolerance = 1e-9 if max(events) == 1 else 0.03
    assert compute_decision(a, np.zeros(size_b), "higher").p == pytest.approx(expected, rel=tolerance)


def test_equivalence_requires_margin():
    with pytest.raises(ValueError, match="needs a margin"):
        Region("equivalent")


def test_comparison_with_constant_uses_sign_test():
    five_runs, six_runs = (compute_decision(np.arange(size), 99, "lower") for size in (5, 6))
    assert (five_runs.verdict, five_runs.p, five_runs.fewest_runs) == ("inconclusive", pytest.approx(1 / 32), 6)
    assert (six_runs.verdict, six_runs.p) == ("supported", pytest.approx(1 / 64))


def test_too_small_samples_report_min_sample_size():
    assert compute_decision(LOW_SAMPLE[:3], HIGH_SAMPLE[:3], "lower").fewest_runs == 4


@given(st.integers(4, 20), st.integers(4, 20), st.floats(0, 3), st.integers(0, 1000))
def test_interval_excludes_zero_exactly_when_p_is_significant(size_a, size_b, shift, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=size_a), rng.normal(shift, size=size_b)
    decision = compute_decision(a, b, "lower")
    assert decision.shift == np.median(np.subtract.outer(a, b))
    assert (decision.interval[1] < 0) == (decision.p <= 0.025)


def test_required_sample_size_is_close_to_that_of_t_test():
    b = stats.norm.ppf((np.arange(20) + 0.5) / 20)  # at half a standard deviation, a t test needs 64 runs
    assert compute_decision(b - 0.5, b, "lower").runs_to_settle == pytest.approx(68, rel=0.2)
