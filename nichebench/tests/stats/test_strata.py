"""The stratified test over several tasks."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats

from nichebench.stats.boundary import build_sample_sizes
from nichebench.stats.interim_analysis import InterimAnalysis, run_fixed_sample_test
from nichebench.stats.layout import TaskLayout
from nichebench.stats.sequential import StoppingRule

from ..error_rates import MAX_TRIALS, is_error_rate_controlled
from .calibration import LOWER

pytestmark = pytest.mark.filterwarnings("error")


def run_stratified_test(tasks, design="plain"):
    a, b = (np.concatenate(samples).astype(float) for samples in zip(*tasks, strict=True))
    layout = TaskLayout(tuple((len(sample_a), len(sample_b)) for sample_a, sample_b in tasks))
    return run_fixed_sample_test(a, b, LOWER._replace(design=design), layout=layout)


@pytest.mark.parametrize(("sizes", "tolerance"), [([(3, 3)] * 3, 1e-9), ([(2, 4), (3, 3), (4, 1)], 0.005)])
@pytest.mark.parametrize("distinct_count", [3, 1000])
def test_unpaired_p_matches_enumeration_of_equally_weighted_tasks(sizes, tolerance, distinct_count):
    rng = np.random.default_rng(1)
    tasks = [[rng.integers(distinct_count, size=size) for size in task_sizes] for task_sizes in sizes]
    rank_sums_by_task = []
    for a, b in tasks:
        weighted_ranks = stats.rankdata(np.concatenate([a, b])) / (len(a) * len(b))
        rank_sums_by_task.append([sum(subset) for subset in combinations(weighted_ranks, len(a))])
    statistics = np.array([sum(rank_sums) for rank_sums in product(*rank_sums_by_task)])
    expected = np.mean(statistics <= statistics[0] + 1e-9)
    assert run_stratified_test(tasks).p == pytest.approx(expected, abs=tolerance)


def test_paired_p_matches_enumeration_of_signs():
    differences = np.random.default_rng(0).normal(-0.5, size=(3, 4))
    ranks = stats.rankdata(np.abs(differences), axis=1).ravel()
    statistics = np.array([ranks[differences.ravel() * signs > 0].sum() for signs in product((1, -1), repeat=12)])
    decision = run_stratified_test([(row, np.zeros(4)) for row in differences], "paired")
    assert decision.p == pytest.approx(np.mean(statistics <= statistics[0]))


def test_decision_ignores_task_scale_and_reports_contributions():
    rng = np.random.default_rng(0)
    tasks = [(rng.normal(shift, size=8), rng.normal(size=8)) for shift in (-9, -9, -9, 9)]
    decision = run_stratified_test(tasks)
    rescaled_decision = run_stratified_test([*tasks[:3], (1e6 * tasks[3][0], 1e6 * tasks[3][1])])
    assert (decision.verdict, decision.p) == ("supported", rescaled_decision.p)
    assert [contribution.share for contribution in decision.shares] == pytest.approx([0.25, 0.25, 0.25, -0.25])
    assert decision.chance_lower == 0.75


def simulate_false_support(correlation, trial_count):
    """Yield whether each sequential test supports a shift between equal arms, on tasks correlated by seed."""
    task_count, max_runs = 6, 20
    rule = StoppingRule(build_sample_sizes(max_runs))
    rng = np.random.default_rng(2)
    for _ in range(trial_count):
        seed_effects = rng.normal(size=(2, 1, max_runs))
        noise = rng.normal(size=(2, task_count, max_runs))
        a, b = np.sqrt(correlation) * seed_effects + np.sqrt(1 - correlation) * noise
        for look in rule.plan_looks(LOWER.design):
            layout = TaskLayout(((look.runs, look.runs),) * task_count, np.tile(np.arange(look.runs), 2 * task_count))
            analysis = InterimAnalysis(a[:, : look.runs].ravel(), b[:, : look.runs].ravel(), layout, LOWER, look)
            if rule.conclude(analysis):
                break
        yield analysis.verdict == "supported"


@pytest.mark.parametrize("correlation", [0, 0.7, 1])
def test_error_rate_is_controlled_for_correlated_tasks(correlation):
    assert is_error_rate_controlled(simulate_false_support(correlation, MAX_TRIALS), 0.025)


@pytest.mark.slow
@pytest.mark.parametrize("correlation", [0, 0.7, 1])
def test_error_rate_for_correlated_tasks_is_within_three_standard_errors(correlation):
    assert sum(simulate_false_support(correlation, 3000)) / 3000 <= 0.025 + 3 * np.sqrt(0.025 / 3000)
