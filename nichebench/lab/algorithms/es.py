"""The evolution strategy with one self-adapted step size: Sun 2024, section 3.2.2; Wang's MSC-ES."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from ... import validation
from ..backends import numba as kernels
from ..niching.base import Niching, find_overridden_selection_methods, validate_niching
from ..niching.context import NichingContext
from ..niching.sharing import DynamicSharing, Sharing
from ..tasks.base import Init
from ..tasks.network import NetworkProblem
from .base import Algorithm, State
from .initialization import INIT_CHOICES
from .objective import Objective
from .seeds import draw_seeds
from .step_size import MAX_SIGMA, resolve_step_size

# In a plus strategy, the niche counts of these classes do not depend on the offspring's losses.
CUTOFF_SAFE_NICHING_TYPES = (Niching, Sharing, DynamicSharing)

StepSizes = np.ndarray  # (parents,)


@dataclass(frozen=True)
class ES(Algorithm[StepSizes]):
    """A self-adaptive evolution strategy. All parents start at one point, or on a bounded task each at its own.

    The curve is the minimum raw loss before selection.

    Args:
        parents: μ, the number of individuals that survive a generation.
        offspring: λ, the number of offspring in each generation.
        plus: True for (μ + λ) selection, in which parents compete with their offspring; False for (μ, λ).
        sigma: The initial step size. The default is 1; from a network's own initialization, 0.01; and on a bounded
            task, a fifth of each variable's range.
        niching: A niching method that changes the scores. An ES draws its parents uniformly, and has no mating pairs.
        init: "random", "task" or "zeros". The default is the task's initialization; on BBOB, the thesis's "zeros".

    Raises:
        ValueError: If a setting is out of range, or the niching method overrides `parents` or `survivors`.
    """

    parents: int = 15
    offspring: int = 300
    _: KW_ONLY
    plus: bool = True
    sigma: float | None = None
    niching: Niching | None = None
    init: Init | None = None

    def __post_init__(self) -> None:
        validation.require_integer("parents", self.parents)
        validation.require_choice("plus", self.plus, (True, False))
        validation.require_integer("offspring", self.offspring, minimum=1 if self.plus else self.parents)
        if self.sigma is not None:
            validation.require_positive("sigma", self.sigma)
        validation.require_choice("init", self.init, INIT_CHOICES)
        validate_niching(self.niching)
        if overridden_methods := find_overridden_selection_methods(self.niching):
            raise ValueError(
                f"niching cannot be {type(self.niching).__name__} in an ES, which would ignore its "
                f"{' and '.join(overridden_methods)}: those methods need a GA's mating pairs"
            )

    def start(self, objective: Objective, rng: np.random.Generator) -> State[StepSizes]:
        objective.reserve("parents + offspring", 5 * (self.parents + self.offspring))
        point_count = self.parents if objective.box or objective.warm_start is not None else 1
        init = self.init or objective.default_init("zeros")
        population = objective.first_population(point_count, init, rng).repeat(self.parents // point_count, axis=0)
        # A step size of 1 would destroy a network's own initialization, so no offspring would survive to adapt it.
        default_sigma = 0.01 if init == "task" and isinstance(objective.problem, NetworkProblem) else 1
        sigmas = np.full(self.parents, resolve_step_size(self.sigma, objective, default_sigma)[0])
        return State(population, objective.evaluate(population), memory=sigmas)

    def step(self, state: State[StepSizes], objective: Objective, rng: np.random.Generator) -> State[StepSizes]:
        parent_losses = state.known_losses(objective) if self.plus else np.empty(0)
        offspring_count = self.offspring
        if self.plus and objective.is_batch:  # consume the budget that remains after re-evaluating the parents
            offspring_count = int(max(1, min(offspring_count, objective.evaluations_left)))
        population, sigmas = self._create_offspring(state, offspring_count, objective, rng)
        if self.plus:
            population = np.concatenate([state.population, population])
            sigmas = np.concatenate([state.memory, sigmas])
        losses, survivors = self._evaluate_and_select(population, parent_losses, objective)
        return State(population[survivors], losses[survivors], loss=losses.min(), memory=sigmas[survivors])

    def _create_offspring(
        self, state: State[StepSizes], count: int, objective: Objective, rng: np.random.Generator
    ) -> tuple[np.ndarray, StepSizes]:
        """Return `count` recombined and mutated offspring, and their step sizes."""
        first = rng.integers(self.parents, size=count)
        second = (first + 1 + rng.integers(max(1, self.parents - 1), size=count)) % self.parents
        units = objective.units("param")
        recombinants = kernels.recombine(state.population, first, second, units, draw_seeds(rng, count))[0]
        # Equation 1. NumPy's exp rounds differently with AVX-512, and math's does not.
        factors = [math.exp(z) for z in rng.standard_normal(count) / math.sqrt(objective.size)]
        widths = resolve_step_size(self.sigma, objective)[1]
        sigmas = (state.memory[first] + state.memory[second]) / 2 * factors
        sigmas = np.minimum(sigmas, MAX_SIGMA if widths is None else 1)
        scales = sigmas[:, None] if widths is None else sigmas[:, None] * widths
        return objective.confine(
            kernels.sample_gaussian(recombinants, scales, draw_seeds(rng, count))
        ), sigmas  # equation 2

    def _evaluate_and_select(
        self, population: np.ndarray, parent_losses: np.ndarray, objective: Objective
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the losses of `population`, whose first rows are the competing parents, and the survivor indices.

        An offspring that is worse than every parent is evaluated exactly only if selection needs it.
        """
        context = NichingContext(self.niching, objective, self.parents)
        parent_count = len(parent_losses)
        offspring = population[parent_count:]
        allows_cutoff = (
            type(self.niching or Niching()) in CUTOFF_SAFE_NICHING_TYPES and not objective.problem.is_metered
        )
        cutoff = parent_losses.max() if parent_count and allows_cutoff else np.inf
        losses = np.concatenate([parent_losses, objective.evaluate(offspring, ceiling=cutoff)])
        survivors = context.select_es_survivors(population, losses, parent_count)
        if cutoff < np.inf and (losses[survivors[survivors >= parent_count]] >= cutoff).any():
            losses[parent_count:] = objective.for_the_record(offspring)  # their cost is already counted
            survivors = context.select_es_survivors(population, losses, parent_count)
        return losses, survivors
