"""The kernels that are specialized for small batches give the same bits as those for full blocks."""

import numpy as np
import pytest

import nichebench as nb
from nichebench.lab.backends.numba.cnn.backprop import CNNKernel
from nichebench.lab.backends.numba.codegen.partial_blocks import ALL_VECTORS, get_active_vectors
from nichebench.lab.backends.numba.mlp.backprop import DenseKernel

from .helpers import make_data


@pytest.mark.parametrize("batch_size", [1, 16, 17, 32])
@pytest.mark.parametrize(
    "network",
    [
        nb.MLP(7, 15, 9, 6, 3, activations=["relu", "gelu", "softmax"]),
        nb.CNN((2, 5, 5), nb.Conv(15, 2), "elu", nb.MaxPool(2, stride=1), nb.Conv(3, 2), nb.AvgPool(2), nb.Dense(3)),
    ],
    ids=["MLP", "CNN"],
)
def test_partial_block_gives_same_bits_as_full_block(monkeypatch, network, batch_size):
    rng = np.random.default_rng(0)
    train = network.create_trainer(*make_data(network, 75, True, rng), True)
    initial_weights = network.sample_initial_weights(rng)

    def compute_loss_and_weights():
        population = np.stack([np.full_like(initial_weights, np.nan), initial_weights])
        losses, _ = train(population, np.full(2, 3), nb.Training(True, 0.01, batch_size), np.ones(2, "u8"), None)
        return [losses[1], *population[1]]

    assert len(get_active_vectors(batch_size)) < len(ALL_VECTORS)
    partial_block_result = compute_loss_and_weights()
    kernel_class = CNNKernel if isinstance(network, nb.CNN) else DenseKernel
    monkeypatch.setattr(kernel_class, "get_active_vectors", lambda *_: ALL_VECTORS)
    assert partial_block_result == compute_loss_and_weights()
