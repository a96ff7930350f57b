"""Section 4.2: GA_SGD's training loss. Standardised inputs; 100 generations, or 50,000 epochs."""

import pytest

from ..rules import negligible_mark
from .arms import (
    GA_SGD_MARGIN,
    MARGIN,
    SELECTED_FUNCTIONS,
    limit_quick_runs,
    limit_to_one_quick_look,
    parametrize,
    parametrize_functions,
)

pytestmark = negligible_mark


@pytest.mark.claim("At equal traversals, GA_SGD beats the GA", "Sun 2024, §4.3", quick="F3")
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_ga_sgd_beats_ga(claim, thesis, function):
    claim.lower(thesis.build_ga_sgd(function), thesis.build_ga_matching_ga_sgd(function))


@pytest.mark.claim("At equal traversals, SGD beats GA_SGD", "Sun 2024, Fig. 12", quick="F3 F13")
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_sgd_beats_ga_sgd(claim, thesis, function):
    claim.lower(thesis.build_sgd(function), thesis.build_ga_sgd(function))


@pytest.mark.claim("GA_SGD nearly matches SGD on F3 and F7", "Sun 2024, Fig. 12", quick="F7")
@parametrize_functions(3, 7)
def test_ga_sgd_nearly_matches_sgd(claim, thesis, function):
    claim.equivalent(thesis.build_ga_sgd(function), thesis.build_sgd(function), margin=MARGIN)


@pytest.mark.claim("GA_SGD beats Adam, except on F1 and F13", "Sun 2024, Fig. 12", quick="F3")
@parametrize_functions(3, 7, 16, 22)
def test_ga_sgd_beats_adam(claim, thesis, function):
    claim.lower(thesis.build_ga_sgd(function), thesis.build_adam(function))


@pytest.mark.claim("GA_SGD's 200 parallel epochs beat 200 epochs of SGD", "Sun 2024, §4.2.1", quick="F3 F13")
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_ga_sgd_beats_sgd_per_epoch(claim, thesis, function):
    claim.lower(thesis.build_ga_sgd(function), thesis.build_sgd_matching_parallel_epochs(function))


@pytest.mark.claim("Sharing helps GA_SGD on F3 at any radius from 1 to 50", "Sun 2024, Fig. 13a", quick="R1")
@parametrize("radius", 1, 5, 10, 20, 50, ids="R{}".format)
@limit_quick_runs(20)
def test_sharing_helps_ga_sgd_at_any_radius(claim, thesis, radius):
    claim.lower(thesis.build_ga_sgd(3, "sharing", radius=radius), thesis.build_ga_sgd(3))


@pytest.mark.claim(
    "In GA_SGD, dynamic sharing matches sharing for any number of niches", "Sun 2024, Fig. 13b", quick="N20"
)
@parametrize("niches", 5, 10, 20, 50, 100, ids="N{}".format)
@limit_to_one_quick_look()
def test_niche_number_does_not_matter(claim, thesis, niches):
    claim.equivalent(
        thesis.build_ga_sgd(3, "dynamic", niches=niches), thesis.build_ga_sgd(3, "sharing"), margin=GA_SGD_MARGIN
    )


@pytest.mark.claim("In GA_SGD, dynamic sharing does not beat sharing", "Sun 2024, §4.3")
@limit_to_one_quick_look()
def test_dynamic_does_not_beat_sharing_in_ga_sgd(claim, thesis):
    claim.not_lower(thesis.build_ga_sgd(3, "dynamic"), thesis.build_ga_sgd(3, "sharing"), margin=GA_SGD_MARGIN)


@pytest.mark.claim("Sharing helps GA_SGD, except on F7 and F16", "Sun 2024, Figs. 13 and 14", quick="F22")
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_sharing_helps_ga_sgd(claim, thesis, function):
    sharing, plain = thesis.build_ga_sgd(function, "sharing"), thesis.build_ga_sgd(function)
    if function in (7, 16):
        claim.equivalent(sharing, plain, margin=GA_SGD_MARGIN)
    else:
        claim.lower(sharing, plain)


@pytest.mark.claim("GA_SGD with sharing ends very close to SGD on F3, F7 and F13", "Sun 2024, §4.3", quick="F7 F13")
@parametrize_functions(3, 7, 13)
def test_ga_sgd_sharing_nears_sgd(claim, thesis, function):
    claim.equivalent(thesis.build_ga_sgd(function, "sharing"), thesis.build_sgd(function), margin=MARGIN)


@pytest.mark.claim("GA_SGD with sharing still trails SGD on F1, F16 and F22", "Sun 2024, Fig. 14", quick="F1")
@parametrize_functions(1, 16, 22)
def test_ga_sgd_sharing_trails_sgd(claim, thesis, function):
    claim.higher(thesis.build_ga_sgd(function, "sharing"), thesis.build_sgd(function))


@pytest.mark.claim(
    "On F1 and F22, GA_SGD with sharing has not converged by the end",
    "Sun 2024, Fig. 14",
    reading="It has not converged if it ends lower than at three quarters of its budget.",
    quick="F1",
)
@parametrize_functions(1, 22)
def test_ga_sgd_sharing_has_not_converged(claim, thesis, function):
    claim.lower(
        thesis.build_ga_sgd(function, "sharing"), thesis.build_ga_sgd(function, "sharing", budget_fraction=0.75)
    )


@pytest.mark.claim("GA_SGD with sharing does not surpass SGD", "Sun 2024, §5", quick="F1 F3 F13")
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_ga_sgd_sharing_does_not_surpass_sgd(claim, thesis, function):
    claim.not_lower(thesis.build_ga_sgd(function, "sharing"), thesis.build_sgd(function), margin=GA_SGD_MARGIN)


@pytest.mark.claim(
    "SGD converges sooner than GA_SGD with sharing",
    "Sun 2024, Fig. 13",
    reading="Sooner is a lower loss at a quarter of the budget.",
)
def test_sgd_converges_sooner(claim, thesis):
    claim.lower(thesis.build_sgd(3, epochs=12_500), thesis.build_ga_sgd(3, "sharing", budget_fraction=0.25))
