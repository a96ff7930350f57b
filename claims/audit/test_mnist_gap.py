"""Wang et al.'s overfitting, read over many batches where the finding itself reads the last."""

import pytest

import nichebench as nb

from ..rules import negligible_mark
from ..wang2019.arms import NEGLIGIBLE_GAP, STRATEGIES

pytestmark = negligible_mark

STEPS = 300


class MeanGap(nb.Measure):
    label = "mean of held-out loss minus the batch's"

    def of_run(self, run):
        return self.curve(run)[1][1:].mean()

    def curve(self, run):
        return nb.HeldOut("gap").curve(run)


@pytest.mark.claim(
    f"On average over the first {STEPS} batches, a larger budget overfits the batch",
    "Audit, Wang 2019, §3",
    audits="test_large_budget_overfits_the_batch",
    reading="The finding reads one batch, the 1,000th, whose luck can hide the effect. By then the (1+1)-ES has "
    "stopped moving at the larger budget, since its step size has shrunk to the rounding error of its weights.",
    most_runs=10,
    quick="",
)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_large_budget_overfits_on_average(claim, study, strategy):
    large, small = (study.build_es_for_steps(strategy, budget, STEPS, MeanGap()) for budget in (400, 50))
    claim.higher(large, small, abs_negligible=NEGLIGIBLE_GAP)
