"""Base classes of the niching methods that measure distances between individuals."""

import math
from dataclasses import dataclass, field

import numpy as np

from ... import validation
from .base import Niching
from .distances import Distance, Metric, SearchSpace
from .neighbor_index import NeighborIndex

DEFAULT_RADIUS = 5  # as in Sun 2024
INDIVIDUALS_PER_NICHE = 5  # determines the default radius on a bounded task


@dataclass(frozen=True)
class DistanceNiching(Niching):
    """A niching method with a `distance` setting."""

    distance: Distance = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not callable(self.distance):
            validation.require_choice(
                "distance, unless it is a function f(a, b),", self.distance, ("euclidean", "box", "outputs", None)
            )

    @property
    def metric(self) -> Metric | None:
        """The user's distance function, or None if positions are compared by Euclidean distance."""
        return self.distance if callable(self.distance) else None

    def compute_positions(self, population: np.ndarray, space: SearchSpace, population_size: int) -> np.ndarray:
        """Return the vectors between which `metric`, or else the Euclidean distance, is measured."""
        if self.distance == "outputs":
            return space.outputs(population)
        if self.distance == "box" or (self.distance is None and space.box is not None):
            box = space.require_bounds('distance="box"')
            return box.to_unit_cube(population)
        return population


@dataclass(frozen=True)
class RadiusNiching(DistanceNiching):
    """A niching method whose niches have a `radius`."""

    radius: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.radius is not None:
            validation.require_positive("radius", self.radius)
        elif self.distance is not None:
            raise ValueError(f"distance={self.distance!r} needs a radius in its units, but radius is None")

    def compute_positions(self, population: np.ndarray, space: SearchSpace, population_size: int) -> np.ndarray:
        if self.distance is not None:
            return super().compute_positions(population, space, population_size)
        if self.radius is not None or space.box is None:
            return population
        dimension = population.shape[1]
        niche_count = max(1, population_size / INDIVIDUALS_PER_NICHE)
        unit_cube_radius = math.sqrt(dimension) / (2 * niche_count ** (1 / dimension))  # Deb and Goldberg 1989
        return space.box.to_unit_cube(population) * (DEFAULT_RADIUS / unit_cube_radius)

    def _build_index(self, population: np.ndarray, losses: np.ndarray) -> NeighborIndex:
        return NeighborIndex(population, losses, self.radius or DEFAULT_RADIUS, self.metric)
