"""The losses and outputs of MLPs of random shapes match torch."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import nichebench as nb
from nichebench.lab.backends.numba.codegen.layout import to_blocks
from nichebench.lab.backends.numba.mlp import layer_fusion, piecewise, sparsity

from .helpers import ACTIVATION_NAMES, SEEDS, compute_expected_losses, compute_expected_outputs, draw_mlp, make_data


@given(draw_mlp(), st.integers(1, 200), st.booleans(), SEEDS)
def test_losses_and_outputs_match_torch(network, sample_count, classify, seed):
    rng = np.random.default_rng(seed)
    x, y = make_data(network, sample_count, classify, rng)
    population = np.stack([3 * network.sample_initial_weights(rng) for _ in range(3)])
    expected_losses = compute_expected_losses(network, population, x, y, classify)
    np.testing.assert_allclose(network.create_scorer(x, y, classify)(population), expected_losses, rtol=1e-4, atol=1e-6)
    expected_outputs = compute_expected_outputs(network, population[0], x)
    np.testing.assert_allclose(network.predict(population[0], x), expected_outputs, rtol=1e-4, atol=1e-4)


@given(
    st.integers(1, 3),
    st.integers(20, 140),
    st.integers(20, 70),
    st.lists(st.integers(1, 9), min_size=1, max_size=2),
    st.integers(4096, 12_000),
    SEEDS,
)
@example(2, 50, 20, [1], 5000, 0)
@example(1, 64, 32, [1], 4097, 0)
@example(3, 63, 21, [1], 4096, 0)
@example(2, 128, 33, [1], 5000, 0)
def test_piecewise_losses_match_torch(input_count, first_size, second_size, later_sizes, sample_count, seed):
    network, rng = nb.MLP(input_count, first_size, second_size, *later_sizes), np.random.default_rng(seed)
    assert piecewise.is_applicable(network.sizes, (*network.activations, "linear"), sample_count)
    x, y = make_data(network, sample_count, False, rng)
    population = rng.normal(size=(2, network.size)).astype("f4")
    population[1, : input_count * 5] = 0  # five units that depend on no input
    expected = compute_expected_losses(network, population, x, y, False)
    np.testing.assert_allclose(network.mse(population, x, y), expected, rtol=1e-4)


@given(st.integers(64, 150), ACTIVATION_NAMES, st.integers(1, 200), st.booleans(), SEEDS)
def test_sparse_input_losses_match_torch(input_count, activation, sample_count, classify, seed):
    network, rng = nb.MLP(input_count, 13, 4, activations=[activation]), np.random.default_rng(seed)
    x, y = make_data(network, sample_count, classify, rng)
    x *= rng.random(x.shape) < 0.01
    assert len(sparsity.find_nonzero_inputs(to_blocks(x)))
    weights = 3 * network.sample_initial_weights(rng)
    expected = compute_expected_losses(network, [weights], x, y, classify)
    np.testing.assert_allclose(network.create_scorer(x, y, classify)(weights[None]), expected, rtol=1e-4)
    logits = network.create_scorer(x, y, True).compute_logits(weights)
    np.testing.assert_allclose(logits, network.predict(weights, x), atol=1e-4)


@pytest.mark.parametrize("hidden", [(50, 20), (7,)], ids=["piecewise", "dense"])
def test_loss_is_exact_up_to_cutoff_and_a_lower_bound_above_it(hidden):
    problem = nb.BBOB(3, hidden=hidden).problem(1)
    population = problem.scatter(200, np.random.default_rng(0)) * np.linspace(0, 5, 200, dtype="f4")[:, None]
    exact = problem.losses(population)
    cutoff = np.sort(exact)[20]
    truncated, is_above = problem.scorer(population, cutoff), exact > cutoff
    np.testing.assert_array_equal(truncated[~is_above], exact[~is_above])
    assert ((cutoff <= truncated) & (truncated <= exact))[is_above].all()
    assert (truncated < exact).sum() > 50


def test_nan_in_any_weight_propagates_only_to_that_networks_piecewise_loss():
    network, rng = nb.MLP(2, 20, 20, 1), np.random.default_rng(0)
    x, y = make_data(network, 2000, False, rng)
    population = np.tile(network.sample_initial_weights(rng), (2 * network.size, 1))
    population[::2][np.diag_indices(network.size)] = np.nan
    losses = network.mse(population, x, y)
    assert np.isnan(losses[::2]).all()
    assert (losses[1::2] == network.mse(population[1:2], x, y)).all()


@given(st.lists(st.integers(64, 140), min_size=1, max_size=3), ACTIVATION_NAMES, st.booleans(), SEEDS)
def test_fused_linear_layers_match_torch(wide_sizes, activation, classify, seed):
    rng = np.random.default_rng(seed)
    activations = [*["linear"] * len(wide_sizes), activation]
    network = nb.MLP(*wide_sizes, 30, 7, 3, activations=activations)
    assert layer_fusion.count_layers_to_fuse(network.sizes, (*activations, "linear"), 500) == len(wide_sizes) + 1
    x, y = make_data(network, 500, classify, rng)
    population = np.stack([3 * network.sample_initial_weights(rng) for _ in range(3)])
    expected = compute_expected_losses(network, population, x, y, classify)
    np.testing.assert_allclose(network.create_scorer(x, y, classify)(population), expected, rtol=1e-4)
    unfused_logits = network.predict(population[0], x)
    logits = network.create_scorer(x, y, True).compute_logits(population[0])
    np.testing.assert_allclose(logits, unfused_logits, atol=1e-4 * np.abs(unfused_logits).max())


@pytest.mark.parametrize(
    ("shapes", "message"),
    [(((3, 8), (5, 2), (5,)), "population"), (((3, 9), (5, 3), (5,)), "x"), (((3, 9), (5, 2), (4,)), "rows")],
)
def test_mse_rejects_wrong_shapes(shapes, message):
    with pytest.raises(ValueError, match=message):
        nb.MLP(2, 2, 1).mse(*map(np.zeros, shapes))
