"""Backpropagates in fewer operations than the dense kernel, for ReLU networks with two inputs and one output.

Such a network's gradient follows from one table. Its entry (k, d, j) sums the output's delta times input d (or 1, for
the bias) over the samples on which first-layer unit k and second-layer unit j are both active. Each batch is sorted
along a Hilbert curve. A unit is active in a half-plane, which the curve enters and leaves only a few times, so its
entries are a few differences of suffix sums. The gradient equals the dense one up to rounding.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import float32

from ..codegen.compiler import HAS_AVX512, jit_kernel, jit_subroutine
from ..codegen.layout import BLOCK_SIZE, TILE_SIZE, allocate_zeros, round_up
from ..codegen.matmul import make_matmul, matmul_bias, matmul_bias_relu
from ..codegen.partial_blocks import ALL_VECTORS, ActiveVectors
from ..codegen.pointers import Pointer, get_pointer
from ..codegen.simd import (
    SIMD_WIDTH,
    add_lane_sums,
    apply_mask,
    compute_positive_mask,
    fma,
    load,
    load_broadcast,
    make_zeros,
    select,
    store_masked,
)
from ..losses import LOSS_BUFFER_SIZE, SCRATCH_SIZE, add_squared_error
from ..training.batches import gather_block, sort_batches
from ..training.epochs import Schedule, make_epoch_loop

ONE = np.uint64(1)
SUM_STRIDE = 3 * SIMD_WIDTH  # floats in one suffix sum: a vector over j for each d
HILBERT_ORDER = 8  # bits per axis
ALL_LANES = 2**SIMD_WIDTH - 1
NARROW_LANES = ALL_LANES if HAS_AVX512 else ALL_LANES >> 8  # three AVX2 registers instead of four

# The offsets of a network's parameters. SECOND_WEIGHTS holds one vector per first-layer unit. The first layer follows
# it, as TILE_SIZE floats per unit: two weights, the bias and padding.
OUTPUT_BIAS, OUTPUT_WEIGHTS, SECOND_BIASES, SECOND_WEIGHTS = range(0, 4 * SIMD_WIDTH, SIMD_WIDTH)

_sparse_matmul_relu = make_matmul(add_bias=True, epilogue="relu", is_sparse=True)


def is_applicable(sizes: tuple[int, ...], activations: tuple[str, ...], sample_count: int) -> bool:
    """Return whether the network is planar and large enough to gain, with enough samples to outweigh their sorting."""
    is_planar = activations == ("relu", "relu", "linear") and (sizes[0], sizes[3]) == (2, 1)
    return is_planar and 16 <= sizes[2] <= SIMD_WIDTH and sizes[1] >= 16 and sample_count >= 16 * BLOCK_SIZE


class PlanarKernel:
    """The training kernel for `samples` (m, 3), whose rows hold both inputs and then the target."""

    def __init__(self, sizes: tuple[int, ...], samples: np.ndarray) -> None:
        first_size, second_size = sizes[1:3]
        self._first_size, self._second_size = first_size, second_size
        first_offsets = SECOND_WEIGHTS + first_size * SIMD_WIDTH + TILE_SIZE * np.arange(first_size)
        second_units = np.arange(second_size)
        offset_groups = (  # in torch's order
            first_offsets[:, None] + (0, 1),
            first_offsets + 2,
            SECOND_WEIGHTS + second_units[:, None] + SIMD_WIDTH * np.arange(first_size),
            SECOND_BIASES + second_units,
            OUTPUT_WEIGHTS + second_units,
            np.array(OUTPUT_BIAS),
        )
        parameter_offsets = np.concatenate([group.ravel() for group in offset_groups])
        order = compute_hilbert_order(samples[:, :2])
        ranks = np.argsort(order).astype(np.int32)
        self.train = _train_network
        self.fixed_arguments = parameter_offsets, first_size, second_size, samples[order], ranks
        self.sample_count = len(samples)
        self.padded_size = round_up(int(first_offsets[-1]) + TILE_SIZE, SIMD_WIDTH)
        self.multiply_adds_per_sample = first_size * second_size

    def get_active_vectors(self, batch_size: int) -> ActiveVectors:
        return ALL_VECTORS

    def allocate_buffers(self) -> tuple[np.ndarray, ...]:
        """Return the arguments of `train` from `network` to `unit_masks`."""
        activations_size = (self._first_size + self._second_size) * BLOCK_SIZE
        suffix_sums_size = (BLOCK_SIZE + 1) * SUM_STRIDE
        return (
            allocate_zeros(2, self.padded_size),
            allocate_zeros(LOSS_BUFFER_SIZE + 6 * BLOCK_SIZE + max(activations_size, suffix_sums_size)),
            np.zeros(3 * self.sample_count + BLOCK_SIZE, np.int32),
            np.empty(self._first_size, np.int64),
            np.empty(self._first_size, np.uint64),
            np.empty(BLOCK_SIZE, np.uint32),
        )


def compute_hilbert_order(points: np.ndarray) -> np.ndarray:
    """Return the indices that sort `points` (m, 2) along a Hilbert curve through their ranks."""
    ranks = np.column_stack([np.searchsorted(np.sort(axis), axis) for axis in points.T])
    x, y = (ranks * 2**HILBERT_ORDER // len(points)).T
    distance = np.zeros(len(points), np.int64)
    for level in reversed(range(HILBERT_ORDER)):
        right, top = x >> level & 1, y >> level & 1
        distance = 4 * distance + (3 * right ^ top)
        x, y = np.where(top, x, y ^ -right), np.where(top, y, x ^ -right)  # the lower quadrants are mirrored
    return np.argsort(distance, kind="stable")


@jit_subroutine
def _compute_weighted_deltas(
    deltas: Pointer, outputs: Pointer, block: Pointer, scale: float32, valid_count: int
) -> None:
    """Write three rows of `deltas`: the output's delta times each input of `block`, and times 1."""
    for s in range(BLOCK_SIZE):
        deltas[2 * BLOCK_SIZE + s] = (outputs[s] - block[2 * BLOCK_SIZE + s]) * scale if s < valid_count else float32(0)
    for d in range(0, 2 * BLOCK_SIZE, BLOCK_SIZE):
        for s in range(BLOCK_SIZE):
            deltas[d + s] = deltas[2 * BLOCK_SIZE + s] * block[d + s]


@jit_subroutine
def _find_active_units(active_units: Pointer, sample_masks: Pointer, first_outputs: Pointer, first_size: int) -> int:
    """List the first-layer units that are active for any sample in `active_units`, and return their number.

    Bit s of sample_masks[k] is set if unit k is active for sample s.
    """
    active_count = 0
    for k in range(first_size):
        sample_masks[k] = compute_positive_mask(get_pointer(first_outputs, k * BLOCK_SIZE))
        active_units[active_count] = k
        active_count += sample_masks[k] != 0
    return active_count


@jit_subroutine
def _compute_unit_masks(unit_masks: Pointer, second_outputs: Pointer, second_size: int) -> None:
    """Set bit j of unit_masks[s] if second-layer unit j is active for sample s."""
    for s in range(BLOCK_SIZE):
        unit_masks[s] = 0
    for j in range(second_size):
        for s in range(BLOCK_SIZE):
            unit_masks[s] |= np.uint32(1 << j) if second_outputs[j * BLOCK_SIZE + s] > 0 else np.uint32(0)


@jit_subroutine
def _compute_suffix_sums(suffix_sums: Pointer, deltas: Pointer, unit_masks: Pointer, lanes: int) -> None:
    """Set entry s to the sums of the three rows of `deltas` from sample s on, in the lanes of the active units.

    `lanes` is the mask of the lanes that may hold a unit.
    """
    sum_x = sum_y = sum_1 = make_zeros()
    for s in range(BLOCK_SIZE, -1, -1):
        if s < BLOCK_SIZE:
            delta_x = load_broadcast(get_pointer(deltas, s))
            sum_x = apply_mask(lanes, select(unit_masks[s], sum_x + delta_x, sum_x))
            delta_y = load_broadcast(get_pointer(deltas, BLOCK_SIZE + s))
            sum_y = apply_mask(lanes, select(unit_masks[s], sum_y + delta_y, sum_y))
            delta_1 = load_broadcast(get_pointer(deltas, 2 * BLOCK_SIZE + s))
            sum_1 = apply_mask(lanes, select(unit_masks[s], sum_1 + delta_1, sum_1))
        store_masked(lanes, get_pointer(suffix_sums, s * SUM_STRIDE), sum_x)
        store_masked(lanes, get_pointer(suffix_sums, s * SUM_STRIDE + SIMD_WIDTH), sum_y)
        store_masked(lanes, get_pointer(suffix_sums, s * SUM_STRIDE + 2 * SIMD_WIDTH), sum_1)


@jit_subroutine
def _add_gradient(
    gradient: Pointer,
    weights: Pointer,
    first_size: int,
    suffix_sums: Pointer,
    sample_masks: Pointer,
    active_units: Pointer,
    active_count: int,
    lanes: int,
) -> None:
    """Add one block's gradient for every parameter but the output's bias."""
    output_weights = load(get_pointer(weights, OUTPUT_WEIGHTS))
    delta_sums = load(get_pointer(suffix_sums, 2 * SIMD_WIDTH))
    bias_gradient = get_pointer(gradient, SECOND_BIASES)
    store_masked(lanes, bias_gradient, fma(output_weights, delta_sums, load(bias_gradient)))
    second_biases = load(get_pointer(weights, SECOND_BIASES))
    output_gradient = fma(second_biases, delta_sums, load(get_pointer(gradient, OUTPUT_WEIGHTS)))
    for n in range(active_count):
        k = active_units[n]
        mask = sample_masks[k]
        starts, ends = mask & ~(mask << ONE), ~mask & (mask << ONE)  # of the runs of active samples
        sum_x = sum_y = sum_1 = make_zeros()
        while starts:  # for a run to the end of the block, trailing_zeros gives BLOCK_SIZE, whose suffix sum is 0
            start = get_pointer(suffix_sums, np.int64(trailing_zeros(starts)) * SUM_STRIDE)
            end = get_pointer(suffix_sums, np.int64(trailing_zeros(ends)) * SUM_STRIDE)
            sum_x = apply_mask(lanes, sum_x + (load(start) - load(end)))
            run_y = load(get_pointer(start, SIMD_WIDTH)) - load(get_pointer(end, SIMD_WIDTH))
            sum_y = apply_mask(lanes, sum_y + run_y)
            run_1 = load(get_pointer(start, 2 * SIMD_WIDTH)) - load(get_pointer(end, 2 * SIMD_WIDTH))
            sum_1 = apply_mask(lanes, sum_1 + run_1)
            starts, ends = starts & (starts - ONE), ends & (ends - ONE)
        incoming_offset = SECOND_WEIGHTS + first_size * SIMD_WIDTH + k * TILE_SIZE
        outgoing_offset = SECOND_WEIGHTS + k * SIMD_WIDTH
        outgoing_weights = load(get_pointer(weights, outgoing_offset))
        weight_x = load_broadcast(get_pointer(weights, incoming_offset))
        weight_y = load_broadcast(get_pointer(weights, incoming_offset + 1))
        bias = load_broadcast(get_pointer(weights, incoming_offset + 2))
        activation_sums = fma(weight_x, sum_x, fma(weight_y, sum_y, bias * sum_1))  # of delta times unit k's output
        outgoing_gradient = get_pointer(gradient, outgoing_offset)
        store_masked(lanes, outgoing_gradient, fma(output_weights, activation_sums, load(outgoing_gradient)))
        output_gradient = apply_mask(lanes, fma(outgoing_weights, activation_sums, output_gradient))
        path_weights = output_weights * outgoing_weights
        add_lane_sums(
            get_pointer(gradient, incoming_offset),
            apply_mask(lanes, path_weights * sum_x),
            apply_mask(lanes, path_weights * sum_y),
            apply_mask(lanes, path_weights * sum_1),
            make_zeros(),
        )
    store_masked(lanes, get_pointer(gradient, OUTPUT_WEIGHTS), output_gradient)


@jit_subroutine
def _sort_batches_by_hilbert_rank(context: Any, order: Pointer, sample_count: int, batch_size: int) -> None:
    sort_batches(order, sample_count, batch_size, context[0], get_pointer(order, sample_count + BLOCK_SIZE))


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
    _, samples, first_size, second_size, active_units, sample_masks, unit_masks = context
    outputs, deltas = get_pointer(loss_sums, SCRATCH_SIZE), get_pointer(loss_sums, LOSS_BUFFER_SIZE)
    x, y = get_pointer(deltas, 3 * BLOCK_SIZE), get_pointer(deltas, 5 * BLOCK_SIZE)
    h1 = suffix_sums = get_pointer(deltas, 6 * BLOCK_SIZE)  # the two share memory, to stay in the L1 cache
    h2 = get_pointer(h1, first_size * BLOCK_SIZE)
    w1 = get_pointer(weights, SECOND_WEIGHTS + first_size * SIMD_WIDTH)
    w2, b2 = get_pointer(weights, SECOND_WEIGHTS), get_pointer(weights, SECOND_BIASES)
    w3, b3 = get_pointer(weights, OUTPUT_WEIGHTS), get_pointer(weights, OUTPUT_BIAS)

    gather_block(x, samples, np.int64(3), np.int64(3), sample_indices)
    matmul_bias_relu(h1, BLOCK_SIZE, w1, TILE_SIZE, 1, x, BLOCK_SIZE, first_size, 2, get_pointer(w1, 2), TILE_SIZE)
    active_count = _find_active_units(active_units, sample_masks, h1, first_size)
    _sparse_matmul_relu(
        h2, BLOCK_SIZE, w2, 1, SIMD_WIDTH, h1, BLOCK_SIZE, second_size, active_count, b2, 1, active_units
    )
    matmul_bias(outputs, BLOCK_SIZE, w3, 0, 1, h2, BLOCK_SIZE, 1, second_size, b3, 0)
    add_squared_error(loss_sums, outputs, y, np.int64(1), valid_count)

    _compute_weighted_deltas(deltas, outputs, x, float32(2 / term_count), valid_count)
    _compute_unit_masks(unit_masks, h2, second_size)
    if NARROW_LANES >> (second_size - 1):  # each branch is specialized for its constant mask
        _compute_suffix_sums(suffix_sums, deltas, unit_masks, NARROW_LANES)
        _add_gradient(
            gradient, weights, first_size, suffix_sums, sample_masks, active_units, active_count, NARROW_LANES
        )
    else:
        _compute_suffix_sums(suffix_sums, deltas, unit_masks, ALL_LANES)
        _add_gradient(gradient, weights, first_size, suffix_sums, sample_masks, active_units, active_count, ALL_LANES)
    delta_sums = load(get_pointer(deltas, 2 * BLOCK_SIZE)) + load(get_pointer(deltas, 2 * BLOCK_SIZE + SIMD_WIDTH))
    add_lane_sums(get_pointer(gradient, OUTPUT_BIAS), delta_sums, make_zeros(), make_zeros(), make_zeros())


_run_epochs = make_epoch_loop(_accumulate_block, reorder_batches=_sort_batches_by_hilbert_rank)


@jit_kernel
def _train_network(
    weights: np.ndarray,
    parameter_offsets: np.ndarray,
    first_size: int,
    second_size: int,
    samples: np.ndarray,
    ranks: np.ndarray,
    schedule: Schedule,
    moments: np.ndarray,
    update_count: np.ndarray,
    network: np.ndarray,
    workspace: np.ndarray,
    order: np.ndarray,
    active_units: np.ndarray,
    sample_masks: np.ndarray,
    unit_masks: np.ndarray,
    _: ActiveVectors,
) -> float:
    padded = get_pointer(network, 0)
    for k in range(network.shape[1]):
        padded[k] = 0  # the padding may hold NaN from a network that diverged
    for i in range(len(parameter_offsets)):
        padded[parameter_offsets[i]] = weights[i]
    context = (
        get_pointer(ranks, 0),
        get_pointer(samples, 0),
        first_size,
        second_size,
        get_pointer(active_units, 0),
        get_pointer(sample_masks, 0),
        get_pointer(unit_masks, 0),
    )
    loss_sums = get_pointer(workspace, 0)
    mean_loss = _run_epochs(
        context, network, loss_sums, order, len(samples), np.int64(1), schedule, moments, update_count
    )
    for i in range(len(parameter_offsets)):
        weights[i] = padded[parameter_offsets[i]]
    return mean_loss
