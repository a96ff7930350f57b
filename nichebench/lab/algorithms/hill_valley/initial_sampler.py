"""A space-filling sample of the unit cube, and the selection of start points for local searches from it."""

import math
import warnings

import numpy as np

from ...niching.nearest_better import KD_TREE_MAX_DIMENSION
from ...tasks.bounds import reflect_into_unit_cube
from .archive import Archive
from .local_search import LocalSearchBatch, sample_log_uniform
from .normalized_objective import NormalizedObjective
from .solutions import Solutions

INITIAL_POINTS_PER_VARIABLE = 32
MAX_SAMPLE_SIZE = 30_000
MAX_SAMPLE_SIZE_WITHOUT_KD_TREE = 6000
MAX_TESTED_POINTS = 2000  # in one selection
MAX_TESTED_NEIGHBORS = 3  # a start point must be in another basin than this many nearest better neighbors
SELECTION_FRACTION = 0.35  # of the sample, best first, which `start_from_best` considers
STEP_RANGE = (0.05, 0.3)  # as fractions of the distance to the nearest better point
RETEST_DISCOUNT = 0.7  # multiplies a point's isolation for each time that it was tested


class _AcceptanceRate:
    """An exponentially weighted estimate of the fraction of tested points that become start points."""

    def __init__(self) -> None:
        self._tested_count = 1.0
        self._accepted_count = 1.0

    def record_tests(self, tested_count: int, accepted_count: int) -> None:
        self._tested_count = self._tested_count / 2 + tested_count
        self._accepted_count = self._accepted_count / 2 + accepted_count

    def estimate_test_count(self, start_count: int) -> int:
        """Return the number of points to test in order to obtain `start_count` start points."""
        return int(min(start_count * self._tested_count / max(1, self._accepted_count), MAX_TESTED_POINTS)) or 1


class InitialSampler:
    """A growing Sobol sample. It starts local searches from the points that are the best of their basins."""

    def __init__(self, function: NormalizedObjective, archive: Archive, rng: np.random.Generator) -> None:
        from scipy.stats import qmc

        self._function = function
        self._archive = archive
        self._sobol = qmc.Sobol(function.dimension, rng=rng)
        self._sobol_count = 0
        uses_kd_tree = function.dimension <= KD_TREE_MAX_DIMENSION
        self._max_sample_size = MAX_SAMPLE_SIZE if uses_kd_tree else MAX_SAMPLE_SIZE_WITHOUT_KD_TREE
        self._diagonal = math.sqrt(function.dimension)  # of the unit cube
        self._sample = Solutions.create_empty(function.dimension)  # best first
        # One entry for each sampled point:
        self._test_counts = np.empty(0)
        self._isolation = np.empty(0)  # the distance to the nearest better solution
        self._best_acceptance = _AcceptanceRate()
        self._isolated_acceptance = _AcceptanceRate()

    def extend_sample(self, remaining_evaluations: float, rng: np.random.Generator) -> None:
        """Evaluate more Sobol points, and points derived from the global optima, and add them to the sample."""
        target_count = max(INITIAL_POINTS_PER_VARIABLE * self._function.dimension, self._sobol_count / 2)
        count = int(max(1, min(target_count, self._max_sample_size / 2, remaining_evaluations / 6)))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Sobol warns unless count is a power of 2
            points = np.concatenate([self._sobol.random(count), self._recombine_optima(count, rng)])
        new_solutions = Solutions(points, self._function.evaluate_points(points))
        self._function.update_loss_scale(new_solutions[:count])
        self._sobol_count += count
        self._merge_into_sample(new_solutions, rng)
        self._isolation = np.minimum(self._sample.compute_isolation(self._archive.all_solutions), self._diagonal)

    def start_from_best(
        self, search_count: int, population_size: int, rng: np.random.Generator
    ) -> LocalSearchBatch | None:
        """Start searches with small steps from the best untested points. Return None if no point is accepted."""
        selection_size = max(50, int(SELECTION_FRACTION * len(self._sample)))
        untested_indices = np.flatnonzero(self._test_counts[:selection_size] == 0)
        indices = untested_indices[: self._best_acceptance.estimate_test_count(search_count)]
        start_points, distances = self._select_start_points(indices, self._best_acceptance, max_test_points=3)
        if not len(start_points):
            return None
        sigmas = STEP_RANGE[1] * np.minimum(distances, self._sample_spacing) / self._diagonal
        return LocalSearchBatch(start_points, sigmas, population_size)

    def start_from_most_isolated(
        self, search_count: int, population_size: int, rng: np.random.Generator
    ) -> LocalSearchBatch | None:
        """Start searches with large steps from the points farthest from a better one, regardless of their losses.

        Return None if no point is accepted.
        """
        ranking = np.argsort(-self._isolation * RETEST_DISCOUNT**self._test_counts, kind="stable")
        indices = ranking[: self._isolated_acceptance.estimate_test_count(search_count)]
        indices = indices[self._isolation[indices] > 0]
        self._isolation[indices] = 0  # excludes them until the sample is extended
        start_points, distances = self._select_start_points(indices, self._isolated_acceptance, max_test_points=5)
        if not len(start_points):
            return None
        sigmas = distances / self._diagonal * sample_log_uniform(*STEP_RANGE, len(start_points), rng)
        return LocalSearchBatch(start_points, sigmas, population_size)

    @property
    def _sample_spacing(self) -> float:
        return self._sobol_count ** (-1 / self._function.dimension)

    def _merge_into_sample(self, new_solutions: Solutions, rng: np.random.Generator) -> None:
        """Add the solutions with finite losses. If the sample is full, they replace random old ones."""
        retained_indices = rng.permutation(len(self._sample))[: self._max_sample_size - len(new_solutions)]
        sample = self._sample[retained_indices].concatenate(new_solutions)
        ranking = np.argsort(sample.losses, kind="stable")[: np.isfinite(sample.losses).sum()]
        self._sample = sample[ranking]
        self._test_counts = np.append(self._test_counts[retained_indices], np.zeros(len(new_solutions)))[ranking]

    def _select_start_points(
        self, indices: np.ndarray, acceptance: _AcceptanceRate, max_test_points: int
    ) -> tuple[Solutions, np.ndarray]:
        """Apply the hill-valley test to the sampled points at `indices`.

        Returns:
            The points that share no basin with their nearest better neighbors, and their distances to the nearest.
        """
        solutions = self._sample[indices]
        if not len(indices):
            return solutions, np.empty(0)
        self._test_counts[indices] += 1
        better_solutions = self._sample[np.delete(np.arange(indices.max() + 1), indices)]
        neighbor_count = min(self._function.dimension + 1, MAX_TESTED_NEIGHBORS)
        union, neighbor_indices, distances = solutions.find_better_neighbors(
            self._archive.optima.concatenate(better_solutions), neighbor_count
        )
        is_accepted = np.ones(len(solutions), bool)
        for column in range(neighbor_count):
            is_tested = is_accepted & (distances[:, column] < np.inf)
            test_point_counts = np.minimum(1 + distances[is_tested, column] // self._sample_spacing, max_test_points)
            neighbors = union[neighbor_indices[is_tested, column]]
            is_accepted[is_tested] = ~self._function.is_same_basin(solutions[is_tested], neighbors, test_point_counts)
        acceptance.record_tests(len(indices), int(is_accepted.sum()))
        return solutions[is_accepted], np.minimum(distances[is_accepted, 0], self._diagonal)

    def _recombine_optima(self, sobol_count: int, rng: np.random.Generator) -> np.ndarray:
        """Return new points derived from the global optima, which often lie in a regular pattern.

        The points are uniform crossovers of two optima, and optima translated by the difference of two neighbors.
        """
        from scipy.spatial import KDTree

        optima = self._archive.global_optima.points
        optimum_count, dimension = optima.shape
        count = int(min(sobol_count / 8, 10 * optimum_count))
        if optimum_count < 3 or not count:
            return np.empty((0, dimension))
        tree = KDTree(optima)
        parents, mates, anchors = optima[rng.integers(optimum_count, size=(3, count))]
        _, neighbor_indices = tree.query(anchors, min(optimum_count, 2 * dimension + 1))
        columns = rng.integers(1, neighbor_indices.shape[1], size=count)  # column 0 is the anchor itself
        differences = anchors - optima[neighbor_indices[np.arange(count), columns]]
        crossovers = np.where(rng.random(parents.shape) < 0.5, parents, mates)
        points = np.unique(np.concatenate([crossovers, reflect_into_unit_cube(parents + differences)]), axis=0)
        distances, _ = tree.query(points)
        return points[distances > 1e-4]
