"""Simulates sessions of the regression gate, with its own comparison."""

from collections import Counter

import numpy as np
from scipy.special import ndtr

from nichebench.core.direction import Direction
from nichebench.core.sample import Sample, to_values
from nichebench.regression.gate import compare_results
from nichebench.stats.regression_test import BASELINE_RUN_COUNT
from nichebench.storage.conversion import to_stored_arm
from nichebench.storage.schema import FORMAT_VERSION, Case, Provenance, Results

SCORE_TRANSFORMS = {  # of standard normal values
    "normal": lambda noise: 100 + noise,
    "log-normal": np.exp,
    "Cauchy": lambda noise: np.tan(np.pi * (ndtr(noise) - 0.5)),
    "10% collapsed": lambda noise: 100 + noise + 1000 * (ndtr(noise) > 0.9),
    "2% collapsed": lambda noise: 100 + noise + 1000 * (ndtr(noise) > 0.98),
    "0/1": lambda noise: 1.0 * (ndtr(noise) > 0.9),
}


def run_gate(before, after, *, same_seeds, higher_is_better=False, margin=None):
    """Return the gate's outcome. `before` and `after` have one row for each arm."""
    direction = Direction.from_flag(higher_is_better)

    def build_sample(values, first_seed):
        return Sample("a", to_values(values), direction=direction, first_seed=first_seed)

    baseline = [build_sample(row, first_seed=1) for row in before]
    current = [build_sample(row, first_seed=1 if same_seeds else 1000) for row in after]
    return compare_results(build_results(baseline), build_results(current), "main", margin)


def build_results(samples):
    cases = [Case(f"t.py::{index}", "tracked", [to_stored_arm(sample)]) for index, sample in enumerate(samples)]
    return Results(FORMAT_VERSION, Provenance(), cases)


def shift_scores(distance):
    return lambda scores: scores + distance


def collapse_scores(scores):
    """Return `scores`, with the last four 50 times as large."""
    return np.append(scores[:-4], 50 * scores[-4:])


def widen_scores(scores):
    """Return normal `scores` with four times the standard deviation."""
    return 100 + 4 * (scores - 100)


def simulate_gates(
    trial_count,
    *,
    arm_count=50,
    scores="normal",
    fault=None,
    correlation=None,
    baseline_size=BASELINE_RUN_COUNT,
    higher_is_better=False,
):
    """Yield outcomes in which `fault` transforms the scores of the first arm. `correlation` reuses the seeds."""
    rng = np.random.default_rng(0)
    same_seeds = correlation is not None
    for _ in range(trial_count):
        before, noise = rng.normal(size=(2, arm_count, BASELINE_RUN_COUNT))
        after = correlation * before + np.sqrt(1 - correlation**2) * noise if same_seeds else noise
        before, after = map(SCORE_TRANSFORMS[scores], (before, after))
        if fault:
            after[0] = fault(after[0])
        yield run_gate(before[:, :baseline_size], after, same_seeds=same_seeds, higher_is_better=higher_is_better)


def estimate_gate_rates(trial_count, **settings):
    """Return the rates at which the gate "failed", and "detected" the first arm."""
    rates = Counter()
    for gate in simulate_gates(trial_count, **settings):
        rates["failed"] += gate.failed / trial_count
        rates["detected"] += any(change.fails for change in gate.changes if change.nodeid == "t.py::0") / trial_count
    return rates
