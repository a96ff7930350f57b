"""Selects the training kernel for an architecture, and runs epochs of SGD or Adam on one network."""

import threading

import numpy as np

from .cnn.backprop import CNNKernel
from .cnn.stages import Stage
from .codegen.layout import allocate_zeros, to_kernel_array
from .mlp import outliers, planar
from .mlp.backprop import DenseKernel
from .training.updates import ADAM, MOMENTUM_SGD, PLAIN_SGD, Hyperparameters

OptimizerState = tuple[np.ndarray, np.ndarray]  # the moments, and a one-element array that counts the updates

_PLAIN_SGD_STATE = allocate_zeros(PLAIN_SGD, 0), np.zeros(1, np.int64)


class NetworkTrainer:
    """Trains networks of one architecture on the samples that `kernel` holds."""

    def __init__(self, kernel: planar.PlanarKernel | DenseKernel | CNNKernel) -> None:
        self._kernel = kernel
        self._thread_local = threading.local()
        self.cost_per_epoch = 3 * kernel.multiply_adds_per_sample * kernel.sample_count

    def create_optimizer_state(self, adam: bool, hyperparameters: Hyperparameters) -> OptimizerState | None:
        """Return the initial state for one network, or None for plain SGD, which is stateless."""
        _, momentum, weight_decay = hyperparameters
        if not (adam or momentum or weight_decay):
            return None
        return allocate_zeros(ADAM if adam else MOMENTUM_SGD, self._kernel.padded_size), np.zeros(1, np.int64)

    def __call__(
        self,
        weights: np.ndarray,
        epoch_count: int,
        batch_size: int | None,
        hyperparameters: Hyperparameters,
        seed: int,
        optimizer_state: OptimizerState | None,
    ) -> float:
        """Update `weights` (parameters,) and `optimizer_state` in place. Return the last epoch's mean batch loss."""
        kernel, thread_local = self._kernel, self._thread_local
        if not hasattr(thread_local, "buffers"):
            thread_local.buffers = kernel.allocate_buffers()
        batch_size = min(int(batch_size or kernel.sample_count), kernel.sample_count)
        schedule = int(epoch_count), batch_size, hyperparameters, np.uint64(seed)
        state = optimizer_state or _PLAIN_SGD_STATE
        active_vectors = kernel.get_active_vectors(batch_size)
        return kernel.train(weights, *kernel.fixed_arguments, schedule, *state, *thread_local.buffers, active_vectors)


def create_mlp_trainer(
    sizes: tuple[int, ...], activations: tuple[str, ...], classify: bool, x: np.ndarray, y: np.ndarray
) -> NetworkTrainer:
    """Return a trainer with the planar kernel where it applies, and otherwise with the dense kernel."""
    samples = to_kernel_array(np.hstack([x, y]))
    is_planar = not classify and planar.is_applicable(sizes, activations, len(x))
    if is_planar and outliers.has_well_scaled_inputs(x) and outliers.has_well_scaled_targets(y):
        return NetworkTrainer(planar.PlanarKernel(sizes, samples))
    return NetworkTrainer(DenseKernel(sizes, activations, classify, samples))


def create_cnn_trainer(stages: tuple[Stage, ...], classify: bool, x: np.ndarray, y: np.ndarray) -> NetworkTrainer:
    """Return a trainer for images `x` (m, channels, height, width) and targets `y` (m, outputs)."""
    return NetworkTrainer(CNNKernel(stages, classify, x, y))
