"""Nearest-neighbor replacement among low-dimensional points, in float64."""

import numpy as np

from ..codegen.compiler import jit_kernel


def replace_nearest(positions: np.ndarray, losses: np.ndarray) -> np.ndarray:
    """Return the indices (n,) of the survivors among n parents followed by n offspring.

    Each offspring in turn replaces the nearest survivor if its loss is lower.
    """
    count = len(losses) // 2
    survivors = np.arange(count)
    coordinates = np.array(positions[:count].T, float, order="C")
    offspring = np.array(positions[count:], float, order="C")
    _replace_nearest(survivors, coordinates, offspring, losses, np.empty(count))
    return survivors


@jit_kernel
def _replace_nearest(
    survivors: np.ndarray,
    coordinates: np.ndarray,
    offspring: np.ndarray,
    losses: np.ndarray,
    squared_distances: np.ndarray,
) -> None:
    dimension, count = coordinates.shape
    for i in range(count):
        for j in range(count):
            squared_distances[j] = 0
        for k in range(dimension):
            coordinate = offspring[i, k]
            for j in range(count):
                squared_distances[j] += (coordinates[k, j] - coordinate) ** 2
        nearest = 0
        for j in range(count):
            if squared_distances[j] < squared_distances[nearest]:
                nearest = j
        if losses[count + i] < losses[survivors[nearest]]:
            survivors[nearest] = count + i
            for k in range(dimension):
                coordinates[k, nearest] = offspring[i, k]
