"""Tests of the CMA-ES inside NEA2, with the `cmaes` package as the reference implementation."""

import cmaes
import numpy as np
import pytest

from nichebench.lab.algorithms.cma import CMA


def evaluate_ellipsoid(points):
    dimension = points.shape[1]
    rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(dimension, dimension)))
    return np.square(points @ rotation) @ np.logspace(0, 6, dimension)


def evaluate_linear_slope(points):
    return points[:, 0]


@pytest.mark.parametrize("dimension", [2, 3, 10])
def test_first_update_matches_cmaes_package(dimension):
    """Later updates differ, since the package expresses the step size's path in the basis of a symmetric root."""
    cma = CMA(np.ones(dimension), 0.5)
    reference = cmaes.CMA(np.ones(dimension), 0.5)
    points = cma.ask(np.random.default_rng(dimension))
    losses = evaluate_ellipsoid(points)
    cma.tell(losses.argsort())
    reference.tell(list(zip(points, losses, strict=True)))
    np.testing.assert_allclose(cma.mean, reference.mean)
    np.testing.assert_allclose(cma.covariance, reference._C, atol=1e-7)
    assert cma.sigma == pytest.approx(reference._sigma)


@pytest.mark.parametrize(("dimension", "seed_count"), [(2, 40), (10, 6)])
def test_convergence_rate_matches_cmaes_package(dimension, seed_count):
    """The standard error of the ratio of the generation counts is about 3%."""
    generation_count = reference_generation_count = 0
    for seed in range(seed_count):
        cma = CMA(np.ones(dimension), 0.5)
        rng = np.random.default_rng(seed)
        while (losses := evaluate_ellipsoid(cma.ask(rng))).min() > 1e-9:
            cma.tell(losses.argsort())
            generation_count += 1

        reference = cmaes.CMA(np.ones(dimension), 0.5, seed=seed)
        while True:
            points = np.array([reference.ask() for _ in range(cma.population_size)])
            losses = evaluate_ellipsoid(points)
            if losses.min() <= 1e-9:
                break
            reference.tell(list(zip(points, losses, strict=True)))
            reference_generation_count += 1
    assert generation_count == pytest.approx(reference_generation_count, rel=0.1)


@pytest.mark.parametrize("dimension", [1, 5])
@pytest.mark.parametrize("evaluate", [evaluate_ellipsoid, evaluate_linear_slope], ids=["ellipsoid", "linear slope"])
def test_search_stops_before_numerical_overflow_or_underflow(evaluate, dimension):
    cma = CMA(np.ones(dimension), 0.5)
    rng = np.random.default_rng(0)
    generation_count = 0
    while not cma.should_stop:
        cma.tell(evaluate(cma.ask(rng)).argsort())
        generation_count += 1
        assert generation_count < 1000
    if evaluate is evaluate_ellipsoid:
        assert abs(cma.mean).max() < 1e-10
    else:
        assert -1e6 < cma.mean[0] < -100
