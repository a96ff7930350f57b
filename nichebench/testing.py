"""The tests that every built-in algorithm passes. Subclass `AlgorithmSuite` to run them on your own."""

import copy
import random

import numpy as np
import pytest

from .lab.algorithms.base import Algorithm
from .lab.budget import Budget
from .lab.runner import Run, run
from .lab.tasks.base import Task
from .lab.tasks.bbob import BBOB


class AlgorithmSuite:
    """Conformance tests for an algorithm. Define the fixture `algorithm`; `task` and `steps` may be overridden too."""

    @pytest.fixture
    def algorithm(self) -> Algorithm:
        raise NotImplementedError(f"{type(self).__name__} must define a fixture `algorithm` that returns an algorithm")

    @pytest.fixture
    def task(self) -> Task:
        return BBOB(1, samples=200, hidden=(6, 4))

    @pytest.fixture
    def steps(self) -> int:
        return 30

    @pytest.fixture
    def reference_run(self, algorithm: Algorithm, task: Task, steps: int) -> Run:
        return run(algorithm, task, Budget(steps=steps), seed=1)

    def test_same_seed_reproduces_run(self, algorithm: Algorithm, task: Task, steps: int, reference_run: Run) -> None:
        repeated_run = run(algorithm, task, Budget(steps=steps), seed=1, threads=1)
        np.testing.assert_array_equal(repeated_run.curve, reference_run.curve)
        np.testing.assert_array_equal(repeated_run.population, reference_run.population)

    def test_different_seed_changes_run(self, algorithm: Algorithm, task: Task, steps: int, reference_run: Run) -> None:
        population = run(algorithm, task, Budget(steps=steps), seed=2).population
        assert not np.array_equal(population, reference_run.population), "draw all random numbers from rng"

    def test_global_random_state_is_unchanged(self, algorithm: Algorithm, task: Task, steps: int) -> None:
        if not np.random.get_state(legacy=False)["has_gauss"]:
            np.random.standard_normal(1)  # caches a second normal variate, which the run must preserve too
        expected_state = copy.deepcopy((random.getstate(), np.random.get_state()))
        run(algorithm, task, Budget(steps=steps), seed=1)
        actual_state = random.getstate(), np.random.get_state()
        np.testing.assert_equal(actual_state, expected_state, "draw all random numbers from rng")

    def test_losses_are_raw_losses_of_population(self, task: Task, reference_run: Run) -> None:
        np.testing.assert_allclose(reference_run.costs, task.problem(1).losses(reference_run.population), rtol=1e-5)

    def test_run_completes_all_steps(self, steps: int, reference_run: Run) -> None:
        assert not reference_run.diverged
        assert reference_run.steps == steps

    def test_loss_decreases(self, reference_run: Run) -> None:
        curve = -reference_run.curve if reference_run.task.maximize else reference_run.curve
        assert curve[1:].min() < curve[np.isfinite(curve)][0]

    def test_every_step_consumes_budget(self, reference_run: Run) -> None:
        assert (np.diff(reference_run.spent, axis=0) > 0).all(), "compute all losses through the objective"

    def test_traversal_budget_is_not_exceeded(self, algorithm: Algorithm, task: Task, reference_run: Run) -> None:
        limit = reference_run.traversals // 2 + 1
        assert 0 < run(algorithm, task, Budget(traversals=limit), seed=1).traversals <= limit

    def test_step_does_not_mutate_earlier_states(self, algorithm: Algorithm, task: Task, steps: int) -> None:
        snapshot = run(algorithm, task, Budget(steps=steps, keep=(steps // 2,)), seed=1).at(steps // 2)
        np.testing.assert_allclose(snapshot.costs, task.problem(1).losses(snapshot.population), rtol=1e-5)
