"""A torch module is converted to a compiled network only if the kernels compute exactly the same function."""

import random
from collections import OrderedDict

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import nichebench as nb
from nichebench.lab.backends import numba as kernels

from ..numba.helpers import compute_torch_loss

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 4))
IMAGES = RNG.normal(size=(30, 2, 7, 7))
LABELS = np.arange(30) % 3
SMALL_CNN = nb.CNN((2, 7, 7), nb.Conv(4, 3), "relu", nb.MaxPool(2), nb.Dense(3))


def create_mlp_case(*hidden_layers):
    return X, nn.Sequential(nn.Linear(4, 4), *hidden_layers, nn.Linear(4, 3))


def create_cnn_case(*layers):
    feature_count = nn.Sequential(*layers)(torch.zeros(1, 2, 7, 7)).numel()
    return IMAGES, nn.Sequential(*layers, nn.Flatten(), nn.Linear(feature_count, 3))


def negate_output(layer, use_hook):
    if use_hook:
        layer.register_forward_hook(lambda _, __, output: -output)
    else:
        layer.forward = torch.neg
    return layer


class CustomModule(nn.Module):
    """Two layers, with `transform(module, h)` applied to the first layer's output h."""

    def __init__(self, transform, first=None, feature_count=4):
        super().__init__()
        self.first = first or nn.Linear(4, 4)
        self.last = nn.Linear(feature_count, 3)
        self.transform = transform
        self.call_count = 0

    def forward(self, x):
        return self.last(self.transform(self, self.first(x)))


def create_custom_cnn_case(transform, feature_count):
    return IMAGES, CustomModule(transform, nn.Conv2d(2, 3, (2, 3), stride=(1, 2), padding=1), feature_count)


def count_calls(module, h):
    module.call_count += 1
    return h.relu() if module.call_count < 1000 else h


class StraightThrough(torch.autograd.Function):
    forward = staticmethod(lambda _, h: h.relu())
    backward = staticmethod(lambda _, gradient: gradient)


SHARED_LAYER = nn.Linear(4, 4)
COMPILED_CASES = [
    create_mlp_case(),
    create_mlp_case(nn.GELU("tanh"), nn.Linear(4, 4), nn.GELU()),
    create_mlp_case(nn.LeakyReLU(0.2, inplace=True), nn.Linear(4, 4), nn.ELU(2)),
    create_mlp_case(nn.Softmax(dim=1)),
    (X, nn.Sequential(OrderedDict(body=nn.Sequential(nn.Linear(4, 5), nn.SiLU()), head=nn.Linear(5, 3)))),
    create_cnn_case(),
    create_cnn_case(nn.Conv2d(2, 3, (3, 5), padding="same"), nn.MaxPool2d(3, 2, 1), nn.Sigmoid()),
    create_cnn_case(nn.AvgPool2d(2, padding=1), nn.Conv2d(2, 3, 2, padding="valid"), nn.Flatten(), nn.Tanh()),
    create_cnn_case(nn.Conv2d(2, 5, 3, stride=(1, 2)), nn.ReLU(), nn.AdaptiveAvgPool2d(1)),
    (X, CustomModule(lambda _, h: torch.tanh(h))),
    (X, nn.Sequential(CustomModule(lambda _, h: h.relu()), nn.LogSoftmax(dim=1))),
    (X, CustomModule(lambda _, h: functional.leaky_relu(h, 0.3, inplace=True).contiguous())),
    (X, nn.Sequential(CustomModule(lambda _, h: functional.gelu(h, approximate="tanh")), nn.ELU(2), nn.Linear(3, 3))),
    create_custom_cnn_case(lambda _, h: functional.max_pool2d(h.sigmoid(), 2).view(h.size(0), -1), 24),
    create_custom_cnn_case(lambda _, h: torch.flatten(functional.avg_pool2d(functional.silu(h), 3, 2, 1), 1), 24),
]
TORCH_ONLY_CASES = [
    (X, CustomModule(lambda _, h: h + h.relu())),
    (X, CustomModule(lambda _, h: (h.relu(), h)[1])),
    (X, CustomModule(lambda _, h: h.detach())),
    (X, CustomModule(lambda _, h: h.data)),
    (X, CustomModule(lambda _, h: StraightThrough.apply(h))),
    (X, CustomModule(lambda _, h: h.relu() if h.max() < 99 else h)),
    (X, CustomModule(lambda _, h: h.relu() if len(h) < 4 else h)),
    (X, CustomModule(lambda _, h: h.relu() if random.random() < 2 else h)),
    (X, CustomModule(lambda module, h: h.relu() if module.training else h)),
    (X, CustomModule(lambda module, h: functional.dropout(h, 0.5, module.training, inplace=True))),
    (X, CustomModule(lambda module, h: module.first(h))),
    (X, CustomModule(count_calls)),
    create_custom_cnn_case(lambda _, h: h.permute(0, 2, 3, 1).reshape(len(h), -1), 96),
    create_custom_cnn_case(lambda _, h: functional.max_pool2d(h, 3, 2, 0, 1, True).flatten(1), 24),
    (X, nn.Sequential(nn.Linear(4, 3), nn.LogSoftmax(dim=0))),
    create_mlp_case(nn.LogSoftmax(dim=1)),
    create_mlp_case(nn.Softplus()),
    create_mlp_case(nn.Tanh(), nn.ReLU()),
    create_mlp_case(nn.Linear(4, 4, bias=False)),
    create_mlp_case(nn.Linear(4, 4).requires_grad_(False)),
    create_mlp_case(SHARED_LAYER, nn.ReLU(), SHARED_LAYER),
    create_mlp_case(nn.Softmax(dim=0)),
    create_mlp_case(negate_output(nn.ReLU(), use_hook=True)),
    create_mlp_case(negate_output(nn.ReLU(), use_hook=False)),
    (X, nn.Sequential(nn.Linear(4, 3), nn.Tanh())),
    (X, nn.Sequential(nn.Tanh(), nn.Linear(4, 3))),
    create_cnn_case(nn.Linear(7, 7)),
    create_cnn_case(nn.Conv2d(2, 2, 3, dilation=2)),
    create_cnn_case(nn.Conv2d(2, 2, 3, groups=2)),
    create_cnn_case(nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect")),
    create_cnn_case(nn.Conv2d(2, 2, (1, 3), padding="same", bias=False)),
    create_cnn_case(nn.Conv2d(2, 2, 3), nn.Softmax(dim=1)),
    create_cnn_case(nn.Conv2d(2, 2, 3), nn.Dropout()),
    create_cnn_case(nn.MaxPool2d(2, ceil_mode=True)),
    create_cnn_case(nn.MaxPool2d(2, dilation=2)),
    create_cnn_case(nn.AvgPool2d(3, padding=1, count_include_pad=False)),
    create_cnn_case(nn.AvgPool2d(2, divisor_override=1)),
    create_cnn_case(nn.AdaptiveAvgPool2d(2)),
    create_cnn_case(nn.Flatten(2), nn.Linear(49, 2)),
    create_cnn_case(nn.Conv2d(2, 1400, 1)),
]


@pytest.mark.parametrize("case", COMPILED_CASES + TORCH_ONLY_CASES)
def test_only_exactly_equivalent_modules_use_kernels(case):
    x, module = case
    task = nb.Classification(x, LABELS, module=module)
    problem = task.problem(1)
    weights = 2 * problem.initial(np.random.default_rng(0))
    assert isinstance(problem.scorer, kernels.Evaluator) == any(
        case is compiled_case for compiled_case in COMPILED_CASES
    )
    returned_module = task.module(weights, 1)
    assert repr(returned_module) == repr(module)
    expected = compute_torch_loss(returned_module.double(), problem.x, problem.y, True).item()
    assert problem.losses(weights[None])[0] == pytest.approx(expected, rel=1e-5)
    predictions = returned_module(torch.tensor(problem.x).double()).argmax(dim=1).numpy()
    assert problem.compute_accuracy(weights) == np.mean(predictions == problem.y.argmax(axis=1))


def test_regression_keeps_final_log_softmax():
    task = nb.Regression(X, X[:, :3], module=nn.Sequential(nn.Linear(4, 3), nn.LogSoftmax(dim=1)))
    assert not isinstance(task.problem(1).scorer, kernels.Evaluator)


def test_equivalent_declarations_give_equal_networks():
    module = SMALL_CNN.to_module(np.zeros(SMALL_CNN.size))
    assert nb.Classification(IMAGES, LABELS, module=module).network == SMALL_CNN
    expected = nb.MLP(4, 4, 3, activations=["tanh"])
    for arguments in (
        {"hidden": (4,), "activation": "tanh"},
        {"module": expected},
        {"module": create_mlp_case(nn.Tanh())[1]},
    ):
        assert nb.Classification(X, LABELS, **arguments).network == expected
