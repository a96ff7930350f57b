"""An experiment that replays externally logged runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..core.arm import BaseArm
from ..core.direction import Direction
from ..core.experiment import COSTS, Description, Identity, RunRecord
from ..core.sample import NOTES_SETTING, Sample, to_values
from ..execution.identity import compute_digest
from .function import NamedValue


class LoggedRun(NamedTuple):
    value: float
    steps: np.ndarray | None  # None without a curve
    values: np.ndarray  # one for each step


@dataclass(frozen=True)
class LoggedExperiment:
    """The logged runs of one algorithm on one task.

    The `seed` of `run` is a 0-based index into `runs`. `seeds` holds the log's seed labels, if it has any.
    """

    name: str
    task: str
    measure: str
    runs: Sequence[LoggedRun]
    seeds: tuple[str, ...] | None
    step_label: str = ""
    notes: str = ""

    def describe(self) -> Description:
        return Description(self.name, {NOTES_SETTING: self.notes} if self.notes else {}, self.task, self.step_label)

    def identify(self) -> Identity:
        return Identity(
            compute_digest(
                [(run.value, run.steps is None or run.steps.tolist(), run.values.tolist()) for run in self.runs]
            )
        )

    def run(self, seed: int) -> RunRecord:
        value, steps, values = self.runs[seed]
        if steps is None:
            return RunRecord({self.measure: float(value)})
        return RunRecord({self.measure: float(value)}, {self.measure: values}, {COSTS: steps})

    def to_sample(self, direction: Direction) -> Sample:
        if self.step_label:
            arm = BaseArm(self, NamedValue(self.measure))
            records = [arm.extract_value(range(seed, seed + 1), [self.run(seed)]) for seed in range(len(self.runs))]
            sample = arm.build_sample(records, first_seed=None)
        else:  # per-run extraction is too slow for a million runs
            values = to_values(run.value for run in self.runs)
            sample = Sample(self.name, values, measure=self.measure, task=self.task, settings=self.describe().settings)
        return replace(sample, direction=direction, seed_labels=self.seeds or ())
