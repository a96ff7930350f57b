"""Data with outliers falls back to the dense kernels, and well-scaled data does not."""

import numpy as np
import pytest

import nichebench as nb
from nichebench.lab.backends.numba.mlp import outliers

from .helpers import assert_gradient_matches_torch, compute_expected_losses, make_data


@pytest.mark.parametrize(("sentinel", "outlier_count"), [(-1e9, 10), (-9999, 10), (-1e9, 1500)])
def test_input_outliers_do_not_reduce_accuracy(sentinel, outlier_count):
    network, rng = nb.MLP(2, 50, 20, 1), np.random.default_rng(0)
    x, y = make_data(network, 2000, False, rng)
    x[:outlier_count, 0] = sentinel
    population = np.stack([network.sample_initial_weights(rng) for _ in range(10)])
    population[:, :100:2] = np.abs(population[:, :100:2]) + 0.01  # keeps the outliers' own losses small
    expected = compute_expected_losses(network, population, x, y, False)
    np.testing.assert_allclose(network.mse(population, x, y), expected, rtol=1e-5)
    assert_gradient_matches_torch(network, population[0], x, y, False)


def test_target_outlier_does_not_affect_gradients_of_inactive_units():
    network, rng = nb.MLP(2, 50, 20, 1), np.random.default_rng(0)
    x, y = make_data(network, 2000, False, rng)
    y[0] = 1e9
    assert_gradient_matches_torch(network, network.sample_initial_weights(rng), x, y, False)


@pytest.mark.parametrize("function", range(1, 25))
def test_bbob_data_is_well_scaled(function):
    for standardize in (True, False):
        problem = nb.BBOB(function, standardize=standardize).problem(1)
        assert outliers.has_well_scaled_inputs(problem.x)
        assert outliers.has_well_scaled_targets(problem.y)
