"""The `HillValley` algorithm, which adapts the search to the run loop."""

from dataclasses import dataclass

import numpy as np

from ..base import Algorithm, State
from ..objective import Objective
from .archive import SUBOPTIMAL_TOLERANCE_MULTIPLE
from .search_state import SearchState

OPTIMUM_COUNT_TRACE = "optima"


@dataclass(frozen=True)
class HillValley(Algorithm[SearchState]):
    """The algorithm of `nb.optima`, based on HillVallEA (Maree et al. 2018). It has no settings.

    It samples the bounds with increasing density, and starts an evolution strategy from each point that the
    hill-valley test separates from its nearest better neighbors. The population holds the distinct optima so far,
    followed by the best point if that is better than all of them. `run.traces["optima"]` counts the optima.

    Raises:
        ValueError: When a run starts, if the task has no bounds.
    """

    def start(self, objective: Objective, rng: np.random.Generator) -> State[SearchState]:
        return _to_state(SearchState(objective, rng))

    def step(self, state: State[SearchState], objective: Objective, rng: np.random.Generator) -> State[SearchState]:
        state.memory.run_step(rng)
        return _to_state(state.memory)


def _to_state(search: SearchState) -> State[SearchState]:
    function = search.function
    optima = search.archive.optima
    has_better_point = not function.noise_std and (
        function.min_loss < search.archive.min_optimum_loss - SUBOPTIMAL_TOLERANCE_MULTIPLE * function.tolerance
    )
    solutions = optima.concatenate(function.best) if has_better_point or not len(optima) else optima
    population = function.bounds.from_unit_cube(solutions.points)
    return State(population, solutions.losses, memory=search, traces={OPTIMUM_COUNT_TRACE: len(optima)})
