"""Four niching methods in one GA. The claimed order was fixed before any run."""

from itertools import combinations

import pytest

import nichebench as nb

from .published import ACCURACIES

BEST_FIRST = {
    "clearing": nb.Clearing(),
    "crowding": nb.Crowding(),
    "dynamic": nb.DynamicSharing(),
    "sharing": nb.Sharing(),
}


@pytest.mark.claim(
    "On CEC 2013, clearing finds the most optima, then crowding, then dynamic sharing, then sharing",
    "Beyond, CEC 2013",
    reading="Each method runs in the GA with its defaults for a bounded function. Each case is one pair of methods, "
    "over all the problems.",
    most_runs=20,
    quick="",
)
@pytest.mark.parametrize(("better", "worse"), list(combinations(BEST_FIRST, 2)))
def test_ranking(claim, better, worse):
    tasks = [nb.CEC2013(number) for number in range(1, 21)]

    def build_arm(name, task):
        budget = nb.Budget(traversals=task.evaluations)
        return nb.Arm(nb.GA(niching=BEST_FIRST[name]), task, budget, measure=nb.PeakRatio(ACCURACIES))

    claim.higher(*(nb.Across({task.label: build_arm(name, task) for task in tasks}) for name in (better, worse)))
