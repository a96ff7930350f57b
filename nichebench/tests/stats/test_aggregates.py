"""Aggregate metrics over tasks."""

import numpy as np
import pytest
from scipy import stats

from nichebench.stats import aggregates
from nichebench.stats.aggregates import Scores

pytestmark = pytest.mark.filterwarnings("error")
TASKS = np.random.default_rng(0).normal(np.arange(7)[:, None], size=(7, 10))
SCORES = Scores.from_tasks(list(TASKS))
DISTRIBUTIONS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "collapses": lambda rng, shape: rng.normal(0, 0.1, shape) - 4 * (rng.random(shape) < 0.15),
    "shared seeds": lambda rng, shape: rng.normal(size=shape) + rng.normal(size=shape[1]),
}


def test_point_estimates_match_scipy():
    assert aggregates.estimate_interquartile_mean(SCORES).value == pytest.approx(stats.trim_mean(TASKS, 0.25, None))
    assert aggregates.compute_mean(SCORES) == pytest.approx(TASKS.mean())
    assert aggregates.compute_median(SCORES) == pytest.approx(np.median(TASKS.mean(axis=1)))
    assert aggregates.compute_optimality_gap(SCORES, 1) == pytest.approx(1 - np.minimum(TASKS, 1).mean())
    assert aggregates.compute_performance_profile(SCORES, np.array([2.0]))[0] == pytest.approx(np.mean(TASKS > 2))


def test_interval_with_ten_runs_is_near_scipy_bootstrap():
    def compute_trimmed_mean(*tasks, axis):
        return stats.trim_mean(np.concatenate(tasks, axis), 0.25, axis)

    low, high = stats.bootstrap(list(TASKS), compute_trimmed_mean, method="percentile", rng=0).confidence_interval
    estimate = aggregates.estimate_interquartile_mean(SCORES)
    assert 1 < (estimate.high - estimate.low) / (high - low) < 1.4


def test_improvement_probability_matches_mann_whitney_statistic():
    tasks_b = [task[: 2 + index].round() for index, task in enumerate(TASKS)]
    expected = [stats.mannwhitneyu(a, b).statistic / (10 * len(b)) for a, b in zip(TASKS.round(), tasks_b, strict=True)]
    estimate = aggregates.estimate_improvement_probability(*map(Scores.from_tasks, (list(TASKS.round()), tasks_b)))
    assert estimate.value == pytest.approx(np.mean(expected))


def test_interquartile_mean_trims_up_to_a_quarter_of_diverged_runs():
    values = np.arange(12.0)
    for diverged_count, expected in ((3, 5.5), (4, -np.inf)):
        values[:diverged_count] = -np.inf
        assert aggregates.estimate_interquartile_mean(Scores.from_tasks([values])).value == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(40, 1), (1, 3), (9, 3)])
def test_too_few_runs_give_no_interval(shape):
    scores = Scores.from_tasks(list(np.random.default_rng(0).normal(size=shape)))
    assert np.isnan(aggregates.estimate_interquartile_mean(scores)[1:]).all()
    assert np.isnan(aggregates.estimate_improvement_probability(scores, scores)[1:]).all()
    assert np.isnan(aggregates.compute_performance_profile(scores, np.zeros(1))[1:]).all()


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_intervals_cover_with_three_runs_per_task(name):
    rng = np.random.default_rng(0)

    def draw_scores(run_count, shift=0):
        values = DISTRIBUTIONS[name](rng, (12, run_count)) + np.linspace(0, 2, 12)[:, None] + shift
        seeds = np.tile(np.arange(run_count), 12) if name == "shared seeds" else np.arange(values.size)
        return Scores(values.ravel(), np.full(12, run_count), seeds)

    population = draw_scores(10_000).values
    expected = [
        stats.trim_mean(population, 0.25),
        np.mean(population > 1),
        np.mean(draw_scores(10_000, shift=1).values > population),
    ]
    estimates = np.array(
        [
            [
                aggregates.estimate_interquartile_mean(draw_scores(3)),
                aggregates.compute_performance_profile(draw_scores(3), np.ones(1)).ravel(),
                aggregates.estimate_improvement_probability(draw_scores(3, shift=1), draw_scores(3)),
            ]
            for _ in range(400)
        ]
    )
    assert ((estimates[..., 1] <= expected) & (expected <= estimates[..., 2])).mean(axis=0).min() >= 0.92
