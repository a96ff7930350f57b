"""A CNN's layer table, and the index tables that list the rows that each window covers.

A feature map holds one row of BLOCK_SIZE samples per channel and position, ordered by position. It is preceded by a row
of zeros, for the padding, and a row of ones, for the bias gradient. A dense layer is a convolution whose window is the
whole map. A tap is one position within a window.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..activations.elementwise import get_activation_address
from ..codegen.layout import BLOCK_SIZE, TILE_SIZE, allocate_zeros, round_up
from ..mlp.layer_table import DELTA_OFFSET, INPUT_OFFSET, LINEAR, OUTPUT_OFFSET, lay_out_weights
from .stages import CONVOLUTION, MAX_POOL, Stage

# More columns of the layer table, in which a pooling layer's INPUT_COUNT and UNIT_COUNT are 0. POSITION_STRIDE is the
# floats from one output position to the next, WINDOW_TABLE and CONSUMER_TABLE are offsets into the index tables, and
# ARGMAX_OFFSET is how far past each maximum the index of its tap is stored.
KIND, CHANNEL_COUNT, POSITION_COUNT, POSITION_STRIDE = range(DELTA_OFFSET + 1, DELTA_OFFSET + 5)
TAP_COUNT, WINDOW_TABLE, CONSUMER_TABLE, ARGMAX_OFFSET = range(DELTA_OFFSET + 5, DELTA_OFFSET + 9)

ZEROS_ROW, ONES_ROW = -2 * BLOCK_SIZE, -BLOCK_SIZE  # offsets from the start of a feature map


class CNNLayout(NamedTuple):
    """The tables that the CNN kernels read, and the sizes of their buffers in floats."""

    layers: np.ndarray
    index_tables: np.ndarray
    weights_size: int
    activations_size: int  # a padded layout ends with space for the targets


@lru_cache(maxsize=16)
def build_layout(stages: tuple[Stage, ...], padded: bool) -> CNNLayout:
    """Return the layout of `stages`. A `padded` one is for training."""
    rows: list[tuple[int, ...]] = []
    index_tables = []
    weights_size = table_offset = 0
    input_offset = -ZEROS_ROW
    input_stride = stages[0].input_shape[0] * BLOCK_SIZE
    activations_size = input_offset + math.prod(stages[0].input_shape) * BLOCK_SIZE
    for stage in stages:
        tap_positions = _find_tap_positions(stage)
        position_count, tap_count = tap_positions.shape
        output_offset = activations_size - ZEROS_ROW
        output_stride = (stage.channels | 1) * BLOCK_SIZE  # an even number of rows would cause cache set conflicts
        output_size = position_count * output_stride
        argmax_offset = output_size if padded and stage.kind == MAX_POOL else 0
        weight_layout, weights_size = lay_out_weights(*stage.weight_shape, weights_size, padded)
        window_table = _build_window_table(stage, tap_positions, input_stride)
        if padded and rows:
            consumer_table = _build_consumer_table(stage, tap_positions, output_stride, weight_layout.weight_stride)
        else:
            consumer_table = np.empty(0, np.int64)
        activation = LINEAR if stage.activation == "linear" and not padded else get_activation_address(stage.activation)
        mlp_columns = *weight_layout, activation, input_offset, output_offset, 0
        shape_columns = stage.kind, stage.channels, position_count, output_stride, tap_count
        rows.append((*mlp_columns, *shape_columns, table_offset, table_offset + len(window_table), argmax_offset))
        index_tables += [window_table, consumer_table]
        table_offset += len(window_table) + len(consumer_table)
        input_offset, input_stride = output_offset, output_stride
        activations_size = output_offset + output_size + argmax_offset
    layers = np.array(rows, np.int64)
    if padded:
        activations_size += round_up(stages[-1].channels, TILE_SIZE) * BLOCK_SIZE
        layers[:, DELTA_OFFSET] = activations_size
    return CNNLayout(layers, np.concatenate(index_tables, dtype=np.int64), weights_size, activations_size)


def allocate_feature_maps(layout: CNNLayout, with_deltas: bool) -> np.ndarray:
    """Return a workspace with one row for the activations and, if `with_deltas`, another for their deltas."""
    workspace = allocate_zeros(2 if with_deltas else 1, layout.activations_size)
    for map_offset in (layout.layers[0, INPUT_OFFSET], *layout.layers[:, OUTPUT_OFFSET]):
        workspace[0, map_offset + ONES_ROW : map_offset] = 1
    return workspace


def to_feature_maps(images: np.ndarray) -> np.ndarray:
    """Convert (m, channels, height, width) to (m, rows of a feature map), including the leading 0 and 1."""
    maps = np.empty((len(images), 2 + math.prod(images.shape[1:])), np.float32)
    maps[:, :2] = 0, 1
    maps[:, 2:] = images.transpose(0, 2, 3, 1).reshape(maps[:, 2:].shape)
    return maps


def _find_tap_positions(stage: Stage) -> np.ndarray:
    """Return (output positions, taps): the input position under each tap of each window, or -1 in the padding."""
    _, height, width = stage.input_shape
    positions = np.arange(height * width).reshape(height, width)
    padded = np.pad(positions, [(padding, padding) for padding in stage.padding], constant_values=-1)
    windows = np.lib.stride_tricks.sliding_window_view(padded, stage.window)[:: stage.stride[0], :: stage.stride[1]]
    return windows.reshape(-1, math.prod(stage.window))


def _build_window_table(stage: Stage, tap_positions: np.ndarray, input_stride: int) -> np.ndarray:
    """Return, per output position, the offset of the input row for each padded weight of a filter.

    For a pooling layer, it is the offset of the first channel's row at each tap.
    """
    channels = np.arange(stage.input_shape[0] if stage.kind == CONVOLUTION else 1)[:, None]
    positions = tap_positions[:, None]
    offsets = np.where(positions < 0, ZEROS_ROW, positions * input_stride + channels * BLOCK_SIZE)
    offsets = offsets.reshape(len(tap_positions), -1)
    if stage.kind == CONVOLUTION:
        offsets = np.column_stack([offsets, np.full(len(offsets), ONES_ROW)])
        offsets = np.pad(offsets, [(0, 0), (0, -offsets.shape[1] % TILE_SIZE)], constant_values=ZEROS_ROW)
    return offsets.ravel()


def _build_consumer_table(
    stage: Stage, tap_positions: np.ndarray, output_stride: int, weight_stride: int
) -> np.ndarray:
    """Return the outputs that read each input position, as three concatenated lists in compressed sparse row form.

    The first holds where each position's entries start in the other two, and then their length. The second holds the
    offset of the weight for input channel 0, or a pooling layer's tap. The third holds the offset of the output row.
    """
    output_positions, taps = np.nonzero(tap_positions >= 0)
    input_positions = tap_positions[output_positions, taps]
    filters = np.arange(stage.weight_shape[1] or 1)
    order = np.argsort(input_positions, kind="stable")[:, None]
    starts = np.searchsorted(np.sort(input_positions), np.arange(math.prod(stage.input_shape[1:]) + 1)) * len(filters)
    weight_offsets = taps[order] + filters * weight_stride
    row_offsets = output_positions[order] * output_stride + filters * BLOCK_SIZE
    return np.concatenate([starts, weight_offsets.ravel(), row_offsets.ravel()])
