"""Tests of paired samples at a single look."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nichebench.stats.hypothesis import Hypothesis, Region
from nichebench.stats.interim_analysis import run_fixed_sample_test
from nichebench.stats.ranks import SIGNED_RANK_TEST

from .calibration import LOWER

pytestmark = pytest.mark.filterwarnings("error")
SAMPLE_B = 100 + 10 * np.random.default_rng(0).normal(size=80)
NOISE = np.random.default_rng(1).normal(size=80)


@given(st.integers(1, 50), st.floats(0, 1), st.integers(0, 1000))
def test_p_matches_scipy_wilcoxon(size, shift, seed):
    a, b = np.random.default_rng(seed).normal(size=(2, size)) + np.array([[0], [shift]])
    expected = stats.wilcoxon(a, b, alternative="less", method="exact").pvalue
    assert SIGNED_RANK_TEST.compute_p_lower(a, b) == pytest.approx(expected)


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 2, 3, np.inf])] * 2), min_size=1, max_size=8))
def test_p_with_ties_zeros_and_diverged_runs_matches_enumeration(pairs):
    differences = np.array([0 if a == b else a - b for a, b in pairs], float)
    ranks = stats.rankdata(np.abs(differences))
    rank_sums = np.array([ranks[differences * signs > 0].sum() for signs in product((1, -1), repeat=len(pairs))])
    expected = np.mean(rank_sums <= rank_sums[0])
    assert SIGNED_RANK_TEST.compute_p_lower(*np.array(pairs, float).T) == pytest.approx(expected)


def test_differences_that_differ_by_rounding_are_tied():
    a, b = np.random.default_rng(0).integers(400, 405, (2, 12)).astype(float)
    assert SIGNED_RANK_TEST.compute_p_lower(a / 450, b / 450) == SIGNED_RANK_TEST.compute_p_lower(a, b)


@pytest.mark.parametrize("distinct_count", [2, 9, 10**9])
def test_p_of_large_samples_matches_scipy(distinct_count):
    a, b = np.random.default_rng(1).integers(distinct_count, size=(2, 2000)).astype(float)
    expected = stats.wilcoxon(a, b, zero_method="pratt", alternative="less").pvalue
    assert run_fixed_sample_test(a, b, LOWER).p == pytest.approx(expected, abs=0.02)


def test_pairing_detects_consistent_shift_and_reports_unpaired_p():
    b = SAMPLE_B[:10]
    a = b - 1 + NOISE[:10] / 10
    decision = run_fixed_sample_test(a, b, LOWER)
    assert (decision.verdict, decision.test, decision.wins, decision.p) == ("supported", "paired", (10, 0, 0), 1 / 1024)
    assert decision.plain_p == pytest.approx(stats.mannwhitneyu(a, b, alternative="less", method="exact").pvalue)
    assert -1.1 < decision.interval[0] < decision.shift < decision.interval[1] < -0.9
    assert run_fixed_sample_test(a, b, Hypothesis(Region("lower"))).verdict == "inconclusive"


@given(st.integers(6, 30), st.floats(0, 1.5), st.integers(0, 1000))
def test_interval_excludes_zero_exactly_when_p_is_significant(size, shift, seed):
    differences = np.random.default_rng(seed).normal(-shift, size=size)
    decision = run_fixed_sample_test(SAMPLE_B[:size] + differences, SAMPLE_B[:size], LOWER)
    walsh_averages = np.add.outer(differences, differences)[np.triu_indices(size)] / 2
    assert decision.shift == pytest.approx(np.median(walsh_averages))
    assert (decision.interval[1] < 0) == (decision.p <= 0.025)


@pytest.mark.parametrize(
    ("factor", "relation", "expected_verdict"),
    [
        (0.98, "equivalent", "supported"),
        (0.96, "equivalent", "contradicted"),
        (0.98, "lower", "contradicted"),
        (0.96, "lower", "supported"),
    ],
)
def test_margin_applies_per_seed(factor, relation, expected_verdict):
    b = SAMPLE_B[:10]
    hypothesis = Hypothesis(Region(relation, margin=0.03), "paired")
    assert run_fixed_sample_test(factor * b + NOISE[:10] / 10, b, hypothesis).verdict == expected_verdict


def test_required_sample_size_depends_on_design():
    b = SAMPLE_B[:10]
    a = b + NOISE[:10] - NOISE[:10].mean() - 0.3
    paired_size = run_fixed_sample_test(a, b, LOWER).runs_to_settle
    unpaired_size = run_fixed_sample_test(a, b, LOWER._replace(design="plain")).runs_to_settle
    assert 20 < paired_size < 100 < 1000 < unpaired_size


def test_skewed_arm_must_also_pass_sign_test():
    b = 100 + NOISE[:20] / 100
    differences = np.array([-1, -1.1, -1.2] * 2 + [-1.3] + list(range(10, 23)))
    decision = run_fixed_sample_test(b + differences, b, LOWER)
    assert decision.p_against < 0.025
    assert (decision.verdict, decision.cause) == ("inconclusive", "spread")
