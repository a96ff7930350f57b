"""The division of two concatenated samples into tasks, and the test on the seeds that the tasks share."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .t_test import StandardError


class TaskLayout(NamedTuple):
    """The tasks of the concatenated samples a and b.

    Attributes:
        sizes: The sizes of a and b on each task.
        seed_indices: If tasks share seeds, an index for each run of a and then of b, equal for equal seeds.
    """

    sizes: tuple[tuple[int, int], ...]
    seed_indices: np.ndarray | None = None

    @property
    def shares_seeds(self) -> bool:
        return self.seed_indices is not None

    @property
    def has_one_run_per_task(self) -> bool:
        return set(self.sizes) == {(1, 1)}

    def split_samples(self, a: np.ndarray, b: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each task's part of `a` and `b`. A constant `b` is repeated."""
        offsets = pairwise([(0, 0), *np.cumsum(self.sizes, axis=0).tolist()])
        return [(a[start[0] : stop[0]], b[start[1] : stop[1]] if b.ndim else b) for start, stop in offsets]

    def compute_p_over_seeds(self, tasks: list[tuple[np.ndarray, np.ndarray]]) -> float:
        """Return the p-value for the mean of a lying below that of b, with the seeds as the sample.

        It is valid even if a seed moves all tasks alike. Without missing runs, it is the t test on the seeds' means;
        with them, its cluster-robust form.
        """
        assert self.seed_indices is not None
        estimate = sum(float(a.mean() - b.mean()) for a, b in tasks)
        residuals = [(a - a.mean()) / a.size for a, _ in tasks] + [(b.mean() - b) / b.size for _, b in tasks if b.ndim]
        totals = np.bincount(self.seed_indices, np.concatenate(residuals))
        variance = float((totals**2).sum()) * len(totals) / max(1, len(totals) - 1)
        if not variance:
            return 0 if estimate < 0 else 1
        return StandardError(math.sqrt(variance), len(totals) - 1).compute_p_lower(estimate)


def split_tasks(a: np.ndarray, b: np.ndarray, layout: TaskLayout | None) -> list[tuple[np.ndarray, np.ndarray]]:
    return layout.split_samples(a, b) if layout else [(a, b)]


def split_replicates(a: np.ndarray, b: np.ndarray, layout: TaskLayout | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the groups within which ties are counted: each task, or all tasks together if each has one run."""
    return split_tasks(a, b, None if layout and layout.has_one_run_per_task else layout)
