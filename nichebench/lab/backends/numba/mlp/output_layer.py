"""The last two layers of the piecewise kernel, for at most SIMD_WIDTH ReLU units that feed one output.

For a compact cell of samples, interval arithmetic shows that most units are inactive on all of it, or active on all of
it. The active ones sum to one linear function, so only the remaining, unstable units are computed individually.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..codegen.compiler import HAS_AVX512, jit_subroutine
from ..codegen.layout import BLOCK_SIZE, TILE_SIZE
from ..codegen.pointers import Pointer, get_pointer
from ..codegen.simd import (
    SIMD_WIDTH,
    add_lane_sums,
    apply_relu,
    compare_less,
    fabs,
    fma,
    load,
    load_broadcast,
    make_zeros,
    select,
    store,
)

# The layout of `output_parameters`: the output's weights, padded with zeros; one more zero; its bias; and scratch
# space for the linear function's coefficients.
ZERO_WEIGHT, OUTPUT_BIAS, COEFFICIENTS = SIMD_WIDTH, SIMD_WIDTH + 1, SIMD_WIDTH + TILE_SIZE
INTERLEAVE_UNITS = HAS_AVX512  # two units per iteration hide latency, if there are registers for both


@jit_subroutine
def compute_single_output(
    out: Pointer,
    output_parameters: Pointer,
    unit_count: int,
    weights: Pointer,
    offsets: Pointer,
    rows: Pointer,
    intervals: Pointer,
    depth: int,
) -> None:
    """Write one block's outputs to `out`, from `depth` input `rows`.

    Row r lies within intervals[2r] ± intervals[2r + 1]. Its weights, one per unit, start at weights[offsets[r]], and
    the units' biases start at weights[offsets[depth]].
    """
    biases = get_pointer(weights, offsets[depth])
    coefficients = get_pointer(output_parameters, COEFFICIENTS)
    centers, half_widths = load(biases), make_zeros()
    for r in range(depth):
        row_weights = load(get_pointer(weights, offsets[r]))
        centers = fma(row_weights, load_broadcast(get_pointer(intervals, 2 * r)), centers)
        half_widths = fma(fabs(row_weights), load_broadcast(get_pointer(intervals, 2 * r + 1)), half_widths)
    unstable = compare_less(fabs(centers), half_widths) & ((1 << unit_count) - 1)
    # A unit with NaN counts as active, so that NaN reaches the output.
    active = ~(compare_less(centers, make_zeros()) | unstable) & ((1 << unit_count) - 1)

    for r in range(
        0, depth + 1, TILE_SIZE
    ):  # coefficients[r] multiplies row r, and coefficients[depth] is the constant
        for i in range(TILE_SIZE):
            coefficients[r + i] = 0
        add_lane_sums(
            get_pointer(coefficients, r),
            load(output_parameters) * select(active, load(get_pointer(weights, offsets[r])), make_zeros()),
            load(output_parameters) * select(active, load(get_pointer(weights, offsets[r + 1])), make_zeros()),
            load(output_parameters) * select(active, load(get_pointer(weights, offsets[r + 2])), make_zeros()),
            load(output_parameters) * select(active, load(get_pointer(weights, offsets[r + 3])), make_zeros()),
        )
    constant = load_broadcast(get_pointer(coefficients, depth))
    low = high = constant + load_broadcast(get_pointer(output_parameters, OUTPUT_BIAS))  # the block's two halves
    for r in range(depth):
        coefficient = load_broadcast(get_pointer(coefficients, r))
        low = fma(coefficient, load(get_pointer(rows, r * BLOCK_SIZE)), low)
        high = fma(coefficient, load(get_pointer(rows, r * BLOCK_SIZE + SIMD_WIDTH)), high)

    while unstable:
        unit_a = np.int64(trailing_zeros(unstable))
        unstable = unstable & (unstable - 1)
        unit_b = np.int64(trailing_zeros(unstable)) if unstable else unit_a
        a_low = a_high = load_broadcast(get_pointer(biases, unit_a))
        b_low = b_high = load_broadcast(get_pointer(biases, unit_b))
        for r in range(depth):
            row_low = load(get_pointer(rows, r * BLOCK_SIZE))
            row_high = load(get_pointer(rows, r * BLOCK_SIZE + SIMD_WIDTH))
            a_weight = load_broadcast(get_pointer(weights, offsets[r] + unit_a))
            b_weight = load_broadcast(get_pointer(weights, offsets[r] + unit_b))
            a_low, a_high = fma(a_weight, row_low, a_low), fma(a_weight, row_high, a_high)
            if INTERLEAVE_UNITS:
                b_low, b_high = fma(b_weight, row_low, b_low), fma(b_weight, row_high, b_high)
        output_weight = load_broadcast(get_pointer(output_parameters, unit_a))
        low, high = fma(output_weight, apply_relu(a_low), low), fma(output_weight, apply_relu(a_high), high)
        if INTERLEAVE_UNITS:
            output_weight = load_broadcast(get_pointer(output_parameters, unit_b if unstable else ZERO_WEIGHT))
            unstable = unstable & (unstable - 1)
            low, high = fma(output_weight, apply_relu(b_low), low), fma(output_weight, apply_relu(b_high), high)
    store(out, low)
    store(get_pointer(out, SIMD_WIDTH), high)
