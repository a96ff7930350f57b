"""Re-evaluation of a noisy run's final population, whose minimum loss is biased low by selection."""

import numpy as np

from ..algorithms.objective import Objective

MAX_REEVALUATIONS = 200
REEVALUATION_BUDGET_FRACTION = 0.1
MAX_CANDIDATES = 10


def count_reevaluations(objective: Objective) -> int:
    """Return the number of evaluations to reserve for `reevaluate_best`, which is 0 without noise."""
    if not objective.problem.is_noisy:
        return 0
    return int(max(1, min(MAX_REEVALUATIONS, REEVALUATION_BUDGET_FRACTION * objective.evaluations_left)))


def reevaluate_best(
    population: np.ndarray, losses: np.ndarray, objective: Objective, evaluation_count: int
) -> tuple[int, float]:
    """Return the best individual's index and an unbiased estimate of its loss.

    Half of the evaluations select among the individuals with the lowest `losses`. The others measure the selected one.
    """
    candidate_count = max(1, min(MAX_CANDIDATES, evaluation_count // 4))
    candidate_indices = np.argsort(losses, kind="stable")[:candidate_count]
    repeat_count = evaluation_count // 2 // len(candidate_indices)
    best_index = int(candidate_indices[0])
    if repeat_count:
        mean_losses = objective.mean_losses(population[candidate_indices], repeat_count)
        best_index = int(candidate_indices[mean_losses.argmin()])
    remaining_count = evaluation_count - repeat_count * len(candidate_indices)
    return best_index, float(objective.mean_losses(population[[best_index]], remaining_count)[0])
