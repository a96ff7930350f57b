"""The exact error rates of docs/suite/flaky.md, and of the boundary at very low alphas."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="module")
def exact():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/flaky_assert.py")))


def test_recipe_has_documented_error_rates_and_runs(exact):
    recipe = exact.Recipe(0.8, alpha=1e-6, most_runs=180)
    healthy = exact.compute_outcome(recipe, 0.99)
    assert healthy.supported + healthy.failure_rate == pytest.approx(1, abs=1e-12)
    assert healthy.failure_rate == pytest.approx(4.5e-8, rel=0.02)
    assert round(healthy.mean_runs) == 103
    assert exact.compute_outcome(recipe, 0.9).failure_rate == pytest.approx(0.92, abs=0.005)


def test_default_claim_on_the_median_can_fail_more_often_than_the_assert(exact):
    assert exact.compute_outcome(exact.Recipe(None), 0.8).failure_rate == pytest.approx(0.34, abs=0.005)


@pytest.mark.parametrize("alpha", [1e-6, 1e-9])
@pytest.mark.parametrize("threshold", [None, 0.8])
def test_boundary_keeps_low_alpha_and_spends_much_of_it(exact, alpha, threshold):
    outcome = exact.compute_outcome(exact.Recipe(threshold, alpha, most_runs=180), threshold or 0.5)
    assert alpha / 4 < outcome.supported <= alpha
    assert alpha / 4 < outcome.contradicted <= alpha
