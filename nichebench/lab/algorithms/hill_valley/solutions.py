"""Sets of evaluated points."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...niching.nearest_better import find_nearest_better


@dataclass(eq=False, slots=True)
class Solutions:
    """(n, dimension) points in the unit cube, and their (n,) losses."""

    points: np.ndarray
    losses: np.ndarray

    @classmethod
    def create_empty(cls, dimension: int) -> Self:
        return cls(np.empty((0, dimension)), np.empty(0))

    def __len__(self) -> int:
        return len(self.losses)

    def __getitem__(self, index: np.ndarray | slice | list[int]) -> "Solutions":
        return Solutions(self.points[index], self.losses[index])

    def concatenate(self, others: "Solutions") -> "Solutions":
        return Solutions(np.concatenate([self.points, others.points]), np.concatenate([self.losses, others.losses]))

    def find_better_neighbors(self, others: "Solutions", count: int = 1) -> tuple["Solutions", np.ndarray, np.ndarray]:
        """Find each solution's `count` nearest better neighbors among `others` and these solutions.

        Returns:
            The union of both sets, best first; the neighbors' (n, count) indices in it; and their (n, count) distances,
            which are infinite where there are too few better solutions.
        """
        union = others.concatenate(self)
        ranking = np.argsort(union.losses, kind="stable")
        union = union[ranking]
        return union, *find_nearest_better(union.points, np.argsort(ranking)[len(others) :], count)

    def compute_isolation(self, others: "Solutions") -> np.ndarray:
        """Return each solution's distance to its nearest better neighbor among `others` and these solutions."""
        _, _, distances = self.find_better_neighbors(others)
        return distances[:, 0]
