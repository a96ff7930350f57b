"""One CMA-ES search, with the negative weights and the defaults of Hansen's tutorial (2016, Table 1)."""

import math
from typing import NamedTuple

import numpy as np

from ..backends import numba as kernels

# Limits on the largest coordinate-wise standard deviation, as multiples of the initial step size.
MIN_RELATIVE_STD = 1e-12
MAX_RELATIVE_STD = 1e4


class StrategyParameters(NamedTuple):
    """The constants that CMA-ES and the matrix-adaptation ES have in common, in the tutorial's notation."""

    c_sigma: float  # the learning rate of the step size's evolution path
    c_1: float  # the learning rate of the rank-one update
    c_mu: float  # the learning rate of the rank-μ update
    d_sigma: float  # the damping of the step size
    chi_n: float  # the expected norm of a standard normal vector


def compute_strategy_parameters(dimension: int, mu_eff: float) -> StrategyParameters:
    """Return the default constants for recombination weights whose effective number of parents is `mu_eff`."""
    c_sigma = (mu_eff + 2) / (mu_eff + dimension + 5)
    c_1 = 2 / ((dimension + 1.3) ** 2 + mu_eff)
    return StrategyParameters(
        c_sigma=c_sigma,
        c_1=c_1,
        c_mu=min(1 - c_1, 2 * (mu_eff - 2 + 1 / mu_eff) / ((dimension + 2) ** 2 + mu_eff)),
        d_sigma=1 + c_sigma + 2 * max(0, math.sqrt((mu_eff - 1) / (dimension + 1)) - 1),
        chi_n=compute_expected_norm(dimension),
    )


def compute_expected_norm(dimension: int) -> float:
    """Return the approximate expected Euclidean norm of a standard normal vector."""
    return math.sqrt(dimension) * (1 - 1 / (4 * dimension) + 1 / (21 * dimension * dimension))


def compute_raw_weights(population_size: int, rank_count: int) -> np.ndarray:
    """Return the unnormalized recombination weights of the best `rank_count` ranks. The worse half's are negative."""
    return np.array([math.log((population_size + 1) / 2 / rank) for rank in range(1, rank_count + 1)])


class CMA:
    """CMA-ES with an ask-and-tell interface. Each `ask` must be followed by one `tell`.

    Attributes:
        population_size: The number of offspring in a generation.
        should_stop: Whether the distribution has collapsed or diverged, so that the search must end.
    """

    def __init__(self, mean: np.ndarray, sigma: float) -> None:
        dimension = len(mean)
        self.sigma = self._initial_sigma = sigma
        self.population_size = 4 + int(3 * math.log(dimension))
        self.should_stop = False
        self._generation = 0

        # The kernel updates both arrays in place, so the attributes below are views of them.
        self._vectors = np.vstack([mean, np.zeros((3, dimension))])  # mean, two evolution paths, scratch buffer
        self._matrices = np.stack([np.eye(dimension)] * 2)
        self.mean = self._vectors[0]
        self.covariance, self._cholesky_factor = self._matrices

        raw_weights = compute_raw_weights(self.population_size, self.population_size)
        positive_weights = np.maximum(raw_weights, 0)
        negative_weights = np.minimum(raw_weights, 0)
        mu_eff = _compute_mu_eff(positive_weights)
        c_sigma, c_1, c_mu, d_sigma, chi_n = compute_strategy_parameters(dimension, mu_eff)
        c_c = (4 + mu_eff / dimension) / (dimension + 4 + 2 * mu_eff / dimension)
        negative_scale = min(
            1 + c_1 / c_mu,
            1 + 2 * _compute_mu_eff(negative_weights) / (mu_eff + 2),
            (1 - c_1 - c_mu) / (dimension * c_mu),
        )
        covariance_decay = 1 - c_1 - c_mu * (1 - negative_scale)
        self._weights = np.stack(
            [positive_weights / positive_weights.sum(), negative_scale * negative_weights / negative_weights.sum()]
        )
        self._constants = tuple(map(float, (mu_eff, c_sigma, c_c, c_1, c_mu, covariance_decay, d_sigma, chi_n)))

    def ask(self, rng: np.random.Generator) -> np.ndarray:
        """Sample and return (population_size, dimension) offspring."""
        self._normals = rng.standard_normal((self.population_size, len(self.mean)))
        return self.mean + self._normals @ (self.sigma * self._cholesky_factor)

    def tell(self, ranking: np.ndarray) -> None:
        """Update the distribution from the offspring's indices, best first."""
        self._generation += 1
        ranked_normals = self._normals[ranking]
        self.sigma = kernels.adapt_distribution(
            self._vectors, self._matrices, self.sigma, self._generation, ranked_normals, self._weights, self._constants
        )
        relative_std = self.sigma * math.sqrt(max(self.covariance.diagonal().tolist())) / self._initial_sigma
        self.should_stop = not MIN_RELATIVE_STD < relative_std < MAX_RELATIVE_STD


def _compute_mu_eff(weights: np.ndarray) -> float:
    return weights.sum() ** 2 / np.square(weights).sum()
