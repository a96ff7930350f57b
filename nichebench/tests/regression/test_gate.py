"""The error rates and the power of the regression gate, on simulated arms."""

import math

import numpy as np
import pytest

from nichebench.report.gate_formatting import format_change

from ..error_rates import MAX_TRIALS, is_error_rate_controlled
from .gate_simulation import collapse_scores, estimate_gate_rates, run_gate, shift_scores, simulate_gates

parametrize_trial_count = pytest.mark.parametrize("trial_count", [25, pytest.param(400, marks=pytest.mark.slow)])
parametrize_unchanged_code = pytest.mark.parametrize(
    "settings", [{}, {"correlation": 0.95}, {"higher_is_better": None}, {"baseline_size": 10}], ids=str
)
NOISE, OTHER_NOISE = np.random.default_rng(0).normal(size=(2, 20))


def compute_sampling_tolerance(rate, trial_count):
    return 2.5 * math.sqrt(rate * (1 - rate) / trial_count)


def compare_one_arm(before, after, **settings):
    return run_gate([before], [after], **settings).changes[0]


@parametrize_unchanged_code
def test_false_alarm_rate_is_controlled(settings):
    assert is_error_rate_controlled((gate.failed for gate in simulate_gates(MAX_TRIALS, arm_count=8, **settings)), 0.05)


@pytest.mark.slow
@parametrize_unchanged_code
def test_false_alarm_rate_is_controlled_with_fifty_arms(settings):
    assert estimate_gate_rates(400, **settings)["failed"] <= 0.05 + compute_sampling_tolerance(0.05, 400)


@pytest.mark.parametrize("scores", ["log-normal", "Cauchy", "10% collapsed", "0/1"])
def test_false_alarm_rate_is_controlled_for_other_scores(scores):
    gates = simulate_gates(MAX_TRIALS, arm_count=2, scores=scores, higher_is_better=None)
    assert is_error_rate_controlled((gate.failed for gate in gates), 0.05)


@parametrize_trial_count
@pytest.mark.parametrize(
    ("settings", "power"),
    [({}, 0.9), ({"baseline_size": 10}, 0.9), ({"correlation": 0.95}, 0.95)],
    ids=str,
)
def test_one_worse_arm_of_fifty_is_detected(settings, power, trial_count):
    rates = estimate_gate_rates(trial_count, fault=shift_scores(0.5 if "correlation" in settings else 2), **settings)
    assert rates["detected"] >= power - compute_sampling_tolerance(power, trial_count)


@pytest.mark.parametrize(
    "settings", [{}, {"correlation": 0.95}, {"baseline_size": 10}, {"correlation": 0.5, "baseline_size": 10}], ids=str
)
def test_one_worse_arm_of_five_hundred_is_detected(settings):
    assert estimate_gate_rates(1, arm_count=500, fault=shift_scores(4), **settings)["detected"] == 1


@pytest.mark.parametrize("same_seeds", [True, False])
@pytest.mark.parametrize("higher_is_better", [False, None])
@pytest.mark.parametrize(
    "values", [NOISE, 0.9 + NOISE.round() / 450, np.full(20, 0.9), np.zeros(20), 1.0 * (NOISE > 1)]
)
def test_rounding_drift_passes(values, higher_is_better, same_seeds):
    drifted = values + 1e-7 * np.abs(values) + 1e-15
    change = compare_one_arm(values, drifted, same_seeds=same_seeds, higher_is_better=higher_is_better)
    assert change.status == "unchanged"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (0.9 + NOISE / 10, 0.86 + NOISE / 10),
        (0.996 + NOISE / 1000, 0.988 + OTHER_NOISE / 1000),
        (np.full(20, 0.996), np.full(20, 0.995)),
        (1e6 + NOISE, 1e6 - 1 + NOISE),
        (np.append(-1e6, NOISE[1:]), np.append(-1e6, NOISE[1:] - 1)),
        (0.9 + NOISE / 100, np.where(np.arange(20) % 10 > 6, 0.1, 0.9 + NOISE / 100)),
        (np.ones(20), 1.0 * (np.arange(20) % 2)),
    ],
    ids=["below one standard deviation", "near 1", "constant", "offset", "outlier", "three seeds in ten", "binary"],
)
def test_paired_decrease_fails_and_increase_passes(before, after):
    assert compare_one_arm(before, after, same_seeds=True, higher_is_better=True).status == "worse"
    assert compare_one_arm(before, after, same_seeds=True, higher_is_better=None).status == "changed"
    assert not compare_one_arm(after, before, same_seeds=True, higher_is_better=True).fails


@pytest.mark.parametrize(
    ("diverged_before", "diverged_after", "same_seeds", "fails"),
    [
        ([], [7, 8, 9], False, True),
        ([], [9], True, True),
        ([], [3], False, False),
        ([2], [2], True, False),
        ([2], [2, 5], True, True),
        ([2, 11], [4, 6, 15], False, False),
        ([2], range(0, 20, 2), False, True),
        ([2, 3], [], True, False),
    ],
)
def test_new_divergences_fail_regardless_of_the_median(diverged_before, diverged_after, same_seeds, fails):
    improvement = 0 if diverged_before and same_seeds else 5
    before = NOISE.copy()
    after = (NOISE if same_seeds else OTHER_NOISE) - improvement
    before[diverged_before] = np.nan
    after[list(diverged_after)] = np.nan
    assert compare_one_arm(before, after, same_seeds=same_seeds).fails == fails


@pytest.mark.parametrize("same_seeds", [True, False])
@pytest.mark.parametrize(("before", "after"), [(0.7, 0.77), (-3, -2.7), (1.9, 2.09), (2.3, 2.53)])
def test_drift_equal_to_the_margin_passes(before, after, same_seeds):
    changes = [
        compare_one_arm([before] * 20, [after + excess] * 20, same_seeds=same_seeds, margin=0.1) for excess in (0, 1e-9)
    ]
    assert [change.fails for change in changes] == [False, True]


@pytest.mark.parametrize("margin", [None, 0.05])
@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize(("noise", "same_seeds"), [(NOISE, True), (OTHER_NOISE, True), (OTHER_NOISE, False)])
@pytest.mark.parametrize(("center", "scale", "collapsed"), [(1, 0.2, 50), (0.9, 0.02, 0.5), (1, 0, 0.1)])
def test_collapse_of_the_last_four_seeds_fails(center, scale, collapsed, noise, same_seeds, is_declared, margin):
    after = np.append(center + scale * noise[:16], [collapsed] * 4)
    direction = collapsed < center if is_declared else None
    change = compare_one_arm(
        center + scale * NOISE, after, same_seeds=same_seeds, higher_is_better=direction, margin=margin
    )
    assert change.fails
    assert f"4 of 20 runs collapsed to about {collapsed}" in format_change(change)


def test_collapses_fail_beside_each_other_and_unchanged_arms():
    before, after = 100 + np.random.default_rng(0).normal(size=(2, 50, 20))
    after[:3] = list(map(collapse_scores, after[:3]))
    assert [change.fails for change in run_gate(before, after, same_seeds=False).changes[:4]] == [True] * 3 + [False]


def test_gap_among_the_best_runs_is_no_collapse():
    before = np.append([-10, -10.1, -10.2, -10.3], NOISE[4:])
    assert "collapsed" not in compare_one_arm(before, OTHER_NOISE, same_seeds=True).note


def test_cured_collapse_passes():
    assert not compare_one_arm(collapse_scores(100 + NOISE), 100 + NOISE, same_seeds=True).fails


@pytest.mark.parametrize(("noise", "same_seeds"), [(NOISE, True), (OTHER_NOISE, False)])
def test_fourfold_spread_fails_without_a_direction(noise, same_seeds):
    before, after = 100 + NOISE, 100 + 4 * noise
    change = compare_one_arm(before, after, same_seeds=same_seeds, higher_is_better=None)
    assert change.status == "changed"
    assert format_change(change).startswith("standard deviation")
    assert (change.before, change.after) == pytest.approx((before.std(ddof=1), after.std(ddof=1)))
    assert not compare_one_arm(before, after, same_seeds=same_seeds, higher_is_better=None, margin=0.1).fails


@pytest.mark.parametrize("same_seeds", [True, False])
@pytest.mark.parametrize("higher_is_better", [True, None])
@pytest.mark.parametrize(("levels", "label"), [((0, 1), "rate 0.9 -> 0.6"), ((3, 5), "mean 4.8 -> 4.2")])
@pytest.mark.parametrize("size", [1000, 100_000])
def test_margin_applies_to_the_rate(size, levels, label, higher_is_better, same_seeds):
    before, close, far = (np.take(levels, np.arange(size) % 1000 < count) for count in (900, 899, 600))
    settings = {"same_seeds": same_seeds, "higher_is_better": higher_is_better, "margin": 0.01}
    assert not compare_one_arm(before, close, **settings).fails
    change = compare_one_arm(before, far, **settings)
    assert change.fails
    assert format_change(change).startswith(label)


def test_margin_applies_to_the_mean_of_ratings():
    before, after = (np.repeat([1, 2, 3, 4, 5], counts) for counts in ([9, 9, 9, 500, 473], [9, 9, 9, 600, 373]))
    settings = {"same_seeds": False, "higher_is_better": True}
    assert compare_one_arm(before, after, margin=0.001, **settings).fails  # the mean falls by 2.3%
    assert not compare_one_arm(before, after, margin=0.03, **settings).fails
