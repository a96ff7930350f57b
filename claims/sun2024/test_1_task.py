"""Section 3.1: what the 2-50-20-1 network can learn. Raw inputs; SGD for 200 epochs."""

import pytest

import nichebench as nb

from ..rules import negligible_mark
from .arms import DIVERGING, HARD, LEARNABLE, SELECTED_FUNCTIONS, parametrize_functions

pytestmark = negligible_mark

OF_VARIANCE, OF_UNTRAINED = nb.RelativeLoss("variance"), nb.RelativeLoss("untrained")
LEARNED = 0.9
TO_LEARN = "To learn a function is to end below 0.9 times the loss of predicting the targets' mean."
TINY_RATE = {2: 1e-11, 6: 1e-9, 8: 1e-8, 10: 1e-11, 12: 1e-14}


@pytest.mark.claim("SGD learns 14 of the 24 functions", "Sun 2024, Fig. 1", reading=TO_LEARN)
@parametrize_functions(*LEARNABLE)
def test_sgd_learns_most_functions(claim, thesis, function):
    claim.lower(thesis.build_initial_sgd(function, OF_VARIANCE), LEARNED)


@pytest.mark.claim(
    "On five more functions the loss stays very high",
    "Sun 2024, Fig. 1",
    reading="Very high is above the highest loss of the 14 learnable functions, for the same seed.",
    quick="F9 F18",
)
@parametrize_functions(*HARD)
def test_sgd_loss_stays_high(claim, thesis, function):
    claim.higher(
        thesis.build_initial_sgd(function),
        nb.Highest([thesis.build_initial_sgd(f) for f in LEARNABLE], "the highest of the 14"),
    )


@pytest.mark.claim(
    "On the last five functions SGD diverges",
    "Sun 2024, Fig. 1",
    published="NaN",
    reading="To diverge is to end worse than the untrained network.",
    quick="F2 F12",
)
@parametrize_functions(*DIVERGING)
def test_sgd_diverges(claim, thesis, function):
    claim.higher(thesis.build_initial_sgd(function, OF_UNTRAINED), 1)


@pytest.mark.claim(
    "A small enough learning rate stops that divergence",
    "Sun 2024, §3.1",
    reading="The thesis names no rate. Ours is the power of ten whose worst pilot run was best.",
    quick="F2 F12",
)
@parametrize_functions(*DIVERGING)
def test_tiny_rates_stop_divergence(claim, thesis, function):
    claim.lower(thesis.build_initial_sgd(function, OF_UNTRAINED, lr=TINY_RATE[function]), 1)


@pytest.mark.claim(
    "After 1,000 epochs the network fits the six chosen functions", "Sun 2024, Fig. 2", reading=TO_LEARN, quick="F13"
)
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_network_fits_the_six_functions(claim, thesis, function):
    claim.lower(thesis.build_initial_sgd(function, OF_VARIANCE, epochs=1000), LEARNED)


@pytest.mark.claim(
    "With targets scaled to [0, 1], SGD is stable on all 24 functions",
    "Sun 2024, Fig. 3",
    reading="Stable is ending below the untrained network.",
    quick="F3 F6 F22 F23",
)
@parametrize_functions(*range(1, 25))
def test_scaled_targets_stabilise_sgd(claim, thesis, function):
    claim.lower(thesis.build_initial_sgd(function, OF_UNTRAINED, scale_targets=True), 1)


@pytest.mark.claim(
    "With targets scaled to [0, 1], SGD learns all 24 functions",
    "Sun 2024, Fig. 3",
    reading=TO_LEARN,
    quick="F3 F6 F22 F23",
)
@parametrize_functions(*range(1, 25))
def test_scaled_targets_make_all_learnable(claim, thesis, function):
    claim.lower(thesis.build_initial_sgd(function, OF_VARIANCE, scale_targets=True), LEARNED)
