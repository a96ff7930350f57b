"""The gradients and updates of MLPs of random shapes match torch."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

import nichebench as nb
from nichebench.lab.backends.numba.mlp import planar
from nichebench.lab.backends.numba.training.batches import fill_permutation

from .helpers import SEEDS, assert_gradient_matches_torch, assert_training_matches_torch, draw_mlp, make_data


@given(draw_mlp(), st.integers(1, 200), st.booleans(), SEEDS)
def test_gradients_match_torch(network, sample_count, classify, seed):
    rng = np.random.default_rng(seed)
    weights = network.sample_initial_weights(rng)
    x, y = make_data(network, sample_count, classify, rng)
    assert_gradient_matches_torch(network, weights, x, y, classify)


@given(st.integers(16, 70), st.integers(16, 32), st.sampled_from(["normal", "grid", "line", "point"]), SEEDS)
@example(30, 24, "normal", 0)
@example(30, 25, "normal", 0)
def test_planar_gradients_match_torch(first_size, second_size, distribution, seed):
    network, rng = nb.MLP(2, first_size, second_size, 1), np.random.default_rng(seed)
    x, y = make_data(network, rng.integers(1024, 1200), False, rng)
    assert planar.is_applicable(network.sizes, ("relu", "relu", "linear"), len(x))
    x = {"normal": x, "grid": x.round(), "line": x * np.float32([1, 0]), "point": np.ones_like(x)}[distribution]
    weights = network.sample_initial_weights(rng)
    weights[:2] = weights[2 * first_size] = 0  # a unit whose pre-activation is exactly zero has no gradient
    assert_gradient_matches_torch(network, weights, x, y, False)


@given(draw_mlp(), st.integers(1, 150), st.sampled_from([1, 7, 64, 65, 130, None]), st.booleans(), st.booleans(), SEEDS)
@example(nb.MLP(2, 50, 20, 1), 1100, 100, False, False, 0)
@example(nb.MLP(2, 17, 32, 1), 1030, 130, True, False, 0)
@example(nb.MLP(2, 50, 20, 1), 1100, None, True, False, 0)
def test_training_matches_torch(network, sample_count, batch_size, adam, classify, seed):
    sample_count = min(sample_count, 12 * (batch_size or sample_count))
    assert_training_matches_torch(network, sample_count, batch_size, adam, classify, seed)


@pytest.mark.parametrize("network", [nb.MLP(2, 5, 3, 1), nb.MLP(2, 50, 20, 1)], ids=["dense", "planar"])
def test_diverged_network_does_not_affect_the_next(network):
    rng = np.random.default_rng(0)
    x, y = make_data(network, 1100, False, rng)
    weights = network.sample_initial_weights(rng)
    alone, after_diverged = weights[None].copy(), np.stack([np.full_like(weights, np.nan), weights])
    for population in (alone, after_diverged):
        train, count = network.create_trainer(x, y, False), len(population)
        train(population, np.full(count, 2), nb.Training(True, 0.01, 16), np.ones(count, "u8"), None)
    np.testing.assert_array_equal(after_diverged[1], alone[0])


def test_hilbert_order_moves_between_adjacent_grid_points():
    grid = np.indices((16, 16)).reshape(2, -1).T
    assert (np.abs(np.diff(grid[planar.compute_hilbert_order(grid)], axis=0)).sum(axis=1) == 1).all()


def test_permutations_are_uniform():
    order, counts = np.arange(4, dtype="i4"), Counter()
    for epoch in range(12_000):
        fill_permutation(order, 4, np.uint64(5), epoch)
        counts[tuple(order)] += 1
    assert len(counts) == 24
    assert stats.chisquare(list(counts.values())).pvalue > 0.001
