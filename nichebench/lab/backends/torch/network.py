"""A `Network` that computes any torch module with torch."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...models.base import CrossoverUnit, Moments, Scorer, Trainer, Training
from .evaluators import ModuleEvaluator, SequentialEvaluator, VmapEvaluator
from .global_state import lock_torch, seed_global_rng
from .module_factory import ModuleFactory, create_unsupported_error, get_trainable_parameters
from .training import GroupTrainer, count_moments

# The maximum number of activations and weights in one call.
CPU_CHUNK_FLOATS = 2**23
GPU_CHUNK_FLOATS = 2**28
# On a CPU, a call is fastest if its activations fit in the cache, unless that leaves it too few samples.
CPU_CACHE_FLOATS = 2**21
MIN_CPU_CHUNK_ROWS = 256
EMBEDDING_TYPES = nn.Embedding, nn.EmbeddingBag


class VmapThresholds(NamedTuple):
    """When `vmap` is faster on a CPU, which is only where the overhead of a call dominates."""

    min_individuals: int
    max_floats_per_individual: int


TRAINING_VMAP_THRESHOLDS = VmapThresholds(min_individuals=4, max_floats_per_individual=2**18)
EVALUATION_VMAP_THRESHOLDS = VmapThresholds(min_individuals=16, max_floats_per_individual=40_000)

_Evaluators = tuple[SequentialEvaluator, VmapEvaluator | None]  # None if the module does not support `vmap`


class TorchNetwork:
    """A network whose vector is a torch module's trainable parameters. Dropout is active only during training."""

    def __init__(self, factory: ModuleFactory, x: np.ndarray, output_count: int, device: str) -> None:
        probe_inputs = x[:2]
        self.device = device
        self.factory = factory
        self._output_count = output_count
        self._has_embedding = any(isinstance(layer, EMBEDDING_TYPES) for layer in factory.build_module(0).modules())
        self._mutates_inputs = False  # the detection calls `_build_module`, which reads it
        self._mutates_inputs = self._detect_input_mutation(probe_inputs)
        self._module = self._build_module()
        self.architecture = " ".join(repr(self._module).split())
        self._floats_per_sample = self._probe_module(probe_inputs)
        self._max_chunk_rows = self._compute_max_chunk_rows()
        self._shapes = {name: parameter.shape for name, parameter in get_trainable_parameters(self._module).items()}
        self.size = sum(shape.numel() for shape in self._shapes.values())
        self._vmap_support = {
            is_training: self._is_vmap_supported(probe_inputs, is_training) for is_training in (False, True)
        }

    def sample_initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        return self.factory.sample_initial_weights(rng)

    def get_unit_indices(self, kind: CrossoverUnit) -> np.ndarray:
        """Return each parameter's unit: a layer is one submodule, and a node is one of its outputs, like a filter."""
        if kind == "param":
            return np.arange(self.size)
        layer_indices: dict[str, int] = {}
        unit_keys = []
        for name, shape in self._shapes.items():
            layer_name = name.rpartition(".")[0]
            node_indices = np.zeros(shape, np.int64)
            if kind == "node" and shape:
                is_transposed = len(shape) > 1 and getattr(self._module.get_submodule(layer_name), "transposed", False)
                node_indices += np.indices(shape, sparse=True)[int(is_transposed)]
            layer_index = layer_indices.setdefault(layer_name, len(layer_indices))
            unit_keys.append(layer_index * self.size + node_indices.ravel())
        return np.unique(np.concatenate(unit_keys), return_inverse=True)[1]

    def create_scorer(self, x: np.ndarray, y: np.ndarray, classify: bool) -> Scorer:
        evaluators = self._create_evaluators(classify, is_training=False)
        inputs, targets = self._to_sample_tensors(x, y, classify)
        chunk_count = math.ceil(len(x) / self._max_chunk_rows)
        chunks = list(zip(inputs.tensor_split(chunk_count), targets.tensor_split(chunk_count), strict=True))

        @lock_torch()
        @torch.inference_mode()
        def score_population(population: np.ndarray, cutoff: float = math.inf) -> np.ndarray:
            losses = np.zeros(len(population))
            indices = np.arange(len(population))
            for evaluator, group in self._split_into_groups(evaluators, indices, len(x), EVALUATION_VMAP_THRESHOLDS):
                evaluator.load_weights(self._to_tensor(population[group]))
                group_losses: Any = 0.0
                for chunk_x, chunk_y in chunks:
                    chunk_losses = evaluator.compute_losses(chunk_x, chunk_y, is_gathered=False)
                    group_losses += np.array(chunk_losses.tolist()) * (chunk_x.shape[0] / len(x))
                    if cutoff < math.inf and (group_losses > cutoff).all():
                        break
                losses[group] = group_losses
            return losses

        return score_population

    def create_trainer(self, x: np.ndarray, y: np.ndarray, classify: bool) -> Trainer:
        evaluators = self._create_evaluators(classify, is_training=True)
        inputs, targets = self._to_sample_tensors(x, y, classify)

        @lock_torch()
        @torch.enable_grad()
        def train_population(
            population: np.ndarray, epochs: np.ndarray, training: Training, seeds: np.ndarray, moments: Moments
        ) -> tuple[np.ndarray, Moments]:
            batch_size = min(training.batch_size or len(x), len(x))
            losses = np.zeros(len(population))
            if moments:
                moment_vectors, update_counts = moments
            else:
                moment_vectors = torch.zeros((count_moments(training), *population.shape), device=self.device)
                update_counts = np.zeros(len(population), int)
            rngs = [np.random.default_rng(seed) for seed in seeds]

            def train_group(evaluator: ModuleEvaluator, group: np.ndarray, epoch_count: int) -> None:
                evaluator.load_weights(self._to_tensor(population[group]))
                group_moments = moment_vectors if len(group) == len(population) else moment_vectors[:, group]
                trainer = GroupTrainer(
                    evaluator,
                    training,
                    moments=group_moments,
                    update_count=int(update_counts[group[0]]),
                    max_chunk_rows=self._max_chunk_rows,
                )
                for _ in range(epoch_count):
                    losses[group] = trainer.run_epoch(inputs, targets, batch_size, [rngs[i] for i in group])
                update_counts[group] = trainer.update_count
                if group_moments is not moment_vectors:  # indexing made a copy
                    moment_vectors[:, group] = group_moments
                weights = [parameter.detach().reshape(len(group), -1) for parameter in evaluator.parameters]
                population[group] = torch.cat(weights, dim=1).cpu().numpy()

            with seed_global_rng(int(seeds[0]), self.device):
                for start_epoch, end_epoch in pairwise(sorted({0, *epochs.tolist()})):
                    is_active = epochs >= end_epoch
                    start_counts = update_counts.copy()
                    # The individuals of a group must have the same update count, since Adam's step depends on it.
                    for update_count in sorted(set(start_counts[is_active].tolist())):
                        indices = np.flatnonzero(is_active & (start_counts == update_count))
                        groups = self._split_into_groups(evaluators, indices, batch_size, TRAINING_VMAP_THRESHOLDS)
                        for evaluator, group in groups:
                            train_group(evaluator, group, end_epoch - start_epoch)
            return losses, (moment_vectors, update_counts)

        return train_population

    @lock_torch()
    @torch.no_grad()
    def predict(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        segments = self._to_tensor(weights).split([shape.numel() for shape in self._shapes.values()])
        parameters = {
            name: segment.view(shape) for (name, shape), segment in zip(self._shapes.items(), segments, strict=True)
        }
        chunks = self._to_input_tensor(x).split(self._max_chunk_rows)
        outputs = [torch.func.functional_call(self._module, parameters, chunk) for chunk in chunks]
        return torch.cat([output.reshape(len(output), -1) for output in outputs]).cpu().numpy()

    def to_module(self, weights: np.ndarray) -> nn.Module:
        return self.factory.to_module(weights).to(self.device)

    def _build_module(self) -> nn.Module:
        """Return a new module on the device, in eval mode. Frozen parameters and buffers are always those of seed 0."""
        module = self.factory.build_module(0)
        if self._mutates_inputs:
            module.register_forward_pre_hook(_copy_inputs, prepend=True)
        try:
            return module.to(torch.device(self.device)).eval()
        except Exception as error:
            raise ValueError(f"module cannot be copied to device {self.device!r}: {error}") from None

    @lock_torch()
    def _detect_input_mutation(self, x: np.ndarray) -> bool:
        """Return whether the module changes its input in place, as a leading `Dropout(inplace=True)` does."""
        module = self._build_module()
        inputs = self._to_input_tensor(x).clone()
        # `_probe_module` reports any failure.
        with contextlib.suppress(Exception), seed_global_rng(0, self.device), torch.no_grad():
            module(inputs)
            module.train()(inputs)
        return inputs._version > 0

    def _probe_module(self, x: np.ndarray) -> int:
        """Validate the module's output on x, and return the number of activations per sample."""
        float_counts = [x.size]
        hooks = [
            submodule.register_forward_hook(lambda _, __, output: float_counts.append(_count_floats(output)))
            for submodule in self._module.modules()
        ]
        try:
            with torch.no_grad():
                output = self._module(self._to_input_tensor(x))
                repeated_output = self._module(self._to_input_tensor(x))
        except Exception as error:
            raise create_unsupported_error(f"it fails on inputs of shape {x.shape}: {error}") from None
        for hook in hooks:
            hook.remove()
        if not isinstance(output, Tensor) or output.shape[:1] != (len(x),) or output[0].numel() != self._output_count:
            actual = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise create_unsupported_error(f"it returns {actual}, but y requires shape {len(x), self._output_count}")
        if not torch.allclose(output, repeated_output, equal_nan=True):
            raise create_unsupported_error("its output is random even in eval mode")
        return sum(float_counts) // (2 * len(x)) + 1

    def _compute_max_chunk_rows(self) -> int:
        """Return the maximum number of samples in one call."""
        if self.device != "cpu":
            return max(1, GPU_CHUNK_FLOATS // self._floats_per_sample)
        memory_limit = max(1, CPU_CHUNK_FLOATS // self._floats_per_sample)
        cache_limit = max(MIN_CPU_CHUNK_ROWS, CPU_CACHE_FLOATS // self._floats_per_sample)
        return min(memory_limit, cache_limit)

    @lock_torch()
    def _is_vmap_supported(self, x: np.ndarray, is_training: bool) -> bool:
        """Return whether `vmap` computes the module without a fallback loop, of which torch warns.

        Recurrent layers and data-dependent branches have no batching rule.
        """
        evaluator = VmapEvaluator(self._build_module().train(is_training), classify=False)
        y = np.zeros((len(x), self._output_count), np.float32)
        evaluator.load_weights(self._to_tensor(np.stack([self.sample_initial_weights(np.random.default_rng(0))] * 2)))
        try:
            with warnings.catch_warnings(), seed_global_rng(0, self.device), torch.set_grad_enabled(is_training):
                warnings.filterwarnings("error", "There is a performance drop")
                losses = evaluator.compute_losses(*self._to_sample_tensors(x, y, classify=False), is_gathered=False)
                if is_training:
                    losses.sum().backward()
        except (RuntimeError, UserWarning):
            return False
        return True

    def _create_evaluators(self, classify: bool, is_training: bool) -> _Evaluators:
        """Return evaluators of a new module, since the weights in `_module` are part of the cache key."""
        module = self._build_module().train(is_training)
        sequential_evaluator = SequentialEvaluator(module, classify)
        vmap_evaluator = VmapEvaluator(module, classify) if self._vmap_support[is_training] else None
        return sequential_evaluator, vmap_evaluator

    def _split_into_groups(
        self, evaluators: _Evaluators, indices: np.ndarray, sample_count: int, thresholds: VmapThresholds
    ) -> Iterator[tuple[ModuleEvaluator, np.ndarray]]:
        """Split the individuals at `indices` into groups that fit in one call, and return each with its evaluator."""
        sequential_evaluator, vmap_evaluator = evaluators
        floats_per_individual = self.size + self._floats_per_sample * min(sample_count, self._max_chunk_rows)
        if self.device != "cpu":
            min_group_size = 2
            max_group_size = GPU_CHUNK_FLOATS // floats_per_individual
        else:
            min_group_size = thresholds.min_individuals
            max_group_size = 1
            if floats_per_individual <= thresholds.max_floats_per_individual:
                max_group_size = min(CPU_CHUNK_FLOATS, CPU_CACHE_FLOATS) // floats_per_individual
        if vmap_evaluator and min(max_group_size, len(indices)) >= min_group_size:
            group_count = math.ceil(len(indices) / max_group_size)
            return ((vmap_evaluator, group) for group in np.array_split(indices, group_count))
        return ((sequential_evaluator, group) for group in indices[:, None])

    def _to_sample_tensors(self, x: np.ndarray, y: np.ndarray, classify: bool) -> tuple[Tensor, Tensor]:
        return self._to_input_tensor(x), self._to_tensor(y.argmax(axis=1) if classify else y)

    def _to_input_tensor(self, x: np.ndarray) -> Tensor:
        """Return x on the device, as int64 if the module has an embedding and all values are integers."""
        return self._to_tensor(x).long() if self._has_embedding and not (x % 1).any() else self._to_tensor(x)

    def _to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(np.require(array, requirements=["C", "W"]), device=self.device)


def _copy_inputs(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0].clone()


def _count_floats(output: Any) -> int:
    if isinstance(output, tuple | list):
        return sum(map(_count_floats, output))
    return output.numel() if isinstance(output, Tensor) else 0
