"""A task that is reused after the user's state has changed gives the results of a new task."""

import numpy as np
import pytest
import torch
from torch import nn

import nichebench as nb
from nichebench.lab.experiment import LabExperiment
from nichebench.lab.tasks.bbob import get_cached_test_set

X = np.random.default_rng(0).normal(size=(20, 3))
BUDGET = nb.Budget(steps=2)
SETTINGS = {"activation": nn.ReLU, "width": 4}


class TracedModule(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(3, 4), nn.Linear(4, 1)

    def forward(self, x):
        return self.last(SETTINGS["activation"]()(self.first(x)))


def build_module():
    return nn.Sequential(nn.Linear(3, SETTINGS["width"]), SETTINGS["activation"](), nn.Linear(SETTINGS["width"], 1))


@pytest.mark.parametrize("module", [TracedModule(), build_module], ids=["instance", "factory"])
@pytest.mark.parametrize(
    ("old_activation", "new_activation", "new_width"),
    [(nn.ReLU, nn.Tanh, 4), (nn.ReLU, nn.Softplus, 4), (nn.Softplus, nn.Tanh, 4), (nn.Softplus, nn.Mish, 6)],
)
def test_reused_task_follows_changed_global(module, old_activation, new_activation, new_width, monkeypatch):
    monkeypatch.setitem(SETTINGS, "activation", old_activation)
    task = nb.Regression(X, X[:, 0], module=module)
    experiment = LabExperiment(nb.SGD(0.1), task, BUDGET)
    old_loss = nb.run(nb.SGD(0.1), task, BUDGET).loss
    monkeypatch.setitem(SETTINGS, "activation", new_activation)
    monkeypatch.setitem(SETTINGS, "width", new_width)
    new_task = nb.Regression(X, X[:, 0], module=module)
    run = nb.run(nb.SGD(0.1), task, BUDGET)
    assert run.loss == nb.run(nb.SGD(0.1), new_task, BUDGET).loss != old_loss
    predictions = run.module()(torch.tensor(X).float()).detach().numpy()
    assert run.loss == pytest.approx(np.mean((predictions - X[:, :1]) ** 2), rel=1e-5)
    assert experiment.identify().text == LabExperiment(nb.SGD(0.1), new_task, BUDGET).identify().text


def test_test_set_of_bbob_subclass_is_not_cached():
    class ShiftedBBOB(nb.BBOB):
        index_offset = 0

        def test_set(self, index, seed, scaler="training"):
            return super().test_set(index + self.index_offset, seed, scaler)

    task = ShiftedBBOB(1, samples=10)
    get_cached_test_set(task, 0, 1, "training")
    ShiftedBBOB.index_offset = 1
    np.testing.assert_array_equal(get_cached_test_set(task, 0, 1, "training").y, task.test_set(0, 1).y)
