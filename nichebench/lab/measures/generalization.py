"""Measures on held-out data and on test sets."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import product
from typing import Literal

import numpy as np

from ... import validation
from ..runner import Run
from ..tasks.bbob import BBOB, Scaler, get_cached_test_set
from .base import Measure

METHOD_1_POOL_SIZE = 5


@dataclass(frozen=True)
class HeldOut(Measure):
    """The best individual's held-out "loss" or "accuracy", or the "gap": held-out loss minus training loss."""

    score: Literal["loss", "accuracy", "gap"] = "loss"

    def __post_init__(self) -> None:
        validation.require_choice("score", self.score, ("loss", "accuracy", "gap"))

    @property
    def label(self) -> str:
        return "held-out loss minus training loss" if self.score == "gap" else f"held-out {self.score}"

    @property
    def higher_is_better(self) -> bool:
        return self.score == "accuracy"

    def of_run(self, run: Run) -> float:
        label, curve = self.curve(run)
        if label == self.label:  # the run recorded this score as a trace
            return float(curve[-1])
        scores = run.task.problem(run.seed).held_out_scores(run.best)
        if self._score_key not in scores:
            raise ValueError(f"the task {run.task.label} has no held-out {self._score_key}")
        score = scores[self._score_key]
        return score - run.loss if self.score == "gap" else score

    def curve(self, run: Run) -> tuple[str, np.ndarray]:
        trace = run.traces.get(f"held-out {self._score_key}")
        if trace is None:
            return super().curve(run)
        return self.label, trace - run.curve if self.score == "gap" else trace

    @property
    def _score_key(self) -> str:
        return "accuracy" if self.score == "accuracy" else "loss"


@dataclass(frozen=True)
class TestLoss(Measure):
    """The mean loss over a BBOB task's test sets (Sun 2024, section 4.2.2).

    Args:
        method: 1 takes, on each set, the minimum loss of any network in a pool of five runs. 2 takes the run's network
            with the lowest training loss.
        scaler: "own" standardizes each test set with its own statistics, as the thesis's code does, which shifts its
            inputs.
        validation: Whether method 1 selects one network for all sets, on a validation set.
        sets: The number of test sets.

    Raises:
        ValueError: If a setting is out of range; and when it is computed, if the task is not BBOB.
    """

    __test__ = False  # pytest would collect a class whose name starts with "Test"

    method: Literal[1, 2] = 2
    _: KW_ONLY
    scaler: Scaler = "training"
    validation: bool = False
    sets: int = 100

    higher_is_better = False

    def __post_init__(self) -> None:
        validation.require_choice("method", self.method, (1, 2))
        validation.require_choice("scaler", self.scaler, ("training", "own"))
        validation.require_integer("sets", self.sets)
        if self.validation and self.method == 2:
            raise ValueError("validation=True needs method=1, not method=2, which selects by training loss")

    @property
    def label(self) -> str:
        label = f"test loss, method {self.method}"
        return f"{label}, picked on a validation set" if self.validation else label

    @property
    def pool(self) -> int:
        return METHOD_1_POOL_SIZE if self.method == 1 else 1

    def of_pool(self, runs: Sequence[Run]) -> float:
        task = runs[0].task
        if not isinstance(task, BBOB):
            raise ValueError(f"TestLoss needs a BBOB task, not {task.label}: use nb.HeldOut()")
        candidates = [
            (run.seed, run.population if self.method == 1 else run.best[None]) for run in runs if not run.diverged
        ]
        if not candidates:
            return math.nan
        if self.validation:
            candidates = [_select_on_validation_set(task, candidates)]
        min_losses = np.full(self.sets, np.inf)
        for (seed, networks), set_index in product(candidates, range(self.sets)):
            test_set = get_cached_test_set(task, set_index, seed, self.scaler)
            losses = test_set.losses_up_to(networks, min_losses[set_index])
            min_losses[set_index] = min(min_losses[set_index], losses.min())
        return float(min_losses.mean())


def _select_on_validation_set(task: BBOB, candidates: list[tuple[int, np.ndarray]]) -> tuple[int, np.ndarray]:
    """Return the seed and the (1, size) network with the lowest validation loss, among (seed, networks) pairs."""
    scored_candidates = [
        (task.create_validation_set(seed).losses(networks), seed, networks) for seed, networks in candidates
    ]
    losses, seed, networks = min(scored_candidates, key=lambda candidate: candidate[0].min())
    return seed, networks[[losses.argmin()]]
