"""The test of a sample's mean against a published mean."""

import numpy as np
import pytest
from scipy import stats

from nichebench.stats.hypothesis import Hypothesis, PublishedSummary, Region
from nichebench.stats.interim_analysis import run_fixed_sample_test

pytestmark = pytest.mark.filterwarnings("error")
PUBLISHED_MEAN = np.array(0.74)
NOISE = np.random.default_rng(0).normal(0, 0.002, (3, 10))


def test_p_matches_two_one_sided_welch_tests_with_larger_deviation():
    sample = np.random.default_rng(1).normal(0.74, 0.02, size=12)
    hypothesis = Hypothesis(Region("equivalent", abs_margin=0.03), "sign", published=PublishedSummary(sd=0.01, runs=10))
    summary = sample.mean(), sample.std(ddof=1), len(sample)
    expected = max(
        stats.ttest_ind_from_stats(*summary, bound, summary[1], 10, equal_var=False, alternative=alternative).pvalue
        for bound, alternative in [(0.77, "less"), (0.71, "greater")]
    )
    assert run_fixed_sample_test(sample, PUBLISHED_MEAN, hypothesis).p == pytest.approx(expected)


@pytest.mark.parametrize(
    ("sample", "published", "expected_verdict"),
    [
        (0.74 + NOISE[0], PublishedSummary(), "supported"),
        (0.74 + NOISE[1], PublishedSummary(sd=0.05, runs=3), "inconclusive"),
        (0.70 + NOISE[2], PublishedSummary(sd=0.002, runs=10), "contradicted"),
        (np.full(10, 0.74), PublishedSummary(), "inconclusive"),
        (np.full(200, 0.74), PublishedSummary(), "supported"),
        (np.full(10, 0.70), PublishedSummary(sd=0.05, runs=3), "inconclusive"),
        (np.array([0.74] * 30 + [0.1] * 10), PublishedSummary(), "contradicted"),
        (np.array([0.74] * 19 + [np.inf]), PublishedSummary(), "inconclusive"),
        (np.full(10, np.inf), PublishedSummary(), "contradicted"),
    ],
)
def test_verdict_accounts_for_standard_error_of_published_mean(sample, published, expected_verdict):
    hypothesis = Hypothesis(Region("equivalent", margin=0.02), "sign", published=published)
    assert run_fixed_sample_test(sample, PUBLISHED_MEAN, hypothesis).verdict == expected_verdict
