"""The archive of finished local searches, and the restarts from it."""

import math

import numpy as np

from .local_search import LocalSearchBatch, sample_log_uniform
from .normalized_objective import NormalizedObjective
from .solutions import Solutions

DUPLICATE_DISTANCE = 1e-6  # closer points are the same optimum
MAX_CANDIDATES = 2000
SUBOPTIMAL_TOLERANCE_MULTIPLE = 1e3  # a loss that exceeds the minimum by this many tolerances is not a global optimum's
RESTART_STEP_RANGE = (0.01, 0.3)  # as fractions of the distance to the nearest better solution


class Archive:
    """The results of the local searches that have ended.

    Attributes:
        optima: The distinct points at which a search converged.
        candidates: The best points of the searches that were abandoned before convergence, best first.
    """

    def __init__(self, function: NormalizedObjective) -> None:
        self._function = function
        self.optima = Solutions.create_empty(function.dimension)
        self._isolation = np.empty(0)  # each optimum's distance to the nearest better one
        self.candidates = Solutions.create_empty(function.dimension)
        # One entry for each candidate:
        self._sigmas = np.empty(0)
        self._restart_counts = np.empty(0)
        self._is_unrefined = np.empty(0, bool)

    @property
    def all_solutions(self) -> Solutions:
        return self.optima.concatenate(self.candidates)

    @property
    def min_optimum_loss(self) -> float:
        return self.optima.losses.min(initial=np.inf)

    @property
    def global_optima(self) -> Solutions:
        """The optima whose losses are close to the minimum so far."""
        return self.optima[self.optima.losses <= self._suboptimal_threshold]

    @property
    def unrefined_count(self) -> int:
        return int(self._is_unrefined.sum())

    def add_optimum(self, solution: Solutions) -> None:
        """Add one solution unless its nearest better optimum is in its basin, and remove worse optima in its basin."""
        distances = np.linalg.norm(self.optima.points - solution.points, axis=1)
        is_better = self.optima.losses <= solution.losses
        isolation = np.inf
        if is_better.any():
            nearest_index = int(np.where(is_better, distances, np.inf).argmin())
            isolation = distances[nearest_index]
            if isolation < DUPLICATE_DISTANCE:
                return
            if self._function.is_same_basin(solution, self.optima[[nearest_index]])[0]:
                return

        # Only the worse optima whose nearest better neighbor is now this solution are tested.
        worse_indices = np.flatnonzero(~is_better & (distances < self._isolation))
        self._isolation[worse_indices] = distances[worse_indices]
        is_same_basin = self._function.is_same_basin(self.optima[worse_indices], solution[[0] * len(worse_indices)])
        is_distinct = np.ones(len(self.optima), bool)
        is_distinct[worse_indices] = ~is_same_basin & (distances[worse_indices] >= DUPLICATE_DISTANCE)
        self.optima = self.optima[is_distinct].concatenate(solution)
        self._isolation = np.append(self._isolation[is_distinct], isolation)

    def add_candidates(self, solutions: Solutions, sigmas: np.ndarray) -> None:
        """Add the solutions whose nearest better neighbor is in another basin, with their searches' step sizes."""
        union, neighbor_indices, distances = solutions.find_better_neighbors(self.all_solutions)
        has_neighbor = distances[:, 0] != np.inf
        is_new = ~has_neighbor
        is_new[has_neighbor] = ~self._function.is_same_basin(
            solutions[has_neighbor], union[neighbor_indices[has_neighbor, 0]], max_test_points=5
        )
        new_solutions = solutions[is_new]
        candidates = self.candidates.concatenate(new_solutions)
        best_indices = np.argsort(candidates.losses, kind="stable")[:MAX_CANDIDATES]
        self.candidates = candidates[best_indices]
        self._sigmas = np.append(self._sigmas, np.minimum(sigmas[is_new], 0.1))[best_indices]
        self._restart_counts = np.append(self._restart_counts, np.zeros(len(new_solutions)))[best_indices]
        self._is_unrefined = np.append(self._is_unrefined, np.ones(len(new_solutions), bool))[best_indices]

    def refine_candidates(
        self, search_count: int, population_size: int, rng: np.random.Generator
    ) -> LocalSearchBatch | None:
        """Resume the best abandoned searches, each at most once. Return None if there are none."""
        indices = np.flatnonzero(self._is_unrefined)[:search_count]
        if not len(indices):
            return None
        self._is_unrefined[indices] = False
        return LocalSearchBatch(self.candidates[indices], self._sigmas[indices], population_size)

    def restart_from_candidates(
        self, search_count: int, population_size: int, rng: np.random.Generator
    ) -> LocalSearchBatch | None:
        """Start wider searches from suboptimal candidates, or return None if there are none.

        Good and isolated candidates are preferred, since they may be local optima within a larger, rugged basin.
        """
        indices = np.flatnonzero(self.candidates.losses > self._suboptimal_threshold)[: MAX_CANDIDATES // 2]
        if not len(indices):
            return None
        diagonal = math.sqrt(self._function.dimension)
        better_solutions = self.global_optima.concatenate(self.candidates[: indices[0]])
        isolation = self.candidates[indices].compute_isolation(better_solutions)
        isolation = np.clip(isolation, DUPLICATE_DISTANCE, diagonal / 2)
        weights = isolation**2 / (1 + self._restart_counts[indices]) / (10 + np.arange(len(indices)))
        choices = rng.choice(len(indices), search_count, p=weights / weights.sum())
        self._restart_counts[indices[choices]] += 1
        sigmas = isolation[choices] / diagonal * sample_log_uniform(*RESTART_STEP_RANGE, search_count, rng)
        return LocalSearchBatch(self.candidates[indices[choices]], sigmas, population_size)

    @property
    def _suboptimal_threshold(self) -> float:
        return self._function.min_loss + SUBOPTIMAL_TOLERANCE_MULTIPLE * self._function.tolerance
