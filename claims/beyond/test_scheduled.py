"""The question of test_tuned.py, once both sides may decay their rate. benchmarks/tune_hybrid.py chose the settings."""

from dataclasses import replace

import pytest

import nichebench as nb

from ..rules import negligible_mark
from ..sun2024.arms import SELECTED_FUNCTIONS, parametrize_functions
from .test_tuned import BUDGET, TUNED

pytestmark = [
    negligible_mark,
    pytest.mark.claim(
        reading="Each side tried 43 settings for each function on pilot seeds, six of them with a decaying rate. "
        "The budget is 100 million traversals, a fifth of the thesis's.",
        most_runs=11,
    ),
]

COSINE = nb.CosineDecay()
OPTIMIZERS = {  # the hybrid's, and the single run's
    1: (nb.Adam(2e-2, schedule=COSINE), nb.Adam(9e-3, schedule=COSINE)),
    3: (nb.Adam(5e-2, 256, schedule=COSINE), nb.Adam(2e-2, schedule=COSINE)),
    7: (nb.Adam(9e-3, schedule=COSINE), nb.Adam(3e-2, 256, schedule=nb.StepDecay())),
    13: (nb.Adam(2e-2, schedule=COSINE), nb.Adam(5e-2, 256, schedule=COSINE)),
    16: (nb.Adam(1e-2), nb.SGD(1e-4, schedule=COSINE)),
    22: (nb.Adam(3e-2, schedule=COSINE), nb.Adam(6e-2, 128, schedule=COSINE)),
}


def build_arms(function):
    inner, single = OPTIMIZERS[function]
    sides = {"tuned hybrid": replace(TUNED[function][0], optimizer=inner), "tuned gradient run": single}
    measure = nb.TestLoss(2, sets=20)
    return [nb.Arm(side, nb.BBOB(function), BUDGET, name=name, measure=measure) for name, side in sides.items()]


@pytest.mark.claim("With rate schedules too, a tuned niching hybrid beats a tuned gradient run", "Beyond", quick="")
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_scheduled_hybrid_beats_gradient(claim, function):
    claim.lower(*build_arms(function))


@pytest.mark.claim("Over all six functions, a tuned niching hybrid beats a tuned gradient run", "Beyond", quick="")
def test_scheduled_hybrid_wins_overall(claim):
    claim.lower(
        *(nb.Across({f"F{function}": build_arms(function)[side] for function in SELECTED_FUNCTIONS}) for side in (0, 1))
    )
