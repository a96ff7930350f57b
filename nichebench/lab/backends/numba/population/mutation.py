"""Gaussian mutation. Each offspring has its own random stream, identified by a seed."""

import numpy as np
from numpy import float32

from ..codegen.compiler import jit_kernel, jit_subroutine
from ..codegen.elementary import SPLITMIX_INCREMENT, log, mix_bits, sin
from ..codegen.layout import to_kernel_array
from ..codegen.pointers import Pointer, get_pointer
from ..codegen.threads import run_on_row_slices

PAIRS_PER_CHUNK = 256  # pairs of normal variates generated at a time


def sample_gaussian(means: np.ndarray, scales: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Return one row per seed: means[i] + scales[i] * N(0, I). Either may have one row, and `scales` one column."""
    if means.dtype == np.float64:
        return means + scales * sample_gaussian(np.zeros((1, means.shape[1]), float32), np.ones((1, 1)), seeds)
    means, scales = to_kernel_array(means), to_kernel_array(scales)
    offspring = np.empty((len(seeds), means.shape[1]), float32)

    def sample_rows(rows: slice) -> None:
        buffers = np.empty(PAIRS_PER_CHUNK, np.uint64), np.empty(3 * PAIRS_PER_CHUNK, float32)
        _fill_gaussian(offspring, means, scales, seeds, rows.start, rows.stop, *buffers)

    run_on_row_slices(sample_rows, len(offspring), cost=offspring.size * 16)
    return offspring


@jit_subroutine
def _fill_standard_normal(out: Pointer, size: int, state: np.uint64, random_bits: np.ndarray, scratch: Pointer) -> None:
    """Fill out[:size] by Box-Muller, from 64 bits per pair: 31 for the radius, 31 for a half circle, 1 for its sign.

    Each step has its own loop, because the CPU cannot overlap the iterations of one long loop.
    """
    pair_count = (size + 1) // 2
    radii, angles, signs = scratch, get_pointer(scratch, PAIRS_PER_CHUNK), get_pointer(scratch, 2 * PAIRS_PER_CHUNK)
    words, half_words = get_pointer(random_bits, 0), get_pointer(random_bits.view(np.int32), 0)
    for start in range(0, pair_count, PAIRS_PER_CHUNK):
        for k in range(PAIRS_PER_CHUNK):
            state += SPLITMIX_INCREMENT
            words[k] = mix_bits(state)
        for k in range(PAIRS_PER_CHUNK):
            low, high = half_words[2 * k], np.uint32(half_words[2 * k + 1])
            radii[k] = (float32(np.int32(high >> 1)) + float32(0.5)) * float32(2.0**-31)
            angles[k] = float32(low) * float32(np.pi * 2.0**-32)
            signs[k] = float32(1) if np.uint32(high & 1) else float32(-1)
        for k in range(PAIRS_PER_CHUNK):
            radii[k] = float32(-2) * log(radii[k])
        # For an odd size, the two halves overlap by one element.
        first_half, second_half = get_pointer(out, start), get_pointer(out, size - pair_count + start)
        for k in range(min(PAIRS_PER_CHUNK, pair_count - start)):
            radius, angle = np.sqrt(radii[k]), angles[k]
            sine, cosine = sin(angle), signs[k] * sin(float32(np.pi / 2) - abs(angle))
            first_half[k], second_half[k] = radius * sine, radius * cosine


@jit_kernel
def _fill_gaussian(
    offspring: np.ndarray,
    means: np.ndarray,
    scales: np.ndarray,
    seeds: np.ndarray,
    start: int,
    stop: int,
    random_bits: np.ndarray,
    scratch: np.ndarray,
) -> None:
    dimension = offspring.shape[1]
    for i in range(start, stop):
        row = get_pointer(offspring, i * dimension)
        _fill_standard_normal(row, dimension, seeds[i], random_bits, get_pointer(scratch, 0))
        mean = get_pointer(means, i % len(means) * dimension)
        scale = get_pointer(scales, i % len(scales) * scales.shape[1])
        if scales.shape[1] == 1:
            sigma = scale[0]
            for k in range(dimension):
                row[k] = mean[k] + sigma * row[k]
        else:
            for k in range(dimension):
                row[k] = mean[k] + scale[k] * row[k]
