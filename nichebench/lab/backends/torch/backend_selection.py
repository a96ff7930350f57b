"""Selects the backend for a user's torch module: the compiled kernels, or torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from ...models.base import CrossoverUnit, Network, Scorer, Trainer
from ...models.compiled import CompiledNetwork
from .conversion import is_standard_sequence, to_compiled_network
from .module_factory import ModuleFactory, create_unsupported_error
from .network import TorchNetwork


def select_backend(source: Any, x: np.ndarray, output_count: int, classify: bool, device: str) -> Network:
    """Return the fastest network that computes `source`, a torch module or a function that builds one.

    Raises:
        ValueError: If the device is unavailable, or the module is not supported.
        TypeError: If `source` is neither.
    """
    try:
        torch.empty(0, device=device)
    except Exception as error:  # its type depends on the device and on torch's build
        raise ValueError(f"torch cannot use the device {device!r}: {error}") from None
    factory = ModuleFactory(source, device)
    torch_network = TorchNetwork(factory, x, output_count, device)
    module = factory.build_module(0)
    if classify and _has_probability_outputs(torch_network, x[:32]):
        raise create_unsupported_error(
            "it returns probabilities, but the loss takes logits and applies softmax itself. "
            "Remove its last Softmax or Sigmoid."
        )
    compiled = to_compiled_network(module, x.shape[1:], classify) if device == "cpu" else None
    if compiled is None:
        return torch_network
    has_custom_init = factory.wraps_function or not is_standard_sequence(module)
    has_same_layers = repr(compiled.to_module(np.zeros(compiled.size))) == repr(module)
    if has_same_layers and not has_custom_init:
        return compiled
    return CompiledModule(compiled, factory, has_custom_init)


def refresh_backend(network: Any, x: np.ndarray, output_count: int, classify: bool, device: str) -> Network:
    """Return what `select_backend` would select now, given the `CompiledModule` or `TorchNetwork` that it selected."""
    source = network.factory.source
    if not network.factory.wraps_function and is_standard_sequence(source):
        return network
    if isinstance(network, CompiledModule):  # tracing alone is much faster than a new selection
        compiled = to_compiled_network(network.factory.build_module(0), x.shape[1:], classify)
        if compiled == network.compiled:
            return network
    return select_backend(source, x, output_count, classify, device)


@dataclass(frozen=True)
class CompiledModule:
    """A user's module that the kernels compute. It keeps the user's layers in `to_module`, and any custom init."""

    compiled: CompiledNetwork
    factory: ModuleFactory
    has_custom_init: bool

    @property
    def size(self) -> int:
        return self.compiled.size

    def sample_initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        initializer = self.factory if self.has_custom_init else self.compiled
        return initializer.sample_initial_weights(rng)

    def get_unit_indices(self, kind: CrossoverUnit) -> np.ndarray:
        return self.compiled.get_unit_indices(kind)

    def create_scorer(self, x: np.ndarray, y: np.ndarray, classify: bool) -> Scorer:
        return self.compiled.create_scorer(self._reshape_inputs(x), y, classify)

    def create_trainer(self, x: np.ndarray, y: np.ndarray, classify: bool) -> Trainer:
        return self.compiled.create_trainer(self._reshape_inputs(x), y, classify)

    def predict(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        return self.compiled.predict(weights, self._reshape_inputs(x))

    def to_module(self, weights: np.ndarray) -> nn.Module:
        return self.factory.to_module(weights)

    def _reshape_inputs(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(len(x), *self.compiled.input_shape)


def _has_probability_outputs(network: Network, x: np.ndarray) -> bool:
    """Return whether the outputs stay in [0, 1] as the weights are perturbed.

    Logits leave that interval for some weights, and the outputs of a softmax or a sigmoid never do.
    """
    rng = np.random.default_rng(0)
    initial_weights = network.sample_initial_weights(rng)
    noise_scales = np.array([0, 0.1, 1, 1, 3, 3])[:, None]
    population = initial_weights + noise_scales * rng.standard_normal((len(noise_scales), network.size), "f4")
    outputs = np.array([network.predict(weights.astype("f4"), x) for weights in population])
    finite_outputs = outputs[np.isfinite(outputs)]
    return bool(finite_outputs.any()) and finite_outputs.min() >= 0 and finite_outputs.max() <= 1
