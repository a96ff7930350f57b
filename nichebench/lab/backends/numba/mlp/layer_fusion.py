"""Fuses an MLP's first layers into one matrix, where no activation separates them.

The cost of fusing does not depend on the number of samples, so it saves time when there are many.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from ..codegen.compiler import jit_kernel
from ..codegen.layout import BLOCK_SIZE, allocate_aligned
from ..codegen.matmul import matmul
from ..codegen.pointers import get_pointer
from .layer_table import BIAS_OFFSET, INPUT_COUNT, UNIT_COUNT, WEIGHT_OFFSET


@lru_cache
def count_layers_to_fuse(sizes: tuple[int, ...], activations: tuple[str, ...], sample_count: int) -> int:
    """Return the number of first layers whose fusion minimizes the multiply-adds; 1 means no fusion."""
    layer_costs = [input_count * unit_count for input_count, unit_count in pairwise(sizes)]

    def compute_cost(fused_count: int) -> int:
        fused_cost = sizes[fused_count] * (sum(layer_costs[: fused_count - 1]) + sample_count * sizes[0])
        return fused_cost + sample_count * sum(layer_costs[fused_count:])

    max_count = 1
    while (
        max_count < len(layer_costs) and activations[max_count - 1] == "linear" and sizes[max_count - 1] >= BLOCK_SIZE
    ):
        max_count += 1
    return min(range(1, max_count + 1), key=compute_cost)


def fuse_layers(population: np.ndarray, layers: np.ndarray, fused_count: int, fused_parameter_count: int) -> np.ndarray:
    """Return equivalent networks (n, fused_parameter_count), with the first `fused_count` layers fused into one."""
    fused_population = np.empty((len(population), fused_parameter_count), np.float32)
    partial_products = allocate_aligned(2, int(layers[fused_count - 1, UNIT_COUNT] * layers[:, INPUT_COUNT].max()))
    _multiply_layers(fused_population, population, layers, fused_count, partial_products)
    return fused_population


@jit_kernel
def _multiply_layers(
    fused_population: np.ndarray,
    population: np.ndarray,
    layers: np.ndarray,
    fused_count: int,
    partial_products: np.ndarray,
) -> None:
    unit_count, fused_size = layers[fused_count - 1, UNIT_COUNT], fused_population.shape[1]
    for n in range(len(fused_population)):
        weights = get_pointer(population, n * population.shape[1])
        fused = get_pointer(fused_population, n * fused_size)
        fused_biases = get_pointer(fused, unit_count * layers[0, INPUT_COUNT])
        # Copy the biases of the last layer to fuse, and all parameters after them.
        for k in range(fused_size - unit_count * layers[0, INPUT_COUNT]):
            fused_biases[k] = weights[layers[fused_count - 1, BIAS_OFFSET] + k]
        product = get_pointer(weights, layers[fused_count - 1, WEIGHT_OFFSET])  # of the layers after layer i
        for i in range(fused_count - 2, -1, -1):
            input_count, depth = layers[i, INPUT_COUNT], layers[i, UNIT_COUNT]
            biases = get_pointer(weights, layers[i, BIAS_OFFSET])
            for k in range(depth):
                for j in range(unit_count):
                    fused_biases[j] += product[j * depth + k] * biases[k]
            next_product = get_pointer(partial_products, i % 2 * partial_products.shape[1]) if i else fused
            for start in range(0, input_count, BLOCK_SIZE):
                column = min(start, input_count - BLOCK_SIZE)  # the last block overlaps the previous one
                w = get_pointer(weights, layers[i, WEIGHT_OFFSET] + column)
                out = get_pointer(next_product, column)
                matmul(out, input_count, product, depth, 1, w, input_count, unit_count, depth, weights, 0)
            product = next_product
