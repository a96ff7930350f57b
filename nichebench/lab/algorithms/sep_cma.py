"""sep-CMA-ES: CMA-ES with a diagonal covariance matrix (Ros and Hansen 2008)."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from ... import validation
from ..backends import numba as kernels
from ..tasks.base import Init
from .base import Algorithm, State
from .cma import compute_expected_norm
from .initialization import INIT_CHOICES
from .objective import Objective
from .seeds import draw_seeds
from .step_size import MAX_SIGMA, resolve_step_size


class _Distribution(NamedTuple):
    """The search distribution, with its evolution paths."""

    mean: np.ndarray
    sigma: float
    variances: np.ndarray
    sigma_path: np.ndarray
    covariance_path: np.ndarray
    generation: int


@dataclass(frozen=True)
class SepCMAES(Algorithm[_Distribution]):
    """sep-CMA-ES with (μ, λ) selection. The population is the parents that the latest generation selected.

    Args:
        parents: μ, the number of offspring that determine the next distribution.
        offspring: λ, the number of offspring in each generation. It must exceed μ.
        sigma: The initial step size. The default is 0.01; on a bounded task, a fifth of each variable's range.
        init: "random", "task" or "zeros".

    Raises:
        ValueError: If a setting is out of range.
    """

    parents: int = 5
    offspring: int = 25
    _: KW_ONLY
    sigma: float | None = None
    init: Init | None = "task"

    def __post_init__(self) -> None:
        validation.require_integer("parents", self.parents)
        validation.require_integer("offspring", self.offspring, minimum=self.parents + 1)
        if self.sigma is not None:
            validation.require_positive("sigma", self.sigma)
        validation.require_choice("init", self.init, INIT_CHOICES)

    def start(self, objective: Objective, rng: np.random.Generator) -> State[_Distribution]:
        objective.reserve("offspring", 3 * self.offspring + 24)
        population = objective.first_population(1, self.init or "task", rng)
        sigma, widths = resolve_step_size(self.sigma, objective)
        if widths is None:
            variances = np.ones(objective.size)
        else:
            variances = np.square(widths / widths.max())
            sigma *= widths.max()
        zeros = np.zeros(objective.size)
        distribution = _Distribution(
            mean=population[0].astype(float),
            sigma=sigma,
            variances=variances,
            sigma_path=zeros,
            covariance_path=zeros,
            generation=0,
        )
        return State(population, memory=distribution)

    def step(self, state: State[_Distribution], objective: Objective, rng: np.random.Generator) -> State[_Distribution]:
        distribution = state.memory
        seeds = draw_seeds(rng, self.offspring)
        scales = distribution.sigma * np.sqrt(distribution.variances)[None]
        offspring = kernels.sample_gaussian(distribution.mean[None].astype(objective.dtype), scales, seeds)
        losses = objective.evaluate(offspring)
        selected = np.argsort(losses, kind="stable")[: self.parents]
        # Regenerate z from the same seeds, because float32 offspring have lost part of it to rounding.
        z = kernels.sample_gaussian(np.zeros((1, objective.size), np.float32), np.ones((1, 1)), seeds[selected])
        return State(offspring[selected], losses[selected], memory=self._update_distribution(distribution, z))

    def _update_distribution(self, old: _Distribution, z: np.ndarray) -> _Distribution:
        """Return the next distribution, from the (parents, size) standard normal samples `z`, sorted best first."""
        n = z.shape[1]
        generation = old.generation + 1
        weights = np.array([math.log((self.parents + 1) / (rank + 1)) for rank in range(self.parents)])
        weights /= weights.sum()
        mu_eff = 1 / float(np.square(weights).sum())
        c_sigma = (mu_eff + 2) / (n + mu_eff + 3)
        c_c = 4 / (n + 4)
        damping = 1 + 2 * max(0, math.sqrt((mu_eff - 1) / (n + 1)) - 1) + c_sigma
        rank_one_rate = 2 / (n + math.sqrt(2)) ** 2
        rank_mu_rate = min(1, (2 * mu_eff - 1) / ((n + 2) ** 2 + mu_eff))
        c_cov = min(1, (n + 2) / 3 * (rank_one_rate / mu_eff + (1 - 1 / mu_eff) * rank_mu_rate))
        expected_norm = compute_expected_norm(n)

        weighted_z = z * weights[:, None].astype(np.float32)
        z_mean = weighted_z.sum(axis=0)
        z_mean_square = (weighted_z * z).sum(axis=0)
        y_mean = np.sqrt(old.variances) * z_mean
        sigma_path = (1 - c_sigma) * old.sigma_path + math.sqrt(c_sigma * (2 - c_sigma) * mu_eff) * z_mean
        path_norm = math.sqrt(np.square(sigma_path).sum())
        unbiased_norm = path_norm / math.sqrt(1 - (1 - c_sigma) ** (2 * generation))
        h_sigma = 1 if unbiased_norm < (1.4 + 2 / (n + 1)) * expected_norm else 0
        covariance_path = (1 - c_c) * old.covariance_path + h_sigma * math.sqrt(c_c * (2 - c_c) * mu_eff) * y_mean
        variance_factors = 1 - c_cov + c_cov * (1 - 1 / mu_eff) * z_mean_square.astype(float)
        variances = variance_factors * old.variances + c_cov / mu_eff * np.square(covariance_path)
        sigma = old.sigma * math.exp(c_sigma / damping * (path_norm / expected_norm - 1))
        return _Distribution(
            mean=old.mean + old.sigma * y_mean,
            sigma=min(sigma, MAX_SIGMA),
            variances=np.minimum(variances, MAX_SIGMA),
            sigma_path=sigma_path,
            covariance_path=covariance_path,
            generation=generation,
        )
