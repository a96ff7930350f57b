"""Prediction intervals for published figures."""

import numpy as np
import pytest

from nichebench.stats.published import infer_rounding_error, predict_mean, predict_mean_difference


@pytest.mark.parametrize("runs", [1, 3])
@pytest.mark.parametrize(("distribution", "max_miss_rate"), [("normal", 0.018), ("lognormal", 0.03)])
def test_interval_covers_mean_of_further_runs(distribution, max_miss_rate, runs):
    trials = getattr(np.random.default_rng(0), distribution)(size=(2000, 10 + runs))
    is_missed = [not predict_mean(values[:10], runs).contains_figure(values[10:].mean(), 0) for values in trials]
    assert np.mean(is_missed) < max_miss_rate


def test_interval_narrows_with_published_run_count():
    values = np.random.default_rng(0).normal(size=40)
    assert predict_mean(values, runs=1).contains_figure(1.5, 0)
    assert not predict_mean(values, runs=10).contains_figure(1.5, 0)


def test_paired_interval_uses_variance_of_differences():
    b, noise = np.random.default_rng(0).normal(size=(2, 20))
    a = b - 1 + noise / 20
    assert predict_mean_difference(a, b, runs=1, is_paired=False).contains_figure(-2, 0)
    assert not predict_mean_difference(a, b, runs=1, is_paired=True).contains_figure(-2, 0)


@pytest.mark.parametrize(("figure", "expected"), [(0.74, 0.005), (0.9, 0.005), (2960, 0.5), (1121.21, 0.005)])
def test_rounding_error_is_half_of_last_digit(figure, expected):
    assert infer_rounding_error(figure) == pytest.approx(expected)


def test_too_few_finite_runs_give_no_interval():
    assert predict_mean(np.array([1, 2, np.inf, np.inf]), runs=1) is None
