"""The built-in algorithms on networks: conformance, budgets, breeding, validation and convergence rates."""

import gc
import math
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from cmaes import SepCMA
from hypothesis import given, settings
from hypothesis import strategies as st

import nichebench as nb
from nichebench.lab.algorithms.budget_counter import BudgetCounter, OutOfBudget
from nichebench.lab.algorithms.objective import Objective
from nichebench.lab.algorithms.operators.crossover import cross_pairs
from nichebench.testing import AlgorithmSuite

SMALL_TASK = nb.BBOB(3, samples=100, hidden=(5, 3))
NICHINGS = [None, nb.Sharing(2), nb.DynamicSharing(2, 3), nb.Clearing(2), nb.Crowding()]
ALGORITHMS = [
    *(nb.GA(20, niching=niching) for niching in NICHINGS),
    *(nb.GA(20, crossover=unit) for unit in ("node", "layer")),
    *(nb.GA(20, crossover=None, in_place=in_place, mutation_rate=0.3) for in_place in (True, False)),
    *(nb.GASGD(9, niching=niching) for niching in NICHINGS),
    nb.GASGD(9, in_place=False),
    nb.GASGD.preset("crowding-adam"),
    nb.GASGD(9, optimizer=nb.Adam(1e-3), mutation_rate=0.2),
    *(nb.ES(3, 10, niching=niching) for niching in NICHINGS[:-1]),
    nb.ES(3, 10, plus=False),
    *(
        hybrid(5, niching=niching)
        for hybrid in (nb.AssistedBackprop, nb.GeneticallyTrained)
        for niching in NICHINGS[:2]
    ),
    nb.GA(9, crossover=nb.GradientSBX(), selection=nb.Tournament(), mutation=nb.Gaussian()),
    nb.GASGD(9, niching=nb.Sharing(1, distance="outputs")),
    nb.CrowdingDE(10),
    nb.SGD(),
    nb.SGD(batch_size=None),
    nb.Adam(1e-2),
    nb.OnePlusOneES(),
    nb.SepCMAES(),
    *(nb.Nevergrad(name) for name in ("OnePlusOne", "NGOpt", "CMA", "TwoPointsDE", "TBPSA", "RandomSearch")),
    nb.BatchWise(nb.Adam(0.1, None), batch_size=50),
    *(
        nb.BatchWise(inner, batch_size=50, evaluations=30)
        for inner in (nb.OnePlusOneES(), nb.ES(3, 10), nb.GA(10), nb.SepCMAES())
    ),
    nb.BatchWise(nb.Nevergrad("OnePlusOne"), batch_size=50, evaluations=5),
]


class TestEveryAlgorithm(AlgorithmSuite):
    @pytest.fixture(params=ALGORITHMS, ids=lambda algorithm: algorithm.label)
    def algorithm(self, request):
        return request.param

    @pytest.mark.parametrize("budget", [nb.Budget(steps=3), nb.Budget(traversals=100_000)], ids=["steps", "traversals"])
    def test_run_frees_its_problem_without_garbage_collection(self, algorithm, budget, monkeypatch, request):
        nb.run(algorithm, SMALL_TASK, budget)  # compilation creates reference cycles, so exclude it
        references = []
        original_init = Objective.__init__

        def record_init(objective, problem, *args, **kwargs):
            references.extend(map(weakref.ref, (objective, problem)))
            original_init(objective, problem, *args, **kwargs)

        monkeypatch.setattr(Objective, "__init__", record_init)
        request.addfinalizer(gc.enable)
        gc.disable()
        nb.run(algorithm, SMALL_TASK, budget)
        assert {reference() for reference in references} == {None}


@given(st.integers(1, 15), st.sampled_from(["param", "node", "layer"]), st.integers(0, 1000))
def test_uniform_crossover_preserves_genes_of_each_pair_and_splits_no_unit(count, kind, seed):
    rng = np.random.default_rng(seed)
    network = nb.MLP(2, 7, 4, 1)
    population = rng.permutation(6 * network.size).reshape(6, -1).astype("f4")
    parents = rng.integers(6, size=count)
    units = network.get_unit_indices(kind)
    offspring, clone_sources = cross_pairs(
        kind, population, parents, SimpleNamespace(units=network.get_unit_indices), rng
    )
    for i in range(0, count, 2):
        np.testing.assert_array_equal(
            np.sort(offspring[i : i + 2], axis=0), np.sort(population[parents[i : i + 2]], axis=0)
        )
    for individual, parent, clone_source in zip(offspring, parents, clone_sources, strict=True):
        is_inherited = individual == population[parent]
        assert all(len(set(is_inherited[units == unit])) == 1 for unit in set(units))
        assert [*np.flatnonzero((population == individual).all(axis=1)), -1][0] == clone_source


def test_uniform_crossover_swaps_each_unit_with_probability_one_half():
    population = np.array([[0] * 50, [1] * 50], "f4")
    parents = np.tile([0, 1], 2000)
    objective = SimpleNamespace(units=lambda _: np.arange(50))
    swapped = cross_pairs("param", population, parents, objective, np.random.default_rng(0))[0][::2]
    np.testing.assert_allclose(swapped.mean(axis=0), 0.5, atol=0.04)
    assert swapped.sum(axis=1).var() == pytest.approx(12.5, rel=0.1)


def test_units_follow_torch_parameter_order():
    network = nb.MLP(2, 2, 1)
    assert network.get_unit_indices("node").tolist() == [0, 0, 1, 1, 0, 1, 2, 2, 2]
    assert network.get_unit_indices("layer").tolist() == [0] * 6 + [1] * 3
    assert [len(set(nb.MLP(2, 50, 20, 1).get_unit_indices(kind))) for kind in ("param", "node", "layer")] == [
        1191,
        71,
        3,
    ]


@given(st.integers(1, 30), st.sampled_from(["param", "node", "layer"]), st.floats(0, 1), st.integers(0, 1000))
def test_best_loss_never_increases_without_niching(population, crossover, rate, seed):
    run = nb.run(nb.GA(population, crossover=crossover, mutation_rate=rate), SMALL_TASK, nb.Budget(steps=10), seed)
    assert (np.diff(run.curve) <= 0).all()
    assert run.population.shape == (population, 37)
    assert run.loss == run.curve[-1]


@given(st.sampled_from(ALGORITHMS), st.integers(1, 20_000), st.sampled_from(["sample", "batch"]))
@settings(max_examples=120)
def test_traversal_budget_is_never_exceeded(algorithm, traversals, counting):
    try:
        run = nb.run(algorithm, SMALL_TASK, nb.Budget(traversals=traversals, counting=counting))
    except ValueError as error:
        assert "budget" in str(error)  # noqa: PT017
        assert traversals < 2000
    else:
        assert (run.traversals if counting == "sample" else run.traversals_by_batch) <= traversals


@pytest.mark.parametrize(
    ("algorithm", "initial_cost", "by_sample", "by_batch"),
    [
        (nb.GA(), 5_000_000, 5_000_000, 5_000_000),
        (nb.GA(crossover=None), 5_000_000, 5_000_000, 5_000_000),
        (nb.GASGD(), 1_000_000, 5_000_000, 3_031_600),
        (nb.GASGD(in_place=False), 1_000_000, 5_000_000, 3_031_600),
        (nb.SGD(), 0, 10_000, 5079),
        (nb.SGD(batch_size=None), 0, 10_000, 5001),
        (nb.ES(), 75_000, 1_500_000, 1_500_000),
        (nb.Nevergrad("OnePlusOne"), 0, 5000, 5000),
        (nb.BatchWise(nb.ES(5, 25), evaluations=50), 5 * 128, 50 * 128, 50 * 128),
    ],
)
def test_traversal_counts_match_thesis(algorithm, initial_cost, by_sample, by_batch):
    run = nb.run(algorithm, nb.BBOB(3), nb.Budget(steps=2))
    assert (run.traversals, run.traversals_by_batch) == (initial_cost + 2 * by_sample, initial_cost + 2 * by_batch)


def test_traversal_budget_ends_run_at_last_complete_step():
    truncated_run = nb.run(nb.GASGD(10), SMALL_TASK, nb.Budget(traversals=1000 + 3 * 5000 + 4999))
    np.testing.assert_array_equal(
        truncated_run.population, nb.run(nb.GASGD(10), SMALL_TASK, nb.Budget(steps=3)).population
    )
    assert truncated_run.traversals == 16_000


def test_budget_below_initial_population_cost_raises():
    with pytest.raises(ValueError, match=r"budget of 999 .* costs 1,000"):
        nb.run(nb.GA(10), SMALL_TASK, nb.Budget(traversals=999))


def test_out_of_budget_reports_cost_and_consumes_nothing():
    objective = Objective(SMALL_TASK.problem(1), BudgetCounter(250))
    with pytest.raises(OutOfBudget, match="costs 300 traversals, but the remaining budget is 250") as error:
        objective.evaluate(np.zeros((3, objective.size), objective.dtype))
    assert error.value.cost == 300
    assert error.value.counter is objective.budget_counter
    assert objective.budget_counter.spent == 0


def test_run_at_step_equals_shorter_run():
    long_run = nb.run(nb.Adam(), SMALL_TASK, nb.Budget(steps=9, keep=(4,)))
    short_run = nb.run(nb.Adam(), SMALL_TASK, nb.Budget(steps=4))
    np.testing.assert_array_equal(long_run.at(4).curve, short_run.curve)
    assert long_run.at(4).loss == short_run.loss
    with pytest.raises(ValueError, match="keep"):
        _ = long_run.at(5).loss


def breed_once(algorithm, parents):
    """Return the initial state, that state after breeding from `parents`, and the offspring."""
    objective = nb.Objective(SMALL_TASK.problem(1), BudgetCounter(math.inf))
    rng = np.random.default_rng(0)
    initial = algorithm.start(objective, rng)
    return initial, *algorithm.with_defaults(has_bounds=False)._breed(initial, np.array(parents), objective, rng)


def test_in_place_ga_sgd_trains_individual_once_for_all_its_selections():
    optimizer = nb.SGD(1e-5, batch_size=None)
    initial, old, offspring = breed_once(nb.GASGD(4, crossover=None, optimizer=optimizer), [2, 2, 0, 2])
    expected = initial.population[[0, 2]]
    SMALL_TASK.problem(1).train(expected, np.array([2, 6]), optimizer.training, np.zeros(2, "u8"), None)
    np.testing.assert_array_equal(offspring.population, expected[[1, 1, 0, 1]])
    np.testing.assert_array_equal(
        old.population, [expected[0], initial.population[1], expected[1], initial.population[3]]
    )
    assert old.losses[2] < initial.losses[2]


def test_out_of_place_ga_sgd_trains_each_copy_independently():
    initial, old, offspring = breed_once(nb.GASGD(4, crossover=None, in_place=False), [2, 2, 0, 2])
    np.testing.assert_array_equal(old.population, initial.population)
    assert len(np.unique(offspring.population, axis=0)) == 4
    assert (offspring.losses < initial.losses[[2, 2, 0, 2]]).all()


def test_in_place_mutation_accumulates_in_selected_individual():
    initial, old, offspring = breed_once(nb.GA(9, crossover=None, mutation_rate=1), [1] * 9)
    np.testing.assert_array_equal(offspring.population, old.population[[1] * 9])
    assert np.abs(old.population[1] - initial.population[1]).max() > 0.1


def test_out_of_place_mutation_changes_one_copy():
    initial, old, offspring = breed_once(nb.GA(9, crossover=None, mutation_rate=1, in_place=False), [1] * 9)
    np.testing.assert_array_equal(old.population, initial.population)
    assert 0.09 < np.abs(offspring.population - initial.population[1]).max() <= 0.1 + 1e-6


def test_divergence_ends_run_and_is_recorded():
    run = nb.run(nb.SGD(lr=10), SMALL_TASK, nb.Budget(steps=500))
    assert run.diverged
    assert run.steps < 20
    assert run.loss == math.inf


def test_individual_with_non_finite_loss_is_never_best():
    task = nb.Function(lambda x: np.nan if x[0] < 0 else -np.inf if x[0] > 4 else x[0] - 1, 2)
    run = nb.run(nb.GA(30), task, nb.Budget(steps=20))
    assert -1 <= run.loss < 0
    assert run.best[0] >= 0


EDGE_VALUES = st.sampled_from([0, 1, 2, 3, 25, -1, 2.5, 1e-9, math.nan, math.inf, None, "7", True, np.int64(4)])
COMMON_SETTINGS = {
    "niching": st.sampled_from([*NICHINGS, "sharing", nb.Sharing]),
    "init": st.sampled_from(["random", "task", "zeros", 0]),
}
GENETIC_SETTINGS = COMMON_SETTINGS | {
    "crossover": st.sampled_from(["param", "node", "layer", None, "none", "gene"]),
    "in_place": EDGE_VALUES,
}
GENETIC_SETTINGS |= {"mutation_rate": EDGE_VALUES, "mutation_width": EDGE_VALUES}
CONSTRUCTORS = [
    (nb.GA, {"population": EDGE_VALUES}, GENETIC_SETTINGS),
    (
        nb.GASGD,
        {"population": EDGE_VALUES},
        GENETIC_SETTINGS | {"epochs": EDGE_VALUES, "optimizer": st.sampled_from([nb.Adam(), "adam"])},
    ),
    (
        nb.ES,
        {"parents": EDGE_VALUES},
        COMMON_SETTINGS | {"offspring": EDGE_VALUES, "sigma": EDGE_VALUES, "plus": EDGE_VALUES},
    ),
    (nb.SepCMAES, {}, {"parents": EDGE_VALUES, "offspring": EDGE_VALUES, "sigma": EDGE_VALUES}),
    (nb.OnePlusOneES, {}, {"sigma": EDGE_VALUES, "init": COMMON_SETTINGS["init"]}),
    (nb.SGD, {}, {"lr": EDGE_VALUES, "batch_size": EDGE_VALUES}),
    (nb.Adam, {}, {"lr": EDGE_VALUES, "batch_size": EDGE_VALUES}),
    (nb.Nevergrad, {"name": st.sampled_from(["OnePlusOne", "oneplusone", "", 3])}, {}),
    (
        nb.BatchWise,
        {"algorithm": st.sampled_from([*ALGORITHMS[:-6], nb.GA]), "batch_size": EDGE_VALUES},
        {"evaluations": EDGE_VALUES},
    ),
]


@pytest.mark.parametrize(
    ("algorithm_class", "required", "optional"), CONSTRUCTORS, ids=[entry[0].__name__ for entry in CONSTRUCTORS]
)
@given(data=st.data())
@settings(max_examples=150)
def test_edge_case_settings_run_or_raise_with_parameter_name(algorithm_class, required, optional, data):
    optional_names = data.draw(st.lists(st.sampled_from(sorted(optional)), max_size=2)) if optional else []
    arguments = data.draw(st.fixed_dictionaries(required | {name: optional[name] for name in optional_names}))
    try:
        run = nb.run(algorithm_class(**arguments), SMALL_TASK, nb.Budget(steps=3))
    except (TypeError, ValueError) as error:
        assert str(error).startswith((*required, *optional)), error  # noqa: PT017
    else:
        assert run.steps == 3 or run.diverged
        assert len(run.population) == (arguments.get("population") or len(run.population))


def test_population_above_memory_limit_raises_before_allocation():
    with pytest.raises(ValueError, match="population is too large"):
        nb.run(nb.GA(10**10), nb.BBOB(3), nb.Budget(steps=1))


def make_quadratic_task(size, condition=1.0):
    scales = condition ** np.linspace(0, 1, size)
    return nb.Function(lambda points: (scales * points**2).sum(axis=1), size, start=(1, 1), vectorized=True)


def measure_progress_rate(algorithm, size, steps):
    """Return Beyer's normalized rate on the sphere: the decrease in log distance per step, times the dimension."""
    curves = [nb.run(algorithm, make_quadratic_task(size), nb.Budget(steps=steps), seed).curve for seed in range(5)]
    return np.mean([np.log(curve[steps // 4] / curve[-1]) / 2 for curve in curves]) / (steps - steps // 4) * size


def test_one_plus_one_es_approaches_optimal_progress_rate_on_sphere():
    assert 0.75 * 0.202 < measure_progress_rate(nb.OnePlusOneES(0.1), size=50, steps=4000) < 1.05 * 0.202


@pytest.mark.parametrize("plus", [False, True])
def test_self_adaptive_es_approaches_optimal_progress_rate_on_sphere(plus):
    optimal_rate = 1.5388**2 / 2  # c(1, 10)² / 2
    rate = measure_progress_rate(nb.ES(1, 10, plus=plus, sigma=0.1, init="task"), size=50, steps=1000)
    assert 0.6 * optimal_rate < rate < 1.1 * optimal_rate


@pytest.mark.parametrize("niching", [None, nb.Sharing(5), nb.Sharing(100), nb.DynamicSharing(60, 3)], ids=repr)
def test_evaluation_cutoff_does_not_change_es_run(niching, monkeypatch):
    arguments = nb.ES(10, 60, niching=niching), nb.BBOB(3, samples=1500, standardize=False), nb.Budget(steps=30)
    run_with_cutoff = nb.run(*arguments)
    monkeypatch.setattr("nichebench.lab.algorithms.es.CUTOFF_SAFE_NICHING_TYPES", ())
    run_without_cutoff = nb.run(*arguments)
    for field in ("curve", "losses", "population"):
        np.testing.assert_array_equal(getattr(run_with_cutoff, field), getattr(run_without_cutoff, field))


def count_generations_to_target(target, curve):
    assert min(curve) < target
    return int(np.argmax(np.array(curve) < target))


@pytest.mark.parametrize("condition", [1, 1e6])
def test_sep_cma_es_converges_as_fast_as_cmaes_package(condition):
    task = make_quadratic_task(40, condition)
    actual_generations, reference_generations = [], []
    for seed in range(3):
        run = nb.run(nb.SepCMAES(8, 16, sigma=1), task, nb.Budget(steps=1000), seed)
        actual_generations.append(count_generations_to_target(1e-9, run.curve))
        reference = SepCMA(np.ones(40), 1.0, seed=seed, population_size=16)
        curve = [np.inf]
        while curve[-1] >= 1e-9:
            points = np.array([reference.ask() for _ in range(16)])
            reference.tell(list(zip(points, task.f(points), strict=True)))
            curve.append(task.f(points).min())
        reference_generations.append(count_generations_to_target(1e-9, curve))
    assert np.mean(actual_generations) == pytest.approx(np.mean(reference_generations), rel=0.2)


@pytest.mark.parametrize("isotropic", [nb.OnePlusOneES(1), nb.ES(1, 10, plus=False, sigma=1, init="task")], ids=repr)
def test_isotropic_step_size_converges_slower_on_ellipsoid(isotropic):
    """The gain per step scales as |gradient|² / trace: at worst the sphere's, times minimum over mean curvature."""
    budget = nb.Budget(traversals=8000)
    max_slowdown = np.mean(100 ** np.linspace(0, 1, 20))
    rates = []
    for task, step_divisor in ((make_quadratic_task(20), 4), (make_quadratic_task(20, 100), 1)):
        curves = [nb.run(isotropic, task, budget, seed).curve for seed in range(5)]
        last_step = (len(curves[0]) - 1) // step_divisor
        rates.append(np.mean([np.log(curve[last_step // 2] / curve[last_step]) for curve in curves]) / last_step)
    assert max_slowdown / 5 < rates[0] / rates[1] < max_slowdown


def test_batchwise_reevaluates_surviving_parents_on_each_batch():
    run = nb.run(nb.BatchWise(nb.OnePlusOneES(1e-9), batch_size=5, evaluations=2), SMALL_TASK, nb.Budget(steps=30))
    assert (np.diff(run.curve) > 0).sum() > 5  # a stale loss could never increase
    assert run.traces["held-out loss"].shape == run.curve.shape


def test_suite_detects_use_of_global_random_state():
    class GlobalRandomSearch(nb.AskTell):
        def begin(self, objective, rng):
            self.size = objective.size

        def ask(self):
            return np.random.normal(size=self.size)

        def tell(self, candidates, losses):
            pass

    with pytest.raises(AssertionError, match="rng"):
        AlgorithmSuite().test_global_random_state_is_unchanged(GlobalRandomSearch(), SMALL_TASK, 3)


@pytest.mark.parametrize("inner", [nb.GA(8), nb.GA(8, crossover=None), nb.ES(3, 10), nb.SepCMAES()], ids=repr)
@pytest.mark.parametrize("task", [SMALL_TASK, nb.BBOBFunction(1, 3)], ids=["network", "bounded"])
def test_user_algorithm_can_wrap_built_in_algorithm(inner, task):
    class Wrapper(nb.Algorithm):
        start = staticmethod(inner.start)
        step = staticmethod(inner.step)

    wrapped_run = nb.run(Wrapper(), task, nb.Budget(steps=5))
    direct_run = nb.run(inner, task, nb.Budget(steps=5))
    np.testing.assert_array_equal(wrapped_run.population, direct_run.population)


def test_default_es_fits_user_data():
    x = np.random.default_rng(0).normal(size=(200, 8))
    curve = nb.run(nb.ES(5, 40), nb.Regression(x, x[:, 0] - x[:, 1], hidden=(32,)), nb.Budget(steps=40)).curve
    assert curve[-1] < curve[0] / 2
