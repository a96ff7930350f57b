"""The training kernel of CNNs."""

from typing import Any

import numpy as np

from ..codegen.compiler import jit_subroutine
from ..codegen.layout import BLOCK_SIZE, TILE_SIZE, allocate_zeros, to_kernel_array
from ..codegen.matmul import make_matmul
from ..codegen.pair_tiles import add_window_products
from ..codegen.partial_blocks import ActiveVectors, get_active_vectors, jit_kernel_per_vector_count
from ..codegen.pointers import Pointer, get_pointer
from ..losses import LOSS_BUFFER_SIZE, add_loss_and_set_deltas
from ..mlp.layer_table import DELTA_OFFSET, INPUT_OFFSET, OUTPUT_OFFSET, UNIT_COUNT, WEIGHT_OFFSET, WEIGHT_STRIDE
from ..mlp.packing import repack_weights
from ..training.batches import gather_active_vectors
from ..training.epochs import Schedule, make_epoch_loop
from .forward import run_forward_pass
from .layout import (
    ARGMAX_OFFSET,
    CHANNEL_COUNT,
    CONSUMER_TABLE,
    KIND,
    POSITION_COUNT,
    POSITION_STRIDE,
    TAP_COUNT,
    WINDOW_TABLE,
    ZEROS_ROW,
    allocate_feature_maps,
    build_layout,
    to_feature_maps,
)
from .pooling import backpropagate_average_pool, backpropagate_max_pool
from .stages import CONVOLUTION, MAX_POOL, Stage, count_multiply_adds

POSITIONS_PER_CHUNK = 16  # keeps the deltas of TILE_SIZE filters in the L1 cache

_convolve_transposed = make_matmul(epilogue="scale", gather_a_columns=True, gather_b_rows=True)


class CNNKernel:
    """The training kernel for images `x` (m, channels, height, width) and targets `y` (m, outputs)."""

    get_active_vectors = staticmethod(get_active_vectors)

    def __init__(self, stages: tuple[Stage, ...], classify: bool, x: np.ndarray, y: np.ndarray) -> None:
        self._layout = build_layout(stages, padded=True)
        samples = to_kernel_array(np.hstack([to_feature_maps(x), y]))
        self.train = _train_network
        self.fixed_arguments = self._layout.layers, self._layout.index_tables, samples, classify
        self.sample_count = len(samples)
        self.padded_size = self._layout.weights_size
        self.multiply_adds_per_sample = count_multiply_adds(stages)

    def allocate_buffers(self) -> tuple[np.ndarray, ...]:
        """Return the arguments of `train` from `network` to `order`."""
        workspace = allocate_feature_maps(self._layout, with_deltas=True)
        order = np.empty(self.sample_count + BLOCK_SIZE, np.int32)
        return allocate_zeros(2, self.padded_size), workspace, allocate_zeros(LOSS_BUFFER_SIZE), order


@jit_subroutine
def _add_filter_gradients(
    gradient: Pointer, layer: Pointer, index_tables: Pointer, activations: Pointer, active_vectors: ActiveVectors
) -> None:
    """Add one block's gradient for the filters of `layer`, a row of the layer table."""
    stride, position_stride = layer[WEIGHT_STRIDE], layer[POSITION_STRIDE]
    x = get_pointer(activations, layer[INPUT_OFFSET])
    for p in range(0, layer[POSITION_COUNT], POSITIONS_PER_CHUNK):
        position_count = min(POSITIONS_PER_CHUNK, layer[POSITION_COUNT] - p)
        dy = get_pointer(activations, layer[DELTA_OFFSET] + layer[OUTPUT_OFFSET] + p * position_stride)
        windows = get_pointer(index_tables, layer[WINDOW_TABLE] + p * stride)
        for j in range(0, layer[UNIT_COUNT], TILE_SIZE):  # rows past the last filter affect only the padding
            gradient_row = get_pointer(gradient, layer[WEIGHT_OFFSET] + j * stride)
            dy_rows = get_pointer(dy, j * BLOCK_SIZE)
            for k in range(0, stride, TILE_SIZE):
                tile, offsets = get_pointer(gradient_row, k), get_pointer(windows, k)
                add_window_products(tile, stride, dy_rows, position_stride, x, offsets, position_count, active_vectors)


@jit_subroutine
def _backpropagate_deltas(
    weights: Pointer,
    layer: Pointer,
    previous_layer: Pointer,
    index_tables: Pointer,
    activations: Pointer,
    active_vectors: ActiveVectors,
) -> None:
    """Replace the derivatives of `previous_layer` with its deltas, given the deltas of `layer`."""
    position_count, channel_count = previous_layer[POSITION_COUNT], previous_layer[CHANNEL_COUNT]
    tap_count, size = layer[TAP_COUNT], channel_count * BLOCK_SIZE
    starts = get_pointer(index_tables, layer[CONSUMER_TABLE])
    dy = get_pointer(activations, layer[DELTA_OFFSET] + layer[OUTPUT_OFFSET])
    w = get_pointer(weights, layer[WEIGHT_OFFSET])
    for q in range(position_count):
        dx = get_pointer(activations, layer[DELTA_OFFSET] + layer[INPUT_OFFSET] + q * previous_layer[POSITION_STRIDE])
        depth = starts[q + 1] - starts[q]  # the number of consumers
        columns = get_pointer(starts, position_count + 1 + starts[q])
        rows = get_pointer(columns, starts[position_count])
        if layer[KIND] == CONVOLUTION:
            _convolve_transposed(
                dx, BLOCK_SIZE, w, tap_count, columns, dy, rows, channel_count, depth, dx, BLOCK_SIZE, active_vectors
            )
        elif layer[KIND] == MAX_POOL:
            argmax = get_pointer(activations, layer[OUTPUT_OFFSET] + layer[ARGMAX_OFFSET])
            backpropagate_max_pool(dx, dy, argmax, columns, rows, depth, size, active_vectors)
        else:
            backpropagate_average_pool(dx, dy, tap_count, rows, depth, size, active_vectors)


@jit_subroutine
def _accumulate_block(
    context: Any,
    weights: Pointer,
    gradient: Pointer,
    loss_sums: Pointer,
    sample_indices: Pointer,
    valid_count: int,
    term_count: int,
) -> None:
    layers, index_tables, samples, sample_stride, classify, activations, active_vectors = context
    output_count, delta_offset = layers[-1, UNIT_COUNT], layers[0, DELTA_OFFSET]
    input_count = sample_stride - output_count
    x, y = get_pointer(activations, -ZEROS_ROW), get_pointer(activations, delta_offset - output_count * BLOCK_SIZE)
    gather_active_vectors(activations, samples, sample_stride, input_count, sample_indices, active_vectors)
    targets = get_pointer(samples, input_count)
    gather_active_vectors(y, targets, sample_stride, output_count, sample_indices, active_vectors)
    outputs = run_forward_pass(weights, layers, index_tables, x, activations, active_vectors)
    output_deltas = get_pointer(outputs, delta_offset)
    add_loss_and_set_deltas(loss_sums, output_deltas, outputs, y, output_count, valid_count, term_count, classify)
    for i in range(len(layers) - 1, -1, -1):
        layer = get_pointer(layers, i * layers.shape[1])
        _add_filter_gradients(gradient, layer, index_tables, activations, active_vectors)
        if i:
            previous_layer = get_pointer(layer, -layers.shape[1])
            _backpropagate_deltas(weights, layer, previous_layer, index_tables, activations, active_vectors)


_run_epochs = make_epoch_loop(_accumulate_block)


@jit_kernel_per_vector_count
def _train_network(
    weights: np.ndarray,
    layers: np.ndarray,
    index_tables: np.ndarray,
    samples: np.ndarray,
    classify: bool,
    schedule: Schedule,
    moments: np.ndarray,
    update_count: np.ndarray,
    network: np.ndarray,
    workspace: np.ndarray,
    loss_buffer: np.ndarray,
    order: np.ndarray,
    active_vectors: ActiveVectors,
) -> float:
    repack_weights(get_pointer(weights, 0), network, layers, np.bool_(False))
    tables, activations = get_pointer(index_tables, 0), get_pointer(workspace, 0)
    context = layers, tables, get_pointer(samples, 0), samples.shape[1], classify, activations, active_vectors
    loss_sums = get_pointer(loss_buffer, 0)
    terms_per_sample = 1 if classify else layers[-1, UNIT_COUNT]
    mean_loss = _run_epochs(
        context, network, loss_sums, order, len(samples), terms_per_sample, schedule, moments, update_count
    )
    repack_weights(get_pointer(weights, 0), network, layers, np.bool_(True))
    return mean_loss
