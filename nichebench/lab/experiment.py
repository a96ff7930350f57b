"""Adapts the lab's runs and measures to the suite's protocols."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import validation
from ..core.experiment import COSTS, Description, Identity, RunRecord
from ..execution.identity import compute_identity, format_object
from ..sources.derived import CurveMeasure, find_curve_name
from ..sources.function import to_float
from .algorithms.base import Algorithm
from .budget import Budget
from .measures import FinalLoss, FunctionOfRun, Measure
from .runner import Run, run, validate_run_arguments
from .runner.source_digest import compute_run_source_digest, compute_value_source_digest
from .tasks.base import Task
from .tasks.function import Function


@dataclass(frozen=True)
class LabExperiment:
    """An algorithm on a task, within a budget."""

    algorithm: Algorithm[Any]
    task: Task
    budget: Budget
    publish: tuple[str, ...] = ()

    def describe(self) -> Description:
        settings = {
            "algorithm": format_object(self.algorithm, self.publish),
            "task": format_object(self.task, self.publish),
            "budget": format_object(self.budget),
        }
        cost = "evaluations" if self.task.bounds or isinstance(self.task, Function) else "traversals / training samples"
        is_bit_exact = self.algorithm.is_bit_exact and self.task.is_bit_exact
        return Description(self.algorithm.label, settings, self.task.label, cost, is_bit_exact)

    def identify(self) -> Identity:
        return compute_identity(self.algorithm, self.task, self.budget, source=compute_run_source_digest())

    def run(self, seed: int) -> RunRecord:
        return run(self.algorithm, self.task, self.budget, seed).to_record()


@dataclass(frozen=True)
class MeasureOfCurve(Measure):
    """Applies a measure of the suite to a run's learning curve, or to the trace that it names."""

    measure: CurveMeasure
    maximize: bool

    @property
    def label(self) -> str:
        return self.measure.label

    @property
    def higher_is_better(self) -> bool | None:
        return self.measure.get_direction(None if self.measure.name else self.maximize)

    def of_run(self, run: Run) -> float:
        _, curve = self.curve(run)
        return self.measure.compute_value(curve) if math.isfinite(curve[-1]) else math.nan

    def curve(self, run: Run) -> tuple[str, np.ndarray]:
        if self.measure.name is None or run.diverged:
            return super().curve(run)
        return self.measure.name, run.traces[find_curve_name(self.measure.name, list(run.traces))]


@dataclass(frozen=True)
class MeasureExtractor:
    """Applies a measure to a task's runs, at step `at` or at their end."""

    measure: Measure
    task: Task
    at: int | None
    publish: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.measure.label

    @property
    def pool(self) -> int:
        return self.measure.pool

    @property
    def higher_is_better(self) -> bool | None:
        return self.measure.higher_is_better

    @property
    def settings(self) -> dict[str, str]:
        return {"measure": format_object(self.measure, self.publish)} | (
            {} if self.at is None else {"read at step": format_object(self.at)}
        )

    def identify(self) -> Identity | None:
        if isinstance(self.measure, MeasureOfCurve):  # the source digest does not cover the suite's code
            return None
        return compute_identity(self.measure, self.at, source=compute_value_source_digest())

    def extract(self, seeds: Sequence[int], records: Sequence[RunRecord]) -> RunRecord:
        runs = list(map(self.restore_run, seeds, records))
        value, (label, curve) = to_float(self.measure.of_pool(runs)), self.measure.curve(runs[0])
        curves = {label: curve} if len(curve) else {}
        return RunRecord({self.label: value}, curves, {COSTS: runs[0].spent[:, 0] / runs[0].samples})

    def restore_run(self, seed: int, record: RunRecord) -> Run:
        result = Run.from_record(self.task, seed, record)
        if self.at is None or (self.at < 0 and result.diverged):  # a diverged run ends early
            return result
        validation.require_integer("at", self.at, -result.steps - 1)
        return result.at(self.at + result.steps + 1 if self.at < 0 else self.at)


def parse_arm_arguments(
    algorithm: Any, task: Any, budget: Any, measure: Any, at: Any, publish: tuple[str, ...]
) -> tuple[LabExperiment, MeasureExtractor]:
    """Validate the arguments of `nb.Arm`, and return their experiment and extractor."""
    if callable(algorithm) and not isinstance(algorithm, type | Algorithm):
        raise TypeError("an arm made of f(seed) takes no task or budget")
    validate_run_arguments(algorithm, task, budget)
    if at is not None:
        validation.require_integer("at", at, -(budget.steps or sys.maxsize) - 1, budget.steps or math.inf)
    if isinstance(measure, CurveMeasure):
        measure = MeasureOfCurve(measure, task.maximize)
    if not isinstance(measure, Measure | None):
        if isinstance(measure, type) or not callable(measure):
            raise TypeError(f"measure must be something like nb.FinalLoss() or f(run), not {measure!r}")
        measure = FunctionOfRun(measure)
    experiment = LabExperiment(algorithm.with_defaults(task.bounds is not None), task, budget, publish)
    return experiment, MeasureExtractor((measure or FinalLoss()).on(task), task, at, publish)
