"""Crossover operators, which create two offspring from two parents."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from .... import validation
from ...backends import numba as kernels
from ...niching.subclass_checks import validate_result_shape
from ..objective import Objective
from ..seeds import draw_seeds

Pair = tuple[np.ndarray, np.ndarray]


class Crossover(ABC):
    """Base class of crossover operators. Implement `cross`."""

    @abstractmethod
    def cross(self, first: np.ndarray, second: np.ndarray, objective: Objective, rng: np.random.Generator) -> Pair:
        """Return two (pairs, size) arrays of offspring from two of parents. The algorithm enforces any bounds."""


@dataclass(frozen=True)
class SBX(Crossover):
    """Simulated binary crossover (Deb and Agrawal 1995). As in Deb's code, each variable crosses with probability 1/2.

    Args:
        eta: The distribution index. A higher value keeps the offspring nearer to their parents.
        rate: The probability that a pair is crossed.

    Raises:
        ValueError: If a setting is out of range.
    """

    eta: float = 15
    rate: float = 0.9

    def __post_init__(self) -> None:
        validation.require_range("eta", self.eta, 0, 1e6)
        validation.require_range("rate", self.rate, 0, 1)

    def cross(self, first: np.ndarray, second: np.ndarray, objective: Objective, rng: np.random.Generator) -> Pair:
        spread_uniforms, mask_uniforms = rng.random((2, *first.shape), first.dtype)
        spread_factors = _compute_spread_factors(spread_uniforms, self.eta)
        variable_rate = 0.5 if objective.size > 1 else 1
        is_crossed = (mask_uniforms < variable_rate) & (rng.random((len(first), 1)) < self.rate)
        spread_factors[mask_uniforms < 0.25] *= -1  # half of the crossed variables are swapped between the offspring
        offsets = np.where(is_crossed, (spread_factors - 1) / 2 * (first - second), 0)
        return first + offsets, second - offsets


@dataclass(frozen=True)
class GradientSBX(SBX):
    """gSBX (Yang et al. 2021): each weight moves by SBX's step length, against the sign of its parent's gradient.

    Each parent's gradient costs one full-batch epoch. The settings are those of `SBX`, with a lower default for `eta`,
    because 15 would hardly change a network.

    Raises:
        ValueError: If a setting is out of range; and during a run, if the task has no gradient.
    """

    eta: float = 1

    def cross(self, first: np.ndarray, second: np.ndarray, objective: Objective, rng: np.random.Generator) -> Pair:
        parents = np.stack([first, second])
        gradient_signs = np.sign(objective.gradients(parents.reshape(-1, objective.size))).reshape(parents.shape)
        spread_factors = _compute_spread_factors(rng.random(first.shape, first.dtype), self.eta)
        step_lengths = abs((spread_factors - 1) / 2 * (first - second))
        crossover_mask = rng.random((len(first), 1)) < self.rate
        offspring = parents - crossover_mask * step_lengths * gradient_signs
        return offspring[0], offspring[1]


@dataclass(frozen=True)
class Blend(Crossover):
    """BLX-α (Eshelman and Schaffer 1993).

    Each variable is uniform on the interval between the parents' values, extended at both ends by `alpha` times its
    length.

    Raises:
        ValueError: If `alpha` is negative.
    """

    alpha: float = 0.5

    def __post_init__(self) -> None:
        validation.require_range("alpha", self.alpha, 0, 1e6)

    def cross(self, first: np.ndarray, second: np.ndarray, objective: Objective, rng: np.random.Generator) -> Pair:
        weights = (1 + 2 * self.alpha) * rng.random((2, *first.shape), first.dtype) - self.alpha
        return first + weights[0] * (second - first), second + weights[1] * (first - second)


@dataclass(frozen=True)
class OnePoint(Crossover):
    """One-point crossover: the offspring exchange all variables from one random index on."""

    def cross(self, first: np.ndarray, second: np.ndarray, objective: Objective, rng: np.random.Generator) -> Pair:
        is_swapped = np.arange(objective.size) >= rng.integers(1, max(2, objective.size), (len(first), 1))
        return np.where(is_swapped, second, first), np.where(is_swapped, first, second)


def validate_crossover(crossover: Any, extra_choices: tuple[str | None, ...] = ()) -> None:
    """Raise ValueError unless `crossover` is a `Crossover`, a unit of uniform crossover, or in `extra_choices`."""
    if not isinstance(crossover, Crossover):
        choices = ("param", "node", "layer", *extra_choices)
        validation.require_choice("crossover, unless it is an operator such as nb.SBX(),", crossover, choices)


def cross_pairs(
    crossover: Any, population: np.ndarray, parents: np.ndarray, objective: Objective, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Create two offspring from each pair of consecutive `parents`. An unpaired last parent mates with itself.

    `crossover` is a `Crossover`, the unit of uniform crossover, or None to copy the parents.

    Returns:
        The offspring, and for each the index in `population` of which it is known to be a clone, or -1.
    """
    if crossover is None:
        return population[parents], parents.copy()
    indices = np.arange(len(parents))
    mates = parents[np.minimum(indices ^ 1, len(parents) - 1)]
    if not isinstance(crossover, Crossover):
        seeds = draw_seeds(rng, len(parents))[indices // 2]
        return kernels.recombine(population, parents, mates, objective.units(crossover), seeds)
    first, second = population[parents[::2]], population[mates[::2]]
    pair = validate_result_shape(crossover, "cross", crossover.cross(first, second, objective, rng), (2, *first.shape))
    offspring = pair.swapaxes(0, 1).reshape(-1, objective.size)[: len(parents)]
    return np.ascontiguousarray(offspring, objective.dtype), np.full(len(parents), -1)


def _compute_spread_factors(uniforms: np.ndarray, eta: float) -> np.ndarray:
    """Return SBX's β, the ratio of the offspring's distance to the parents', for uniform numbers in [0, 1)."""
    return np.where(uniforms <= 0.5, 2 * uniforms, 0.5 / (1 - uniforms)) ** (1 / (eta + 1))
