"""Converts a torch module to a network for the compiled kernels, if they compute exactly the same function."""

import math
from collections.abc import Iterator
from typing import Any

from torch import nn

from ...models.cnn import CNN
from ...models.cnn_layers import AvgPool, Conv, Dense, Layer, MaxPool
from ...models.compiled import CompiledNetwork
from ...models.mlp import MLP
from ..numba.activations.formulas import ACTIVATIONS
from .tracing import trace_layers

MAX_ACTIVATION_COUNT = 2**16  # per sample; beyond it a block exceeds the CPU cache, and torch trains faster

# The only values of these settings that the kernels implement.
_REQUIRED_SETTINGS: dict[type, dict[str, Any]] = {
    nn.Conv2d: {"dilation": (1, 1), "groups": 1, "padding_mode": "zeros"},
    nn.MaxPool2d: {"dilation": 1, "ceil_mode": False, "return_indices": False},
    nn.AvgPool2d: {"ceil_mode": False, "count_include_pad": True, "divisor_override": None},
    nn.Flatten: {"start_dim": 1, "end_dim": -1},
}
_HOOK_ATTRIBUTES = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"


def to_compiled_network(module: nn.Module, sample_shape: tuple[int, ...], classify: bool) -> CompiledNetwork | None:
    """Return the equivalent compiled network, or None if only torch can compute `module`.

    The caller must have checked that `module` accepts samples of `sample_shape`.
    """
    if _has_hooks_or_patches(module):
        return None
    torch_layers = list(_iterate_layers(module)) if is_standard_sequence(module) else trace_layers(module, sample_shape)
    if not torch_layers:
        return None
    last_layer = torch_layers[-1]
    if classify and type(last_layer) is nn.LogSoftmax and last_layer.dim in (1, -1):
        torch_layers.pop()  # it changes neither the cross-entropy nor the predicted class
    try:
        network = _convert_layers(torch_layers, sample_shape)
    except ValueError:
        return None
    weighted_layers = [layer for layer in torch_layers if isinstance(layer, nn.Linear | nn.Conv2d)]
    expected_ids = [id(parameter) for layer in weighted_layers for parameter in (layer.weight, layer.bias)]
    if [id(parameter) for parameter in module.parameters() if parameter.requires_grad] != expected_ids:
        return None  # a parameter is missing, frozen or shared
    layer_shapes = [(layer.weight[0].numel(), len(layer.weight)) for layer in weighted_layers]
    return network if network.layer_shapes == layer_shapes else None


def is_standard_sequence(module: nn.Module) -> bool:
    """Return whether `module` is a sequence of classes from `torch.nn`, and not of subclasses."""
    return all(getattr(nn, type(layer).__name__, None) is type(layer) for layer in _iterate_layers(module))


def _has_hooks_or_patches(module: nn.Module) -> bool:
    """Return whether a submodule or parameter has a hook, or an instance overrides its class's `forward`."""
    for submodule in module.modules():
        if "forward" in vars(submodule) or any(getattr(submodule, name) for name in _HOOK_ATTRIBUTES):
            return True
    return any(parameter._backward_hooks for parameter in module.parameters())


def _iterate_layers(module: nn.Module) -> Iterator[nn.Module]:
    """Yield the layers of nested `Sequential` modules in order, except `Identity`."""
    if type(module) is nn.Sequential:
        for child in module:
            yield from _iterate_layers(child)
    elif type(module) is not nn.Identity:
        yield module


def _convert_layers(torch_layers: list[Any], sample_shape: Any) -> CompiledNetwork:
    """Return the layers as an MLP or a CNN, or raise ValueError if the kernels do not support them."""
    layers: list[Layer] = []
    is_flat = len(sample_shape) == 1
    for torch_layer in torch_layers:
        if not _has_settings(torch_layer, _REQUIRED_SETTINGS.get(type(torch_layer), {})):
            raise ValueError(f"the kernels do not support a setting of {torch_layer}")
        if type(torch_layer) is nn.Flatten:
            is_flat = True
        else:
            layers.append(_convert_layer(torch_layer, is_flat, sample_shape, layers))
    if all(isinstance(layer, Dense | str) for layer in layers):
        return _create_mlp(math.prod(sample_shape), layers)
    network = CNN(sample_shape, *layers)
    activation_count = sum(math.prod(stage.output_shape) for stage in network.stages)
    if activation_count > MAX_ACTIVATION_COUNT:
        raise ValueError(f"a sample must have at most {MAX_ACTIVATION_COUNT} activations, got {activation_count}")
    return network


def _convert_layer(layer: Any, is_flat: bool, sample_shape: Any, previous_layers: list[Layer]) -> Layer:
    layer_type = type(layer)
    if is_flat and layer_type is nn.Linear:
        return Dense(layer.out_features)
    if is_flat and layer_type is nn.Softmax and layer.dim in (1, -1):
        return "softmax"
    if layer_type is nn.Conv2d:
        return Conv(layer.out_channels, layer.weight.shape[2:], stride=layer.stride, padding=_resolve_padding(layer))
    if layer_type in (nn.MaxPool2d, nn.AvgPool2d):
        pool_type = MaxPool if layer_type is nn.MaxPool2d else AvgPool
        return pool_type(layer.kernel_size, stride=layer.stride, padding=layer.padding)
    if layer_type is nn.AdaptiveAvgPool2d and layer.output_size in (1, (1, 1)):
        # The window of a Dense at this position is the whole feature map.
        return AvgPool(CNN(sample_shape, *previous_layers, Dense(1)).stages[-1].window)
    return _get_activation_name(layer)


def _get_activation_name(layer: Any) -> str:
    """Return a name such as "tanh" or "elu(0.5)", or raise ValueError if `layer` is no supported activation."""
    for name, activation in ACTIVATIONS.items():
        if not activation.formula or type(layer) is not getattr(nn, activation.torch_class_name):
            continue
        if _has_settings(layer, activation.fixed_arguments):
            if _has_settings(layer, activation.parameters):
                return name
            [setting_name] = activation.parameters
            return f"{name}({float(getattr(layer, setting_name))})"
    raise ValueError(f"the kernels do not support {layer}")


def _has_settings(layer: Any, settings: Any) -> bool:
    return all(getattr(layer, name) == value for name, value in settings.items())


def _resolve_padding(convolution: Any) -> Any:
    """Return the padding as numbers. An asymmetric "same" remains a string, which `Conv` rejects."""
    if convolution.padding == "same" and all(size % 2 for size in convolution.kernel_size):
        return tuple(size // 2 for size in convolution.kernel_size)
    return 0 if convolution.padding == "valid" else convolution.padding


def _create_mlp(input_count: int, layers: list[Any]) -> MLP:
    sizes = [input_count]
    activations: list[str] = []
    for layer in layers:
        if isinstance(layer, Dense):
            sizes.append(layer.units)
            activations.append("linear")
        elif activations[-1:] == ["linear"] and isinstance(layers[-1], Dense):
            activations[-1] = layer
        else:
            raise ValueError(f"the activation {layer!r} must be between two dense layers")
    return MLP(*sizes, activations=activations[:-1])
