"""The `distance` setting of the niching methods, and distances under a user's metric."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

import numpy as np

Metric = Callable[[np.ndarray, np.ndarray], float]
Distance = Literal["euclidean", "box", "outputs"] | Metric | None


class SearchSpace(Protocol):
    """The part of `Objective` that distances depend on."""

    box: Any

    def require_bounds(self, feature_name: str) -> Any: ...
    def outputs(self, population: np.ndarray) -> np.ndarray: ...


def compute_row_distances(first: np.ndarray, second: np.ndarray, metric: Metric | None) -> np.ndarray:
    """Return the (n,) distances between `first[i]` and `second[i]`. They are Euclidean if `metric` is None."""
    if metric is None:
        return np.sqrt(np.square(first - second).sum(axis=1))
    return _validate_distances([metric(a, b) for a, b in zip(first, second, strict=True)])


class MetricNeighborIndex:
    """An index with the interface of `kernels.build_neighbor_index`'s result, for a user's metric."""

    def __init__(self, population: np.ndarray, radius: float, metric: Metric) -> None:
        individuals = list(population)
        rows, columns = np.tril_indices(len(individuals), -1)
        pairs = zip(rows.tolist(), columns.tolist(), strict=True)
        distances = _validate_distances([metric(individuals[row], individuals[column]) for row, column in pairs])
        self._relative_distances = np.zeros((len(individuals), len(individuals)))  # in units of the radius
        self._relative_distances[rows, columns] = self._relative_distances[columns, rows] = distances / radius

    def find_neighbors(self, individual: int) -> np.ndarray:
        """Return the indices of the individuals closer than the radius to `individual`, itself included."""
        return np.flatnonzero(self._relative_distances[individual] < 1)

    def compute_niche_counts(self, alpha: float, earlier_only: bool = False) -> np.ndarray:
        """Return each individual's sum of the sharing function, over all individuals or over those up to itself."""
        sharing_values = 1 - np.minimum(self._relative_distances, 1) ** alpha
        return (np.tril(sharing_values) if earlier_only else sharing_values).sum(axis=1)

    def compute_cleared_mask(self, capacity: int) -> np.ndarray:
        """Return the mask of the individuals that clearing removes, for a population that is sorted best first."""
        is_cleared = np.zeros(len(self._relative_distances), bool)
        for winner in range(len(is_cleared)):
            if not is_cleared[winner]:
                is_in_niche = (self._relative_distances[winner] < 1) & ~is_cleared
                later_indices = winner + 1 + np.flatnonzero(is_in_niche[winner + 1 :])
                is_cleared[later_indices[capacity - 1 :]] = True
        return is_cleared


def _validate_distances(values: list[Any]) -> np.ndarray:
    """Return a metric's results as a float array, or raise ValueError if one is not a non-negative scalar."""
    distances = np.asarray(values)
    if distances.ndim != 1 or distances.dtype.kind not in "fiub" or not (distances >= 0).all():
        invalid = next(value for value in values if not (np.ndim(value) == 0 and np.isreal(value) and value >= 0))
        raise ValueError(f"distance must return one number of at least 0 for two individuals, not {invalid!r:.80}")
    return distances.astype(float)
