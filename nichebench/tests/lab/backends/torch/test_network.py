"""The torch backend, with and without `vmap`, matches a plain torch training loop."""

import numpy as np
import pytest
import torch
from torch import nn

import nichebench as nb
from nichebench.execution.cache_keys import compute_keys
from nichebench.lab.backends.torch import network as torch_network
from nichebench.lab.backends.torch.evaluators import VmapEvaluator

from ..numba.helpers import flatten_tensors

RNG = np.random.default_rng(0)
X, Y = RNG.integers(5, size=(50, 4)).astype("f4"), RNG.normal(size=(50, 1)).astype("f4")
TRAININGS = {
    "plain": nb.Training(adam=False, lr=0.02, batch_size=16),
    "momentum": nb.Training(adam=False, lr=0.02, batch_size=None, momentum=0.8, weight_decay=0.1),
    "AdamW": nb.Training(adam=True, lr=0.02, batch_size=16, weight_decay=0.1),
}


class ViewModule(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(2, 3)
        self.out = nn.Linear(6, 1)

    def forward(self, x):
        return self.out(self.first(x.view(-1, 2)).tanh().view(-1, 6))[:, 0]


class SparseEmbeddingModule(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(5, 1, sparse=True)
        self.unused = nn.Linear(1, 1)

    def forward(self, x):
        return self.embedding(x.long()).mean(dim=1)


def train_with_torch_loop(module, training, calls):
    settings = {"lr": training.lr, "weight_decay": training.weight_decay}
    optimizer = torch.optim.SGD(module.parameters(), momentum=training.momentum, **settings)
    if training.adam:
        optimizer = torch.optim.AdamW(module.parameters(), **settings)
    for epochs, seed in calls:
        rng = np.random.default_rng(seed)
        for _ in range(epochs):
            for rows in torch.tensor(rng.permutation(len(X))).split(training.batch_size or len(X)):
                for parameter in module.parameters():
                    parameter.grad = torch.zeros_like(parameter)
                (module(torch.tensor(X[rows])).ravel() - torch.tensor(Y[rows, 0])).square().mean().backward()
                optimizer.step()
    return flatten_tensors(module.parameters())


@pytest.mark.parametrize("training", TRAININGS.values(), ids=TRAININGS)
@pytest.mark.parametrize("chunk_floats", [200, torch_network.CPU_CHUNK_FLOATS])
@pytest.mark.parametrize("module_type", [ViewModule, SparseEmbeddingModule])
def test_each_individual_matches_torch_loop(monkeypatch, module_type, chunk_floats, training):
    monkeypatch.setattr(torch_network, "CPU_CHUNK_FLOATS", chunk_floats)
    problem, moments = nb.Regression(X, Y, module=module_type()).problem(1), None
    initial_population = problem.scatter(10, np.random.default_rng(0))
    population = initial_population.copy()
    epochs = np.array([[1, 3] * 5, [2] * 9 + [4]])
    seeds = np.arange(20).reshape(2, 10)
    for call in range(2):
        moments = problem.train(population, epochs[call], training, seeds[call], moments)[1]
    for i, initial_weights in enumerate(initial_population):
        calls = zip(epochs[:, i], seeds[:, i], strict=True)
        expected = train_with_torch_loop(problem.network.to_module(initial_weights), training, calls)
        np.testing.assert_allclose(population[i], expected, rtol=1e-4, atol=1e-5)


def test_vmap_is_used_only_for_large_groups_and_gives_same_losses(monkeypatch):
    problem = nb.Regression(X, Y, module=ViewModule()).problem(1)
    group_sizes = []
    load_weights = VmapEvaluator.load_weights

    def record_group_size(self, weights):
        group_sizes.append(len(weights))
        load_weights(self, weights)

    monkeypatch.setattr(VmapEvaluator, "load_weights", record_group_size)
    population = problem.scatter(20, np.random.default_rng(0))
    sequential_losses = np.concatenate([problem.losses(pair) for pair in np.split(population, 10)])
    np.testing.assert_allclose(problem.losses(population), sequential_losses, rtol=1e-5)
    assert group_sizes == [20]


def test_loss_is_exact_up_to_cutoff_and_truncated_above_it(monkeypatch):
    monkeypatch.setattr(torch_network, "CPU_CHUNK_FLOATS", 200)
    problem = nb.Regression(X, Y, module=ViewModule()).problem(1)
    population = problem.scatter(20, np.random.default_rng(0))
    exact = problem.losses(population)
    cutoff = np.sort(exact)[3]
    truncated = problem.losses_up_to(population, cutoff)
    is_above = exact > cutoff
    np.testing.assert_array_equal(truncated[~is_above], exact[~is_above])
    assert ((cutoff <= truncated) & (truncated <= exact))[is_above].all()
    assert (truncated < exact).sum() > 8


def test_run_does_not_change_cache_key():
    task = nb.Regression(X, Y, module=ViewModule())
    algorithm = nb.GASGD(4)
    budget = nb.Budget(steps=1)
    initial_key = compute_keys(nb.Arm(algorithm, task, budget, name="net", version=1)).runs
    nb.run(algorithm, task, budget)
    assert compute_keys(nb.Arm(algorithm, task, budget, name="net", version=1)).runs == initial_key is not None


def test_cudnn_is_deterministic_during_run_and_restored_afterwards(monkeypatch):
    cudnn = torch.backends.cudnn
    observed_flags = set()

    def record_flags(*_):
        observed_flags.add((cudnn.deterministic, cudnn.benchmark))

    monkeypatch.setattr(cudnn, "benchmark", True)
    task = nb.Regression(X, Y, module=nn.Sequential(nn.Linear(4, 1), nn.Mish()))
    with nn.modules.module.register_module_forward_hook(record_flags):
        nb.run(nb.GASGD(4), task, nb.Budget(steps=1))
    assert observed_flags == {(True, False)}
    assert (cudnn.deterministic, cudnn.benchmark) == (False, True)


def test_training_works_inside_no_grad():
    with torch.no_grad():
        run = nb.run(nb.Adam(0.05), nb.Regression(X, Y, module=ViewModule()), nb.Budget(steps=5))
    assert run.loss < run.curve[0]


@pytest.mark.parametrize("first_layer", [nn.Dropout(0.5, inplace=True), nn.Hardtanh(inplace=True)], ids=repr)
def test_in_place_layer_does_not_modify_samples(first_layer):
    task = nb.Regression(X, Y, module=nn.Sequential(first_layer, nn.Linear(4, 1)))
    algorithm = nb.GASGD(16, optimizer=nb.SGD(0.01, None))
    losses = [nb.run(algorithm, task, nb.Budget(steps=2)).loss for _ in range(2)]
    np.testing.assert_array_equal(task.problem(1).x, X)
    assert losses[0] == losses[1]


def test_embedding_bag_receives_integer_inputs():
    run = nb.run(nb.Adam(0.1), nb.Regression(X, Y, module=nn.EmbeddingBag(5, 1)), nb.Budget(steps=5))
    assert run.loss < run.curve[0]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript_is_rejected():
    with pytest.raises(ValueError, match="it is TorchScript"):
        nb.Regression(X, Y, module=lambda: torch.jit.script(nn.Linear(4, 1)))
