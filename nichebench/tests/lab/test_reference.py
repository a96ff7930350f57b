"""Compares final losses at the thesis's settings on F3 with the ranges of an independent implementation's runs."""

import numpy as np
import pytest

import nichebench as nb

pytestmark = pytest.mark.slow
RAW = nb.BBOB(3, standardize=False)
STANDARDIZED = nb.BBOB(3)
SHARING = nb.Sharing(5)
CASES = {
    "GA, raw": (nb.GA(), RAW, 400, 430.62, 659.36),
    "GA + sharing, raw": (nb.GA(niching=SHARING), RAW, 400, 279.78, 541.39),
    "GA": (nb.GA(), STANDARDIZED, 400, 214.09, 299.11),
    "GA + sharing": (nb.GA(niching=SHARING), STANDARDIZED, 400, 207.3, 328.05),
    "GA + dynamic": (nb.GA(niching=nb.DynamicSharing(5, 50)), STANDARDIZED, 400, 180.82, 289.09),
    "GA, layer": (nb.GA(crossover="layer"), STANDARDIZED, 100, 1327.2, 4407.3),
    "GA, no crossover": (nb.GA(crossover=None), STANDARDIZED, 100, 779.46, 2990.9),
    "GA_SGD": (nb.GASGD(), STANDARDIZED, 100, 96.107, 101.8),
    "GA_SGD + sharing": (nb.GASGD(niching=SHARING), STANDARDIZED, 100, 87.755, 105.56),
    "GA_SGD + sharing, as written": (nb.GASGD(niching=SHARING, in_place=False), STANDARDIZED, 100, 127.2, 163.8),
    "SGD": (nb.SGD(), STANDARDIZED, 50_000, 86.96, 100.81),
    "ES": (nb.ES(), RAW, 500, 3850.6, 14368),
}


@pytest.mark.parametrize(("algorithm", "task", "steps", "min_loss", "max_loss"), CASES.values(), ids=CASES)
def test_median_loss_of_five_runs_is_within_reference_range(algorithm, task, steps, min_loss, max_loss):
    median = np.median([nb.run(algorithm, task, nb.Budget(steps=steps), seed, threads=1).loss for seed in range(1, 6)])
    print(f"median {median:.5g}, range {min_loss} to {max_loss}")
    assert min_loss <= median <= max_loss
