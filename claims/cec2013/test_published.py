"""Our two algorithms, against the benchmark's published results, at its own budgets."""

import pytest

import nichebench as nb

from .published import ACCURACIES, PEAK_RATIOS, RUNS

MARGIN = 0.05
READING = (
    "The peak ratio is the share of the global optima that a run finds, averaged over five accuracies. "
    f"Our mean must lie within {MARGIN} of the published one. No spread is published, so ours stands in."
)
# Runs that all find every optimum need 72 seeds to show that failures are rarer than the margin.
pytestmark = pytest.mark.claim(most_runs=80)
on_every_problem = pytest.mark.parametrize("problem", range(1, 21), ids="P{}".format)


def check_peak_ratio(claim, algorithm, problem):
    task = nb.CEC2013(problem)
    arm = nb.Arm(algorithm, task, nb.Budget(traversals=task.evaluations), measure=nb.PeakRatio(ACCURACIES))
    claim.reproduces(arm, mean=PEAK_RATIOS[algorithm.label][problem - 1], runs=RUNS, abs_margin=MARGIN)


@pytest.mark.claim("Crowding DE finds the published share of the optima", "CEC 2013", reading=READING, quick="P3")
@on_every_problem
def test_crowding_de(claim, problem):
    check_peak_ratio(claim, nb.CrowdingDE(), problem)


@pytest.mark.claim("NEA2 finds the published share of the optima", "CEC 2013", reading=READING, quick="")
@on_every_problem
def test_nea2(claim, problem):
    check_peak_ratio(claim, nb.NEA2(), problem)
