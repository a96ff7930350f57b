"""The result of a run, and its conversion to and from a cacheable record."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from ... import validation
from ...core.experiment import Arrays, RunRecord
from ..tasks.base import Task

if TYPE_CHECKING:
    import torch

TRAINING_LOSS_LABEL = "training loss"


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run. All losses are raw, without fitness sharing, and a non-finite loss is stored as +inf.

    If the task is maximized, `loss`, `losses` and `curve` hold its values: the highest is best, and -inf is worst.

    Attributes:
        samples: The size of the training set.
        curve: (steps + 1,) losses, from the initial state on.
        spent: (steps + 1, 2) cumulative traversals, counted by sample and by batch.
        traces: Additional curves, by name.
        kept: The population and its losses, by step.
        confirmed: For a noisy task, the best individual's index and its re-evaluated loss.
    """

    task: Task
    seed: int
    samples: int
    curve: np.ndarray = field(repr=False)
    spent: np.ndarray = field(repr=False)
    traces: Arrays = field(repr=False)
    kept: dict[int, tuple[np.ndarray, np.ndarray]] = field(repr=False)
    confirmed: tuple[int, float] | None = None

    @property
    def steps(self) -> int:
        return len(self.curve) - 1

    @property
    def population(self) -> np.ndarray:
        return self._final_snapshot[0]

    @property
    def losses(self) -> np.ndarray:
        """Each individual's loss on the full training set."""
        return self._final_snapshot[1]

    @property
    def loss(self) -> float:
        """The best individual's loss."""
        if self.diverged:
            return -math.inf if self.task.maximize else math.inf
        return self.confirmed[1] if self.confirmed else float(self.losses[self.ranking[0]])

    @property
    def best(self) -> np.ndarray:
        return self.population[self.confirmed[0] if self.confirmed else self.ranking[0]]

    @property
    def costs(self) -> np.ndarray:
        """The losses in the sign that algorithms and `nb.peaks` use: lower is better, even if the task is maximized."""
        return -self.losses if self.task.maximize else self.losses

    @property
    def ranking(self) -> np.ndarray:
        """The individuals' indices, best first."""
        return np.argsort(self.costs, kind="stable")

    @property
    def diverged(self) -> bool:
        """Whether the loss became non-finite, which ends a run early."""
        return not np.isfinite(self.curve[-1])

    @property
    def traversals(self) -> int:
        return int(self.spent[-1, 0])

    @property
    def traversals_by_batch(self) -> int:
        return int(self.spent[-1, 1])

    def at(self, step: int) -> "Run":
        """Return the run truncated at `step`. It has a population only if `step` is the last or in `Budget.keep`."""
        validation.require_integer("step", step, 0, math.inf if self.diverged else self.steps)
        end = step + 1
        return replace(
            self,
            curve=self.curve[:end],
            spent=self.spent[:end],
            traces={name: trace[:end] for name, trace in self.traces.items()},
            confirmed=self.confirmed if step >= self.steps else None,
        )

    def module(self, member: int | None = None) -> "torch.nn.Module":
        """Return the best individual, or the one at index `member`, as a torch module with the task's scalers.

        Raises:
            ValueError: If the task has no network.
        """
        return self.task.module(self.best if member is None else self.population[member], self.seed)

    def to_record(self) -> RunRecord:
        # Differencing and transposing improve compression: costs repeat across steps, and genes across individuals.
        details = {"samples": np.array(self.samples), "costs": np.diff(self.spent, axis=0, prepend=0)}
        for step, (population, losses) in self.kept.items():
            details[f"genes:{step}"] = np.ascontiguousarray(population.T)
            details[f"losses:{step}"] = losses
        if self.confirmed:
            details["confirmed"] = np.array(self.confirmed)
        traces = {f"trace:{name}": trace for name, trace in self.traces.items()}
        return RunRecord({TRAINING_LOSS_LABEL: self.loss}, {TRAINING_LOSS_LABEL: self.curve} | traces, details)

    @classmethod
    def from_record(cls, task: Task, seed: int, record: RunRecord) -> "Run":
        genes = _select_by_prefix(record.details, "genes:")
        losses = _select_by_prefix(record.details, "losses:")
        confirmed = record.details.get("confirmed")
        return cls(
            task=task,
            seed=seed,
            samples=int(record.details["samples"]),
            curve=record.curves[TRAINING_LOSS_LABEL],
            spent=record.details["costs"].cumsum(axis=0),
            traces=_select_by_prefix(record.curves, "trace:"),
            kept={int(step): (np.ascontiguousarray(genes[step].T), losses[step]) for step in genes},
            confirmed=None if confirmed is None else (int(confirmed[0]), float(confirmed[1])),
        )

    @property
    def _final_snapshot(self) -> tuple[np.ndarray, np.ndarray]:
        if self.steps not in self.kept:
            raise ValueError(f"the run stored no population at step {self.steps}: use Budget(keep=({self.steps},))")
        return self.kept[self.steps]


def _select_by_prefix(arrays: Arrays, prefix: str) -> Arrays:
    """Return the entries whose keys start with `prefix`, with the prefix removed."""
    return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}
