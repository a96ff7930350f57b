"""Each run and individual gets newly initialized weights; a module that does not allow that is rejected."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations

import nichebench as nb
from nichebench.execution.cache_keys import compute_keys
from nichebench.lab.backends import numba as kernels

pytestmark = pytest.mark.filterwarnings("ignore:.*weight_norm:FutureWarning")
X = np.random.default_rng(0).normal(size=(40, 4))
Y, LABELS = X.sum(axis=1), np.arange(40) % 3


class AttentionModule(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(2, 1, batch_first=True)
        self.out = nn.Linear(4, 1)

    def forward(self, x):
        x = x.reshape(-1, 2, 2)
        return self.out(self.attention(x, x, x)[0].flatten(1))


class BareParameterModule(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(4, 1))

    def forward(self, x):
        return x @ self.weight


class CustomInitModule(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(4, 1))

    def reset_parameters(self):
        nn.init.uniform_(self[0].weight, 10, 11)


FACTORY_ONLY_MODULES = [
    BareParameterModule,
    lambda: parametrizations.weight_norm(nn.Linear(4, 1)),
    lambda: nn.utils.weight_norm(nn.Linear(4, 1)),
]


def sample_initial_weights(module):
    problem = nb.Regression(X, Y, module=module).problem(1)
    return [problem.initial(np.random.default_rng(seed)) for seed in (1, 2, 1)]


@pytest.mark.parametrize("module", [AttentionModule(), AttentionModule, *FACTORY_ONLY_MODULES])
def test_weights_are_reinitialized_per_seed_and_train(module):
    first, second, first_repeated = sample_initial_weights(module)
    assert ((first != second) | (first == 0)).all()
    np.testing.assert_array_equal(first, first_repeated)
    run = nb.run(nb.GASGD(3, optimizer=nb.Adam(0.01)), nb.Regression(X, Y, module=module), nb.Budget(steps=3))
    predicted = run.module()(torch.tensor(X).float()).detach().numpy()[:, 0]
    assert np.mean((predicted - Y) ** 2) == pytest.approx(run.loss, rel=1e-4)
    assert run.loss < run.curve[0]


@pytest.mark.parametrize("factory", FACTORY_ONLY_MODULES)
def test_module_that_cannot_be_reinitialized_requires_factory(factory):
    with pytest.raises(ValueError, match="a function that builds it"):
        nb.Regression(X, Y, module=factory())


def test_module_reset_parameters_overrides_layer_initialization():
    assert (sample_initial_weights(CustomInitModule())[0][:4] >= 10).all()


def test_mlp_factory_uses_kernels_and_keeps_custom_initialization():
    def factory():
        module = nn.Sequential(nn.Linear(4, 3), nn.ReLU(), nn.Linear(3, 1))
        nn.init.uniform_(module[0].weight, 10, 11)
        return module

    assert isinstance(nb.Regression(X, Y, module=factory).problem(1).scorer, kernels.Evaluator)
    assert (sample_initial_weights(factory)[0][:12] >= 10).all()


SHARED_MODULE = nn.Linear(4, 1)


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda: nn.utils.spectral_norm(nn.Linear(4, 1)), "SpectralNorm"),
        (lambda: parametrizations.spectral_norm(nn.Linear(4, 1)), "SpectralNorm"),
        (lambda: SHARED_MODULE, "same weights each time"),
    ],
)
def test_unsupported_factory_is_rejected(factory, message):
    with pytest.raises(ValueError, match=message):
        nb.Regression(X, Y, module=factory)


@pytest.mark.parametrize("last_layer", [nn.Softmax(dim=1), nn.Sigmoid()], ids=repr)
def test_classifier_that_returns_probabilities_is_rejected(last_layer):
    with pytest.raises(ValueError, match="returns probabilities"):
        nb.Classification(X, LABELS, module=nn.Sequential(nn.Linear(4, 3), last_layer))


def test_log_probabilities_and_logits_give_same_loss():
    factories = (
        lambda: nn.Linear(4, 3),
        lambda: nn.Sequential(nn.Linear(4, 3), nn.Dropout(0), nn.LogSoftmax(dim=1)),
    )
    tasks = (nb.Classification(X, LABELS, module=factory) for factory in factories)
    logit_loss, log_softmax_loss = (nb.run(nb.SGD(), task, nb.Budget(steps=5)).loss for task in tasks)
    assert log_softmax_loss == pytest.approx(logit_loss, rel=1e-5)


def test_cache_key_covers_frozen_but_not_reinitialized_weights():
    def compute_cache_key(module):
        task = nb.Regression(X, Y, module=module)
        return compute_keys(nb.Arm(nb.SGD(), task, nb.Budget(steps=1), name="net", version=1)).runs

    assert compute_cache_key(AttentionModule()) == compute_cache_key(AttentionModule()) is not None
    frozen_modules = [nn.Sequential(nn.Linear(4, 4).requires_grad_(False), nn.Linear(4, 1)) for _ in range(2)]
    assert len(set(map(compute_cache_key, frozen_modules))) == 2
