"""Evaluation of a population on an executor."""

from concurrent.futures import Executor
from functools import partial

import numpy as np

from ..tasks.base import Problem

MAX_JOB_COUNT = 64  # for one population


def evaluate_on_executor(
    executor: Executor, problem: Problem, population: np.ndarray, first_evaluation_index: int
) -> np.ndarray:
    """Return `problem.numbered_losses(population, first_evaluation_index)`, computed in chunks on `executor`."""
    from ...execution.processes import cancel_work
    from ...execution.remote import submit

    chunk_size = -(-len(population) // MAX_JOB_COUNT)
    futures = []
    try:
        for row in range(0, len(population), chunk_size):
            job = partial(problem.numbered_losses, population[row : row + chunk_size], first_evaluation_index + row)
            futures.append(submit(executor, job))
        return np.concatenate([future.result() for future in futures])
    finally:
        cancel_work(dict.fromkeys(futures, executor))
