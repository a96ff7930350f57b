"""Algorithms on a user's function or task."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nichebench as nb
from nichebench.execution import resources

pytestmark = pytest.mark.filterwarnings("ignore::Warning:nevergrad", "ignore::Warning:cma")
LIBRARY_PAGE = (Path(nb.__file__).parents[1] / "docs/lab/library.md").read_text(encoding="utf-8")
DOCUMENTED_OPTIMIZERS = re.findall(r"`(\w+)`", re.search(r"tests run these optimi[sz]ers:[^.]*", LIBRARY_PAGE)[0])
ALGORITHMS = [
    nb.GA(20),
    nb.GA(20, niching=nb.Sharing(1)),
    *(nb.GA(20, crossover=None, in_place=in_place, mutation_rate=0.3) for in_place in (True, False)),
    nb.ES(5, 20),
    nb.ES(5, 20, plus=False, niching=nb.DynamicSharing(1, 2)),
    nb.OnePlusOneES(),
    nb.SepCMAES(),
    nb.Nevergrad("OnePlusOne"),
]
parametrize_algorithms = pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda algorithm: algorithm.label)


def evaluate_sphere(x):
    return float(np.square(x - 1.2345678912).sum())


def make_recording_task(f, size=3, **settings):
    """Return a task for `f`, and the list to which it appends every evaluated point."""
    points = []
    return nb.Function(lambda x: points.append(x) or f(x), size, **settings), points


@parametrize_algorithms
def test_function_call_count_equals_consumed_traversals(algorithm):
    task, points = make_recording_task(evaluate_sphere)
    run = nb.run(algorithm, task, nb.Budget(traversals=1000))
    assert 970 < len(points) == run.traversals <= 1000
    assert run.population.dtype == np.float64
    assert run.loss == evaluate_sphere(run.best)


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, nb.Nevergrad("RandomSearch"), nb.Nevergrad("CMA")], ids=repr)
def test_search_starts_within_start_range(algorithm):
    task, points = make_recording_task(evaluate_sphere, start=(100, 200))
    nb.run(algorithm, task, nb.Budget(traversals=60))
    assert 100 < np.median(points[0]) < 200


def test_random_search_covers_start_range():
    task, points = make_recording_task(evaluate_sphere, start=(100, 200))
    nb.run(nb.Nevergrad("RandomSearch"), task, nb.Budget(steps=500))
    np.testing.assert_allclose([np.mean(points, axis=0), np.std(points, axis=0)], [[150] * 3, [29] * 3], atol=5)


@pytest.mark.parametrize(
    "algorithm",
    [nb.OnePlusOneES(1), nb.ES(3, 12), nb.SepCMAES(sigma=1), *map(nb.Nevergrad, ("CMA", "SQP", "BFGS"))],
    ids=lambda algorithm: algorithm.label,
)
def test_sphere_is_solved_in_double_precision(algorithm):
    task = nb.Function(lambda x: evaluate_sphere(x - 1000), 3, start=(995, 1005))
    assert nb.run(algorithm, task, nb.Budget(traversals=2500)).curve.min() < 1e-12


def test_peaks_far_from_origin_are_distinguished():
    population = 1e9 + np.array([[0.0], [0.001], [0.01]])
    assert nb.peaks(population, [1, 2, 3], radius=0.005).tolist() == [0, 2]


@pytest.mark.parametrize("f", [lambda x: 1.0, lambda x: x[0]], ids=["constant", "linear"])
@pytest.mark.parametrize("algorithm", [nb.OnePlusOneES(), nb.ES(2, 6, plus=False), nb.SepCMAES(2, 6)], ids=repr)
def test_points_stay_finite_when_step_size_grows_without_bound(algorithm, f):
    task, points = make_recording_task(f, 2)
    assert not nb.run(algorithm, task, nb.Budget(steps=3000)).diverged
    assert np.isfinite(points).all()


@pytest.mark.parametrize("name", DOCUMENTED_OPTIMIZERS)
def test_documented_nevergrad_optimizer_is_reproducible_and_converges(name):
    runs = [nb.run(nb.Nevergrad(name), nb.Function(evaluate_sphere, 2), nb.Budget(steps=300)) for _ in range(2)]
    assert runs[0].loss == runs[1].loss < 0.5


@pytest.mark.parametrize("name", ["Powell", "ChainCMAPowell"])
def test_python_exits_after_function_raises_with_optimizer_thread_running(name):
    code = f"""
import nichebench as nb
calls = iter(range(75))
try:
    nb.run(nb.Nevergrad({name!r}), nb.Function(lambda x: next(calls) + x @ x, 9), nb.Budget(steps=100))
except StopIteration as error:
    saved_error = error
"""
    subprocess.run([sys.executable, "-c", code + "saved_error"], check=True, timeout=120)


@parametrize_algorithms
def test_task_above_memory_limit_raises(algorithm):
    task = nb.Regression(np.eye(3), np.ones(3), hidden=(10**6, 10**6))
    with pytest.raises(ValueError, match=r"too large.*GB"):
        nb.run(algorithm, task, nb.Budget(steps=1))


def test_memory_check_uses_container_limit(monkeypatch):
    monkeypatch.setattr(resources, "get_memory_limit", lambda: 10**8)
    with pytest.raises(ValueError, match=r"population is too large.* 0\.1 GB"):
        nb.run(nb.GA(5000), nb.BBOB(1), nb.Budget(steps=1))


def test_es_rejects_niching_that_overrides_parents():
    class FirstIndividualOnly(nb.Niching):
        def parents(self, population, losses, rng):
            return np.zeros(len(losses), int)

    with pytest.raises(ValueError, match="would ignore its parents"):
        nb.ES(niching=FirstIndividualOnly())


def test_es_uses_scores_of_dynamic_sharing_subclass():
    class WorstFirst(nb.DynamicSharing):
        def scores(self, population, losses):
            return -losses

    run = nb.run(nb.ES(2, 8, niching=WorstFirst()), nb.Function(evaluate_sphere, 2), nb.Budget(steps=9))
    assert run.loss > run.curve[0]


class ParallelHillClimber(nb.AskTell):
    """Eight (1+1) searches. With `replaces_population`, `tell` replaces all individuals by unevaluated ones."""

    def __init__(self, replaces_population):
        self.replaces_population = replaces_population

    def begin(self, objective, rng):
        self.rng = rng
        self.population = rng.normal(size=(8, objective.size))
        self.losses = np.full(8, np.inf)

    def ask(self):
        if self.replaces_population:
            return self.population.copy()
        return self.population + self.rng.normal(0, 0.1, self.population.shape)

    def tell(self, candidates, losses):
        is_improved = losses < self.losses
        self.population[is_improved] = candidates[is_improved]
        self.losses[is_improved] = losses[is_improved]
        if self.replaces_population:
            self.population = candidates + self.rng.normal(size=candidates.shape)


@pytest.mark.parametrize(
    "task", [nb.Function(evaluate_sphere, 2), nb.BBOB(1, samples=50, hidden=(2,))], ids=["function", "network"]
)
@pytest.mark.parametrize("replaces_population", [False, True])
def test_ask_tell_run_retains_evaluated_population(task, replaces_population):
    run = nb.run(ParallelHillClimber(replaces_population), task, nb.Budget(steps=20))
    max_population_size = 9 if replaces_population else 8  # the best candidate may be an extra individual
    assert 8 <= len(np.unique(run.population, axis=0)) <= max_population_size
    np.testing.assert_array_equal(run.losses, task.problem(1).losses(run.population))
    assert run.loss == run.curve.min()
    assert run.traversals == 20 * 8 * run.samples


class ShiftedSphereProblem(nb.Problem):
    size = 2

    def __init__(self, center):
        self.center = center

    def losses(self, population):
        return np.where(population[:, 0] < 0, np.nan, np.square(population - self.center).sum(axis=1))

    def initial(self, rng):
        return rng.uniform(0, 1, self.size)


class ShiftedSphereTask(nb.Task):
    def problem(self, seed):
        return ShiftedSphereProblem(seed)


@parametrize_algorithms
def test_user_task_needs_only_public_types(algorithm):
    run = nb.run(algorithm, ShiftedSphereTask(), nb.Budget(steps=60), seed=3)
    assert run.loss == pytest.approx(np.square(run.best - 3).sum())
    assert run.curve[-1] < run.curve[np.isfinite(run.curve)][0]
