"""Nearest-better neighbor search (Preuss 2010)."""

import numpy as np

MAX_PAIRS_PER_CHUNK = 2**21  # limits the size of a distance matrix in memory
KD_TREE_OVERSAMPLING = 8  # neighbors queried for each one requested, before falling back to the exhaustive search
# With fewer pairs or more dimensions, a k-d tree is no faster than the exhaustive search.
KD_TREE_MIN_PAIR_COUNT = 200_000
KD_TREE_MAX_DIMENSION = 6


def find_nearest_better(points: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the `count` nearest better points for each of `rows`, and their distances.

    `points` must be sorted best first. Both results have shape (len(rows), count) and are sorted nearest first. Where
    a row has fewer than `count` better points, the remaining distances are infinite.
    """
    from scipy.spatial import KDTree

    indices = np.zeros((len(rows), count), np.int64)
    distances = np.full((len(rows), count), np.inf)
    unresolved = np.arange(len(rows))
    if len(rows) * min(len(points), 2000) >= KD_TREE_MIN_PAIR_COUNT and points.shape[1] <= KD_TREE_MAX_DIMENSION:
        candidate_distances, candidates = KDTree(points).query(points[rows], KD_TREE_OVERSAMPLING * count)
        columns, distances = _pop_row_minima(np.where(candidates < rows[:, None], candidate_distances, np.inf), count)
        indices = np.take_along_axis(candidates, columns, axis=1)
        unresolved = np.flatnonzero(distances[:, -1] == np.inf)
    for chunk in np.array_split(unresolved, 1 + len(unresolved) * len(points) // MAX_PAIRS_PER_CHUNK):
        if len(chunk):
            indices[chunk], distances[chunk] = _search_exhaustively(points, rows[chunk], count)
    return indices, distances


def _search_exhaustively(points: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    from scipy.spatial.distance import cdist

    columns = np.arange(max(rows.max(), count))
    distance_matrix = cdist(points[rows], points[np.minimum(columns, len(points) - 1)])
    distance_matrix[columns >= rows[:, None]] = np.inf
    indices, distances = _pop_row_minima(distance_matrix, count)
    return np.minimum(indices, len(points) - 1), distances


def _pop_row_minima(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns and the values of each row's `count` smallest entries, and overwrite those with +inf."""
    rows = np.arange(len(matrix))
    columns, values = [], []
    for _ in range(count):
        min_columns = matrix.argmin(axis=1)
        columns.append(min_columns)
        values.append(matrix[rows, min_columns])
        matrix[rows, min_columns] = np.inf
    return np.column_stack(columns), np.column_stack(values)
