"""Order statistics of pairwise differences that are not stored."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nichebench.stats import pairwise_differences
from nichebench.stats.hypothesis import Hypothesis, Region
from nichebench.stats.interim_analysis import run_fixed_sample_test
from nichebench.stats.pairwise_differences import PairwiseDifferences, compute_differences
from nichebench.stats.ranks import MANN_WHITNEY_TEST, SIGN_TEST, SIGNED_RANK_TEST

VALUES = st.one_of(st.sampled_from([-np.inf, np.inf, 0.1, 0.2, 0.3, 1e308, -1e308]), st.floats(-5, 5))
TASKS = st.lists(st.lists(st.tuples(VALUES, VALUES), min_size=1, max_size=12), min_size=1, max_size=3)


def enumerate_differences(test, a, b):
    if test is SIGNED_RANK_TEST:
        halves = compute_differences(a, b) / 2
        return compute_differences(halves[:, None], -halves)[np.triu_indices(len(a))]
    return compute_differences(a[:, None] if test is MANN_WHITNEY_TEST else a, b).ravel()


@pytest.mark.parametrize("test", [MANN_WHITNEY_TEST, SIGNED_RANK_TEST, SIGN_TEST], ids=lambda test: test.name)
@given(TASKS)
def test_order_statistics_match_sorted_differences(test, tasks):
    samples = [np.array(task).T for task in tasks]
    expected = np.sort(np.concatenate([enumerate_differences(test, *task) for task in samples]))
    differences = PairwiseDifferences.from_parts([test.build_pairwise_differences(*task) for task in samples])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pairwise_differences, "MAX_MATERIALIZED_COUNT", 1)
        assert differences.select_order_statistics(range(len(differences))).tolist() == expected.tolist()
    assert differences.compute_mean_sign() == np.sign(expected).mean()


@pytest.mark.parametrize("design", ["plain", "paired"])
def test_large_samples_do_not_allocate_all_pairs(design):
    a, b = np.random.default_rng(0).normal(size=(2, 5000))
    hypothesis = Hypothesis(Region("lower"), design)
    run_fixed_sample_test(a[:20], b[:20], hypothesis)  # keeps lazy imports out of the measurement
    tracemalloc.start()
    decision = run_fixed_sample_test(a, b, hypothesis)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert decision.interval[0] < decision.shift < decision.interval[1]
    assert peak_bytes < 10e6
