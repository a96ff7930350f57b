"""Test verdicts on rates, tied scores, constants, diverged runs and several tasks, through `nb.Claim`."""

import math

import numpy as np
import pytest
from scipy import stats

import nichebench as nb
from nichebench.core.sample import MultiTaskSample, Sample

from ..error_rates import MAX_TRIALS, is_error_rate_controlled

pytestmark = pytest.mark.filterwarnings("error")
claim = nb.Claim()


def create_outcomes(success_count, count):
    return [1] * success_count + [0] * (count - success_count)


def create_normal_arm(mean, sd=1.0, stream=0):
    return lambda seed: np.random.default_rng([stream, seed]).normal(mean, sd)


def generate_trial_claims(**settings):
    return (nb.Claim(seed=1000 * trial, **settings) for trial in range(MAX_TRIALS))


@pytest.mark.parametrize(("success_count", "count"), [(80, 100), (100, 100), (0, 10), (94_000, 100_000)])
def test_rate_against_number_is_exact(success_count, count):
    decision = claim.higher(create_outcomes(success_count, count), 0.95)
    binomial = stats.binomtest(success_count, count, 0.95, alternative="greater")
    assert decision.statistic == "rate"
    assert decision.verdict == ("supported" if success_count == count else "contradicted")
    assert decision.p == pytest.approx(binomial.pvalue)
    expected = stats.binomtest(success_count, count).proportion_ci()
    assert np.add(decision.interval, 0.95) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("failure", "success"), [(0, 1), (0, 100), (1, 5)])
def test_margins_apply_to_rates(failure, success):
    a, b = (np.where(create_outcomes(count, 1000), success, failure) for count in (600, 900))
    margin = 0.01 * (success - failure)
    for method in (claim.equivalent, claim.not_lower):
        decision = method(a, b, abs_margin=margin)
        assert (decision.verdict, decision.shift) == ("contradicted", pytest.approx(-30 * margin))
    assert claim.higher(b, a, abs_negligible=margin).verdict == "supported"


def test_rates_match_fisher_and_mcnemar():
    a, b = np.random.default_rng(0).random((2, 300)) < [[0.7], [0.6]]
    table = [[a.sum(), (~a).sum()], [b.sum(), (~b).sum()]]
    fisher_p = stats.fisher_exact(table, alternative="greater").pvalue
    assert claim.higher(a, b).p == pytest.approx(fisher_p)
    assert claim.higher(a, b, abs_margin=1e-9).p == pytest.approx(fisher_p, rel=1e-4)
    mcnemar_p = stats.binomtest(int((a > b).sum()), int((a != b).sum()), alternative="greater").pvalue
    assert claim.higher(a, b, paired=True).p == pytest.approx(mcnemar_p)


def test_diverged_run_or_constant_side_does_not_hide_rate():
    outcomes = create_outcomes(80, 100)
    assert claim.higher([math.inf, *outcomes], 0.95, higher_is_better=True).verdict == "contradicted"
    assert claim.higher(outcomes, [0.95] * 100).verdict == "contradicted"


def test_ratings_meet_margin_as_means():
    a, b = [3] * 300 + [4] * 600 + [5] * 100, [3] * 100 + [4] * 600 + [5] * 300
    decision = claim.equivalent(a, b, abs_margin=0.1)
    assert (decision.verdict, decision.statistic, decision.shift) == ("contradicted", "mean", pytest.approx(-0.4))
    assert claim.lower(a, b).statistic == "shift"


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("statistic", ["shift", "mean"])
@pytest.mark.parametrize("decimals", [0, 2, 12])
def test_largest_samples_are_decided(decimals, statistic, paired):
    a, b = np.random.default_rng(0).normal([[0.05], [0]], size=(2, 100_000)).round(decimals)
    assert claim.higher(a, b, paired=paired, statistic=statistic).verdict == "supported"


def test_functions_that_ignore_their_seed_are_rejected():
    for a, b in [
        (lambda seed: 1.0, lambda seed: 0.0),
        (lambda seed: 0.9 + 0 * seed, lambda seed: 0.8),
        (lambda _: 2, 1),
    ]:
        with pytest.raises(ValueError, match=r"same value for all .* deterministic=True"):
            claim.higher(a, b)
    assert claim.higher(lambda seed: seed > 0, lambda seed: seed < 0).verdict == "supported"
    assert claim.higher(create_normal_arm(5), lambda seed: 0.5).verdict == "supported"


def test_deterministic_arms_are_compared_exactly():
    seeds = []
    a, b = nb.Arm(lambda seed: seeds.append(seed) or 0.9, deterministic=True), nb.Arm(lambda _: 0.8, deterministic=True)
    assert (claim.higher(a, b).verdict, seeds) == ("supported", [1, 2])
    assert claim.higher(a, b, abs_margin=0.1).verdict == claim.higher(b, b).verdict == "contradicted"
    assert claim.equivalent(a, 0.89, margin=0.05).verdict == claim.lower(a, create_normal_arm(9)).verdict == "supported"
    with pytest.raises(ValueError, match=r"declared deterministic, but gave 1.0 and then 2.0"):
        claim.higher(nb.Arm(lambda seed: seed, deterministic=True), b)


@pytest.mark.parametrize("method", [claim.higher, claim.lower])
def test_verdict_does_not_guess_worst_end(method):
    with pytest.raises(ValueError, match="higher_is_better"):
        method(create_normal_arm(1), lambda seed: math.inf)
    decision = method(create_normal_arm(1), lambda seed: math.inf, higher_is_better=False)
    assert decision.verdict == ("supported" if method == claim.lower else "contradicted")


def test_one_diverged_run_needs_no_direction():
    assert (
        claim.lower(create_normal_arm(0), lambda seed: math.nan if seed == 2 else 9 + seed / 7).verdict == "supported"
    )


def score_with_collapses(seed):
    rng = np.random.default_rng([7, seed])
    return 0.05 if rng.random() < 0.15 else rng.normal(0.91, 0.002)


def test_means_that_oppose_ranks_are_reported():
    a, b = ([f(seed) for seed in range(100)] for f in (score_with_collapses, create_normal_arm(0.9, 0.002)))
    decision = claim.higher(a, b)
    assert (decision.verdict, decision.opposing_means) == ("supported", pytest.approx((np.mean(a), np.mean(b))))
    assert claim.higher(a, b, statistic="mean").verdict == "contradicted"


def test_mean_is_not_supported_by_runs_that_miss_collapses():
    b = create_normal_arm(0.9, 0.002)
    verdicts = (trial.higher(score_with_collapses, b, statistic="mean").verdict for trial in generate_trial_claims())
    assert is_error_rate_controlled((verdict == "supported" for verdict in verdicts), 0.025)
    assert claim.higher(create_normal_arm(0.91, 0.005, 1), b, statistic="mean").verdict == "supported"


@pytest.mark.parametrize("negligible", [None, 0.01])
def test_fix_of_some_seeds_is_not_called_no_effect(negligible):
    fixed = create_normal_arm(0.9, 0.01)

    def original(seed):
        return 0.1 if np.random.default_rng([1, seed]).random() < 0.25 else fixed(seed)

    verdicts = (trial.higher(fixed, original, negligible=negligible).verdict for trial in generate_trial_claims())
    assert is_error_rate_controlled((verdict == "contradicted" for verdict in verdicts), 0.025)


def test_identical_arms_have_no_effect_and_zero_interval():
    arm = create_normal_arm(5)
    decision = claim.higher(arm, arm)
    assert (decision.verdict, decision.cause, decision.interval) == ("contradicted", "identical", (0, 0))
    assert claim.equivalent(arm, arm, margin=0.01).verdict == "supported"


def create_logged_side(name, values, missing=None):
    """Return a side with a row of `values` for each task, without the run at the index `missing`."""
    parts = []
    for task, row in enumerate(values):
        seeds = [seed for seed in range(len(row)) if (task, seed) != missing]
        parts.append(Sample(name, list(row[seeds]), task=str(task), seed_labels=tuple(map(str, seeds))))
    return MultiTaskSample(name, tuple(parts))


@pytest.mark.parametrize("missing", [None, (3, 4)])
def test_seed_that_moves_all_tasks_is_one_replicate(missing):
    def generate_verdicts():
        for trial in range(MAX_TRIALS):
            rng = np.random.default_rng(trial)
            a, b = rng.normal(size=(2, 1, 10)) + rng.normal(0, 0.3, (2, 8, 10))
            yield claim.higher(create_logged_side("a", a, missing), create_logged_side("b", b)).verdict

    assert is_error_rate_controlled((verdict == "supported" for verdict in generate_verdicts()), 0.025)


def test_equivalence_must_hold_on_each_task():
    b = np.random.default_rng(0).normal(1, 0.005, (4, 20))
    a = np.random.default_rng(1).normal(1, 0.005, (4, 20))
    assert (
        claim.equivalent(nb.Across(dict(enumerate(a))), nb.Across(dict(enumerate(b))), margin=0.05).verdict
        == "supported"
    )
    a[2] /= 2
    assert (
        claim.equivalent(nb.Across(dict(enumerate(a))), nb.Across(dict(enumerate(b))), margin=0.05).verdict
        == "contradicted"
    )


def test_tasks_weigh_alike():
    rng = np.random.default_rng(0)
    a = {task: rng.normal(3 if count == 50 else -3, size=count) for task, count in enumerate([50, 5, 5, 5])}
    b = {task: rng.normal(size=len(values)) for task, values in a.items()}
    assert claim.higher(nb.Across(a), nb.Across(b)).verdict == "contradicted"


def test_rates_over_tasks_meet_number_as_rates():
    side = nb.Across({task: create_outcomes(80, 100) for task in "xyz"})
    assert claim.higher(side, 0.95).verdict == "contradicted"
    assert claim.higher(side, 0.7).verdict == "supported"


@pytest.mark.parametrize("statistic", ["shift", "mean"])
@pytest.mark.parametrize(("task_count", "expected_verdict"), [(3, "inconclusive"), (10, "supported")])
def test_tasks_as_sample_need_enough_tasks(task_count, expected_verdict, statistic):
    a, b = (
        nb.Across({task: create_normal_arm(10 * task + shift, stream=task + 99 * shift) for task in range(task_count)})
        for shift in (4, 0)
    )
    decision = claim.higher(a, b, over="tasks", statistic=statistic)
    assert (decision.verdict, decision.over) == (expected_verdict, "tasks")
    assert decision.fewest_runs == (6 if task_count == 3 else None)
    assert claim.higher(a, b).verdict == "supported"


PUBLISHED_DISTRIBUTIONS = {
    "success rate": (lambda rng, size=None: 1.0 * (rng.random(size) < 0.9), 0.9),
    "collapses": (lambda rng, size=None: rng.normal(0.9, 0.01, size) * (rng.random(size) > 0.1), 0.81),
    "log-normal": (lambda rng, size=None: rng.lognormal(size=size), math.exp(0.5)),
}


@pytest.mark.parametrize("given_count", [None, 6])
@pytest.mark.parametrize("distribution", PUBLISHED_DISTRIBUTIONS)
def test_true_mean_is_not_contradicted(distribution, given_count):
    draw, mean = PUBLISHED_DISTRIBUTIONS[distribution]

    def generate_verdicts():
        for index, trial in enumerate(generate_trial_claims()):
            rng = np.random.default_rng(index)
            side = draw(rng, given_count) if given_count else lambda seed: draw(np.random.default_rng(seed))
            yield trial.reproduces(side, mean=mean, margin=0.02).verdict

    assert is_error_rate_controlled((verdict == "contradicted" for verdict in generate_verdicts()), 0.025)


def test_futility_stops_only_default_quick_claims():
    def count_runs(**settings):
        seeds = []
        decision = nb.Claim(**settings).lower(lambda seed: seeds.append(seed) or (-1) ** seed * (1 + seed / 99), 0)
        return len(seeds), decision.cause

    assert count_runs() == (11, "futile")
    assert (count_runs(most_runs=20), count_runs(budget="paper")) == ((20, None), (80, None))
