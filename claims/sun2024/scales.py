"""The sizes at which the thesis's experiments run. Findings at one scale share their runs."""

from typing import NamedTuple

import pytest


class Scale(NamedTuple):
    samples: int
    population_fraction: float  # of the GA's 1,000 individuals, and of GA_SGD's 200
    long_ga_generations: int
    ga_sgd_generations: int
    test_sets: int
    black_box_steps: dict[int, int]  # for each length in Figs. 5 to 7

    @property
    def epoch_fraction(self):
        """Return the fraction of the thesis's epochs that gives SGD as many traversals as GA_SGD."""
        return self.population_fraction * self.ga_sgd_generations / 100


# Below 1,024 samples the network takes the dense kernel, so a run is no faster.
SCALES = {
    "small": Scale(1024, 0.2, 150, 50, 20, {10_000: 1000, 5000: 1000, 3000: 300, 500: 100}),
    "medium": Scale(1024, 0.5, 150, 50, 20, {10_000: 5000, 5000: 5000, 3000: 300, 500: 100}),
    "paper": Scale(5000, 1, 400, 100, 100, {steps: steps for steps in (10_000, 5000, 3000, 500)}),
}

medium_scale = pytest.mark.scale("medium")
