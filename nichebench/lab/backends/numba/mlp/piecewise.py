"""Computes squared error in fewer operations than the dense kernel, for ReLU networks with few inputs.

Samples are sorted into compact cells of one block each. Within a cell, most first-layer units are always inactive
(skipped) or always active (summed into one affine map), so only the few unstable units, whose boundary crosses the
cell, enter the second layer's product. The loss equals the dense one up to rounding.
"""

import math
from collections.abc import Sequence

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import float32

from ..codegen.compiler import jit_kernel, jit_subroutine
from ..codegen.layout import BLOCK_SIZE, TILE_SIZE, allocate_zeros, round_up
from ..codegen.matmul import make_matmul, matmul, matmul_bias_relu
from ..codegen.partial_blocks import ALL_VECTORS
from ..codegen.pointers import Pointer, get_pointer
from ..codegen.simd import SIMD_WIDTH, compare_less, fabs, load
from ..losses import SCRATCH_SIZE, add_squared_error, flush_loss_sums, is_above_cutoff
from .forward import run_forward_pass
from .layer_table import BIAS_OFFSET, OUTPUT_OFFSET, UNIT_COUNT, WEIGHT_OFFSET
from .output_layer import COEFFICIENTS, OUTPUT_BIAS, compute_single_output

CELLS_PER_CHUNK = 20  # keeps the buffers in the L1 cache

_gather_matmul_relu = make_matmul(add_bias=True, epilogue="relu", gather_a_columns=True)


def is_applicable(sizes: Sequence[int], activations: Sequence[str], sample_count: int) -> bool:
    """Return whether the cells are small enough, and the second layer large enough, to outweigh the overhead."""
    if tuple(activations[:2]) != ("relu", "relu") or sizes[0] > 3:
        return False
    return sample_count >= BLOCK_SIZE * 4 ** sizes[0] and sizes[1] >= 16 and sizes[1] * sizes[2] >= 400


def compute_cell_order(x: np.ndarray) -> np.ndarray:
    """Return sample indices that make each block compact, by sorting into slabs along each axis in turn."""
    sample_count, input_count = x.shape
    order = np.arange(sample_count)
    cells_per_slab = round_up(sample_count, BLOCK_SIZE) // BLOCK_SIZE
    for axis in range(input_count):
        # Each key holds the coordinate's order and the position, so keys are unique and any sort gives one result.
        bits = np.ascontiguousarray(x[order, axis], np.float32).view(np.int32).astype(np.int64)
        keys = np.where(bits < 0, ~(bits & 0x7FFFFFFF), bits) * 2**31 + np.arange(sample_count)
        for start in range(0, sample_count, cells_per_slab * BLOCK_SIZE):
            keys[start : start + cells_per_slab * BLOCK_SIZE].sort()
        order = order[keys % 2**31]
        cells_per_slab = _count_cells_per_slab(cells_per_slab, input_count - axis)
    return order


def _count_cells_per_slab(cell_count: int, axis_count: int) -> int:
    slab_count = next(count for count in range(1, cell_count + 1) if count**axis_count >= cell_count)
    return math.ceil(cell_count / slab_count)


def compute_bounding_boxes(blocks: np.ndarray) -> np.ndarray:
    """Return (2, cells, inputs + 1): each cell's center followed by 1, and its half-widths followed by 0."""
    half_min, half_max = blocks.min(axis=2) / 2, blocks.max(axis=2) / 2
    boxes = np.zeros((2, len(blocks), blocks.shape[1] + 1), np.float32)
    boxes[0, :, :-1] = half_max + half_min
    boxes[0, :, -1] = 1
    boxes[1, :, :-1] = half_max - half_min
    return boxes


def allocate_buffers(input_count: int, first_size: int, second_size: int) -> tuple[np.ndarray, ...]:
    """Return the arguments of `sum_losses` from `hyperplanes` on, for hidden layers of the given sizes."""
    width = round_up(first_size + 1, BLOCK_SIZE)
    map_width = round_up((input_count + 1) * second_size, BLOCK_SIZE)
    max_row_count = input_count + first_size + TILE_SIZE
    hyperplanes = allocate_zeros(2, input_count + 1, width)
    hyperplanes[0, input_count, first_size] = 1  # an extra, always active unit carries the second layer's biases
    return (
        hyperplanes,
        allocate_zeros(2 * first_size + CELLS_PER_CHUNK + 2, map_width),  # the last row pads reads past the end
        allocate_zeros(2, CELLS_PER_CHUNK, width),
        np.zeros((CELLS_PER_CHUNK, width // BLOCK_SIZE), np.uint64),
        allocate_zeros(max_row_count, BLOCK_SIZE),
        np.zeros(max_row_count, np.int64),
        allocate_zeros(2 * max_row_count),
        allocate_zeros(COEFFICIENTS + max_row_count),
    )


@jit_subroutine
def _build_unit_tables(weights: Pointer, layers: np.ndarray, hyperplanes: np.ndarray, affine_maps: np.ndarray) -> None:
    """Rearrange one network's parameters by first-layer unit k.

    hyperplanes[0, :, k] gets its weights and bias, and hyperplanes[1, :, k] their magnitudes. affine_maps[k] gets its
    outgoing weights, and affine_maps[first_size + k] the outer product of the two, which is the unit's contribution
    to the second layer while it is active.
    """
    input_count, stride = hyperplanes.shape[1] - 1, affine_maps.shape[1]
    first_size, second_size = layers[0, UNIT_COUNT], layers[1, UNIT_COUNT]
    for j in range(second_size):
        row, column = get_pointer(weights, layers[1, WEIGHT_OFFSET] + j * first_size), get_pointer(affine_maps, j)
        for k in range(first_size):
            column[k * stride] = row[k]
    for k in range(first_size):
        for d in range(input_count + 1):
            weight = get_pointer(weights, k * input_count + d if d < input_count else layers[0, BIAS_OFFSET] + k)
            hyperplanes[0, d, k], hyperplanes[1, d, k] = weight[0], abs(weight[0])
            for j in range(0, second_size, BLOCK_SIZE):  # in whole blocks: the excess is overwritten or never read
                outer_product = get_pointer(affine_maps, (first_size + k) * stride + d * second_size + j)
                matmul(outer_product, 0, weight, 0, 0, get_pointer(affine_maps, k * stride + j), 0, 1, 1, weights, 0)
    affine_maps[2 * first_size] = 0
    for j in range(second_size):
        affine_maps[2 * first_size, input_count * second_size + j] = weights[layers[1, BIAS_OFFSET] + j]


@jit_subroutine
def _classify_units(
    boxes: np.ndarray,
    first_cell: int,
    cell_count: int,
    hyperplanes: np.ndarray,
    unit_states: np.ndarray,
    unstable_masks: np.ndarray,
) -> None:
    """Classify the first-layer units in each of `cell_count` cells.

    unit_states[0] becomes 1 for the units that are active on the whole cell and 0 for the others, unit_states[1] half
    of each unit's maximum pre-activation in the cell, and `unstable_masks` gets a bit for each unstable unit.
    """
    depth, width = hyperplanes.shape[1:]
    for column in range(0, width, BLOCK_SIZE):
        for part in range(2):  # each unit's pre-activation at the cell's center, then its half-width
            box = get_pointer(boxes, (part * boxes.shape[1] + first_cell) * depth)
            units = get_pointer(hyperplanes, part * depth * width + column)
            out = get_pointer(unit_states, part * CELLS_PER_CHUNK * width + column)
            matmul(out, width, box, depth, 1, units, width, cell_count, depth, box, 0)
        for c in range(cell_count):
            centers = get_pointer(unit_states, c * width + column)
            half_widths = get_pointer(unit_states, (CELLS_PER_CHUNK + c) * width + column)
            mask = np.uint64(0)
            for k in range(0, BLOCK_SIZE, SIMD_WIDTH):
                unstable = compare_less(fabs(load(get_pointer(centers, k))), load(get_pointer(half_widths, k)))
                mask |= np.uint64(unstable) << np.uint64(k)
            for k in range(BLOCK_SIZE):
                center, half_width = centers[k], half_widths[k]
                centers[k] = float32(1) if center >= half_width else float32(0)
                half_widths[k] = (center + half_width) / float32(2)
            unstable_masks[c, column // BLOCK_SIZE] = mask


@jit_kernel
def sum_losses(
    totals: np.ndarray,
    population: np.ndarray,
    layers: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    sample_count: int,
    cutoff: float,
    boxes: np.ndarray,
    workspace: np.ndarray,
    loss_buffer: np.ndarray,
    hyperplanes: np.ndarray,
    affine_maps: np.ndarray,
    unit_states: np.ndarray,
    unstable_masks: np.ndarray,
    row_buffer: np.ndarray,
    offset_buffer: np.ndarray,
    interval_buffer: np.ndarray,
    output_buffer: np.ndarray,
) -> None:
    """Set `totals` to each network's sum of squared errors, stopping once a sum exceeds `cutoff`.

    In each cell, the second layer reads `depth` rows: the inputs, then the unstable units' activations. Row r lies
    within intervals[2r] ± intervals[2r + 1], and its weights are at offsets[r] in `affine_maps`.
    """
    input_count, output_count = x.shape[1], y.shape[1]
    first_size, second_size = layers[0, UNIT_COUNT], layers[1, UNIT_COUNT]
    width, stride = hyperplanes.shape[2], affine_maps.shape[1]
    loss_sums, scratch = get_pointer(loss_buffer, 0), get_pointer(loss_buffer, SCRATCH_SIZE)
    rows, offsets = get_pointer(row_buffer, 0), get_pointer(offset_buffer, 0)
    intervals, output_parameters = get_pointer(interval_buffer, 0), get_pointer(output_buffer, 0)
    maps, is_active = get_pointer(affine_maps, 0), get_pointer(unit_states, 0)
    activations, hidden = get_pointer(workspace, 0), get_pointer(workspace, layers[1, OUTPUT_OFFSET])
    has_narrow_output = len(layers) == 3 and output_count == 1 and second_size <= SIMD_WIDTH
    cell_maps_offset = (2 * first_size + 1) * stride
    for i in range(len(population)):
        weights = get_pointer(population, i * population.shape[1])
        first_biases = get_pointer(weights, layers[0, BIAS_OFFSET])
        _build_unit_tables(weights, layers, hyperplanes, affine_maps)
        if has_narrow_output:
            for j in range(second_size):
                output_buffer[j] = weights[layers[2, WEIGHT_OFFSET] + j]
            output_buffer[OUTPUT_BIAS] = weights[layers[2, BIAS_OFFSET]]
        for first_cell in range(0, len(x), CELLS_PER_CHUNK):
            cell_count = min(CELLS_PER_CHUNK, len(x) - first_cell)
            _classify_units(boxes, first_cell, cell_count, hyperplanes, unit_states, unstable_masks)
            for column in range(0, stride, BLOCK_SIZE):  # each cell's affine map is the sum of its active units' maps
                cell_maps = get_pointer(maps, cell_maps_offset + column)
                unit_maps = get_pointer(maps, first_size * stride + column)
                matmul(
                    cell_maps, stride, is_active, width, 1, unit_maps, stride, cell_count, first_size + 1, weights, 0
                )
            for c in range(cell_count):
                cell, map_offset, depth = first_cell + c, cell_maps_offset + c * stride, input_count
                inputs = get_pointer(x, cell * input_count * BLOCK_SIZE)
                for d in range(input_count):
                    offsets[d] = map_offset + d * second_size
                    intervals[2 * d], intervals[2 * d + 1] = boxes[0, cell, d], boxes[1, cell, d]
                    for s in range(d * BLOCK_SIZE, (d + 1) * BLOCK_SIZE):
                        rows[s] = inputs[s]
                for word in range(unstable_masks.shape[1]):
                    mask = unstable_masks[c, word]
                    while mask:
                        k = word * BLOCK_SIZE + np.int64(trailing_zeros(mask))
                        row = get_pointer(rows, depth * BLOCK_SIZE)
                        w, bias = get_pointer(weights, k * input_count), get_pointer(first_biases, k)
                        matmul_bias_relu(row, 0, w, 0, 1, inputs, BLOCK_SIZE, 1, input_count, bias, 0)
                        intervals[2 * depth] = intervals[2 * depth + 1] = unit_states[1, c, k]
                        offsets[depth] = k * stride
                        mask, depth = mask & (mask - np.uint64(1)), depth + 1
                offsets[depth] = map_offset + input_count * second_size
                outputs = hidden
                if has_narrow_output:
                    compute_single_output(
                        outputs, output_parameters, second_size, maps, offsets, rows, intervals, depth
                    )
                else:
                    biases = get_pointer(maps, offsets[depth])
                    _gather_matmul_relu(
                        hidden, BLOCK_SIZE, maps, 1, offsets, rows, BLOCK_SIZE, second_size, depth, biases, 1
                    )
                    outputs = run_forward_pass(weights, layers, np.int64(2), hidden, activations, scratch, ALL_VECTORS)
                targets = get_pointer(y, cell * output_count * BLOCK_SIZE)
                add_squared_error(loss_sums, outputs, targets, output_count, sample_count - cell * BLOCK_SIZE)
                if c % 2 and is_above_cutoff(loss_sums, cutoff):
                    break
            if is_above_cutoff(loss_sums, cutoff):
                break
        totals[i] = flush_loss_sums(loss_sums)
