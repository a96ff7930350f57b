"""Measures that count the peaks or the global optima in a final population."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from ... import validation
from ..niching.peaks import peaks
from ..runner import Run
from ..tasks.base import Task
from ..tasks.suites import CEC2013, KnownOptima
from .base import Measure


@dataclass(frozen=True)
class Peaks(Measure):
    """The number of final individuals that have no better peak within `radius` (Sun 2024, Table 1).

    This is the thesis's measure of diversity, not a count of optima: a dispersed population on a sphere has many peaks.
    """

    radius: float = 5

    label = "peaks"
    higher_is_better = True

    def __post_init__(self) -> None:
        validation.require_positive("radius", self.radius)

    def of_run(self, run: Run) -> float:
        return len(peaks(run.population, run.costs, self.radius))


@dataclass(frozen=True)
class PeakRatio(Measure):
    """The fraction of a function's global optima that the final population contains (Li et al. 2013, Algorithm 1).

    Individuals are visited best first. One counts if its value is within `accuracy` of the optimal value, and no
    counted individual lies within `radius`.

    Args:
        accuracy: The tolerance on the value. With several, the result is the mean of their ratios.
        value: The value of the global optima. `nb.CEC2013` provides `value`, `number` and `radius`.
        number: The number of global optima.
        radius: A Euclidean distance that separates them.

    Raises:
        ValueError: If a number is out of range, or the task's optima are neither known nor given.
    """

    accuracy: float | tuple[float, ...] = 1e-4
    _: KW_ONLY
    value: float | None = None
    number: int | None = None
    radius: float | None = None

    higher_is_better = True

    def __post_init__(self) -> None:
        if isinstance(self.accuracy, list):
            object.__setattr__(self, "accuracy", tuple(self.accuracy))
        for accuracy in self._accuracies:
            validation.require_positive("accuracy", accuracy)
        if (self.value, self.number, self.radius) != (None, None, None):
            validation.require_range("value", self.value, -math.inf, math.inf)
            validation.require_integer("number", self.number)
            validation.require_positive("radius", self.radius)

    @property
    def label(self) -> str:
        if len(self._accuracies) == 1:
            return f"peak ratio at {self._accuracies[0]:g}"
        return f"peak ratio, {len(self._accuracies)} accuracies"

    def on(self, task: Task) -> Measure:
        self._get_global_optima(task)  # raises if they are not known
        return self

    def of_pool(self, runs: Sequence[Run]) -> float:
        return self.of_run(runs[0])  # a run without a finite value has the ratio 0, not NaN

    def of_run(self, run: Run) -> float:
        global_optima = self._get_global_optima(run.task)
        ranking = run.ranking
        errors = np.abs(run.losses - global_optima.value)
        peak_indices: list[int] = []
        # Unlike `peaks`, this computes distances in float64.
        for index in ranking[errors[ranking] <= max(self._accuracies)].tolist():
            distances = np.linalg.norm(run.population[peak_indices] - run.population[index], axis=1)
            if not (distances <= global_optima.radius).any():
                peak_indices.append(index)
        peak_errors = errors[peak_indices]
        counts = [min(global_optima.number, int((peak_errors <= accuracy).sum())) for accuracy in self._accuracies]
        return float(np.mean(counts)) / global_optima.number

    def curve(self, run: Run) -> tuple[str, np.ndarray]:
        """Return an empty curve: the best value stops improving at the first optimum, and shows none of the others."""
        return self.label, np.empty(0)

    @property
    def _accuracies(self) -> tuple[float, ...]:
        if isinstance(self.accuracy, tuple) and self.accuracy:
            return self.accuracy
        return (self.accuracy,)  # type: ignore[return-value]  # an empty tuple is wrapped, so that validation rejects it

    def _get_global_optima(self, task: Task) -> KnownOptima:
        if self.value is not None and self.number and self.radius:
            return KnownOptima(self.value, self.number, self.radius)
        if not isinstance(task, CEC2013):
            raise ValueError(f"the optima of {task.label} are not known: pass value, number and radius to PeakRatio")
        return task.optima
