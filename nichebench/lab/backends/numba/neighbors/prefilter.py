"""Finds the pairs that may lie within a radius, from a few columns and at a third of the cost of their distances."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import float32

from .....execution import resources
from ..codegen.compiler import jit_kernel
from ..codegen.layout import BLOCK_SIZE, allocate_aligned, round_up
from ..codegen.matmul import matmul_bias
from ..codegen.pointers import get_pointer
from ..codegen.simd import compute_positive_mask
from ..codegen.threads import run_in_parallel

RELATIVE_TOLERANCE = 1e-3  # of a squared distance; far above its rounding error, so rounding excludes no pair
MAX_COORDINATE, MIN_SQUARED_RADIUS = 1e15, 1e-30  # squares must neither overflow nor underflow
MAX_PART_COUNT = 8


class Candidates(NamedTuple):
    """A superset of the pairs that lie within the radius."""

    individuals: np.ndarray  # the sorted indices of those in any pair
    pairs: np.ndarray | None  # (pair_count, 2) with the larger index first; None if there are over `max_pair_count`


def widen_squared_radius(radius: float) -> np.float32:
    """Return a bound that no squared distance within `radius` reaches, in any order of summation."""
    with np.errstate(over="ignore"):
        return float32(max(radius * radius, MIN_SQUARED_RADIUS) * (1 + RELATIVE_TOLERANCE))


def find_candidates(population: np.ndarray, columns: np.ndarray, radius: float, max_pair_count: int) -> Candidates:
    """Return the pairs of rows of `population` that may be within `radius` in `columns`.

    A pair is a candidate if a·b - |b|²/2 + (radius² - |a|²)/2 is positive, which is one matrix product.
    """
    count, depth = len(population), len(columns) + 1
    block_count = round_up(count, BLOCK_SIZE) // BLOCK_SIZE
    part_count = min(MAX_PART_COUNT, block_count, resources.get_thread_count() ** 2)
    rows, biases = np.empty((count, depth), float32), np.empty(count, float32)
    blocks = allocate_aligned(block_count, depth, BLOCK_SIZE)
    tiles = allocate_aligned(part_count, BLOCK_SIZE, BLOCK_SIZE)
    _prepare_operands(rows, blocks, biases, population, columns, widen_squared_radius(radius))
    flags = np.zeros((part_count, block_count), "<u8")
    pairs = np.empty((part_count, max_pair_count + 1, 2), int)
    pair_counts = [0] * part_count

    def scan_part(part: int) -> None:
        pair_counts[part] = _scan_blocks(flags[part], pairs[part], rows, biases, blocks, part, part_count, tiles[part])

    run_in_parallel(scan_part, part_count, cost=count * rows.size / 2)
    is_candidate = np.unpackbits(np.bitwise_or.reduce(flags).view(np.uint8), count=count, bitorder="little")
    if sum(pair_counts) > max_pair_count:
        return Candidates(np.flatnonzero(is_candidate), None)
    all_pairs = np.concatenate([pairs[part, :pair_count] for part, pair_count in enumerate(pair_counts)])
    return Candidates(np.flatnonzero(is_candidate), all_pairs)


@jit_kernel
def _prepare_operands(
    rows: np.ndarray,
    blocks: np.ndarray,
    biases: np.ndarray,
    population: np.ndarray,
    columns: np.ndarray,
    squared_radius: np.float32,
) -> None:
    """Fill the product's left operand `rows`, its right operand `blocks`, and its `biases`."""
    width = len(columns)
    for i in range(len(blocks) * BLOCK_SIZE):
        transposed = get_pointer(blocks, i // BLOCK_SIZE * (width + 1) * BLOCK_SIZE + i % BLOCK_SIZE)
        if i >= len(population):
            for k in range(width + 1):
                transposed[k * BLOCK_SIZE] = 0
            continue
        individual, row = get_pointer(population, i * population.shape[1]), get_pointer(rows, i * (width + 1))
        squared_norm = float32(0)
        for k in range(width):
            value = individual[get_pointer(columns, k)[0]]
            if abs(value) > float32(MAX_COORDINATE):  # clipping moves no two points further apart
                value = float32(MAX_COORDINATE) if value > 0 else float32(-MAX_COORDINATE)
            row[k] = transposed[k * BLOCK_SIZE] = value
            squared_norm += value * value
        half_squared_norm = squared_norm * float32((1 - RELATIVE_TOLERANCE) / 2)
        row[width] = float32(1)
        transposed[width * BLOCK_SIZE] = -half_squared_norm
        biases[i] = squared_radius / float32(2) - half_squared_norm


@jit_kernel
def _scan_blocks(
    flags: np.ndarray,
    pairs: np.ndarray,
    rows: np.ndarray,
    biases: np.ndarray,
    blocks: np.ndarray,
    part: int,
    part_count: int,
    tile: np.ndarray,
) -> int:
    """Flag both rows of each candidate (a, b < a) with a in this part's blocks, and list it while `pairs` has space.

    Return the number of pairs listed. Each word of `flags` has one bit for each row of a block.
    """
    depth, one, pair_count = rows.shape[1], np.uint64(1), 0
    for row_block in range(part, len(flags), part_count):
        first_row = row_block * BLOCK_SIZE
        height, left = min(BLOCK_SIZE, len(rows) - first_row), get_pointer(rows, first_row * depth)
        for column_block in range(row_block + 1):
            right = get_pointer(blocks, column_block * depth * BLOCK_SIZE)
            out, row_biases = get_pointer(tile, 0), get_pointer(biases, first_row)
            matmul_bias(out, BLOCK_SIZE, left, depth, 1, right, BLOCK_SIZE, height, depth, row_biases, 1)
            for a in range(height):
                bits, row_bit = compute_positive_mask(get_pointer(tile, a * BLOCK_SIZE)), one << np.uint64(a)
                if column_block == row_block:
                    bits &= row_bit - one
                if bits:
                    flags[column_block] |= bits
                    flags[row_block] |= row_bit
                    while bits and pair_count < len(pairs):
                        pairs[pair_count, 0] = first_row + a
                        pairs[pair_count, 1] = column_block * BLOCK_SIZE + np.int64(trailing_zeros(bits))
                        bits, pair_count = bits & (bits - one), pair_count + 1
    return pair_count
