"""Signs and order statistics of the n × m differences between two samples, without storing them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

MAX_MATERIALIZED_COUNT = 50_000  # up to this many differences are sorted directly


def compute_differences(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return `a - b`, with 0 for two equal infinities: two diverged runs are tied."""
    with np.errstate(invalid="ignore", over="ignore"):
        differences = a - b
    differences[np.isnan(differences)] = 0
    return differences


@dataclass(frozen=True)
class PairwiseDifferences:
    """An implicit ragged matrix whose row i is `a[i] - b[starts[i]:stops[i]]`.

    Each such slice of `b` must be in descending order, so that each row is ascending.
    """

    a: np.ndarray
    b: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def from_parts(cls, parts: Sequence[Self]) -> Self:
        """Return the matrix that has the rows of all `parts`."""
        offsets = np.cumsum([0, *(len(part.b) for part in parts[:-1])])
        return cls(
            a=np.concatenate([part.a for part in parts]),
            b=np.concatenate([part.b for part in parts]),
            starts=np.concatenate([part.starts + offset for part, offset in zip(parts, offsets, strict=True)]),
            stops=np.concatenate([part.stops + offset for part, offset in zip(parts, offsets, strict=True)]),
        )

    def __len__(self) -> int:
        return int((self.stops - self.starts).sum())

    def to_array(self) -> np.ndarray:
        """Return all differences, row after row."""
        row_lengths = self.stops - self.starts
        b_indices = np.arange(len(self)) + (self.stops - row_lengths.cumsum()).repeat(row_lengths)
        return compute_differences(self.a.repeat(row_lengths), self.b[b_indices])

    def compute_mean_sign(self) -> float:
        """Return the fraction of positive differences minus the fraction of negative ones."""
        left, right = self._bisect_rows(0)
        return int((self.stops - right).sum() - (left - self.starts).sum()) / len(self)

    def select_order_statistics(self, indices: Sequence[int]) -> np.ndarray:
        """Return the differences that sorting them all would put at `indices`, by quickselect."""
        if len(self) <= max(MAX_MATERIALIZED_COUNT, len(self.a)):
            return np.sort(self.to_array())[list(indices)]
        pivot = self._choose_pivot()
        left, right = self._bisect_rows(pivot)
        pivot_start = int((left - self.starts).sum())
        pivot_stop = int((right - self.starts).sum())
        index_array = np.array(indices)
        values = np.full(len(index_array), pivot)
        if (is_below := index_array < pivot_start).any():
            lower_part = PairwiseDifferences(self.a, self.b, self.starts, left)
            values[is_below] = lower_part.select_order_statistics(index_array[is_below].tolist())
        if (is_above := index_array >= pivot_stop).any():
            upper_part = PairwiseDifferences(self.a, self.b, right, self.stops)
            values[is_above] = upper_part.select_order_statistics((index_array[is_above] - pivot_stop).tolist())
        return values

    def _choose_pivot(self) -> float:
        """Return the weighted median of the rows' medians, which has a quarter of all differences on either side."""
        rows = np.flatnonzero(self.stops > self.starts)
        starts, stops = self.starts[rows], self.stops[rows]
        medians = compute_differences(self.a[rows], self.b[(starts + stops) // 2])
        order = medians.argsort()
        return float(medians[order[(stops - starts)[order].cumsum().searchsorted(len(self) / 2)]])

    def _bisect_rows(self, value: float) -> list[np.ndarray]:
        """Return each row's left and right insertion points for `value`, as indices into `b`.

        The differences themselves are compared, because searching `b` for `a - value` would round differently.
        """
        insertion_points = []
        for compare in (np.less, np.less_equal):
            low, high = self.starts.copy(), self.stops.copy()
            while len(rows := np.flatnonzero(low < high)):
                middle = (low[rows] + high[rows]) // 2
                is_before = compare(compute_differences(self.a[rows], self.b[middle]), value)
                low[rows[is_before]] = middle[is_before] + 1
                high[rows[~is_before]] = middle[~is_before]
            insertion_points.append(low)
        return insertion_points
