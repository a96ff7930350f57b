"""Holm's correction and the false discovery rate."""

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.stats import false_discovery_control

from nichebench.stats import DEFAULT_SAMPLE_SIZES
from nichebench.stats.hypothesis import Hypothesis, Region
from nichebench.stats.interim_analysis import run_fixed_sample_test
from nichebench.stats.multiple_testing import apply_holm_correction, compute_q_values
from nichebench.stats.sequential import StoppingRule, simulate_sequential_test

pytestmark = pytest.mark.filterwarnings("error")
UNPAIRED_LOWER = Hypothesis(Region("lower"))
SAMPLE = np.arange(1.0, 6)


def test_holm_correction_adjusts_p_values_in_input_order():
    assert apply_holm_correction([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_holm_correction_counts_untested_pairs():
    assert apply_holm_correction([0.02, 0.01], family_size=6) == apply_holm_correction([0.02, 0.01, 1, 1, 1, 1])[:2]


def test_q_values_match_scipy():
    decision = run_fixed_sample_test(SAMPLE, SAMPLE + 5, UNPAIRED_LOWER)
    p_values = np.random.default_rng(0).uniform(0, 0.02, 20).round(3)
    q_values = compute_q_values([replace(decision, p=p) for p in p_values])
    assert q_values == pytest.approx(false_discovery_control(2 * p_values))
    assert compute_q_values([]) == []


def test_q_values_adjust_for_directions_claims_and_equally_split_looks():
    supported = run_fixed_sample_test(SAMPLE, SAMPLE + 5, UNPAIRED_LOWER)
    inconclusive = run_fixed_sample_test(SAMPLE, SAMPLE, UNPAIRED_LOWER)
    assert compute_q_values([supported]) == pytest.approx([2 / 252])
    assert compute_q_values([supported, inconclusive, inconclusive])[0] == pytest.approx(6 / 252)
    assert compute_q_values([replace(supported, looks=3, level=None)]) == pytest.approx([6 / 252])


def test_q_value_adjusts_only_for_earlier_looks():
    rule = StoppingRule(DEFAULT_SAMPLE_SIZES)
    at_first_look = simulate_sequential_test(SAMPLE, SAMPLE + 25, UNPAIRED_LOWER, rule).to_decision()
    inconclusive = run_fixed_sample_test(SAMPLE, SAMPLE, UNPAIRED_LOWER)
    assert compute_q_values([at_first_look]) == pytest.approx([2 / 252])
    assert max(compute_q_values([at_first_look] * 9 + [inconclusive])[:9]) < 0.01
    assert compute_q_values([replace(at_first_look, spent=0.01)]) == pytest.approx([0.02 + 2 / 252])
    assert compute_q_values([replace(at_first_look, spent=0.024)]) == pytest.approx([0.05])


def test_adjusted_p_is_valid_under_null_hypothesis():
    # A large alpha makes the adjustment for the looks measurable in few trials.
    rule = StoppingRule(DEFAULT_SAMPLE_SIZES[:5], alpha=0.15)
    q_values = []
    for a, b in np.random.default_rng(0).normal(size=(1000, 2, 20)):
        q_values += compute_q_values([simulate_sequential_test(a, b, UNPAIRED_LOWER, rule).to_decision()])
    for threshold in (0.1, 0.15, 0.2, 0.25, 0.3, 0.5):
        standard_error = np.sqrt(threshold * (1 - threshold) / len(q_values))
        assert np.mean(np.array(q_values) <= threshold) <= threshold + 2.5 * standard_error
