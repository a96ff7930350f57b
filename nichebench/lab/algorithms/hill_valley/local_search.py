"""Local searches that run in lockstep, so that one call evaluates the offspring of all of them.

Each is a matrix-adaptation ES (Beyer and Sendhoff 2017, Fig. 3), which adapts its distribution as CMA-ES does, but with
matrix products alone.
"""

import math

import numpy as np

from ...tasks.bounds import reflect_into_unit_cube
from ..cma import compute_raw_weights, compute_strategy_parameters
from .normalized_objective import NormalizedObjective
from .solutions import Solutions


class LocalSearchBatch:
    """A batch of local searches. Each array has one row for each active search.

    Attributes:
        generation: The number of completed generations.
        time_horizon: The number of generations over which a past improvement decays.
        means: The means of the search distributions, which may lie outside the unit cube.
        best_points: The best point of each search, including its start point.
        best_losses: The losses of `best_points`.
        has_improved: Whether the best point is no longer the start point.
        stall_counts: The number of generations since the offspring's median loss last improved.
    """

    _PER_SEARCH_ARRAYS = (
        "means",
        "best_points",
        "best_losses",
        "has_improved",
        "stall_counts",
        "_sigmas",
        "_transforms",
        "_evolution_paths",
        "_best_medians",
        "_median_excesses",
        "_recent_improvements",
    )

    def __init__(self, start_points: Solutions, sigmas: np.ndarray, population_size: int) -> None:
        search_count, dimension = start_points.points.shape
        self.generation = 0
        self.time_horizon = 3 + 5 * dimension / population_size
        self.means = start_points.points.copy()
        self.best_points = start_points.points.copy()
        self.best_losses = start_points.losses.copy()
        self.has_improved = np.zeros(search_count, bool)
        self.stall_counts = np.zeros(search_count)

        self._sigmas = np.array(sigmas, float)
        self._transforms = np.tile(np.eye(dimension), (search_count, 1, 1))
        self._evolution_paths = np.zeros((search_count, dimension))
        self._best_medians = np.full(search_count, np.inf)  # the lowest median loss of any generation
        self._median_excesses = np.zeros(search_count)  # the last generation's median loss minus its minimum
        self._recent_improvements = np.zeros(search_count)  # of the best median, summed with exponential decay

        self._population_size = population_size
        raw_weights = compute_raw_weights(population_size, population_size // 2)
        self._weights = raw_weights / raw_weights.sum()
        mu_eff = 1 / np.square(self._weights).sum()
        self._parameters = compute_strategy_parameters(dimension, mu_eff)
        c_sigma = self._parameters.c_sigma
        self._path_weight = math.sqrt(mu_eff * c_sigma * (2 - c_sigma))

    @property
    def best(self) -> Solutions:
        return Solutions(self.best_points, self.best_losses)

    @property
    def has_progress_estimates(self) -> bool:
        """Whether enough generations have run for `progress_estimates` to be meaningful."""
        return self.generation > 2

    @property
    def progress_estimates(self) -> np.ndarray:
        """The scale of each search's recent progress, as a loss difference."""
        return self._median_excesses + self._recent_improvements

    @property
    def coordinate_stds(self) -> np.ndarray:
        """The root mean square deviation of each search's offspring from its mean, along one coordinate."""
        squared_norms = np.einsum("kij,kij->k", self._transforms, self._transforms)
        return self._sigmas * np.sqrt(squared_norms / self.means.shape[1])

    def retain_searches(self, mask: np.ndarray) -> None:
        for name in self._PER_SEARCH_ARRAYS:
            setattr(self, name, getattr(self, name)[mask])

    def run_generation(self, function: NormalizedObjective, rng: np.random.Generator) -> None:
        """Sample and evaluate the offspring of every search, and update the distributions."""
        search_count, dimension = self.means.shape
        normals = rng.standard_normal((search_count, self._population_size, dimension))
        offspring = reflect_into_unit_cube(
            self.means[:, None] + self._sigmas[:, None, None] * (normals @ self._transforms)
        )
        losses = function.evaluate_points(offspring)
        rows = np.arange(search_count)[:, None]
        rankings = np.argsort(losses, axis=1, kind="stable")
        self._update_statistics(offspring[rows[:, 0], rankings[:, 0]], losses[rows, rankings])
        self._update_distributions(normals[rows, rankings[:, : len(self._weights)]])
        self.generation += 1

    def _update_statistics(self, best_offspring: np.ndarray, sorted_losses: np.ndarray) -> None:
        min_losses = sorted_losses[:, 0]
        is_new_best = min_losses < self.best_losses
        self.best_points[is_new_best] = best_offspring[is_new_best]
        self.best_losses[is_new_best] = min_losses[is_new_best]
        self.has_improved |= is_new_best

        medians = sorted_losses[:, self._population_size // 2]
        is_better_median = medians < self._best_medians
        self._median_excesses = np.where(medians < np.inf, medians - min_losses, np.inf)
        improvements = np.where(is_better_median & (self._best_medians < np.inf), self._best_medians - medians, 0)
        decay = 1 - 1 / self.time_horizon
        self._recent_improvements = decay * self._recent_improvements + improvements
        self.stall_counts = np.where(is_better_median, 0, self.stall_counts + 1)
        self._best_medians = np.minimum(self._best_medians, medians)

    def _update_distributions(self, parent_normals: np.ndarray) -> None:
        """Adapt to the (searches, parents, dimension) standard normal samples of the selected offspring, best first."""
        c_sigma, c_1, c_mu, d_sigma, chi_n = self._parameters
        mean_normals = self._weights @ parent_normals
        self.means = self.means + self._sigmas[:, None] * (mean_normals[:, None] @ self._transforms)[:, 0]
        paths = (1 - c_sigma) * self._evolution_paths + self._path_weight * mean_normals
        self._evolution_paths = paths
        update = (parent_normals.swapaxes(1, 2) * (c_mu / 2 * self._weights)) @ parent_normals
        update += c_1 / 2 * paths[:, :, None] * paths[:, None]
        self._transforms = (1 - (c_1 + c_mu) / 2) * self._transforms + update @ self._transforms
        path_norms = np.sqrt(np.einsum("ki,ki->k", paths, paths))
        self._sigmas = self._sigmas * np.exp(c_sigma / d_sigma * (path_norms / chi_n - 1))


def sample_log_uniform(low: float, high: float, count: int, rng: np.random.Generator) -> np.ndarray:
    return low * (high / low) ** rng.random(count)
