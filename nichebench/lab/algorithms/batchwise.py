"""Training batch by batch, with a budget of evaluations for each batch (Wang et al. 2019)."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ... import validation
from .base import Algorithm, State
from .budget_counter import OutOfBudget
from .objective import Objective


class _BatchMemory(NamedTuple):
    inner_state: State[Any]
    batch_rng: np.random.Generator


@dataclass(frozen=True)
class BatchWise(Algorithm[_BatchMemory]):
    """A wrapper whose every step draws a batch of samples, and runs another algorithm on it.

    Parents that can survive are first re-evaluated on the new batch. The curve is the batch's loss after the step. If
    the task has held-out data, the run's traces record the best individual's scores on it.

    Args:
        algorithm: The algorithm that runs on each batch.
        batch_size: The number of samples in a batch.
        evaluations: The budget for each batch. With None, `algorithm` takes one step, which is one update for a
            full-batch SGD or Adam.

    Raises:
        ValueError: During a run, if the task has fewer samples than `batch_size`, or one step costs more than
            `evaluations`.
    """

    algorithm: Algorithm[Any]
    _: KW_ONLY
    batch_size: int = 128
    evaluations: int | None = None

    def __post_init__(self) -> None:
        validation.require_instance("algorithm", self.algorithm, Algorithm, "nb.OnePlusOneES()")
        validation.require_integer("batch_size", self.batch_size)
        if self.evaluations is not None:
            validation.require_integer("evaluations", self.evaluations)

    @property
    def is_bit_exact(self) -> bool:
        return self.algorithm.is_bit_exact

    @property
    def label(self) -> str:
        return self.algorithm.label

    def with_defaults(self, has_bounds: bool) -> Self:
        return replace(self, algorithm=self.algorithm.with_defaults(has_bounds))

    def start(self, objective: Objective, rng: np.random.Generator) -> State[_BatchMemory]:
        validation.require_integer("batch_size", self.batch_size, maximum=objective.problem.samples)
        # A separate random stream, so that all algorithms get the same batches for a seed.
        batch_rng = rng.spawn(1)[0]
        batch = self._draw_batch(objective, batch_rng, evaluations=math.inf)
        remaining_evaluations = objective.budget_counter.remaining / self.batch_size
        batch.steps = min(objective.steps * (self.evaluations or 1), remaining_evaluations)
        return _build_outer_state(_BatchMemory(self.algorithm.start(batch, rng), batch_rng), batch, objective)

    def step(self, state: State[_BatchMemory], objective: Objective, rng: np.random.Generator) -> State[_BatchMemory]:
        inner_state, batch_rng = state.memory
        batch = self._draw_batch(objective, batch_rng, evaluations=self.evaluations or math.inf)
        inner_state = initial_state = inner_state._replace(losses=None)
        try:
            inner_state = self.algorithm.step(inner_state, batch, rng)
            while self.evaluations and batch.evaluations_left:
                inner_state = self.algorithm.step(inner_state, batch, rng)
        except OutOfBudget as error:
            if error.counter is not batch.budget_counter:
                raise
            if inner_state is initial_state:
                raise ValueError(
                    f"evaluations must cover the cost of one step of {self.label}, but is only {self.evaluations}"
                ) from None
        return _build_outer_state(_BatchMemory(inner_state, batch_rng), batch, objective)

    def _draw_batch(self, objective: Objective, batch_rng: np.random.Generator, evaluations: float) -> Objective:
        rows = batch_rng.choice(objective.problem.samples, self.batch_size, replace=False)
        return objective.batch(rows, evaluations)


def _build_outer_state(memory: _BatchMemory, batch: Objective, objective: Objective) -> State[_BatchMemory]:
    """Return the state that the run loop records: the best individual on `batch`, its loss and its held-out scores."""
    inner_state = memory.inner_state
    if not len(inner_state.population):
        return State(inner_state.population, np.empty(0), loss=np.inf, memory=memory)
    losses = batch.for_the_record(inner_state.population) if inner_state.losses is None else inner_state.losses
    best = inner_state.population[[losses.argmin()]]
    traces = {f"held-out {name}": score for name, score in objective.problem.held_out_scores(best[0]).items()}
    return State(best, loss=losses.min(), memory=memory, traces=traces)
