"""Measure how often each kind of claim errs at the edge of its region, on each kind of score.

It prints the calibration table of docs/suite/trust.md. Every decision goes through the methods of `nb.Claim`.

python benchmarks/calibration.py [ROW ...] [--columns COLUMN ...]
"""

import argparse
import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

import nichebench as nb
from nichebench.analysis.sequential import plan_claim, run_sequential_test

# A cell takes the next number of trials while its rate is above the threshold, so that trials go where they matter.
TRIAL_COUNTS = {200: 0.005, 500: 0.02, 1500: 1}
MAX_RUNS = 40
TASK_COUNT = 10


class Scores(NamedTuple):
    """A distribution, with its mean and the value of the statistic that a claim against a number is judged on."""

    draw: Callable[[np.random.Generator], np.ndarray]
    mean: float
    center: float

    def add(self, shift):
        return Scores(lambda rng: self.draw(rng) + shift, self.mean + shift, self.center + shift)


class Row(NamedTuple):
    """`a` and `b` differ, but not in the default statistic. In that statistic, `high` lies `gap` above `b`."""

    a: Scores
    b: Scores
    high: Scores
    gap: float


def create_normal(mean, sd, diverged_fraction=0.0):
    def draw(rng):
        return np.where(rng.random(MAX_RUNS) < diverged_fraction, np.nan, rng.normal(mean, sd, MAX_RUNS))

    median = mean + sd * NormalDist().inv_cdf(1 - 0.5 / (1 - diverged_fraction))  # a diverged run is the lowest
    return Scores(draw, math.nan if diverged_fraction else mean, median)


def create_log_normal(sigma):
    return Scores(lambda rng: rng.lognormal(0, sigma, MAX_RUNS), math.exp(sigma**2 / 2), 1)


def create_bimodal(distance):
    return Scores(lambda rng: rng.normal(10, 0.3, MAX_RUNS) + rng.choice([-distance, distance], MAX_RUNS), 10, 10)


def create_discrete(levels, probabilities):
    mean = float(np.dot(levels, probabilities))
    return Scores(lambda rng: rng.choice(levels, MAX_RUNS, p=probabilities).astype(float), mean, mean)


def build_shift_row(a, b, gap=2):
    return Row(a, b, a.add(gap), gap)


def build_rate_row(rate):
    """Two 0/1 scores with one rate have one distribution. The gap is as large as the rate allows, up to 0.3."""
    high_rate = min(rate + 0.3, (1 + rate) / 2)
    scores, high = (create_discrete([0, 1], [1 - value, value]) for value in (rate, high_rate))
    return Row(scores, scores, high, high_rate - rate)


def build_rating_row():
    a, b, high = (
        create_discrete([1, 2, 3, 4, 5], probabilities)
        for probabilities in ([0.3, 0.1, 0.2, 0.1, 0.3], [0.05, 0.2, 0.5, 0.2, 0.05], [0.1, 0, 0.05, 0.15, 0.7])
    )
    return Row(a, b, high, high.mean - b.mean)


# With this lead, a run of an arm that diverges 20% of the time beats one of an arm with 10% half of the time.
DIVERGED_LEAD = math.sqrt(2) * NormalDist().inv_cdf((0.5 - 0.8 * 0.1 - 0.2 * 0.1 / 2) / (0.8 * 0.9))
ROWS = {
    "normal": build_shift_row(create_normal(10, 1), create_normal(10, 2)),
    "skewed": build_shift_row(create_log_normal(1), create_log_normal(0.5)),
    "bimodal": build_shift_row(create_bimodal(2), create_bimodal(1)),
    "rating scale": build_rating_row(),
    **{f"0/1, rate {rate}": build_rate_row(rate) for rate in (0.01, 0.1, 0.5, 0.9, 0.99)},
    "partly diverged": build_shift_row(create_normal(10 + DIVERGED_LEAD, 1, 0.2), create_normal(10, 1, 0.1)),
    "constant": build_shift_row(create_normal(10, 1), create_discrete([10], [1])),
}


class VerdictClaim(nb.Claim):
    """Returns the verdict alone, without the estimates that take most of a decision's time."""

    def _decide(self, claim):
        return run_sequential_test(claim, self._create_sampler(), plan_claim(claim, self._alpha)).analysis.verdict


def decide_means(claim, row, create_arm):
    lower, higher = sorted([row.high, row.b], key=lambda scores: scores.mean)
    return claim.higher(create_arm(higher), create_arm(lower), abs_margin=higher.mean - lower.mean, statistic="mean")


def decide_over_tasks(claim, row, create_arm):
    a, b = (nb.Across({task: create_arm(scores) for task in range(TASK_COUNT)}) for scores in (row.a, row.b))
    return claim.higher(a, b, over="tasks")


def decide_trend(claim, row, create_arm, verdict):
    """False support is likeliest if one step is flat and the other clear, and false contradiction if all are flat."""
    levels = [row.b, row.a, row.high] if verdict == "supported" else [row.b, row.a, row.b, row.a]
    return claim.increasing(dict(enumerate(map(create_arm, levels))))


def decide_highest(claim, row, create_arm, verdict):
    """As in `decide_trend`: one rival is equal and the other clearly lower, or all are equal."""
    a, *rivals = map(create_arm, [row.high, row.high, row.b] if verdict == "supported" else [row.a, *[row.b] * 3])
    return claim.highest(a, among=rivals)


# These have one edge for each false verdict, which they take as a further argument.
JOINT_COLUMNS = {"`increasing`": decide_trend, "`highest`": decide_highest}
COLUMNS = {
    "`higher`": lambda claim, row, arm: claim.higher(arm(row.a), arm(row.b)),
    "a number": lambda claim, row, arm: claim.higher(arm(row.high), row.high.center),
    "`margin`": lambda claim, row, arm: claim.higher(arm(row.high), arm(row.b), abs_margin=row.gap),
    "`negligible`": lambda claim, row, arm: claim.higher(arm(row.high), arm(row.b), abs_negligible=row.gap),
    "`not_lower`": lambda claim, row, arm: claim.not_lower(arm(row.b), arm(row.high), abs_margin=row.gap),
    "`equivalent`": lambda claim, row, arm: claim.equivalent(arm(row.high), arm(row.b), abs_margin=row.gap),
    "mean": decide_means,
    "`reproduces`": lambda claim, row, arm: claim.reproduces(
        arm(row.high), mean=row.high.mean - row.gap, abs_margin=row.gap
    ),
    "over tasks": decide_over_tasks,
    **JOINT_COLUMNS,
    "interaction": lambda claim, row, arm: claim.higher(arm(row.a) - arm(row.a), arm(row.b) - arm(row.b)),
}


def measure_cell(row, column):
    """Return the rates of false support and false contradiction. At `negligible`'s edge, support is right."""
    if column in ("mean", "`reproduces`") and math.isnan(row.high.mean):
        return "no mean"
    rng, counts = np.random.default_rng(0), Counter()
    false_verdicts = ["contradicted"] if column == "`negligible`" else ["supported", "contradicted"]

    def create_arm(scores):
        values = scores.draw(rng).tolist()
        return nb.Arm(lambda seed: values[seed], name="arm", higher_is_better=True)

    def run_trial():
        decide = partial(COLUMNS[column], VerdictClaim(seed=0), row, create_arm)
        if column in JOINT_COLUMNS:
            return [verdict for verdict in false_verdicts if decide(verdict) == verdict]
        return [decide()]

    finished_count = 0
    for trial_count, threshold in TRIAL_COUNTS.items():
        counts.update(verdict for _ in range(trial_count - finished_count) for verdict in run_trial())
        finished_count = trial_count
        if max(counts[verdict] for verdict in false_verdicts) / trial_count <= threshold:
            break
    return ", ".join(f"{100 * counts[verdict] / trial_count:.1f}" for verdict in false_verdicts)


def main():
    columns_by_name = {column.strip("`"): column for column in COLUMNS}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("rows", nargs="*", default=list(ROWS), metavar="ROW", help=f"any of: {'; '.join(ROWS)}")
    parser.add_argument("--columns", nargs="+", default=list(columns_by_name), choices=columns_by_name)
    arguments = parser.parse_args()
    columns = [columns_by_name[name] for name in arguments.columns]
    print("| scores |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for name in arguments.rows:
        print("|", name, "|", " | ".join(measure_cell(ROWS[name], column) for column in columns), "|", flush=True)


if __name__ == "__main__":
    main()
