"""CNNs of random shapes match float64 torch."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import nichebench as nb
from nichebench.lab.backends import numba as kernels

from .helpers import (
    ACTIVATION_NAMES,
    SEEDS,
    assert_gradient_matches_torch,
    assert_training_matches_torch,
    compute_expected_losses,
    compute_expected_outputs,
    make_data,
)

DIGITS_CNN = nb.CNN((1, 8, 8), nb.Conv(8, 3), "relu", nb.MaxPool(2), nb.Dense(10))
LENET = nb.CNN(
    (1, 28, 28),
    *(nb.Conv(6, 5, padding=2), "tanh", nb.AvgPool(2), nb.Conv(16, 5), "tanh", nb.AvgPool(2)),
    *(nb.Dense(120), "tanh", nb.Dense(84), "tanh", nb.Dense(10)),
)


@st.composite
def draw_cnn(draw):
    image_shape = draw(st.tuples(st.integers(1, 4), st.integers(1, 9), st.integers(1, 9)))
    optional_activation = st.lists(ACTIVATION_NAMES.filter(lambda name: name != "softmax"), max_size=1)
    layer_classes = st.lists(st.sampled_from([nb.Conv, nb.Conv, nb.MaxPool, nb.AvgPool]), min_size=1, max_size=4)
    layers = []
    for layer_class in draw(layer_classes):
        map_shape = nb.CNN(image_shape, *layers, nb.Dense(1)).stages[-1].window
        window = [draw(st.integers(1, min(length, 4))) for length in map_shape]
        padding = [draw(st.integers(0, length if layer_class is nb.Conv else length // 2)) for length in window]
        stride = draw(st.tuples(st.integers(1, 3), st.integers(1, 3)))
        if layer_class is nb.Conv:
            layers.append(nb.Conv(draw(st.integers(1, 9)), window, stride=stride, padding=padding))
        else:
            layers.append(layer_class(window, stride=stride, padding=padding))
        layers += draw(optional_activation)
    for unit_count in draw(st.lists(st.integers(1, 9), max_size=2)):
        layers += [nb.Dense(unit_count), *draw(optional_activation)]
    return nb.CNN(image_shape, *layers, nb.Dense(draw(st.integers(1, 5))))


@given(draw_cnn(), st.integers(1, 140), st.booleans(), SEEDS)
@example(DIGITS_CNN, 100, True, 0)
@example(LENET, 70, True, 0)
def test_losses_outputs_and_gradients_match_torch(network, sample_count, classify, seed):
    rng = np.random.default_rng(seed)
    x, y = make_data(network, sample_count, classify, rng)
    population = np.stack([network.sample_initial_weights(rng), 2 * network.sample_initial_weights(rng)])
    expected_losses = compute_expected_losses(network, population, x, y, classify)
    np.testing.assert_allclose(network.create_scorer(x, y, classify)(population), expected_losses, rtol=1e-4, atol=1e-6)
    expected_outputs = compute_expected_outputs(network, population[1], x)
    np.testing.assert_allclose(network.predict(population[1], x), expected_outputs, rtol=1e-4, atol=1e-4)
    assert_gradient_matches_torch(network, population[0], x, y, classify)


@pytest.mark.parametrize(("batch_size", "adam"), [(7, False), (64, True), (100, False)])
def test_training_matches_torch(batch_size, adam):
    assert_training_matches_torch(DIGITS_CNN, 150, batch_size, adam, classify=True, seed=0)


def test_max_pool_routes_gradient_to_first_of_tied_maxima():
    network = nb.CNN((2, 5, 5), nb.Conv(1, 1), nb.MaxPool(3, stride=1, padding=1), nb.Dense(1))
    rng = np.random.default_rng(0)
    x, y = make_data(network, 20, False, rng)
    weights = network.sample_initial_weights(rng)
    x[:, 0] = x[:, 0] > 0
    weights[1] = 0  # the second channel breaks no tie, but its gradient identifies the selected tap
    assert_gradient_matches_torch(network, weights, x, y, False)


def test_nan_in_any_weight_propagates_only_to_that_networks_loss():
    network = nb.CNN((1, 4, 4), nb.Conv(3, 2), "relu", nb.MaxPool(2, stride=1), nb.Dense(2))
    rng = np.random.default_rng(0)
    x, y = make_data(network, 9, True, rng)
    population = np.tile(network.sample_initial_weights(rng), (2 * network.size, 1))
    population[::2][np.diag_indices(network.size)] = np.nan
    evaluation_losses = network.create_scorer(x, y, True)(population)
    train, count = network.create_trainer(x, y, True), len(population)
    training_losses, _ = train(population, np.full(count, 2), nb.Training(True, 0.01, 4), np.ones(count, "u8"), None)
    for losses in (evaluation_losses, training_losses):
        assert np.isnan(losses[::2]).all()
        assert (losses[1::2] == losses[1]).all()


def test_loss_is_exact_up_to_cutoff_and_a_lower_bound_above_it():
    rng = np.random.default_rng(0)
    evaluator = DIGITS_CNN.create_scorer(*make_data(DIGITS_CNN, 300, True, rng), True)
    population = np.stack([scale * DIGITS_CNN.sample_initial_weights(rng) for scale in range(1, 21)])
    exact = evaluator(population)
    cutoff = np.sort(exact)[3]
    truncated, is_above = evaluator(population, cutoff), exact > cutoff
    assert isinstance(evaluator, kernels.Evaluator)
    np.testing.assert_array_equal(truncated[~is_above], exact[~is_above])
    assert ((cutoff <= truncated) & (truncated <= exact))[is_above].all()
    assert (truncated < exact).sum() > 10
