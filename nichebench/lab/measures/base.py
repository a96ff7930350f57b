"""The base class of measures, and the adapter for a user's function."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..runner import TRAINING_LOSS_LABEL, Run
from ..tasks.base import Task


class Measure:
    """The base class of measures. Override `of_run`, or `pool` and `of_pool`. NaN and infinities rank worst.

    Set `higher_is_better` too: `nb.compare` and the gate require it.
    """

    @property
    def label(self) -> str:
        return type(self).__name__

    @property
    def higher_is_better(self) -> bool | None:
        """Whether higher values are better, or None if the direction is unspecified."""
        return None

    @property
    def pool(self) -> int:
        """The number of runs from which one value is computed."""
        return 1

    def on(self, task: Task) -> "Measure":
        """Return the measure to use for `task`. It may raise for an unsupported task, before any run starts."""
        return self

    def of_run(self, run: Run) -> float:
        """Return the value of one run."""
        raise NotImplementedError(f"{type(self).__name__} must define of_run or of_pool")

    def of_pool(self, runs: Sequence[Run]) -> float:
        """Return the value of `pool` runs. The default is `of_run` of the first, or NaN if it diverged."""
        return math.nan if runs[0].diverged else self.of_run(runs[0])

    def curve(self, run: Run) -> tuple[str, np.ndarray]:
        """Return the label and the values of the curve to plot beside the value. An empty curve is not plotted."""
        return "value" if run.task.maximize else TRAINING_LOSS_LABEL, run.curve


@dataclass(frozen=True)
class FunctionOfRun(Measure):
    """A measure that calls a user's `f(run) -> float`."""

    f: Callable[[Run], float]

    @property
    def label(self) -> str:
        return getattr(self.f, "__name__", "value")

    def of_run(self, run: Run) -> float:
        return self.f(run)
