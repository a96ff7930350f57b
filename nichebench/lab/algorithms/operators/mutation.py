"""Mutation operators, which apply random changes to offspring."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .... import validation
from ...niching.subclass_checks import validate_result_shape
from ..objective import Objective


class Mutation(ABC):
    """Base class of mutation operators. Implement `mutate`."""

    @abstractmethod
    def mutate(self, children: np.ndarray, objective: Objective, rng: np.random.Generator) -> np.ndarray:
        """Return the (n, size) `children` mutated, in place or as a copy. The algorithm enforces any bounds."""


@dataclass(frozen=True)
class Polynomial(Mutation):
    """Polynomial mutation (Deb and Goyal 1996), whose steps are fractions of each variable's range.

    Args:
        eta: The distribution index. A higher value gives smaller steps.
        rate: The mutation probability of each variable. The default is 1 / size, and at most 1/2.

    Raises:
        ValueError: If a setting is out of range; and during a run, if the task has no bounds.
    """

    eta: float = 20
    rate: float | None = None

    def __post_init__(self) -> None:
        validation.require_range("eta", self.eta, 0, 1e6)
        validation.require_range("rate", self.rate or 0, 0, 1)

    def mutate(self, children: np.ndarray, objective: Objective, rng: np.random.Generator) -> np.ndarray:
        widths = objective.require_bounds("Polynomial").widths
        rows, columns = _draw_mutation_sites(children, self.rate, rng)
        uniforms = 2 * rng.random(len(rows)) - 1
        relative_steps = np.sign(uniforms) * (1 - (1 - abs(uniforms)) ** (1 / (self.eta + 1)))
        children[rows, columns] += relative_steps * widths[columns]
        return children


@dataclass(frozen=True)
class Gaussian(Mutation):
    """A mutation that adds normal noise to random variables.

    Args:
        sigma: The noise's standard deviation. The default is a tenth of each variable's range, or 0.1 without bounds.
        rate: The mutation probability of each variable. The default is 1 / size, and at most 1/2.

    Raises:
        ValueError: If a setting is out of range.
    """

    sigma: float | None = None
    rate: float | None = None

    def __post_init__(self) -> None:
        if self.sigma is not None:
            validation.require_positive("sigma", self.sigma)
        validation.require_range("rate", self.rate or 0, 0, 1)

    def mutate(self, children: np.ndarray, objective: Objective, rng: np.random.Generator) -> np.ndarray:
        rows, columns = _draw_mutation_sites(children, self.rate, rng)
        sigma = self.sigma or 0.1 * (objective.box.widths[columns] if objective.box else 1)
        children[rows, columns] += sigma * rng.standard_normal(len(rows))
        return children


@dataclass(frozen=True)
class Zeroing(Mutation):
    """A mutation that sets each weight to zero with probability `rate`, for sparsity (David and Greental 2014).

    Raises:
        ValueError: If `rate` is not from 0 to 1.
    """

    rate: float = 0.01

    def __post_init__(self) -> None:
        validation.require_range("rate", self.rate, 0, 1)

    def mutate(self, children: np.ndarray, objective: Objective, rng: np.random.Generator) -> np.ndarray:
        children[_draw_mutation_sites(children, self.rate, rng)] = 0
        return children


@dataclass(frozen=True)
class OneKernel(Mutation):
    """A mutation that adds normal noise to one random convolution kernel or neuron (Pawełczyk et al. 2018).

    Args:
        sigma: The noise's standard deviation.
        rate: The mutation probability of each offspring.

    Raises:
        ValueError: If a setting is out of range.
    """

    sigma: float = 0.1
    rate: float = 0.5

    def __post_init__(self) -> None:
        validation.require_positive("sigma", self.sigma)
        validation.require_range("rate", self.rate, 0, 1)

    def mutate(self, children: np.ndarray, objective: Objective, rng: np.random.Generator) -> np.ndarray:
        units = objective.units("node")
        is_mutant = rng.random((len(children), 1)) < self.rate
        mask = is_mutant & (units == rng.integers(units.max() + 1, size=(len(children), 1)))
        children[mask] += self.sigma * rng.standard_normal(np.count_nonzero(mask))
        return children


def apply_mutation(
    mutation: Mutation, offspring: np.ndarray, objective: Objective, rng: np.random.Generator
) -> np.ndarray:
    """Call `mutation.mutate`, and return its validated result as a contiguous array of the objective's dtype."""
    mutants = validate_result_shape(mutation, "mutate", mutation.mutate(offspring, objective, rng), offspring.shape)
    return np.ascontiguousarray(mutants, objective.dtype)


def _draw_mutation_sites(offspring: np.ndarray, rate: float | None, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Return the rows and the columns of the variables that mutate."""
    probability = min(0.5, 1 / offspring.shape[1]) if rate is None else rate
    return np.nonzero(rng.random(offspring.shape, np.float32) < probability)
