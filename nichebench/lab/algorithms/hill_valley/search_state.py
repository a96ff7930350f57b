"""Allocation of the budget among the strategies that start local searches, and termination of those searches."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...tasks.bounds import reflect_into_unit_cube
from ..objective import Objective
from .archive import Archive
from .initial_sampler import InitialSampler
from .local_search import LocalSearchBatch, sample_log_uniform
from .normalized_objective import NormalizedObjective

MAX_LAG_RATIO = 8  # a search is abandoned if it trails the minimum loss by this many times its recent progress
BASIN_CHECK_INTERVAL = 5  # generations between tests of whether a search has entered a better solution's basin
MAX_BATCH_SEARCHES = 64
BATCH_BUDGET_FRACTION = 1 / 8  # of the used or remaining evaluations, so that later batches can use this one's results
SMALL_STD = 1e-5  # a search with a smaller coordinate-wise standard deviation is in its final phase


@dataclass
class _Strategy:
    """A method of starting local searches.

    Attributes:
        start_batch: Takes the number of searches, their population size and a generator. It may start no batch.
        budget_weight: The strategy's relative share of the evaluations.
        population_factor_range: The range of the log-uniform factor on the base population size.
        consumed_budget: The part of the budget that the strategy has used.
    """

    start_batch: Callable[[int, int, np.random.Generator], LocalSearchBatch | None]
    budget_weight: float
    population_factor_range: tuple[float, float] = (1, 1)
    consumed_budget: int = 0


class SearchState:
    """The mutable state of a `HillValley` run: the sample, the archive and the active batch of local searches."""

    def __init__(self, objective: Objective, rng: np.random.Generator) -> None:
        dimension = objective.size
        self._objective = objective
        self.function = NormalizedObjective(objective)
        self.archive = Archive(self.function)
        self._sampler = InitialSampler(self.function, self.archive, rng)
        self._sampler.extend_sample(objective.evaluations_left, rng)
        self._base_population_size = 6 + int(3 * math.log(dimension))
        if self.function.noise_std:
            self._base_population_size *= 4
        self._refinement = _Strategy(self.archive.refine_candidates, budget_weight=0.4 / dimension)
        self._strategies = [
            _Strategy(
                self._extend_sample,
                budget_weight=0.25 * min(1, 5 / dimension),
                consumed_budget=objective.budget_counter.spent,
            ),
            _Strategy(self._sampler.start_from_best, budget_weight=0.1),
            _Strategy(self._sampler.start_from_most_isolated, budget_weight=0.55, population_factor_range=(1, 3)),
            _Strategy(self.archive.restart_from_candidates, budget_weight=0.25, population_factor_range=(2, 8)),
            self._refinement,
        ]
        self._active_strategy = self._refinement
        self._batch: LocalSearchBatch | None = None

    def run_step(self, rng: np.random.Generator) -> None:
        """Run one generation of the active batch. If there is none, first apply the next strategy."""
        consumed_before = self._objective.budget_counter.spent
        if self._batch is None:
            self._apply_next_strategy(rng)
        if self._batch is not None:
            self._batch.run_generation(self.function, rng)
            self._batch = self._archive_finished_searches(self._batch)
        self._active_strategy.consumed_budget += self._objective.budget_counter.spent - consumed_before

    def _apply_next_strategy(self, rng: np.random.Generator) -> None:
        """Try the strategies by priority, until one starts a batch or uses evaluations."""
        consumed_before = self._objective.budget_counter.spent
        for strategy in self._rank_strategies():
            factor = sample_log_uniform(*strategy.population_factor_range, 1, rng)[0]
            population_size = int(self._base_population_size * factor)
            self._batch = strategy.start_batch(self._compute_search_count(population_size), population_size, rng)
            self._active_strategy = strategy
            if self._batch is not None or self._objective.budget_counter.spent > consumed_before:
                return

    def _extend_sample(self, search_count: int, population_size: int, rng: np.random.Generator) -> None:
        """Extend the sample. It has the signature of `_Strategy.start_batch`, but starts no search."""
        self._sampler.extend_sample(self._objective.evaluations_left, rng)

    def _rank_strategies(self) -> list[_Strategy]:
        """Return the strategies, furthest below their budget weight first.

        In the second half of a run, refinement precedes them if the budget covers all unrefined candidates.
        """
        strategies = sorted(self._strategies, key=lambda strategy: strategy.consumed_budget / strategy.budget_weight)
        refinement_cost = self.archive.unrefined_count * self._estimate_search_cost(self._base_population_size)
        if refinement_cost < self._objective.evaluations_left and self._objective.progress > 0.5:
            return [self._refinement, *strategies]
        return strategies

    def _estimate_search_cost(self, population_size: int) -> int:
        """Return the approximate number of evaluations that one local search needs."""
        return population_size * (40 + 15 * self.function.dimension)

    def _compute_search_count(self, population_size: int) -> int:
        """Return the number of local searches that one batch's part of the budget covers."""
        objective = self._objective
        evaluation_count = min(objective.evaluations_left, objective.budget_counter.spent + 2000 * objective.size)
        batch_budget = BATCH_BUDGET_FRACTION * evaluation_count
        return int(min(max(1, batch_budget / self._estimate_search_cost(population_size)), MAX_BATCH_SEARCHES))

    @property
    def _is_refining(self) -> bool:
        return self._active_strategy is self._refinement

    def _archive_finished_searches(self, batch: LocalSearchBatch) -> LocalSearchBatch | None:
        """Move the finished searches to the archive. Return the batch, or None if no search remains."""
        stds = batch.coordinate_stds
        has_converged = self._detect_convergence(batch, stds)
        is_abandoned = self._detect_stagnation(batch, stds)
        is_duplicate = self._detect_duplicates(batch, stds, has_converged)
        for index in np.flatnonzero(has_converged).tolist():
            if self.function.noise_std:
                self.archive.add_optimum(self.function.reevaluate_points(reflect_into_unit_cube(batch.means[[index]])))
            else:
                self.archive.add_optimum(batch.best[[index]])
        if not self._is_refining:
            is_candidate = is_abandoned & ~has_converged & ~is_duplicate
            if is_candidate.any():
                self.archive.add_candidates(batch.best[is_candidate], stds[is_candidate])
        is_finished = has_converged | is_abandoned | is_duplicate
        if is_finished.any():
            batch.retain_searches(~is_finished)
        return None if is_finished.all() else batch

    def _detect_convergence(self, batch: LocalSearchBatch, stds: np.ndarray) -> np.ndarray:
        """Return a mask of the searches that have reached an optimum."""
        if not batch.has_progress_estimates:
            return np.zeros(len(stds), bool)
        function = self.function
        is_small = stds < SMALL_STD
        # A search with large steps and little progress may be on a shallow slope, so its threshold is stricter.
        thresholds = np.maximum(function.tolerance * np.where(is_small, 1, 1e-4), function.resolution)
        if self._is_refining:  # a local optimum needs only enough digits to distinguish it from the best one
            thresholds = np.maximum(thresholds, is_small * 1e-6 * (batch.best_losses - function.min_loss))
        has_converged = (batch.progress_estimates <= thresholds) | (stds < 1e-15)
        if not function.noise_std:  # a start point that ties with the best optimum and never improves is an optimum too
            is_tied = abs(batch.best_losses - self.archive.min_optimum_loss) <= function.tolerance
            has_converged |= is_tied & ~batch.has_improved
        return has_converged

    def _detect_stagnation(self, batch: LocalSearchBatch, stds: np.ndarray) -> np.ndarray:
        """Return a mask of the searches that stalled, outgrew the unit cube, or are too slow to reach the best loss."""
        is_stagnant = (batch.stall_counts > 4 * batch.time_horizon + 10) | (stds > 2)
        if not self._is_refining and batch.has_progress_estimates:
            lags = batch.best_losses - self.function.min_loss
            is_stagnant |= lags > MAX_LAG_RATIO * batch.progress_estimates + self.function.tolerance
        return is_stagnant

    def _detect_duplicates(self, batch: LocalSearchBatch, stds: np.ndarray, has_converged: np.ndarray) -> np.ndarray:
        """Return a mask of the unconverged searches that are in the basin of a better search or optimum."""
        is_duplicate = np.zeros(len(stds), bool)
        if batch.generation % BASIN_CHECK_INTERVAL == 0 or (self._is_refining and batch.generation == 1):
            union, neighbor_indices, distances = batch.best.find_better_neighbors(self.archive.optima)
            is_near = (distances[:, 0] < 3 * stds * math.sqrt(self.function.dimension)) & ~has_converged
            is_duplicate[is_near] = self.function.is_same_basin(
                batch.best[is_near], union[neighbor_indices[is_near, 0]], max_test_points=5
            )
        return is_duplicate
