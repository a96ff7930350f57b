"""Conversion of `nb.run`'s `start` argument to an initial population."""

from typing import Any

import numpy as np

from ..algorithms.objective import Objective
from ..tasks.base import Task
from .result import Run


def to_initial_population(start: Any, task: Task, seed: int, objective: Objective) -> np.ndarray:
    """Convert a run, a torch module, or one or more vectors to an (n, size) array. A run's best comes first."""
    if isinstance(start, Run):
        if start.diverged:
            raise ValueError("start must be a run with a finite loss, but this run diverged")
        finite_count = np.isfinite(start.losses).sum()
        start = start.population[start.ranking[:finite_count]]
    elif hasattr(start, "parameters"):
        start = _flatten_trainable_parameters(start, task, seed, objective.size)
    try:
        population = np.array(start, objective.dtype, ndmin=2, order="C")
    except (TypeError, ValueError):
        raise TypeError(f"start must be a run, a torch module or vectors, not {start!r:.80}") from None
    if population.shape[1:] != (objective.size,) or not len(population):
        raise ValueError(f"start must hold vectors of {objective.size} numbers, but has the shape {population.shape}")
    if not np.isfinite(population).all() or (objective.confine(population) != population).any():
        raise ValueError(f"start must be finite and within the task's bounds, not {start!r:.80}")
    return population


def _flatten_trainable_parameters(module: Any, task: Task, seed: int, parameter_count: int) -> np.ndarray:
    """Return the parameters of `module` that the task trains, after checking that it matches the task's network."""
    task_parameters = list(task.module(np.zeros(parameter_count, np.float32), seed).parameters())
    start_parameters = list(module.parameters())
    expected_shapes = [tuple(parameter.shape) for parameter in task_parameters]
    actual_shapes = [tuple(parameter.shape) for parameter in start_parameters]
    if actual_shapes != expected_shapes:
        raise ValueError(f"start must have the task's parameter shapes {expected_shapes}, not {actual_shapes}")
    trainable_values = []
    for task_parameter, start_parameter in zip(task_parameters, start_parameters, strict=True):
        values = start_parameter.detach().cpu().float().numpy().ravel()
        if task_parameter.requires_grad:
            trainable_values.append(values)
        elif not np.array_equal(values, task_parameter.cpu().numpy().ravel()):
            raise ValueError("start's frozen parameters differ from the task's: build the task from this module")
    return np.concatenate(trainable_values)
