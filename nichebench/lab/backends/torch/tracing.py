"""Traces the torch functions that a module's `forward` calls, to express it as a sequence of standard layers."""

import pickle
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from ..numba.activations.formulas import ACTIVATIONS
from .global_state import lock_torch, seed_global_rng

_METADATA_FUNCTIONS = {"size", "dim", "numel", "__len__", "__get__"}  # they do not depend on a tensor's values
_RESHAPE_FUNCTIONS = {"view", "reshape", "flatten", "squeeze", "contiguous"}


def _create_linear(weight: Tensor, bias: Tensor | None = None) -> nn.Module:
    return _assign_parameters(nn.Linear(weight.shape[1], weight.shape[0], device="meta"), weight, bias)


def _create_conv2d(weight: Tensor, bias: Tensor | None = None, *args: Any, **kwargs: Any) -> nn.Module:
    kernel_size: Any = weight.shape[2:]
    kwargs["device"] = "meta"
    return _assign_parameters(nn.Conv2d(weight.shape[1], len(weight), kernel_size, *args, **kwargs), weight, bias)


def _assign_parameters(layer: Any, weight: Tensor, bias: Tensor | None) -> nn.Module:
    layer.weight, layer.bias = weight, bias
    return layer


# Each constructor takes the arguments that follow the input tensor in a call of its function.
_LAYER_CONSTRUCTORS: dict[Any, Callable[..., nn.Module]] = {
    functional.linear: _create_linear,
    functional.conv2d: _create_conv2d,
    functional.max_pool2d: nn.MaxPool2d,
    functional.avg_pool2d: nn.AvgPool2d,
    functional.adaptive_avg_pool2d: nn.AdaptiveAvgPool2d,
    functional.log_softmax: lambda dim=None, **_: nn.LogSoftmax(dim),
    **{
        getattr(namespace, name): getattr(nn, activation.torch_class_name)
        for name, activation in ACTIVATIONS.items()
        for namespace in (torch, functional, Tensor)
        if name not in ("linear", "softmax") and hasattr(namespace, name)
    },
}


class _LayerTracer(TorchFunctionMode):
    """Records calls as layers. `is_sequential` holds while each call applies a known layer to the last output."""

    def __init__(self, x: Tensor) -> None:
        super().__init__()
        self.last_output = x
        self.layers: list[nn.Module] = []
        self.is_sequential = True

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(result, Tensor) or function.__name__ not in _METADATA_FUNCTIONS:
            try:
                self.layers += self._to_layers(function, result, *args, **(kwargs or {}))
            except (TypeError, ValueError, IndexError):  # not propagated, since the module might catch it
                self.is_sequential = False
            self.last_output = result
        return result

    def _to_layers(self, function: Any, result: Any, x: Any, /, *args: Any, **kwargs: Any) -> list[nn.Module]:
        if x is not self.last_output or not torch.is_grad_enabled() or getattr(result, "dtype", None) != torch.float32:
            raise ValueError("the call must map the last output to a float32 tensor, with gradients enabled")
        if function.__name__ in _RESHAPE_FUNCTIONS:
            if result.shape == x.shape:
                return []
            if result.ndim <= 2 and len(result) == len(x):
                return [nn.Flatten()]
        if function not in _LAYER_CONSTRUCTORS:
            raise ValueError(f"no layer corresponds to {function.__name__}")
        return [_LAYER_CONSTRUCTORS[function](*args, **kwargs)]


@lock_torch()
def trace_layers(module: nn.Module, sample_shape: tuple[int, ...]) -> list[nn.Module] | None:
    """Return standard layers that compute `module` and share its parameters.

    Return None unless it is such a sequence, is the same one in training and eval mode, and is stateless.
    """
    initial_state = _capture_state(module)
    traces = []
    for is_training, batch_size in ((True, 5), (False, 2)):
        x = torch.zeros(batch_size, *sample_shape, dtype=torch.float32)
        tracer = _LayerTracer(x)
        module.train(is_training)
        try:
            with seed_global_rng(0, "cpu"), torch.enable_grad(), tracer:
                result = module(x)
        except Exception:  # for example, the module takes integer inputs
            return None
        if not tracer.is_sequential or result is not tracer.last_output:
            return None
        traces.append(tracer.layers)
    training_layers, eval_layers = traces
    if _describe_layers(training_layers) != _describe_layers(eval_layers) or _capture_state(module) != initial_state:
        return None
    return training_layers


def _describe_layers(layers: list[nn.Module]) -> list[tuple[Any, ...]]:
    """Return each layer's settings and the identities of its parameters."""
    return [(repr(layer), *map(id, layer.parameters())) for layer in layers]


def _capture_state(module: nn.Module) -> tuple[Any, ...]:
    """Return the state that a `forward` might change: attributes, such as a call counter, and random generators."""
    attributes = [
        # Formatting tensors is slow, and the tracer already sees any call that modifies one.
        list(map(id, value.values())) if name in ("_parameters", "_buffers") else value
        for submodule in module.modules()
        for name, value in vars(submodule).items()
        if name != "training"
    ]
    generators = [
        value for value in attributes if isinstance(value, random.Random | np.random.Generator | np.random.RandomState)
    ]
    numpy_state: Any = np.random.get_state()
    return repr(attributes), random.getstate(), numpy_state[1].tobytes(), numpy_state[2], pickle.dumps(generators)
