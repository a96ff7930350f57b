"""Computes the losses and the outputs of CNNs."""

import numpy as np

from ..codegen.compiler import jit_kernel
from ..codegen.layout import BLOCK_SIZE, allocate_zeros, from_blocks, to_blocks, to_kernel_array
from ..codegen.partial_blocks import ALL_VECTORS
from ..codegen.pointers import get_pointer
from ..evaluator import Evaluator
from ..losses import LOSS_BUFFER_SIZE, SCRATCH_SIZE, add_loss, flush_loss_sums, is_above_cutoff
from .forward import run_forward_pass
from .layout import ZEROS_ROW, CNNLayout, allocate_feature_maps, build_layout, to_feature_maps
from .stages import Stage, count_multiply_adds


class CNNEvaluator(Evaluator):
    """Evaluates CNNs on images `x` (m, channels, height, width) with targets `y` (m, outputs)."""

    def __init__(self, stages: tuple[Stage, ...], classify: bool, x: np.ndarray, y: np.ndarray) -> None:
        self._layout = build_layout(stages, padded=False)
        super().__init__(to_feature_maps(x), y, classify, multiply_adds_per_sample=count_multiply_adds(stages))

    def compute_logits(self, weights: np.ndarray) -> np.ndarray:
        return _predict_blocks(self._layout, weights, self._x_blocks, self._y_blocks.shape[1], self._sample_count)

    def _allocate_buffers(self) -> tuple[np.ndarray, ...]:
        return allocate_feature_maps(self._layout, with_deltas=False), allocate_zeros(LOSS_BUFFER_SIZE)

    def _sum_losses(
        self, totals: np.ndarray, population: np.ndarray, cutoff: float, buffers: tuple[np.ndarray, ...]
    ) -> None:
        tables = self._layout.layers, self._layout.index_tables
        samples = self._x_blocks, self._y_blocks, self._sample_count
        _sum_cnn_losses(totals, population, *tables, *samples, cutoff, self._classify, *buffers)


def predict_cnn(stages: tuple[Stage, ...], weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the outputs (m, outputs) of the CNN with `weights` (parameters,) for `x` (m, channels, height, width)."""
    layout = build_layout(stages, padded=False)
    return _predict_blocks(layout, weights, to_blocks(to_feature_maps(x)), stages[-1].channels, len(x))


def _predict_blocks(
    layout: CNNLayout, weights: np.ndarray, x_blocks: np.ndarray, output_count: int, sample_count: int
) -> np.ndarray:
    outputs = np.empty((len(x_blocks), output_count * BLOCK_SIZE), np.float32)
    workspace = allocate_feature_maps(layout, with_deltas=False)
    _compute_outputs(outputs, to_kernel_array(weights), layout.layers, layout.index_tables, x_blocks, workspace)
    return from_blocks(outputs, sample_count)


@jit_kernel
def _sum_cnn_losses(
    totals: np.ndarray,
    population: np.ndarray,
    layers: np.ndarray,
    index_tables: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    sample_count: int,
    cutoff: float,
    classify: bool,
    workspace: np.ndarray,
    loss_buffer: np.ndarray,
) -> None:
    loss_sums, scratch = get_pointer(loss_buffer, 0), get_pointer(loss_buffer, SCRATCH_SIZE)
    tables, activations = get_pointer(index_tables, 0), get_pointer(workspace, 0)
    output_count = y.shape[1]
    for i in range(len(population)):
        weights = get_pointer(population, i * population.shape[1])
        for block in range(len(x)):
            images = get_pointer(x, block * x.shape[1] * BLOCK_SIZE - ZEROS_ROW)
            outputs = run_forward_pass(weights, layers, tables, images, activations, ALL_VECTORS)
            targets = get_pointer(y, block * output_count * BLOCK_SIZE)
            add_loss(loss_sums, outputs, targets, output_count, sample_count - block * BLOCK_SIZE, classify, scratch)
            if is_above_cutoff(loss_sums, cutoff):
                break
        totals[i] = flush_loss_sums(loss_sums)


@jit_kernel
def _compute_outputs(
    outputs: np.ndarray,
    network: np.ndarray,
    layers: np.ndarray,
    index_tables: np.ndarray,
    x: np.ndarray,
    workspace: np.ndarray,
) -> None:
    weights, tables, activations = get_pointer(network, 0), get_pointer(index_tables, 0), get_pointer(workspace, 0)
    for block in range(len(x)):
        images = get_pointer(x, block * x.shape[1] * BLOCK_SIZE - ZEROS_ROW)
        block_outputs = run_forward_pass(weights, layers, tables, images, activations, ALL_VECTORS)
        for k in range(outputs.shape[1]):
            outputs[block, k] = block_outputs[k]
