"""The (1+1)-ES with the 1/5 success rule."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from ... import validation
from ..backends import numba as kernels
from ..tasks.base import Init
from .base import Algorithm, State
from .initialization import INIT_CHOICES
from .objective import Objective
from .seeds import draw_seeds
from .step_size import MAX_SIGMA, resolve_step_size

SUCCESS_FACTOR = 1.5
FAILURE_FACTOR = SUCCESS_FACTOR**-0.25  # one success balances four failures


@dataclass(frozen=True)
class OnePlusOneES(Algorithm[float]):
    """The (1+1)-ES. Each step creates one offspring, which replaces its parent unless it is worse.

    Args:
        sigma: The initial step size. The default is 0.01; on a bounded task, a fifth of each variable's range.
        init: "random", "task" or "zeros".

    Raises:
        ValueError: If a setting is out of range.
    """

    sigma: float | None = None
    _: KW_ONLY
    init: Init | None = "task"

    def __post_init__(self) -> None:
        if self.sigma is not None:
            validation.require_positive("sigma", self.sigma)
        validation.require_choice("init", self.init, INIT_CHOICES)

    def start(self, objective: Objective, rng: np.random.Generator) -> State[float]:
        parent = objective.first_population(1, self.init or "task", rng)
        return State(parent, objective.evaluate(parent), memory=resolve_step_size(self.sigma, objective)[0])

    def step(self, state: State[float], objective: Objective, rng: np.random.Generator) -> State[float]:
        parent_loss = state.known_losses(objective)
        sigma = state.memory
        widths = resolve_step_size(self.sigma, objective)[1]
        scales = np.array([[sigma]]) if widths is None else sigma * widths[None]
        offspring = objective.confine(kernels.sample_gaussian(state.population, scales, draw_seeds(rng, 1)))
        offspring_loss = objective.evaluate(offspring)
        if offspring_loss[0] <= parent_loss[0] and offspring_loss[0] < np.inf:
            max_sigma = MAX_SIGMA if widths is None else 1
            return State(offspring, offspring_loss, memory=min(sigma * SUCCESS_FACTOR, max_sigma))
        return State(state.population, parent_loss, memory=sigma * FAILURE_FACTOR)
