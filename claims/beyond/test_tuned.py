"""The question that the thesis leaves standing. benchmarks/tune_hybrid.py chose both sides' settings."""

import pytest

import nichebench as nb

from ..rules import negligible_mark
from ..sun2024.arms import SELECTED_FUNCTIONS, parametrize_functions

pytestmark = negligible_mark


def build_hybrid(population, epochs, optimizer, niching):
    return nb.GASGD(population, epochs=epochs, optimizer=optimizer, niching=niching, init="task")


BUDGET = nb.Budget(traversals=100_000_000)
TUNED = {
    1: (nb.GASGD.preset("crowding-adam"), nb.Adam(3e-3)),
    3: (build_hybrid(2, 50, nb.Adam(1e-3), nb.Sharing(5)), nb.SGD(3e-4, 256)),
    7: (build_hybrid(10, 10, nb.Adam(3e-3), nb.Sharing(5)), nb.Adam(3e-2, 256)),
    13: (build_hybrid(6, 25, nb.SGD(3e-5), nb.Clearing(5, capacity=3)), nb.SGD(3e-5)),
    16: (build_hybrid(10, 10, nb.Adam(1e-2), nb.Sharing(5)), nb.SGD(1e-4)),
    22: (build_hybrid(2, 50, nb.Adam(1e-2), nb.Sharing(5)), nb.Adam(2e-2, 128)),
}


@pytest.mark.claim(
    "With equal tuning and traversals, a niching hybrid beats a single gradient run on held-out loss",
    "Beyond",
    reading="Each side tried 36 settings for each function on pilot seeds, at a constant learning rate. "
    "The budget is 100 million traversals, a fifth of the thesis's.",
    quick="",
)
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_tuned_hybrid_beats_tuned_gradient(claim, function):
    a, b = (nb.Arm(side, nb.BBOB(function), BUDGET, measure=nb.TestLoss(2, sets=20)) for side in TUNED[function])
    claim.lower(a, b)
