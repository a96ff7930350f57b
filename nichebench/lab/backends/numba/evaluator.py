"""The base class for computing the loss of every network of a population."""

import threading
from abc import ABC, abstractmethod

import numpy as np

from .codegen.layout import to_blocks, to_kernel_array
from .codegen.threads import run_on_row_slices


class Evaluator(ABC):
    """Samples `x` (m, inputs) and `y` (m, outputs), laid out once for many populations of one architecture."""

    def __init__(self, x: np.ndarray, y: np.ndarray, classify: bool, multiply_adds_per_sample: int) -> None:
        self._x_blocks = to_blocks(x)
        self._y_blocks = to_blocks(y)
        self._classify = classify
        self._sample_count = len(x)
        self._term_count = len(x) if classify else len(x) * y.shape[1]
        self._cost_per_network = multiply_adds_per_sample * len(x)
        self._thread_local = threading.local()

    def __call__(self, population: np.ndarray, cutoff: float = np.inf) -> np.ndarray:
        """Return the mean squared error, or cross-entropy, of each row of `population` (n, parameters).

        Summation stops once a loss exceeds `cutoff`, so a result above `cutoff` is a lower bound.
        """
        population = to_kernel_array(population)
        totals = np.empty(len(population))

        def evaluate_rows(rows: slice) -> None:
            thread_local = self._thread_local
            if not hasattr(thread_local, "buffers"):
                thread_local.buffers = self._allocate_buffers()
            self._sum_losses(totals[rows], population[rows], float(cutoff) * self._term_count, thread_local.buffers)

        run_on_row_slices(evaluate_rows, len(population), len(population) * self._cost_per_network)
        return totals / self._term_count

    @abstractmethod
    def compute_logits(self, weights: np.ndarray) -> np.ndarray:
        """Return a classifier's logits (m, outputs) for `weights` (parameters,), with the optimizations of its loss."""

    @abstractmethod
    def _allocate_buffers(self) -> tuple[np.ndarray, ...]:
        """Return the working memory of one thread."""

    @abstractmethod
    def _sum_losses(
        self, totals: np.ndarray, population: np.ndarray, cutoff: float, buffers: tuple[np.ndarray, ...]
    ) -> None:
        """Set `totals` to each network's sum of loss terms, stopping once a sum exceeds `cutoff`."""
