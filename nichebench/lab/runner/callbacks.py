"""Per-step callbacks: their argument, their invocation, and the progress bar."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..algorithms.objective import Objective
from ..tasks.base import Task
from .history import History


@dataclass(frozen=True)
class Step:
    """The argument of a callback, which is called after initialization and after each step.

    Attributes:
        number: The number of completed steps.
        loss: The curve's latest value.
        traversals: The number of traversals so far.
        population: (n, size), read-only.
    """

    number: int
    loss: float
    traversals: int
    population: np.ndarray = field(repr=False)


Callback = Callable[[Step], object]


def invoke_callbacks(callbacks: Sequence[Callback], history: History, objective: Objective, task: Task) -> bool:
    """Call every callback with the latest step, and return whether any returned True to stop the run."""
    population = objective.confine(history.state.population).view()
    population.flags.writeable = False
    loss = history.curve[-1]
    step = Step(
        number=len(history.curve) - 1,
        loss=-loss if task.maximize else loss,
        traversals=history.traversal_counts[-1][0],
        population=population,
    )
    results = [callback(step) for callback in callbacks]
    return any(isinstance(result, bool | np.bool_) and result for result in results)


def create_progress_callback(objective: Objective) -> Callback:
    """Open a progress bar that closes when the run ends, and return the callback that updates it."""
    from tqdm.auto import tqdm

    bar = tqdm(total=1, bar_format="{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}", miniters=0)
    objective.cleanup.enter_context(contextlib.closing(bar))

    def update_bar(step: Step) -> None:
        objective.steps_taken = step.number
        bar.set_postfix_str(f"step {step.number:,}: {step.loss:.6g}", refresh=False)
        bar.update(min(1, objective.progress) - bar.n)

    return update_bar
