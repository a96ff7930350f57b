"""Evolution strategies beside Adam on MNIST, batch by batch, at equal steps."""

from itertools import product

import pytest

from ..figures import find_budget_mismatches, find_non_improving_arms
from ..rules import negligible_mark
from .arms import ASSUMPTIONS, BATCHES, BUDGETS, EARLY_STEP, NEGLIGIBLE_GAP, STRATEGIES

SOURCE, MARGIN = "Wang 2019, §3", 0.10
CLAIMED = [(128, 50), (128, 400), (512, 400)]  # the batch sizes and budgets whose runs the claims make
SETTINGS = CLAIMED + [setting for setting in product(BATCHES, BUDGETS) if setting not in CLAIMED]

pytestmark = [negligible_mark, pytest.mark.claim(reading=ASSUMPTIONS, most_runs=10)]
each_strategy = pytest.mark.parametrize("strategy", STRATEGIES)
each_budget = pytest.mark.parametrize("budget", [50, 400])


@pytest.mark.claim("In the end, Adam has the lower loss and the higher accuracy", SOURCE, quick="1+1-50-accuracy")
@pytest.mark.parametrize("score", ["loss", "accuracy"])
@each_budget
@each_strategy
def test_adam_wins_in_the_end(claim, study, strategy, budget, score):
    better = claim.lower if score == "loss" else claim.higher
    better(study.build_adam(study.get_step_count(budget), score), study.build_es(strategy, budget, score))


@pytest.mark.claim("In the first 10 steps, an ES learns faster than Adam", SOURCE, quick="1+1-*")
@each_budget
@each_strategy
def test_es_starts_faster(claim, study, strategy, budget):
    claim.lower(study.build_es(strategy, budget, at=EARLY_STEP), study.build_adam(EARLY_STEP))


@pytest.mark.claim("Then it stagnates: its final loss is not lower than halfway", SOURCE, quick="1+1-50")
@each_budget
@each_strategy
def test_es_stagnates(claim, study, strategy, budget):
    halfway = study.build_es(strategy, budget, at=study.get_step_count(budget) // 2)
    claim.not_lower(study.build_es(strategy, budget), halfway, margin=MARGIN)


@pytest.mark.claim("A larger budget for each batch gives a faster start", SOURCE, quick="1+1")
@each_strategy
def test_large_budget_starts_faster(claim, study, strategy):
    claim.lower(study.build_es(strategy, 400, at=EARLY_STEP), study.build_es(strategy, 50, at=EARLY_STEP))


@pytest.mark.claim("A larger budget overfits the batch", SOURCE, quick="1+1")
@each_strategy
def test_large_budget_overfits_the_batch(claim, study, strategy):
    steps = study.get_step_count(400)
    claim.higher(
        study.build_es(strategy, 400, "gap"),
        study.build_es(strategy, 50, "gap", at=steps),
        abs_negligible=NEGLIGIBLE_GAP,
    )


@pytest.mark.claim("At a large budget, a larger batch helps", SOURCE, quick="1+1")
@each_strategy
def test_large_batch_helps(claim, study, strategy):
    claim.lower(study.build_es(strategy, 400, batch=512), study.build_es(strategy, 400))


def test_fig_1(exhibit, study, pytestconfig):
    exhibit.describe("Wang 2019, Fig. 1", f"Held-out loss and accuracy on {study.task.label}, by batch size and budget")
    strategies = exhibit.setting("strategies", quick=["1+1"], paper=list(STRATEGIES))
    is_full_grid = pytestconfig.getoption("nichebench_full_grid", False)
    count = 16 if is_full_grid else exhibit.setting("settings", quick=len(CLAIMED), paper=16)
    for (batch, budget), score in product(sorted(SETTINGS[:count]), ("loss", "accuracy")):
        is_claimed = (batch, budget) in CLAIMED
        has_adam = exhibit.budget == "paper" or is_full_grid or batch == 128  # no claim runs it on larger batches
        arms = [study.build_adam(study.get_step_count(budget), score, batch=batch)] if has_adam else []
        arms += [
            study.build_es(s, budget, score, batch=batch)
            for s in strategies
            if s == "1+1" or is_claimed or is_full_grid
        ]
        samples = exhibit.curves(f"Batch {batch}, budget {budget}: {score}", arms, runs=5 if is_claimed else 2)
        assert not find_budget_mismatches(samples, "steps")
        if score == "accuracy":
            assert not find_non_improving_arms(samples, rising=True)
