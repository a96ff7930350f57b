"""Computes the losses and the outputs of MLPs."""

import numpy as np

from ..codegen.compiler import jit_kernel
from ..codegen.layout import BLOCK_SIZE, allocate_zeros, from_blocks, to_blocks, to_kernel_array
from ..codegen.partial_blocks import ALL_VECTORS
from ..codegen.pointers import get_pointer
from ..evaluator import Evaluator
from ..losses import LOSS_BUFFER_SIZE, SCRATCH_SIZE, add_loss, flush_loss_sums, is_above_cutoff
from . import layer_fusion, outliers, piecewise, sparsity
from .forward import run_forward_pass
from .layer_table import OUTPUT_OFFSET, UNIT_COUNT, build_layer_table, get_activation_buffer_size


class MLPEvaluator(Evaluator):
    """Evaluates MLPs with layer fusion, sparse inputs or the piecewise kernel, where each applies."""

    def __init__(
        self, sizes: tuple[int, ...], activations: tuple[str, ...], classify: bool, x: np.ndarray, y: np.ndarray
    ) -> None:
        self._unfused_layers, parameter_count = build_layer_table(sizes, activations, padded=False)
        self._fused_count = layer_fusion.count_layers_to_fuse(sizes, activations, len(x))
        self._fused_sizes = (sizes[0], *sizes[self._fused_count :])
        fused_activations = activations[self._fused_count - 1 :]
        self._layers, self._fused_parameter_count = build_layer_table(
            self._fused_sizes, fused_activations, padded=False
        )
        self._is_piecewise = (
            not classify
            and piecewise.is_applicable(self._fused_sizes, fused_activations, len(x))
            and outliers.has_well_scaled_inputs(x)
        )
        order = piecewise.compute_cell_order(x) if self._is_piecewise else slice(None)
        super().__init__(x[order], y[order], classify, multiply_adds_per_sample=parameter_count)
        if self._is_piecewise:
            self._boxes = piecewise.compute_bounding_boxes(self._x_blocks)
        else:
            self._nonzero_inputs = sparsity.find_nonzero_inputs(self._x_blocks)

    def compute_logits(self, weights: np.ndarray) -> np.ndarray:
        fused_weights = self._fuse_layers(to_kernel_array(weights)[None])[0]
        return _predict_blocks(self._layers, fused_weights, self._x_blocks, self._nonzero_inputs, self._sample_count)

    def _allocate_buffers(self) -> tuple[np.ndarray, ...]:
        buffers = _allocate_dense_buffers(self._layers)
        if self._is_piecewise:
            return buffers + piecewise.allocate_buffers(*self._fused_sizes[:3])
        return buffers

    def _sum_losses(
        self, totals: np.ndarray, population: np.ndarray, cutoff: float, buffers: tuple[np.ndarray, ...]
    ) -> None:
        fused_population = self._fuse_layers(population)
        arguments = totals, fused_population, self._layers, self._x_blocks, self._y_blocks, self._sample_count, cutoff
        if self._is_piecewise:
            piecewise.sum_losses(*arguments, self._boxes, *buffers)
        else:
            _sum_dense_losses(*arguments, self._classify, self._nonzero_inputs, *buffers)

    def _fuse_layers(self, population: np.ndarray) -> np.ndarray:
        if self._fused_count == 1:
            return population
        return layer_fusion.fuse_layers(
            population, self._unfused_layers, self._fused_count, self._fused_parameter_count
        )


def predict_mlp(sizes: tuple[int, ...], activations: tuple[str, ...], weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the outputs (m, outputs) of the MLP with `weights` (parameters,) for `x` (m, inputs)."""
    layers, _ = build_layer_table(sizes, activations, padded=False)
    return _predict_blocks(layers, to_kernel_array(weights), to_blocks(x), sparsity.NOT_SPARSE, len(x))


def _predict_blocks(
    layers: np.ndarray, weights: np.ndarray, x_blocks: np.ndarray, nonzero_inputs: np.ndarray, sample_count: int
) -> np.ndarray:
    outputs = np.empty((len(x_blocks), layers[-1, UNIT_COUNT] * BLOCK_SIZE), np.float32)
    _compute_outputs(outputs, weights, layers, x_blocks, nonzero_inputs, *_allocate_dense_buffers(layers))
    return from_blocks(outputs, sample_count)


def _allocate_dense_buffers(layers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the workspace for the activations, and the loss buffer."""
    workspace_size = int(layers[-1, OUTPUT_OFFSET]) + get_activation_buffer_size(int(layers[-1, UNIT_COUNT]))
    buffer = allocate_zeros(LOSS_BUFFER_SIZE + workspace_size)
    return buffer[LOSS_BUFFER_SIZE:], buffer[:LOSS_BUFFER_SIZE]


@jit_kernel
def _sum_dense_losses(
    totals: np.ndarray,
    population: np.ndarray,
    layers: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    sample_count: int,
    cutoff: float,
    classify: bool,
    nonzero_inputs: np.ndarray,
    workspace: np.ndarray,
    loss_buffer: np.ndarray,
) -> None:
    loss_sums, scratch = get_pointer(loss_buffer, 0), get_pointer(loss_buffer, SCRATCH_SIZE)
    activations = get_pointer(workspace, 0)
    input_count, output_count = x.shape[1], y.shape[1]
    is_sparse = len(nonzero_inputs) > 0
    for i in range(len(population)):
        weights = get_pointer(population, i * population.shape[1])
        for block in range(len(x)):
            values = get_pointer(x, block * input_count * BLOCK_SIZE)
            if is_sparse:
                nonzero = get_pointer(nonzero_inputs, block * (input_count + 1))
                values = sparsity.run_first_layer(weights, layers, values, nonzero, activations, scratch)
            values = run_forward_pass(weights, layers, np.int64(is_sparse), values, activations, scratch, ALL_VECTORS)
            targets = get_pointer(y, block * output_count * BLOCK_SIZE)
            add_loss(loss_sums, values, targets, output_count, sample_count - block * BLOCK_SIZE, classify, scratch)
            if block % 2 and is_above_cutoff(loss_sums, cutoff):
                break
        totals[i] = flush_loss_sums(loss_sums)


@jit_kernel
def _compute_outputs(
    outputs: np.ndarray,
    network: np.ndarray,
    layers: np.ndarray,
    x: np.ndarray,
    nonzero_inputs: np.ndarray,
    workspace: np.ndarray,
    loss_buffer: np.ndarray,
) -> None:
    # This repeats the pass of `_sum_dense_losses`, because a shared subroutine slows a tiny network's loss by a third.
    weights, activations, scratch = get_pointer(network, 0), get_pointer(workspace, 0), get_pointer(loss_buffer, 0)
    input_count = x.shape[1]
    is_sparse = len(nonzero_inputs) > 0
    for block in range(len(x)):
        values = get_pointer(x, block * input_count * BLOCK_SIZE)
        if is_sparse:
            nonzero = get_pointer(nonzero_inputs, block * (input_count + 1))
            values = sparsity.run_first_layer(weights, layers, values, nonzero, activations, scratch)
        values = run_forward_pass(weights, layers, np.int64(is_sparse), values, activations, scratch, ALL_VECTORS)
        for k in range(outputs.shape[1]):
            outputs[block, k] = values[k]
