"""The problem of fitting a network to a set of samples."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..backends import numba as kernels
from ..models.base import CrossoverUnit, Moments, Network, Scorer, Trainer, Training
from .base import Problem, replace_invalid_losses

Dataset = tuple[np.ndarray, np.ndarray]  # inputs and targets

DEFAULT_ADAM_RATE = 1e-3  # Kingma and Ba's default
MAX_DEFAULT_SGD_RATE = 0.1
PROBE_SAMPLE_COUNT = 256  # the number of samples on which networks' outputs are compared
# `gradients` recovers the gradient from one SGD step at this rate, which is so large that subtracting the step from the
# weights loses little of it to rounding. Stored runs depend on that rounding: keep both the value and the method.
GRADIENT_STEP_SIZE = 2.0**20


class NetworkProblem(Problem):
    """Mean squared error, or cross-entropy if `classify`. `load_held_out` returns the held-out samples on demand."""

    dtype = np.float32
    is_metered = False

    def __init__(
        self,
        network: Network,
        x: np.ndarray,
        y: np.ndarray,
        classify: bool = False,
        load_held_out: Callable[[], Dataset] | None = None,
    ) -> None:
        self.network = network
        self.x = x
        self.y = y
        self.classify = classify
        self.size = network.size
        self.samples = len(x)
        self._load_held_out = load_held_out

    def losses(self, population: np.ndarray) -> np.ndarray:
        return self.losses_up_to(population, np.inf)

    def losses_up_to(self, population: np.ndarray, ceiling: float) -> np.ndarray:
        # The weights are checked too, since a ReLU maps -inf to 0 and leaves the loss finite.
        return replace_invalid_losses(self.scorer(population, ceiling), kernels.compute_finite_mask(population))

    def initial(self, rng: np.random.Generator) -> np.ndarray:
        return self.network.sample_initial_weights(rng)

    def scatter(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal((count, self.size), np.float32)

    def outputs(self, population: np.ndarray) -> np.ndarray:
        """Return the outputs on evenly spaced samples, scaled so that distances are root mean square differences.

        A classifier's outputs are its probabilities, since adding a constant to all logits changes nothing.
        """
        probe_inputs = self.x[np.linspace(0, self.samples - 1, min(PROBE_SAMPLE_COUNT, self.samples)).astype(int)]
        outputs = np.array([self.network.predict(weights, probe_inputs) for weights in population])
        if self.classify:
            outputs = np.exp(outputs - outputs.max(axis=2, keepdims=True))
            outputs /= outputs.sum(axis=2, keepdims=True)
        return outputs.reshape(len(population), -1) / np.float32(np.sqrt(outputs[0].size))

    def gradients(self, population: np.ndarray) -> np.ndarray:
        updated = population.copy()
        epochs = np.ones(len(population), np.int64)
        seeds = np.ones(len(population), np.uint64)
        self.train(updated, epochs, Training(adam=False, lr=GRADIENT_STEP_SIZE, batch_size=None), seeds, None)
        return (population - updated) / np.float32(GRADIENT_STEP_SIZE)

    def units(self, kind: CrossoverUnit) -> np.ndarray:
        return self.network.get_unit_indices(kind)

    def default_rate(self, adam: bool) -> float:
        return DEFAULT_ADAM_RATE if adam else self._default_sgd_rate

    def train(
        self, population: np.ndarray, epochs: np.ndarray, training: Training, seeds: np.ndarray, moments: Moments
    ) -> tuple[np.ndarray, Moments]:
        return self._trainer(population, epochs, training, seeds, moments)

    def batch(self, rows: np.ndarray) -> "NetworkProblem":
        return NetworkProblem(self.network, self.x[rows], self.y[rows], self.classify)

    def compute_accuracy(self, weights: np.ndarray) -> float:
        """Return the fraction of samples classified correctly, or NaN if a weight or an output is not finite."""
        if self.classify and isinstance(self.scorer, kernels.Evaluator):
            outputs = self.scorer.compute_logits(weights)
        else:
            outputs = self.network.predict(weights, self.x)
        if not (np.isfinite(outputs).all() and np.isfinite(weights).all()):
            return np.nan
        return float(np.mean(outputs.argmax(axis=1) == self.y.argmax(axis=1)))

    def held_out_scores(self, weights: np.ndarray) -> dict[str, float]:
        problem = self._held_out_problem
        if problem is None:
            return {}
        if np.shape(weights) != (self.size,):  # the kernels do no bounds checking
            raise ValueError(f"weights must have shape ({self.size},), got {np.shape(weights)}")
        scores = {"loss": float(problem.losses(weights[None])[0])}
        if self.classify:
            scores["accuracy"] = problem.compute_accuracy(weights)
        return scores

    @cached_property
    def scorer(self) -> Scorer:
        return self.network.create_scorer(self.x, self.y, self.classify)

    @cached_property
    def _trainer(self) -> Trainer:
        return self.network.create_trainer(self.x, self.y, self.classify)

    @cached_property
    def _held_out_problem(self) -> "NetworkProblem | None":
        if self._load_held_out is None:
            return None
        return NetworkProblem(self.network, *self._load_held_out(), self.classify)

    @cached_property
    def _default_sgd_rate(self) -> float:
        """A learning rate at which SGD is stable, rounded to one significant digit.

        SGD is stable below the inverse curvature, which grows with the squared inputs and the targets' magnitude.
        """
        x = self.x.reshape(self.samples, -1)
        variances = x.var(axis=0, dtype=float)
        # The variance of the first principal component lies between the largest variance and the sum of all.
        curvature = 1 + np.square(x.mean(axis=0, dtype=float)).sum() + np.sqrt(variances.max() * variances.sum())
        scale = 10 if self.classify else 0.1 / max(1, np.sqrt(np.square(self.y, dtype=float).mean()))
        return min(MAX_DEFAULT_SGD_RATE, float(f"{scale / curvature:.0e}"))
