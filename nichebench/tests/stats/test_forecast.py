"""The forecast of verdicts from a pilot."""

import pytest

from nichebench.stats.boundary import build_sample_sizes
from nichebench.stats.forecast import forecast_verdicts
from nichebench.stats.sequential import StoppingRule, simulate_sequential_test

from .calibration import LOWER, generate_sample_pairs

RULE = StoppingRule(build_sample_sizes(20), alpha=0.025)


@pytest.mark.parametrize(("shift", "expected_verdict_count"), [(-4, 1), (-0.9, 2), (0, 3)])
def test_forecast_narrows_with_effect_size_and_holds_on_other_seeds(shift, expected_verdict_count):
    sample_pairs = generate_sample_pairs("normal", 400, 20, shift=shift)
    verdict_counts = []
    miss_count = 0
    for pilot, (a, b) in zip(sample_pairs, sample_pairs, strict=True):
        expected_verdicts = forecast_verdicts(*pilot, None, LOWER, RULE.plan_looks("paired")).verdicts
        verdict_counts.append(len(expected_verdicts))
        if simulate_sequential_test(a, b, LOWER, RULE).verdict not in expected_verdicts:
            miss_count += 1
    assert max(set(verdict_counts), key=verdict_counts.count) == expected_verdict_count
    assert miss_count <= 6
