"""The check that a task still gives the losses that a checkpoint recorded."""

import contextlib
import random
import sys
from collections.abc import Iterator

import numpy as np

from ..algorithms.evaluation_log import Evaluation
from ..algorithms.objective import Objective

ROUNDING_EPSILONS = 100  # another CPU or library may sum in another order
MAX_BATCH_ROUNDING_ERROR = 1e-3  # relative; a vectorized function may compute in float32
MAX_REPEAT_COUNT = 8


def find_changed_loss(evaluations: list[Evaluation], objective: Objective) -> tuple[float, float] | None:
    """Repeat `evaluations` outside the budget. Return a recorded and a current loss if the task has changed, or None.

    A repeatable task has changed if any loss has. Any other task has changed if most of the recorded losses lie far
    outside the range of their repetitions, which does not assume a distribution of the noise.
    """
    recorded = np.array([evaluation.loss for evaluation in evaluations])
    magnitudes = np.where(np.isfinite(recorded), np.abs(recorded), 0)
    scales = magnitudes + (np.median(magnitudes) if evaluations else 0)  # a loss near 0 may result from cancellation
    tolerances = ROUNDING_EPSILONS * np.finfo(objective.dtype).eps * scales
    repetitions = []
    with _preserve_global_rngs():
        for _ in range(MAX_REPEAT_COUNT):
            repetitions.append([_repeat_alone(evaluation, objective) for evaluation in evaluations])
            lows, highs = np.min(repetitions, axis=0), np.max(repetitions, axis=0)
            ranges = np.where(lows == highs, 0, highs - lows)
            is_changed = (recorded < lows - ranges - tolerances) | (recorded > highs + ranges + tolerances)
            is_repeatable = not (objective.problem.is_noisy or ranges.any())
            if is_changed.sum() <= (0 if is_repeatable else len(evaluations) / 2):
                return None
        for index in np.flatnonzero(is_changed):
            evaluation, loss = evaluations[index], lows[index]
            may_be_rounding = is_repeatable and abs(loss - evaluation.loss) <= MAX_BATCH_ROUNDING_ERROR * scales[index]
            if may_be_rounding and abs(_repeat_in_batch(evaluation, objective) - evaluation.loss) <= tolerances[index]:
                continue
            return evaluation.loss, float(loss)
    return None


def _repeat_alone(evaluation: Evaluation, objective: Objective) -> float:
    return objective.compute_numbered_losses(np.array([evaluation.vector]), evaluation.first_index + evaluation.row)[0]


def _repeat_in_batch(evaluation: Evaluation, objective: Objective) -> float:
    """Return the loss from a call of the original shape, on which the rounding of a matrix product depends."""
    population = np.tile(evaluation.vector, (evaluation.row_count, 1))
    return objective.compute_numbered_losses(population, evaluation.first_index)[evaluation.row]


@contextlib.contextmanager
def _preserve_global_rngs() -> Iterator[None]:
    """Restore the global generators on exit, since a task may draw its noise from them."""
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state(legacy=False))
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_rng_state, torch.get_rng_state())
        yield
