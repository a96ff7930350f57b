"""NEA2: nearest-better clustering, then CMA-ES in each cluster (Preuss 2012; Preuss 2015, chapters 4 and 6)."""

import math
from collections import deque
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from ... import validation
from ..niching.nearest_better import find_nearest_better
from .base import Algorithm, State
from .cma import CMA
from .objective import Objective


class _StartPoint(NamedTuple):
    """The initial mean and step size of a CMA-ES run, in the unit cube."""

    mean: np.ndarray
    sigma: float


_StartQueue = tuple[_StartPoint, ...]


@dataclass(frozen=True)
class NEA2(Algorithm[_StartQueue]):
    """Samples the bounds, clusters the sample, and runs CMA-ES once from each cluster's best point; then repeats.

    A step is one CMA-ES run. The population holds the best point of each run.

    Args:
        sample: The sample size for each variable.
        phi: Rule 1 cuts the edges that are longer than `phi` times the mean edge length.
        tolerance: A CMA-ES run ends when the range of its recent values is below this.

    Raises:
        ValueError: If a setting is out of range; and when a run starts, if the task has no bounds.
    """

    sample: int = 40
    _: KW_ONLY
    phi: float = 2.0
    tolerance: float = 1e-6

    def __post_init__(self) -> None:
        validation.require_integer("sample", self.sample, 2)
        validation.require_positive("phi", self.phi)
        validation.require_positive("tolerance", self.tolerance)

    def start(self, objective: Objective, rng: np.random.Generator) -> State[_StartQueue]:
        queue, min_loss = self._sample_start_points(objective, rng)
        population = objective.require_bounds("NEA2").from_unit_cube(queue[0].mean[None])
        return State(population, np.array([min_loss]), memory=queue)

    def step(self, state: State[_StartQueue], objective: Objective, rng: np.random.Generator) -> State[_StartQueue]:
        queue = state.memory or self._sample_start_points(objective, rng)[0]
        point, loss = self._run_cma(queue[0], objective, rng)
        population = np.vstack([state.population, point])
        losses = np.append(state.known_losses(objective), loss)
        return State(population, losses, memory=queue[1:])

    def _sample_start_points(self, objective: Objective, rng: np.random.Generator) -> tuple[_StartQueue, float]:
        """Cluster a new sample. Return each cluster's best point, best first, and the sample's minimum loss."""
        from scipy.stats import qmc

        bounds = objective.require_bounds("NEA2")
        dimension = objective.size
        sample_size = self.sample * dimension
        objective.reserve("sample", 4 * sample_size)
        points = qmc.LatinHypercube(dimension, rng=rng).random(sample_size)
        losses = objective.evaluate(bounds.from_unit_cube(points))
        points = points[np.argsort(losses, kind="stable")]

        # Edge i leads from point i + 1 to its nearest better point.
        targets, lengths = (array[:, 0] for array in find_nearest_better(points, np.arange(1, sample_size), 1))
        is_cut = lengths > self.phi * lengths.mean()  # rule 1
        rule_2_factor = _compute_rule_2_factor(dimension, sample_size)
        for index in np.flatnonzero(np.bincount(targets)[1:] >= 3) + 1:  # rule 2: points with 3 or more incoming edges
            is_cut[index - 1] |= lengths[index - 1] > rule_2_factor * np.median(lengths[targets == index])

        # The papers do not specify the step size. This one spans about the distance between neighbors in the sample.
        sigma = lengths.mean() / math.sqrt(dimension)
        root_indices = [0, *np.flatnonzero(is_cut) + 1]
        return tuple(_StartPoint(points[index], sigma) for index in root_indices), losses.min()

    def _run_cma(self, start: _StartPoint, objective: Objective, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        """Run CMA-ES until it stops or the budget ends. Return its best point and that point's loss."""
        bounds = objective.require_bounds("NEA2")
        cma = CMA(start.mean, start.sigma)
        best_loss = math.inf
        recent_minima: deque[float] = deque(maxlen=10 + math.ceil(30 * objective.size / cma.population_size))
        # The first generation is unconditional, so that an exhausted budget raises and ends the run.
        while not recent_minima or objective.evaluations_left >= cma.population_size:
            points = bounds.low + cma.ask(rng) * bounds.widths
            losses = objective.evaluate(points)
            ranking = losses.argsort(kind="stable")
            cma.tell(ranking)
            min_loss, max_loss = float(losses[ranking[0]]), float(losses[ranking[-1]])
            if not recent_minima or min_loss < best_loss:
                best_point, best_loss = points[ranking[0]], min_loss
            recent_minima.append(min_loss)
            if cma.should_stop or (
                max_loss - min_loss < self.tolerance
                and max(*recent_minima, max_loss) - min(recent_minima) < self.tolerance
            ):
                break
        return bounds.reflect_into_bounds(best_point), best_loss


def _compute_rule_2_factor(dimension: int, sample_size: int) -> float:
    """Return Preuss's fitted threshold on the ratio of a point's outgoing edge to its median incoming edge."""
    slope = -4.69e-4 * dimension**2 + 0.0263 * dimension + 3.66 / dimension - 0.457
    intercept = 7.51e-4 * dimension**2 - 0.0421 * dimension - 2.26 / dimension + 1.83
    return slope * math.log10(sample_size) + intercept
