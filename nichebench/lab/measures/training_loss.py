"""Measures of the loss that a run optimized."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ... import validation
from ..runner import TRAINING_LOSS_LABEL, Run
from ..tasks.base import Task
from ..tasks.network import NetworkProblem
from .base import Measure


@dataclass(frozen=True)
class FinalLoss(Measure):
    """The best final individual's loss on the full training set, or its value if the task is maximized."""

    label = "final loss"
    higher_is_better = False

    def on(self, task: Task) -> Measure:
        return _Maximised(self, "best value") if task.maximize else self

    def of_run(self, run: Run) -> float:
        return run.loss


@dataclass(frozen=True)
class CurveLoss(Measure):
    """The last value of the learning curve: for SGD and Adam, the last epoch's mean batch loss."""

    label = TRAINING_LOSS_LABEL
    higher_is_better = False

    def on(self, task: Task) -> Measure:
        return _Maximised(self, "value") if task.maximize else self

    def of_run(self, run: Run) -> float:
        return float(run.curve[-1])


@dataclass(frozen=True)
class _Maximised(Measure):
    """A loss measure relabeled for a maximized task. Its class and field names are stored in an arm's settings."""

    measure: Measure
    name: str

    higher_is_better = True

    @property
    def label(self) -> str:
        return self.name

    def of_run(self, run: Run) -> float:
        return self.measure.of_run(run)


@dataclass(frozen=True)
class RelativeLoss(Measure):
    """The training loss divided by a reference loss.

    Args:
        to: "variance" divides the curve's last value by the targets' variance, which is the loss of predicting their
            mean. "untrained" divides the final loss by the initial loss.
    """

    to: Literal["variance", "untrained"] = "variance"

    higher_is_better = False

    def __post_init__(self) -> None:
        validation.require_choice("to", self.to, ("variance", "untrained"))

    @property
    def label(self) -> str:
        return "loss / variance of the targets" if self.to == "variance" else "loss / untrained loss"

    def on(self, task: Task) -> Measure:
        if task.maximize:
            raise ValueError(f"RelativeLoss needs a minimized task, but {task.label} is maximized")
        return self

    def of_run(self, run: Run) -> float:
        _, relative_curve = self.curve(run)  # raises if the reference loss is undefined
        if self.to == "variance":
            return float(relative_curve[-1])
        # An epoch's mean batch loss overweights a short last batch, so it is not comparable with the untrained loss.
        return float(run.loss / run.curve[0])

    def curve(self, run: Run) -> tuple[str, np.ndarray]:
        if self.to == "untrained":
            if run.curve[0] == math.inf and not run.diverged:
                raise ValueError("to='untrained' needs an initial loss, but this algorithm starts without a network")
            return self.label, run.curve / run.curve[0]
        problem = run.task.problem(run.seed)
        if not isinstance(problem, NetworkProblem) or problem.classify:
            raise ValueError(f"to='variance' needs a regression task, not {run.task.label}")
        return self.label, run.curve / problem.y.var(axis=0, dtype=float).mean()
