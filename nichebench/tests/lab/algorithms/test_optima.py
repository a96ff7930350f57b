"""Tests of `nb.optima`, on functions whose optima are known in closed form."""

from itertools import product

import numpy as np
import pytest

import nichebench as nb
from nichebench.lab.niching.nearest_better import find_nearest_better

HIMMELBLAU_MINIMA = [(3, 2), (-2.805118, 3.131313), (-3.779310, -3.283186), (3.584428, -1.848127)]


def evaluate_himmelblau(x):
    return (x[0] ** 2 + x[1] - 11) ** 2 + (x[0] + x[1] ** 2 - 7) ** 2


def find_optima(function, dimension=2, evaluation_count=10_000, seed=1, bounds=(-6, 6), **task_options):
    task = nb.Function(function, dimension, bounds=bounds, **task_options)
    return nb.optima(task, nb.Budget(traversals=evaluation_count), seed)


def assert_optima_match(optima, expected_points, tolerance=1e-3):
    distances = np.linalg.norm(optima.points[:, None] - np.array(expected_points), axis=2)
    assert len(optima) == len(expected_points)
    assert distances.min(axis=0).max() < tolerance


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "transform",
    [lambda value: value, lambda value: value + 1e5, lambda value: value * 1e-20, lambda value: np.exp(2 * value**0.5)],
    ids=["identity", "shifted", "scaled", "exponential"],
)
def test_each_optimum_is_found_once_under_monotonic_transforms(transform, seed):
    assert_optima_match(find_optima(lambda x: transform(evaluate_himmelblau(x)), seed=seed), HIMMELBLAU_MINIMA)


def test_optima_are_invariant_to_variable_scaling():
    scales = np.array([1e-6, 1e6])
    optima = find_optima(lambda x: evaluate_himmelblau(x / scales), bounds=(-6 * scales, 6 * scales))
    np.testing.assert_allclose(sorted((optima.points / scales).tolist()), sorted(HIMMELBLAU_MINIMA), atol=1e-3)


def test_local_optima_are_included_and_sorted_by_value():
    optima = find_optima(
        lambda x: (x**4 - 16 * x**2 + 5 * x).sum() / 2, dimension=3, evaluation_count=30_000, bounds=(-5, 5)
    )
    assert_optima_match(optima, list(product((-2.903534, 2.746803), repeat=3)))
    assert (np.diff(optima.values) >= 0).all()
    assert optima.refined.all()


def test_maxima_in_corners_are_found_with_unnegated_values():
    optima = find_optima(lambda x: np.square(x).sum(), bounds=(-1, 2), maximize=True)
    assert_optima_match(optima, list(product((-1, 2), repeat=2)))
    np.testing.assert_allclose(optima.values, [8, 5, 5, 2], rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_plateau_between_basins_is_not_an_optimum(seed):
    def evaluate_two_gaussians(x):
        return -np.exp(-np.square(x - 3).sum()) - np.exp(-np.square(x + 9).sum()) / 2

    assert_optima_match(find_optima(evaluate_two_gaussians, bounds=(-30, 30), seed=seed), [(3, 3), (-9, -9)])


def test_constant_function_has_one_optimum():
    assert len(find_optima(lambda x: 1.0, evaluation_count=2000)) == 1


def test_noise_adds_no_spurious_optima():
    optima = find_optima(lambda x, rng: evaluate_himmelblau(x) + rng.normal(), evaluation_count=15_000, noisy=True)
    assert_optima_match(optima, HIMMELBLAU_MINIMA, tolerance=0.3)


def test_optima_are_found_when_function_is_nan_almost_everywhere():
    def evaluate_in_small_domain(x):
        return evaluate_himmelblau(x) if 2.5 < x[0] < 4 and abs(x[1]) < 2.5 else np.nan

    optima = find_optima(evaluate_in_small_domain, bounds=(-20, 20))
    assert_optima_match(optima, [HIMMELBLAU_MINIMA[0], HIMMELBLAU_MINIMA[3]])


def test_small_budget_returns_best_point_as_unrefined():
    values = []

    def evaluate_and_record(x):
        values.append(evaluate_himmelblau(x))
        return values[-1]

    optima = find_optima(evaluate_and_record, evaluation_count=60)
    assert len(values) <= 60
    assert optima.values.tolist() == [min(values)]
    assert optima.refined.tolist() == [False]
    assert "unrefined" in repr(optima)


def test_task_without_bounds_is_rejected():
    with pytest.raises(ValueError, match="needs a task with bounds"):
        nb.optima(nb.Function(evaluate_himmelblau, 2))


def test_function_without_finite_values_is_rejected():
    with pytest.raises(ValueError, match="no finite value"):
        find_optima(lambda x: np.nan, evaluation_count=1000)


def test_plot_of_two_variables_shows_contours_and_optima():
    optima = find_optima(evaluate_himmelblau, bounds=([-6, -4], [6, 4]))
    contour, markers = optima.plot(resolution=5).data
    assert contour.z[1][4] == evaluate_himmelblau([contour.x[4], contour.y[1]])
    np.testing.assert_array_equal(np.column_stack([markers.x, markers.y]), optima.points)


def test_plot_of_one_variable_shows_line_and_optima():
    optima = find_optima(lambda x: np.sin(x), dimension=1, evaluation_count=3000, maximize=True)
    line, markers = optima.plot(resolution=5).data
    np.testing.assert_allclose(line.y, np.sin(line.x))
    np.testing.assert_allclose(markers.y, [1, 1, np.sin(6)], atol=1e-5)


def test_plot_rejects_three_variables():
    with pytest.raises(ValueError, match="has 3"):
        find_optima(lambda x: x.sum(), dimension=3, evaluation_count=500).plot()


@pytest.mark.parametrize(("point_count", "dimension"), [(50, 2), (3000, 2), (1500, 8)])
def test_nearest_better_distances_match_brute_force(point_count, dimension):
    points = np.random.default_rng(0).random((point_count, dimension))
    _, distances = find_nearest_better(points, np.arange(point_count), 2)
    for index in range(0, point_count, 7):
        expected = [*np.sort(np.linalg.norm(points[:index] - points[index], axis=1)), np.inf, np.inf][:2]
        np.testing.assert_allclose(distances[index], expected)
