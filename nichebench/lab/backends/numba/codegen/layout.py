"""The memory layout of samples, and aligned allocation."""

import math

import numpy as np

LANE_COUNT = 16  # floats in a logical vector
BLOCK_SIZE = 64  # samples that pass through a network together; activations are rows of this length
VECTORS_PER_BLOCK = BLOCK_SIZE // LANE_COUNT
TILE_SIZE = 4  # a pair tile covers TILE_SIZE x TILE_SIZE pairs of rows


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def allocate_aligned(*shape: int) -> np.ndarray:
    """Return an uninitialized float32 array that starts on a cache line."""
    size = math.prod(shape)
    buffer = np.empty(size + LANE_COUNT, np.float32)
    offset = -buffer.ctypes.data % (4 * LANE_COUNT) // 4
    return buffer[offset : offset + size].reshape(shape)


def allocate_zeros(*shape: int) -> np.ndarray:
    """Return a float32 array of zeros that starts on a cache line."""
    array = allocate_aligned(*shape)
    array.fill(0)
    return array


def to_blocks(samples: np.ndarray) -> np.ndarray:
    """Convert (samples, features) to (blocks, features, BLOCK_SIZE). Copies of the last sample pad the last block."""
    sample_count, feature_count = samples.shape
    full_block_count, remainder = divmod(sample_count, BLOCK_SIZE)
    blocks = allocate_aligned(round_up(sample_count, BLOCK_SIZE) // BLOCK_SIZE, feature_count, BLOCK_SIZE)
    full_blocks = samples[: sample_count - remainder].reshape(full_block_count, BLOCK_SIZE, feature_count)
    blocks[:full_block_count] = full_blocks.transpose(0, 2, 1)
    if remainder:
        blocks[-1, :, :remainder] = samples[-remainder:].T
        blocks[-1, :, remainder:] = samples[-1:].T
    return blocks


def from_blocks(blocks: np.ndarray, sample_count: int) -> np.ndarray:
    """Convert (blocks, features * BLOCK_SIZE) to (sample_count, features)."""
    feature_count = blocks.shape[1] // BLOCK_SIZE
    return blocks.reshape(-1, feature_count, BLOCK_SIZE).transpose(0, 2, 1).reshape(-1, feature_count)[:sample_count]


def to_kernel_array(array: np.ndarray) -> np.ndarray:
    """Return `array` as the one type that kernels are compiled for: contiguous, writable and aligned float32."""
    array = np.ascontiguousarray(array, np.float32)
    return array if array.flags.writeable and array.flags.aligned else array.copy()
