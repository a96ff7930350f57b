"""The CEC 2013 and BBOB tasks agree with the values that their benchmarks publish."""

import cocoex
import ioh
import numpy as np
import pytest

import nichebench as nb


@pytest.mark.parametrize("number", range(1, 21))
def test_known_optima_match_published_value_and_count(number):
    task = nb.CEC2013(number)
    points = np.array([optimum.x for optimum in ioh.problem.CEC2013.create(1100 + number, 1, task.size).optima])
    problem, expected = task.problem(1), task.optima
    np.testing.assert_allclose(-problem.losses(points), np.full(expected.number, expected.value), atol=1e-6)
    assert (np.linalg.norm(points[:, None] - points, axis=2) <= expected.radius).sum() == expected.number
    assert -problem.losses(problem.scatter(500, np.random.default_rng(0))).min() < expected.value
    assert not hasattr(problem, "optima")


def test_peak_ratio_counts_each_optimum_once_per_accuracy():
    population = [[0.1], [0.1001], [0.3], [0.502], [0.6]]
    run = nb.run(nb.CrowdingDE(5), nb.CEC2013(2), nb.Budget(traversals=5), start=population)
    assert [nb.PeakRatio(accuracy).of_run(run) for accuracy in (1e-4, 1e-2, (1e-4, 1e-2))] == [0.4, 0.6, 0.5]


def test_peak_ratio_omits_best_value_curve():
    arguments = nb.CrowdingDE(10), nb.CEC2013(4), nb.Budget(steps=3)
    arms = nb.Arm(*arguments, measure=nb.PeakRatio()), nb.Arm(*arguments)
    assert [list(arm.extract_value(range(1), [arm.compute_run(0)]).details) for arm in arms] == [[], ["value"]]


def test_peak_ratio_requires_known_optima():
    with pytest.raises(ValueError, match="are not known"):
        nb.PeakRatio().on(nb.BBOBFunction(1, 2))


@pytest.mark.parametrize(("algorithm", "min_ratio"), [(nb.CrowdingDE(), 0.75), (nb.NEA2(), 1), (nb.HillValley(), 1)])
def test_niching_algorithm_finds_himmelblau_optima(algorithm, min_ratio):
    evaluations = 30_000 if isinstance(algorithm, nb.CrowdingDE) else 5000
    run = nb.run(algorithm, nb.CEC2013(4), nb.Budget(traversals=evaluations))
    assert nb.PeakRatio(1e-2).of_run(run) >= min_ratio


@pytest.mark.parametrize(("function", "size", "instance"), [(1, 2, 1), (8, 10, 3), (21, 5, 7), (24, 20, 2)])
def test_bbob_function_matches_coco(function, size, instance):
    points = np.random.default_rng(0).uniform(-5, 5, (5, size))
    coco_problem, task = cocoex.BareProblem("bbob", function, size, instance), nb.BBOBFunction(function, size, instance)
    np.testing.assert_allclose(task.problem(1).losses(points), [coco_problem(x) for x in points], rtol=1e-9)
    assert task.lowest == pytest.approx(coco_problem.best_value())
