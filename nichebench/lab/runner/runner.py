"""The run loop that drives every algorithm."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from os import PathLike
from typing import Any, Literal

import numpy as np

from ... import validation
from ...execution import resources
from ..algorithms.base import Algorithm
from ..algorithms.budget_counter import BudgetCounter, OutOfBudget
from ..algorithms.objective import Objective
from ..budget import Budget
from ..tasks.base import Task
from ..tasks.bounds import Bounds
from .callbacks import Callback, create_progress_callback, invoke_callbacks
from .checkpoint import Checkpoint, compute_checkpoint_key
from .history import History
from .reevaluation import count_reevaluations
from .result import Run
from .warm_start import to_initial_population

MAX_SEED = 2**32 - 1
MIN_VECTORS_IN_MEMORY = 12  # for any algorithm, including the temporaries of initialization


def validate_run_arguments(algorithm: object, task: object, budget: object) -> None:
    """Raise a TypeError if an argument has the wrong type."""
    validation.require_instance("algorithm", algorithm, Algorithm, "nb.GA()")
    validation.require_instance("task", task, Task, "nb.BBOB(3)")
    validation.require_instance("budget", budget, Budget, "nb.Budget(steps=100)")


def run(
    algorithm: Algorithm[Any],
    task: Task,
    budget: Budget,
    seed: int = 1,
    *,
    threads: int | None = None,
    workers: int | Literal["all"] = 1,
    executor: Executor | None = None,
    start: Any = None,
    callback: Callback | None = None,
    progress: bool = False,
    checkpoint: str | PathLike[str] | None = None,
) -> Run:
    """Run an algorithm once, and return the result.

    Args:
        algorithm: Such as `nb.GA()`.
        task: Such as `nb.BBOB(3)`.
        budget: Such as `nb.Budget(steps=100)`.
        seed: From 0 to 2³² - 1. It determines the result, for any number of threads and workers.
        threads: The maximum number of threads for a network. The default is one for each core.
        workers: The number of processes that evaluate a slow function, or "all" for one on each core.
        executor: Evaluates the function instead of the worker processes.
        start: An earlier run, a trained torch module, or vectors. They are repeated to fill the initial population.
        callback: Is called with a `Step` after each step. It stops the run by returning True.
        progress: Whether to show a progress bar.
        checkpoint: A file to which the run saves its state. If it exists, the run resumes from it. It is a pickle,
            so use only files that you trust.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If the arguments are incompatible, the budget does not cover the initial population, the run
            does not fit in memory, or the checkpoint is corrupt, is another run's, or holds losses that the task no
            longer gives.
    """
    validate_run_arguments(algorithm, task, budget)
    validation.require_integer("seed", seed, 0, MAX_SEED)
    if threads is not None:
        validation.require_integer("threads", threads)
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function of a step, not {callback!r}")

    algorithm = algorithm.with_defaults(task.bounds is not None)
    objective = _create_objective(task, budget, seed)
    objective.executor = _select_executor(workers, executor, objective)
    objective.warm_start = None if start is None else to_initial_population(start, task, seed, objective)
    reevaluation_count = count_reevaluations(objective)
    objective.budget_counter.limit -= reevaluation_count * objective.problem.samples

    checkpoint_file = None
    if checkpoint is not None:
        key = compute_checkpoint_key(
            algorithm=algorithm, task=task, budget=budget, seed=seed, start=objective.warm_start
        )
        checkpoint_file = Checkpoint(checkpoint, key, objective, task.maximize)

    with resources.limit_threads(threads), np.errstate(over="ignore", invalid="ignore"), objective.cleanup:
        restored_state = None if checkpoint_file is None else checkpoint_file.restore_state()
        history, rng = restored_state or (History(budget.keep), np.random.default_rng(seed))
        callbacks = [create_progress_callback(objective)] if progress else []
        if callback is not None:
            callbacks.append(callback)

        def finish_step() -> bool:
            should_stop = invoke_callbacks(callbacks, history, objective, task) if callbacks else False
            if checkpoint_file is not None:
                if should_stop:
                    checkpoint_file.save_state(history, rng)
                else:
                    checkpoint_file.save_state_if_due(history, rng)
            return should_stop

        _run_steps(algorithm, objective, history, rng, finish_step)
        return history.build_run(objective, task, seed, reevaluation_count)


def _create_objective(task: Task, budget: Budget, seed: int) -> Objective:
    problem = task.problem(seed)
    objective = Objective(
        problem, BudgetCounter(budget.traversals or math.inf, budget.counting), budget.steps or math.inf
    )
    objective.reserve("the task", MIN_VECTORS_IN_MEMORY)
    objective.box = None if task.bounds is None else Bounds("bounds", task.bounds, problem.size)
    return objective


def _select_executor(workers: int | str, executor: Executor | None, objective: Objective) -> Executor | None:
    """Return the executor that evaluates the function, or None to evaluate it in this process."""
    if workers != "all":
        validation.require_integer('workers, unless it is "all",', workers)
    if executor is None and workers == 1:
        return None
    if not objective.problem.is_metered:
        raise ValueError(
            "workers and executor apply only to function tasks, since a network already uses every core; "
            f"got workers={workers!r} and executor={executor!r}"
        )
    if executor is not None:
        validation.require_instance("executor", executor, Executor, "ProcessPoolExecutor()")
        return executor
    from ...execution.processes import get_local_pool

    return get_local_pool(None if workers == "all" else int(workers))


def _run_steps(
    algorithm: Algorithm[Any],
    objective: Objective,
    history: History,
    rng: np.random.Generator,
    finish_step: Callable[[], bool],
) -> None:
    """Record steps in `history` until the budget is exhausted, the run diverges, or `finish_step` returns True."""
    try:
        if not history.curve:
            history.record_step(algorithm.start(objective, rng), objective)
            if objective.warm_start is not None and not objective.is_population_initialized:
                raise ValueError(f"start must be None for {algorithm.label}, which generates its initial population")
            if finish_step():
                return
        # On a bounded task an infinite loss is not divergence: no point with a defined value may have been sampled yet.
        while len(history.curve) <= objective.steps and (objective.box or not history.has_diverged):
            objective.steps_taken = len(history.curve) - 1
            history.record_step(algorithm.step(history.state, objective, rng), objective)
            if objective.steps == math.inf and history.traversal_counts[-1] == history.traversal_counts[-2]:
                raise ValueError(
                    f"a step of {algorithm.label} used 0 traversals, so a budget without steps= would never end"
                )
            if finish_step():
                return
    except OutOfBudget as error:
        if not history.curve or not len(history.state.population):
            raise ValueError(
                f"the budget of {objective.budget_counter.limit:,} traversals does not cover the initial population "
                f"of {algorithm.label}, which costs {error.cost:,}"
            ) from None
    except MemoryError as error:
        raise ValueError(f"the task is too large for {algorithm.label} on this machine: {error}") from None
