"""Regression and classification on a user's data and modules."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import nichebench as nb
from nichebench.lab.backends.torch import network as torch_network
from nichebench.lab.models.base import Training

from ..algorithms.test_algorithms import ALGORITHMS

RNG = np.random.default_rng(0)
X, IMAGES = RNG.normal(size=(60, 3)), RNG.normal(size=(60, 1, 5, 5))
Y, LABELS = X @ [1, -2, 0.5], RNG.integers(3, size=60)
BUDGET = nb.Budget(steps=3)


class TorchOnlySequential(nn.Sequential):
    def forward(self, x):
        return super().forward(x) + 0  # the kernels do not support an addition


def create_cnn(module_type=TorchOnlySequential):
    return module_type(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(18, 3))


class RecurrentModule(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(1, 2, batch_first=True)
        self.out = nn.Linear(2, 1)

    def forward(self, x):
        return self.out(self.lstm(x[..., None])[0][:, -1])


class NoisyLinear(nn.Linear):
    def forward(self, x):
        return super().forward(x) + torch.randn(len(x), 1)


@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda algorithm: algorithm.label)
@pytest.mark.parametrize("module_type", [TorchOnlySequential, nn.Sequential])
def test_algorithm_trains_cnn_and_returns_equivalent_module(algorithm, module_type):
    run = nb.run(algorithm, nb.Classification(IMAGES, LABELS, module=create_cnn(module_type)), BUDGET)
    loss = nn.functional.cross_entropy(run.module()(torch.tensor(IMAGES).float()), torch.tensor(LABELS))
    assert run.loss == pytest.approx(loss.item(), rel=1e-4)


@pytest.mark.parametrize(
    "convert",
    [
        lambda array: torch.tensor(array, requires_grad=True),
        lambda array: pd.DataFrame(array).convert_dtypes(),
        np.ndarray.tolist,
        np.asfortranarray,
    ],
    ids=["tensor", "frame", "list", "fortran"],
)
def test_digest_is_independent_of_container_type(convert):
    assert nb.Regression(convert(X), convert(Y), hidden=(4,)).digest == nb.Regression(X, Y, hidden=(4,)).digest


def test_classification_accepts_string_labels():
    names = np.array(["cat", "ant", "bee"])[LABELS]
    task = nb.Classification(X, pd.Series(names), hidden=(4,), held_out=(X[:9], names[:9]))
    run = nb.run(nb.Adam(0.05), task, nb.Budget(steps=50))
    predicted = task.classes[run.module()(torch.tensor(X[:9]).float()).argmax(1)]
    assert nb.HeldOut("accuracy").of_run(run) == np.mean(predicted == names[:9]) > 0.4


def test_categorical_columns_are_rejected_and_suggested_encoding_works():
    frame = pd.DataFrame({"size": Y, "ward": pd.Categorical(LABELS), "old": Y > 0, "code": LABELS.astype(str)})
    with pytest.raises(ValueError, match=r"columns 'ward', 'code'.* pd.get_dummies\(x, columns=\['ward', 'code'\]\)"):
        nb.Regression(frame, Y, hidden=(4,))
    assert nb.Regression(pd.get_dummies(frame, columns=["ward", "code"]), Y, hidden=(4,)).network == nb.MLP(8, 4, 1)


@pytest.mark.parametrize("adam", [False, True])
@pytest.mark.parametrize("chunk_floats", [50, torch_network.CPU_CHUNK_FLOATS])
def test_torch_backend_matches_kernels_for_any_chunk_size(monkeypatch, adam, chunk_floats):
    monkeypatch.setattr(torch_network, "CPU_CHUNK_FLOATS", chunk_floats)
    module = TorchOnlySequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 1))
    training = Training(adam=adam, lr=0.01, batch_size=None)
    results = []
    for task in (nb.Regression(X, Y, module=module), nb.Regression(X, Y, hidden=(4,))):
        problem, moments = task.problem(1), None
        population = problem.scatter(3, np.random.default_rng(0))
        for epochs in ([2, 2, 2], [1, 4, 2]):
            batch_losses, moments = problem.train(population, np.array(epochs), training, np.ones(3, "u8"), moments)
        results.append(
            [
                *population.ravel(),
                *batch_losses,
                *problem.losses(population),
                *problem.units("node"),
                *problem.units("layer"),
            ]
        )
    np.testing.assert_allclose(*results, rtol=1e-4, atol=1e-5)


def test_cnn_node_is_filter_and_its_bias():
    units = nb.Classification(IMAGES, LABELS, module=create_cnn()).problem(1).units("node")
    assert units[:20].tolist() == [0] * 9 + [1] * 9 + [0, 1]


@pytest.mark.parametrize(
    "create_module", [RecurrentModule, lambda: nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.3), nn.Linear(8, 1))]
)
def test_recurrent_and_dropout_modules_train_reproducibly_without_side_effects(create_module):
    module = create_module()
    weights = [parameter.clone() for parameter in module.parameters()]
    random_state = torch.get_rng_state()
    first_run, second_run = (
        nb.run(nb.GASGD(3, optimizer=nb.Adam(0.01), init="task"), nb.Regression(X, Y, module=module), BUDGET)
        for _ in range(2)
    )
    assert first_run.loss == second_run.loss < first_run.curve[0]
    assert all(map(torch.equal, weights, module.parameters()))
    assert torch.equal(random_state, torch.get_rng_state())


def test_concurrent_runs_on_one_module_match_sequential_runs():
    task = nb.Classification(IMAGES, LABELS, module=create_cnn())
    algorithm = nb.GASGD(4, optimizer=nb.SGD(0.1), init="task")
    with ThreadPoolExecutor(4) as pool:
        losses = list(pool.map(lambda seed: nb.run(algorithm, task, BUDGET, seed).loss, range(8)))
    assert losses == pytest.approx([nb.run(algorithm, task, BUDGET, seed).loss for seed in range(8)])


def test_frozen_parameters_are_unchanged():
    module = nn.Sequential(nn.Linear(3, 4).requires_grad_(False), nn.ReLU(), nn.Linear(4, 1))
    run = nb.run(nb.GA(5), nb.Regression(X, Y, module=module), BUDGET)
    assert run.population.shape == (5, 5)
    assert torch.equal(run.module()[0].weight, module[0].weight)


def replace_row_7(array, value):
    array = array.astype(object)
    array[7] = value
    return array


@pytest.mark.parametrize(
    ("create_task", "message"),
    [
        (lambda: nb.Regression(replace_row_7(X, np.nan), Y, hidden=(4,)), "x has missing .* row 7"),
        (lambda: nb.Regression(X, replace_row_7(Y, pd.NA), hidden=(4,)), "y has missing .* row 7"),
        (lambda: nb.Regression(X, np.ma.masked_greater(Y, 0), hidden=(4,)), "y has missing"),
        (lambda: nb.Regression(replace_row_7(X, 1e300), Y, hidden=(4,)), "x has missing or infinite"),
        (lambda: nb.Regression(replace_row_7(X, "tall"), Y, hidden=(4,)), "x must be a table of real numbers"),
        (lambda: nb.Regression(X, Y[1:], hidden=(4,)), "x has 60 rows, but y has 59"),
        (lambda: nb.Regression(pd.DataFrame(X), pd.Series(Y)[::-1], hidden=(4,)), "different orders"),
        (lambda: nb.Regression(X, Y, hidden=(4,), held_out=(X[:, :2], Y)), "held_out"),
        (lambda: nb.Regression(X, pd.Series(LABELS, dtype="category"), hidden=(4,)), "Use nb.Classification"),
        (lambda: nb.Regression(pd.DataFrame({"day": pd.to_datetime(LABELS)}), Y, hidden=(4,)), "times in .* 'day'"),
        (lambda: nb.Regression(pd.DataFrame({"day": pd.to_datetime(LABELS).date}), Y, hidden=(4,)), "times .* 'day'"),
        (
            lambda: nb.Regression(pd.DataFrame({"a": Y, "b": replace_row_7(Y, None)}), Y, hidden=(4,)),
            "7. See the column 'b'",
        ),
        (lambda: nb.Regression(X, Y, hidden=(), activation="swish"), "an activation must be one of"),
        (lambda: nb.Regression(X, Y, module=nn.Linear(3, 1), activation="tanh"), "requires hidden"),
        (lambda: nb.Regression(X, Y), "either hidden"),
        (lambda: nb.Regression(X, Y, hidden=(4,), device="abacus"), "device 'abacus'"),
        (lambda: nb.Classification(X, replace_row_7(LABELS, None), hidden=(4,)), "y has missing .* row 7"),
        (lambda: nb.Classification(X, ["cat", "cat ", "Cat"] * 20, hidden=(4,)), "'cat', 'cat ', 'Cat'"),
        (lambda: nb.Classification(X, ["caf\u00e9", "cafe\u0301", "tea"] * 20, hidden=(4,)), "differ only"),
        (lambda: nb.Classification(X, pd.Series([1, "1", 2] * 20), hidden=(4,)), "1, '1'"),
        (lambda: nb.Classification(X, ["a", " ", "b"] * 20, hidden=(4,)), "y has missing .* row 1"),
        (lambda: nb.Classification(X, Y, hidden=(4,)), "use nb.Regression"),
        (lambda: nb.Classification(X, LABELS, hidden=(4,), held_out=(X, LABELS + 1)), "which is not in y"),
        (lambda: nb.Regression(X, Y, module=nn.Sequential(nn.Linear(3, 1), nn.BatchNorm1d(1))), "BatchNorm1d"),
        (lambda: nb.Regression(X, Y, module=nn.Linear(4, 1)), "fails on inputs of shape"),
        (lambda: nb.Regression(X, Y, module=nn.Linear(3, 2)), r"returns \(2, 2\)"),
        (lambda: nb.Regression(X, Y, module=NoisyLinear(3, 1)), "random"),
        (lambda: nb.Regression(X[:, :1], Y, module=nn.ReLU()), "no trainable parameters"),
    ],
)
def test_invalid_input_is_rejected_on_construction(create_task, message):
    with pytest.raises(ValueError, match=message):
        create_task()
