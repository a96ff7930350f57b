"""An algorithm's interface to a problem. It counts all work against the budget, and rejects work that exceeds it."""

import contextlib
import math
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from ..models.base import CrossoverUnit, Moments, Training
from ..tasks.base import Init, Problem, replace_invalid_losses
from ..tasks.bounds import Bounds
from .budget_counter import BudgetCounter, compute_training_cost
from .evaluation_log import EvaluationLog
from .initialization import generate_population
from .memory_check import require_memory
from .parallel_evaluation import evaluate_on_executor
from .seeds import draw_seeds


class Objective:
    """The function that an algorithm minimizes, with its budget. `nb.run` creates it and passes it to the algorithm.

    Attributes:
        size: The dimension of a vector.
        dtype: The vectors' element type: float32 for a network, and float64 for a function.
        steps: The budget in steps, or infinity.
        box: The task's bounds, with `low`, `high` and `widths`; or None.
        cleanup: An ExitStack that closes when the run ends, also after an exception.
    """

    def __init__(self, problem: Problem, ledger: BudgetCounter, steps: float = math.inf) -> None:
        self.problem = problem
        self.budget_counter = ledger
        self.steps = steps
        self.size = problem.size
        self.dtype = problem.dtype
        self.cleanup = contextlib.ExitStack()
        self.box: Bounds | None = None
        self.executor: Executor | None = None
        self.warm_start: np.ndarray | None = None  # the individuals of `nb.run`'s `start` argument
        self.evaluation_log: EvaluationLog | None = None  # only a run with a checkpoint keeps one
        self.steps_taken = 0
        self.is_population_initialized = False  # whether the algorithm has called `first_population`
        self._batch_root: Objective | None = None
        self._cached_units: dict[CrossoverUnit, np.ndarray] = {}

    @property
    def _root(self) -> "Objective":
        """The objective of the whole run, which is `self` unless this is a batch.

        Storing `self` would create a reference cycle, which keeps a finished run's samples until garbage collection.
        """
        return self._batch_root or self

    @property
    def progress(self) -> float:
        """The consumed fraction of the run's budget, from 0 to 1."""
        root = self._root
        return max(root.steps_taken / root.steps, root.budget_counter.spent / root.budget_counter.limit)

    @property
    def is_batch(self) -> bool:
        """Whether this is one batch of a larger problem, with its own budget."""
        return self.budget_counter.parent is not None

    @property
    def evaluations_left(self) -> float:
        remaining = self.budget_counter.remaining
        return remaining if remaining == math.inf else int(remaining // self.problem.samples)

    def batch(self, rows: np.ndarray, evaluations: float) -> "Objective":
        """Return an objective on the samples `rows`, which may consume at most `evaluations` from this one's budget."""
        batch = Objective(self.problem.batch(rows), BudgetCounter(evaluations * len(rows), parent=self.budget_counter))
        batch.cleanup = self.cleanup
        batch._batch_root = self._root
        return batch

    def evaluate(
        self, population: np.ndarray, known: np.ndarray | None = None, ceiling: float = math.inf
    ) -> np.ndarray:
        """Compute the losses of a population, and consume one evaluation for every individual.

        Args:
            population: The (n, size) individuals. One outside the bounds is evaluated where `confine` maps it.
            known: (n,) cached losses that need not be recomputed, with NaN for the others.
            ceiling: A cutoff that saves time on a network. A loss above it may be underestimated, but never as less
                than the cutoff.

        Returns:
            The (n,) losses, with +inf for each non-finite one.

        Raises:
            OutOfBudget: If the cost exceeds the remaining budget. Let it propagate: it ends the run.
        """
        cost = len(population) * self.problem.samples
        self.budget_counter.consume(cost, cost)
        if known is None or self.problem.is_metered or (is_missing := np.isnan(known)).all():
            return self._compute_losses(population, ceiling)
        losses = known.copy()
        if is_missing.any():
            losses[is_missing] = self._compute_losses(population[is_missing], ceiling)
        return losses

    def mean_losses(self, population: np.ndarray, repeats: int) -> np.ndarray:
        """Return each individual's mean loss over `repeats` evaluations of a noisy problem, with shape (n,)."""
        return self.evaluate(population.repeat(repeats, axis=0)).reshape(-1, repeats).mean(axis=1)

    def gradients(self, population: np.ndarray) -> np.ndarray:
        """Return the (n, size) gradients of the losses on all samples. Each costs one full-batch epoch."""
        self._consume_epochs(len(population), batch_size=None)
        return self.problem.gradients(population)

    def outputs(self, population: np.ndarray) -> np.ndarray:
        """Return the networks' output vectors, for distances between networks. This consumes no budget."""
        return self._root.problem.outputs(population)

    def confine(self, population: np.ndarray) -> np.ndarray:
        """Return the individuals reflected into the bounds, or unchanged if the task has none."""
        return (
            population if self.box is None else self.box.reflect_into_bounds(population).astype(self.dtype, copy=False)
        )

    def for_the_record(self, population: np.ndarray) -> np.ndarray:
        """Return losses that the search does not act on. This consumes no budget, unless the problem is metered."""
        return self.evaluate(population) if self.problem.is_metered else self._compute_losses(population)

    def train(
        self,
        population: np.ndarray,
        epochs: np.ndarray,
        training: Training,
        rng: np.random.Generator,
        moments: Moments = None,
    ) -> tuple[np.ndarray, np.ndarray, Moments]:
        """Train copies of the individuals by gradient descent, and consume the cost of the epochs.

        Args:
            population: The (n, size) individuals. They are not modified.
            epochs: The (n,) integer epoch counts, one for each individual.
            training: The optimizer, its learning rate and its batch size.
            rng: The generator that shuffles the samples.
            moments: The optimizer state that an earlier call returned, to resume from it.

        Returns:
            The trained individuals, the mean batch loss of each one's last epoch, and the optimizer state.

        Raises:
            OutOfBudget: If the cost exceeds the remaining budget. Let it propagate: it ends the run.
            ValueError: If the task has no gradient.
        """
        if training.lr is None:
            training = replace(training, lr=self.get_default_rate(training.adam))
        self._consume_epochs(sum(epochs.tolist()), training.batch_size)
        trained = np.array(population, self.dtype, order="C")
        return trained, *self.problem.train(trained, epochs, training, draw_seeds(rng, len(trained)), moments)

    def first_population(self, count: int, init: Init, rng: np.random.Generator) -> np.ndarray:
        """Return a (count, size) initial population.

        For `init`, "random" is N(0, 1) for a network, "task" is the task's own initialization, and "zeros" is the
        origin. If the run was given a `start`, its individuals are returned instead.
        """
        root = self._root
        root.is_population_initialized = True
        if root.warm_start is not None:
            return root.warm_start[np.arange(count) % len(root.warm_start)]
        return self.confine(generate_population(self.problem, count, init, rng))

    def default_init(self, published: Init) -> Init:
        """Return the task's default `init` for an algorithm whose paper uses `published`."""
        return self._root.problem.default_init(published) if self._root.warm_start is None else "task"

    def units(self, kind: CrossoverUnit) -> np.ndarray:
        """Return the (size,) indices of the crossover unit that each parameter belongs to."""
        if kind not in self._cached_units:
            self._cached_units[kind] = self.problem.units(kind)
        return self._cached_units[kind]

    def reserve(self, argument: str, vectors: int) -> None:
        """Raise a ValueError that names `argument` if `vectors` vectors do not fit in memory at once."""
        require_memory(argument, vector_count=vectors, dimension=self.size, dtype=self.dtype)

    def get_default_rate(self, adam: bool) -> float:
        return self._root.problem.default_rate(adam)

    def require_bounds(self, feature_name: str) -> Bounds:
        if self.box is None:
            raise ValueError(f"{feature_name} needs a task with bounds, such as nb.Function(f, 2, bounds=(-5, 5))")
        return self.box

    def compute_numbered_losses(self, population: np.ndarray, first_index: int, cutoff: float = math.inf) -> np.ndarray:
        """Return the losses of the evaluations from `first_index` on, without consuming budget or logging them."""
        problem = self.problem
        if self.executor is not None:
            losses = evaluate_on_executor(self.executor, problem, population, first_index)
        elif problem.is_metered:
            losses = problem.numbered_losses(population, first_index)
        elif cutoff == math.inf:
            losses = problem.losses(population)
        else:
            losses = problem.losses_up_to(population, cutoff)
        losses = np.asarray(losses, float)
        if losses.shape != (len(population),):
            raise ValueError(f"the task's losses must have the shape ({len(population)},), not {losses.shape}")
        return replace_invalid_losses(losses)

    def _consume_epochs(self, epoch_count: int, batch_size: int | None) -> None:
        self.budget_counter.consume(*compute_training_cost(epoch_count, self.problem.samples, batch_size))

    def _compute_losses(self, population: np.ndarray, cutoff: float = math.inf) -> np.ndarray:
        population = self.confine(population)
        # The counter already includes this population. Only a metered problem uses the index.
        first_index = self.budget_counter.by_sample // self.problem.samples - len(population)
        losses = self.compute_numbered_losses(population, first_index, cutoff)
        if self.evaluation_log is not None and (self.problem.is_metered or cutoff == math.inf):
            self.evaluation_log.record_losses(population, losses, first_index)
        return losses
