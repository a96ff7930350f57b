"""Algorithms on bounded, maximized and noisy functions, and the genetic operators."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import pytest

import nichebench as nb
from nichebench.lab.algorithms.budget_counter import BudgetCounter
from nichebench.lab.algorithms.objective import Objective

pytestmark = pytest.mark.filterwarnings("ignore::Warning:nevergrad", "ignore::Warning:cma")
NICHINGS = [nb.Sharing(), nb.DynamicSharing(), nb.Clearing(), nb.Crowding()]
ALGORITHMS = [
    *(nb.GA(20, niching=niching) for niching in (None, *NICHINGS)),
    nb.GA(21, crossover=nb.Blend(), mutation=nb.Gaussian(), selection=nb.Tournament(), replacement=nb.Generational()),
    nb.GA(20, crossover=None, mutation_rate=0.5, mutation_width=3),
    nb.ES(5, 20),
    nb.OnePlusOneES(),
    nb.SepCMAES(),
    nb.Nevergrad("OnePlusOne"),
    nb.CrowdingDE(20),
    nb.NEA2(),
    nb.HillValley(),
]
parametrize_algorithms = pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda algorithm: algorithm.label)
parametrize_nichings = pytest.mark.parametrize("niching", NICHINGS, ids=lambda niching: type(niching).__name__)
DEB_PEAK_RATIO = nb.PeakRatio(1e-2, value=1, number=5, radius=0.05)


def evaluate_deb_function(x):
    return np.sin(5 * np.pi * x[:, 0]) ** 6


@parametrize_algorithms
def test_search_maximizes_and_evaluates_only_within_bounds(algorithm):
    points = []
    low, high = np.array([10, -1e-3]), np.array([20, 1e-3])
    task = nb.Function(lambda x: points.append(x) or x[0], 2, bounds=(low, high), maximize=True)
    run = nb.run(algorithm, task, nb.Budget(traversals=2000))
    assert ((low <= [*points, *run.population]) & ([*points, *run.population] <= high)).all()
    assert 19.5 < run.loss == run.best[0] == run.losses.max()


@parametrize_algorithms
def test_noisy_run_is_bit_identical_on_executor(algorithm):
    task = nb.Function(lambda x, rng: np.square(x).sum() + rng.normal(), 2, bounds=(-5, 5), noisy=True)
    serial_run = nb.run(algorithm, task, nb.Budget(traversals=400))
    with ThreadPoolExecutor(2) as executor:
        parallel_run = nb.run(algorithm, task, nb.Budget(traversals=400), executor=executor)
    np.testing.assert_array_equal(serial_run.curve, parallel_run.curve)


@parametrize_algorithms
def test_search_continues_after_initial_nan_values(algorithm):
    call_counter = count()
    task = nb.Function(lambda x: np.nan if next(call_counter) < 300 else x.sum(), 2, bounds=(0, 1))
    assert np.isfinite(nb.run(algorithm, task, nb.Budget(traversals=2000)).loss)


def test_noisy_result_is_reevaluated():
    task = nb.Function(lambda x, rng: rng.normal(), 2, bounds=(-5, 5), noisy=True)
    run = nb.run(nb.GA(20), task, nb.Budget(traversals=2000))
    assert run.losses.min() < -2.5
    assert abs(run.loss) < 0.4
    assert run.traversals <= 2000


@parametrize_nichings
@pytest.mark.parametrize("seed", range(3))
def test_niching_retains_all_five_maxima_of_deb_function(niching, seed):
    task = nb.Function(evaluate_deb_function, 1, bounds=(0, 1), maximize=True, vectorized=True)
    assert DEB_PEAK_RATIO.of_run(nb.run(nb.GA(niching=niching), task, nb.Budget(steps=100), seed)) == 1


@parametrize_nichings
def test_niching_is_invariant_to_offset_and_scale(niching):
    def compute_final_population(transform, width):
        task = nb.Function(
            lambda x: transform(evaluate_deb_function(x / width)), 1, bounds=(0, width), maximize=True, vectorized=True
        )
        return nb.run(nb.GA(40, niching=niching), task, nb.Budget(steps=15)).population / width

    np.testing.assert_array_equal(
        compute_final_population(lambda values: values, width=1),
        compute_final_population(lambda values: 8 * values, width=1024),
    )
    np.testing.assert_array_equal(
        compute_final_population(lambda values: (values * 2**20).round(), width=1),
        compute_final_population(lambda values: (values * 2**20).round() - 1e7, width=1),
    )


def test_user_distance_determines_neighbors():
    population, losses = np.array([[0.05], [0.95], [0.5]]), np.ones(3)
    circular_sharing = nb.Sharing(0.2, distance=lambda a, b: min(abs(a - b)[0], 1 - abs(a - b)[0]))
    np.testing.assert_allclose(circular_sharing.counts(population, losses), [1.5, 1.5, 1])


def test_user_mutation_is_applied_and_its_result_validated():
    class HalvingMutation(nb.Mutation):
        def mutate(self, children, objective, rng):
            return children / 2

    class NoReturnMutation(nb.Mutation):
        def mutate(self, children, objective, rng):
            children /= 2

    task = nb.Function(lambda x: abs(x).sum(), 2, bounds=(-1, 1))
    assert nb.run(nb.GA(10, crossover=None, mutation=HalvingMutation()), task, nb.Budget(steps=40)).loss < 1e-9
    with pytest.raises(ValueError, match=r"NoReturnMutation.mutate must return the shape \(10, 2\)"):
        nb.run(nb.GA(10, mutation=NoReturnMutation()), task, nb.Budget(steps=1))


def make_objective(task):
    return Objective(task.problem(1), BudgetCounter(np.inf))


def test_sbx_preserves_parent_mean_and_matches_spread_distribution():
    first, second = np.zeros((20_000, 1)), np.ones((20_000, 1))
    objective = make_objective(nb.Function(sum, 1))
    offspring_a, offspring_b = nb.SBX(2, rate=1).cross(first, second, objective, np.random.default_rng(0))
    np.testing.assert_allclose(offspring_a + offspring_b, 1)
    for spread, expected_fraction in ((0.5, 0.5 * 0.5**3), (1, 0.5), (2, 1 - 0.5 / 2**3)):
        assert np.mean(abs(offspring_a - offspring_b) <= spread) == pytest.approx(expected_fraction, abs=0.01)


class TestOperatorsForNetworks:
    task = nb.BBOB(1, samples=50, hidden=(6, 4))

    @pytest.fixture
    def objective(self):
        return make_objective(self.task)

    @pytest.fixture
    def population(self, objective):
        return objective.first_population(200, "task", np.random.default_rng(0))

    def test_gradient_sbx_steps_against_each_parent_gradient(self, objective, population):
        offspring = nb.GradientSBX(rate=1).cross(
            population[:100], population[100:], objective, np.random.default_rng(1)
        )
        assert objective.budget_counter.spent == 200 * 2 * 50
        steps = np.concatenate(offspring) - population
        gradients = objective.gradients(population)
        assert (steps * gradients <= 0).all()
        assert np.mean(steps[gradients != 0] != 0) > 0.99

    def test_one_kernel_changes_exactly_one_unit(self, objective, population):
        changed = nb.OneKernel(rate=1).mutate(population.copy(), objective, np.random.default_rng(1)) != population
        units = objective.units("node")
        assert all((row == (units == units[row.argmax()])).all() for row in changed)

    def test_zeroing_zeroes_fraction_given_by_rate(self, objective, population):
        mutants = nb.Zeroing(0.1).mutate(population.copy(), objective, np.random.default_rng(1))
        assert not mutants[mutants != population].any()
        assert np.mean(mutants == 0) == pytest.approx(0.1, abs=0.01)

    def test_assisted_backprop_trains_half_and_evaluates_all(self):
        run = nb.run(nb.AssistedBackprop(10, epochs=3), self.task, nb.Budget(steps=1))
        assert run.traversals == (10 + 5 * 3 * 2 + 10) * 50

    def test_genetically_trained_epoch_count_evolves(self):
        run = nb.run(nb.GeneticallyTrained(most_epochs=9, optimizer=nb.SGD(1e-4)), self.task, nb.Budget(steps=15))
        assert run.traces["epochs"][-1] > run.traces["epochs"][1]

    def test_hybrid_rejects_crowding(self):
        with pytest.raises(ValueError, match="chooses its parents and survivors itself"):
            nb.AssistedBackprop(niching=nb.Crowding())


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"bounds": (1, 0)}, "low is above its high"),
        ({"bounds": (0, np.inf)}, "finite"),
        ({"bounds": [(0, 1), (2, 3)]}, "could be"),
        ({"bounds": (0, 1), "start": (0, 2)}, "within the bounds"),
    ],
)
def test_invalid_bounds_raise(settings, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        nb.Function(sum, 2, **settings)
