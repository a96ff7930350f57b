"""A few of a run's evaluations, which a resumed run repeats to detect that its task has changed."""

from collections import deque
from typing import NamedTuple

import numpy as np


class Evaluation(NamedTuple):
    """The loss of `vector`, which was row `row` of `row_count` in the call that began at `first_index`."""

    vector: np.ndarray
    loss: float
    first_index: int
    row: int
    row_count: int


class EvaluationLog:
    """Keeps the first `count` evaluations, which are dispersed, and the best and the last `count`, which are not."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._first: list[Evaluation] = []
        self._last: deque[Evaluation] = deque(maxlen=count)
        self._best: list[Evaluation] = []

    def record_losses(self, population: np.ndarray, losses: np.ndarray, first_index: int) -> None:
        def create_evaluation(row: int) -> Evaluation:
            return Evaluation(population[row].copy(), float(losses[row]), first_index, row, len(population))

        rows = range(len(population))
        self._first += map(create_evaluation, rows[: self._count - len(self._first)])
        self._last += map(create_evaluation, rows[-self._count :])
        if rows and (not self._best or losses.min() < self._best[0].loss):
            self._best = [create_evaluation(int(losses.argmin()))]

    def list_evaluations(self) -> list[Evaluation]:
        """Return the kept evaluations without duplicates, the best first."""
        evaluations = (*self._best, *self._first, *self._last)
        return list({(item.first_index, item.row, item.loss): item for item in evaluations}.values())
