"""The base class of the networks that the compiled kernels compute."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backends import numba as kernels
from ..backends.numba.activations.formulas import parse_activation
from ..backends.numba.codegen.threads import run_in_parallel
from .base import CrossoverUnit, Moments, Scorer, Trainer, Training

if TYPE_CHECKING:
    import torch


class CompiledNetwork(ABC):
    """A `Network` of float32 parameters in torch's order: each layer's weights unit by unit, then its biases."""

    @property
    @abstractmethod
    def layer_shapes(self) -> list[tuple[int, int]]:
        """The (fan-in, unit count) of each layer that has parameters."""

    @property
    @abstractmethod
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one sample."""

    @abstractmethod
    def create_scorer(self, x: np.ndarray, y: np.ndarray, classify: bool) -> Scorer: ...

    @abstractmethod
    def predict(self, weights: Any, x: Any) -> np.ndarray: ...

    @abstractmethod
    def _create_training_kernel(self, x: np.ndarray, y: np.ndarray, classify: bool) -> "kernels.NetworkTrainer": ...

    @abstractmethod
    def _create_torch_layers(self) -> Iterable["torch.nn.Module"]: ...

    @cached_property
    def size(self) -> int:
        return sum(unit_count * (fan_in + 1) for fan_in, unit_count in self.layer_shapes)

    def sample_initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        bounds = []
        for fan_in, unit_count in self.layer_shapes:
            weight_bound, bias_bound = self._get_init_bounds(fan_in, unit_count)
            bounds += [np.full(unit_count * fan_in, weight_bound), np.full(unit_count, bias_bound)]
        return (np.concatenate(bounds) * rng.uniform(-1, 1, self.size)).astype(np.float32)

    def get_unit_indices(self, kind: CrossoverUnit) -> np.ndarray:
        if kind == "param":
            return np.arange(self.size)
        segments = []
        node_offset = 0
        for layer_index, (fan_in, unit_count) in enumerate(self.layer_shapes):
            indices = node_offset + np.arange(unit_count) if kind == "node" else np.full(unit_count, layer_index)
            segments += [indices.repeat(fan_in), indices]
            node_offset += unit_count
        return np.concatenate(segments)

    def create_trainer(self, x: np.ndarray, y: np.ndarray, classify: bool) -> Trainer:
        kernel_trainer = self._create_training_kernel(x, y, classify)

        def train_population(
            population: np.ndarray, epochs: np.ndarray, training: Training, seeds: np.ndarray, moments: Moments
        ) -> tuple[np.ndarray, Moments]:
            assert training.lr is not None
            rates = float(training.lr), float(training.momentum), float(training.weight_decay)
            moments = moments or [kernel_trainer.create_optimizer_state(training.adam, rates) for _ in population]
            losses = np.empty(len(population))
            epoch_counts = epochs.tolist()
            longest_first = sorted(range(len(epoch_counts)), key=epoch_counts.__getitem__, reverse=True)

            def train_individual(rank: int) -> None:
                i = longest_first[rank]
                losses[i] = kernel_trainer(
                    population[i], epoch_counts[i], training.batch_size, rates, seeds[i], moments[i]
                )

            run_in_parallel(train_individual, len(epoch_counts), kernel_trainer.cost_per_epoch * sum(epoch_counts))
            return losses, moments

        return train_population

    def to_module(self, weights: np.ndarray) -> "torch.nn.Sequential":
        """Return the network with these weights (size,) as a torch module."""
        import torch

        module = torch.nn.Sequential(*self._create_torch_layers())
        torch.nn.utils.vector_to_parameters(torch.tensor(self._to_weight_vector(weights)), module.parameters())
        return module

    def _get_init_bounds(self, fan_in: int, unit_count: int) -> tuple[float, float]:
        """Return the bounds of the uniform initialization of a layer's weights and biases: torch's default."""
        bound = 1 / math.sqrt(fan_in)
        return bound, bound

    def _to_weight_vector(self, weights: Any) -> np.ndarray:
        return to_float32_rows("weights", np.reshape(weights, (1, -1)), self.size)[0]


def create_torch_activation(name: str) -> "torch.nn.Module":
    """Return the torch layer for an activation name such as "tanh" or "leaky_relu(0.2)"."""
    from torch import nn

    activation = parse_activation(name)
    return getattr(nn, activation.torch_class_name)(**activation.fixed_arguments, **activation.parameters)


def to_float32_rows(name: str, values: Any, *row_shape: int) -> np.ndarray:
    """Return the argument `name` as a float32 array, or raise ValueError if its rows do not have `row_shape`."""
    array = np.asarray(values, np.float32)
    if array.shape[1:] != row_shape:
        raise ValueError(f"{name} must have shape (n, {', '.join(map(str, row_shape))}), got {array.shape}")
    return array
