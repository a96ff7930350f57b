"""The per-step records of a run in progress."""

import math
from typing import Any

import numpy as np

from ..algorithms.base import State
from ..algorithms.objective import Objective
from ..tasks.base import Task
from .reevaluation import reevaluate_best
from .result import Run


class History:
    """The records of each completed step. All values are losses: lower is better, even if the task is maximized.

    Attributes:
        state: The algorithm's latest state.
        curve: The loss at each step.
        traversal_counts: The cumulative traversals at each step, counted by sample and by batch.
    """

    state: State[Any]

    def __init__(self, snapshot_steps: tuple[int, ...]) -> None:
        self.curve: list[float] = []
        self.traversal_counts: list[tuple[int, int]] = []
        self._traces: dict[str, dict[int, float]] = {}
        self._snapshot_steps = set(snapshot_steps)
        self._snapshots: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # population and losses, by step

    @property
    def has_diverged(self) -> bool:
        return len(self.curve) > 1 and self.curve[-1] == math.inf

    def record_step(self, state: State[Any], objective: Objective) -> None:
        if state.losses is None and objective.problem.is_metered:
            # Evaluate now: the budget may be exhausted when the run ends.
            state = state._replace(losses=state.known_losses(objective))
        self.state = state
        step = len(self.curve)
        loss = float(self._compute_losses(objective).min() if state.loss is None else state.loss)
        self.curve.append(loss if math.isfinite(loss) else math.inf)
        self.traversal_counts.append((objective.budget_counter.by_sample, objective.budget_counter.by_batch))
        for name, value in (state.traces or {}).items():
            self._traces.setdefault(name, {})[step] = value
        if step in self._snapshot_steps:
            self._snapshots[step] = objective.confine(state.population), self._compute_losses(objective)

    def build_run(self, objective: Objective, task: Task, seed: int, reevaluation_count: int) -> Run:
        """Return the finished run, after spending the `reevaluation_count` evaluations reserved for a noisy task."""
        losses = self._compute_losses(objective)
        population = objective.confine(self.state.population)
        curve = np.array(self.curve)
        traversal_counts = np.array(self.traversal_counts, np.int64)
        if not np.isfinite(losses).any():  # the final update can diverge after the curve's last value is computed
            curve[-1] = math.inf

        sign = -1 if task.maximize else 1
        reevaluated_best = None
        if reevaluation_count and curve[-1] < math.inf:
            objective.budget_counter.limit += reevaluation_count * objective.problem.samples
            best_index, best_loss = reevaluate_best(population, losses, objective, reevaluation_count)
            reevaluated_best = best_index, sign * best_loss
            curve[-1] = best_loss
            traversal_counts[-1] = objective.budget_counter.by_sample, objective.budget_counter.by_batch

        steps = range(len(curve))
        traces = {name: np.array([trace.get(step, math.nan) for step in steps]) for name, trace in self._traces.items()}
        snapshots = self._snapshots | {steps[-1]: (population, losses)}
        return Run(
            task=task,
            seed=seed,
            samples=objective.problem.samples,
            curve=sign * curve,
            spent=traversal_counts,
            traces=traces,
            kept={step: (individuals, sign * values) for step, (individuals, values) in snapshots.items()},
            confirmed=reevaluated_best,
        )

    def _compute_losses(self, objective: Objective) -> np.ndarray:
        return objective.for_the_record(self.state.population) if self.state.losses is None else self.state.losses
