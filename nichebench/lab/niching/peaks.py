"""Dynamic peak identification (Miller and Shaw 1996; Algorithm 1 of Sun 2024)."""

from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from ... import validation
from .neighbor_index import NeighborIndex


def peaks(population: ArrayLike, losses: ArrayLike, radius: float, limit: int | None = None) -> np.ndarray:
    """Find the individuals that have no better peak closer than `radius`. They measure diversity, not optima.

    Args:
        population: The (n, size) individuals.
        losses: Their (n,) losses. An individual with a non-finite loss or weight is never a peak.
        radius: The niche radius, as a Euclidean distance.
        limit: The maximum number of peaks to return.

    Returns:
        The indices of the peaks, best first.

    Raises:
        ValueError: If the shapes disagree, or `radius` or `limit` is not positive.
    """
    validation.require_positive("radius", radius)
    if limit is not None:
        validation.require_integer("limit", limit)
    index = NeighborIndex(population, losses, radius)
    return index.finite_indices[[peak for peak, _ in islice(index.iterate_peaks(), limit)]]
