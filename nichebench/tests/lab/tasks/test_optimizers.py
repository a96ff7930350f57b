"""Momentum, weight decay and changing learning rates, on each training kernel and on torch."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import nichebench as nb

from ..backends.numba.helpers import compute_torch_loss, flatten_tensors

X = np.random.default_rng(0).normal(size=(1100, 2))
NETWORKS = {
    "dense": {"hidden": (5, 3)},
    "planar": {"hidden": (20, 20)},
    "torch": {"module": nn.Sequential(nn.Linear(2, 5), nn.Softplus(), nn.Linear(5, 1))},
}
TRAININGS = {
    "momentum": nb.Training(adam=False, lr=0.02, batch_size=None, momentum=0.9),
    "decay": nb.Training(adam=False, lr=0.02, batch_size=None, weight_decay=0.5),
    "both": nb.Training(adam=False, lr=0.02, batch_size=None, momentum=0.5, weight_decay=0.5),
    "AdamW": nb.Training(adam=True, lr=0.02, batch_size=None, weight_decay=2),
}
pytestmark = [
    pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS),
    pytest.mark.parametrize("training", TRAININGS.values(), ids=TRAININGS),
]


def create_problem_and_weights(network):
    problem = nb.Regression(X, X.prod(axis=1), **network).problem(1)
    return problem, problem.initial(np.random.default_rng(0))


def train_three_epochs(problem, weights, training, moments):
    return problem.train(weights[None], np.array([3]), training, np.ones(1, "u8"), moments)[1]


def test_updates_match_torch_with_decreasing_learning_rate(network, training):
    problem, initial_weights = create_problem_and_weights(network)
    module = problem.network.to_module(initial_weights).double()
    weights = initial_weights.copy()
    moments = None
    optimizer = torch.optim.SGD(module.parameters(), momentum=training.momentum, weight_decay=training.weight_decay)
    if training.adam:
        optimizer = torch.optim.AdamW(module.parameters(), weight_decay=training.weight_decay)
    for lr in (0.02, 0.005):
        moments = train_three_epochs(problem, weights, replace(training, lr=lr), moments)
        optimizer.param_groups[0]["lr"] = lr
        for _ in range(3):
            optimizer.zero_grad()
            compute_torch_loss(module, problem.x, problem.y, False).backward()
            optimizer.step()
    np.testing.assert_allclose(
        weights - initial_weights, flatten_tensors(module.parameters()) - initial_weights, rtol=1e-3, atol=1e-5
    )


def test_training_resumes_bit_exactly_from_pickled_moments(network, training):
    problem, weights = create_problem_and_weights(network)
    training = replace(training, batch_size=300)
    moments = train_three_epochs(problem, weights, training, None)
    restored_weights, restored_moments = pickle.loads(pickle.dumps((weights, moments)))
    train_three_epochs(problem, weights, training, moments)
    train_three_epochs(create_problem_and_weights(network)[0], restored_weights, training, restored_moments)
    np.testing.assert_array_equal(restored_weights, weights)
