"""Random networks and data for the kernels' tests, and comparisons with float64 torch."""

import numpy as np
import pytest
import torch
from hypothesis import strategies as st

import nichebench as nb
from nichebench.lab.backends.numba.activations.formulas import ACTIVATIONS
from nichebench.lab.backends.numba.training.batches import fill_permutation

ACTIVATION_NAMES = st.sampled_from([*ACTIVATIONS, "leaky_relu(0.2)", "elu(0.5)"])
SEEDS = st.integers(0, 2**32 - 1)


@st.composite
def draw_mlp(draw):
    sizes = draw(st.lists(st.integers(1, 12) | st.sampled_from([16, 63, 64, 65]), min_size=2, max_size=5))
    return nb.MLP(*sizes, activations=[draw(ACTIVATION_NAMES) for _ in sizes[2:]])


def make_data(network, sample_count, classify, rng):
    output_count = network.layer_shapes[-1][1]
    x = rng.normal(size=(sample_count, *network.input_shape))
    if classify:
        y = np.eye(output_count)[rng.integers(output_count, size=sample_count)]
    else:
        y = rng.normal(size=(sample_count, output_count))
    return x.astype("f4"), y.astype("f4")


def compute_torch_loss(module, x, y, classify):
    loss_function = torch.nn.functional.cross_entropy if classify else torch.nn.functional.mse_loss
    return loss_function(module(torch.tensor(x).double()), torch.tensor(y).double())


def compute_expected_losses(network, population, x, y, classify):
    return [compute_torch_loss(network.to_module(weights).double(), x, y, classify).item() for weights in population]


def compute_expected_outputs(network, weights, x):
    return network.to_module(weights).double()(torch.tensor(x).double()).detach()


def flatten_tensors(tensors):
    return torch.nn.utils.parameters_to_vector(tensors).detach().numpy()


def assert_gradient_matches_torch(network, initial_weights, x, y, classify):
    """Compare torch's gradient with one full-batch SGD step at a learning rate of 1."""
    module = network.to_module(initial_weights).double()
    compute_torch_loss(module, x, y, classify).backward()
    expected = flatten_tensors(parameter.grad for parameter in module.parameters())
    population = initial_weights[None].copy()
    network.create_trainer(x, y, classify)(
        population, np.array([1]), nb.Training(False, 1.0, None), np.zeros(1, "u8"), None
    )
    np.testing.assert_allclose(initial_weights - population[0], expected, rtol=1e-3, atol=1e-5)


def assert_training_matches_torch(network, sample_count, batch_size, adam, classify, seed):
    """Compare the losses and weights of two calls of two epochs each. The second resumes from the first's moments."""
    rng, learning_rate = np.random.default_rng(seed), 1e-3
    x, y = make_data(network, sample_count, classify, rng)
    initial_weights = network.sample_initial_weights(rng)
    module = network.to_module(initial_weights).double()
    optimizer = (torch.optim.Adam if adam else torch.optim.SGD)(module.parameters(), lr=learning_rate)
    train, training = network.create_trainer(x, y, classify), nb.Training(adam, learning_rate, batch_size)
    population, moments = initial_weights[None].copy(), None
    order, rows_per_batch = np.arange(sample_count, dtype="i4"), batch_size or sample_count
    for shuffle_seed in range(2):
        losses, moments = train(population, np.array([2]), training, np.array([shuffle_seed], "u8"), moments)
        for epoch in range(2):
            if rows_per_batch < sample_count:
                fill_permutation(order, sample_count, np.uint64(shuffle_seed), epoch)
            batch_losses = []
            for start in range(0, sample_count, rows_per_batch):
                rows = order[start : start + rows_per_batch]
                optimizer.zero_grad()
                loss = compute_torch_loss(module, x[rows], y[rows], classify)
                loss.backward()
                optimizer.step()
                batch_losses.append(loss.item())
        assert losses[0] == pytest.approx(np.mean(batch_losses), rel=1e-3, abs=1e-6)
    expected_change = flatten_tensors(module.parameters()) - initial_weights
    error = np.linalg.norm(population[0] - initial_weights - expected_change)
    assert error <= 0.01 * np.linalg.norm(expected_change) + 1e-6
