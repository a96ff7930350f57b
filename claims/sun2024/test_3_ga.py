"""Sections 3.3.3 and 3.3.4: the GA, its niching and its crossovers."""

import pytest

import nichebench as nb

from ..rules import mark_published, negligible_mark
from .arms import (
    ADAM,
    GA_VARIANTS,
    MARGIN,
    NICHINGS,
    SELECTED_FUNCTIONS,
    SGD,
    limit_quick_runs,
    limit_to_one_quick_look,
    parametrize,
    parametrize_functions,
)
from .scales import medium_scale

pytestmark = negligible_mark


@pytest.mark.claim(
    "Fitness sharing lowers the GA's loss on F3", "Sun 2024, Figs. 8 and 10", quick="sharing-raw", headline=True
)
@mark_published({"GA + sharing": 384.38, "GA": 497.20}, runs=3, cases="sharing-raw")
@mark_published({"GA + dynamic": 304.03, "GA": 497.20}, runs=3, cases="dynamic-raw")
@pytest.mark.claim(cases="*-raw", reading="The published losses are Table 1's means over the peaks of three runs.")
@parametrize("inputs", "raw", "standardised")
@parametrize("niching", *NICHINGS)
@medium_scale
@limit_quick_runs(20)
def test_sharing_beats_plain_ga(claim, thesis, niching, inputs):
    long = {"generations": 400, "raw": inputs == "raw"}
    claim.lower(thesis.build_ga(3, niching, **long), thesis.build_ga(3, **long))


@pytest.mark.claim(
    "Niching leaves the GA with more peaks",
    "Sun 2024, Table 1",
    reading="The published counts pool three runs of 1,000 members.",
)
@mark_published({"GA + sharing": 2960, "GA": 3}, runs=None, cases="sharing")
@mark_published({"GA + dynamic": 2959, "GA": 3}, runs=None, cases="dynamic")
@parametrize("niching", *NICHINGS)
@medium_scale
def test_niching_keeps_many_peaks(claim, thesis, niching):
    peaks = {"generations": 400, "raw": True, "measure": nb.Peaks(radius=5)}
    claim.higher(thesis.build_ga(3, niching, **peaks), thesis.build_ga(3, **peaks))


@pytest.mark.claim("On raw inputs, dynamic sharing beats sharing", "Sun 2024, Table 1")
@mark_published({"GA + dynamic": 304.03, "GA + sharing": 384.38}, runs=3)
@limit_to_one_quick_look()
@medium_scale
def test_dynamic_beats_sharing_on_raw_inputs(claim, thesis):
    claim.lower(
        thesis.build_ga(3, "dynamic", generations=400, raw=True),
        thesis.build_ga(3, "sharing", generations=400, raw=True),
    )


@pytest.mark.claim("Step for step, the GAs beat full-batch SGD", "Sun 2024, Fig. 8", quick="plain sharing")
@parametrize("ga", *GA_VARIANTS)
@medium_scale
def test_ga_beats_sgd_per_step(claim, thesis, ga):
    claim.lower(thesis.build_ga(3, ga, generations=400, raw=True), thesis.build_sgd_matching_ga_steps())


@pytest.mark.claim("At equal traversals, SGD and Adam beat the GAs", "Sun 2024, Fig. 9", quick="F3-SGD-*")
@parametrize("ga", *GA_VARIANTS)
@parametrize("optimizer", SGD, ADAM, ids=lambda optimizer: optimizer.label)
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_gradients_beat_ga_per_traversal(claim, thesis, function, optimizer, ga):
    claim.lower(thesis.build_gradient_matching_ga(optimizer, function), thesis.build_ga(function, ga))


@pytest.mark.claim("At a rate of 1e-5, SGD beats Adam on all but F1", "Sun 2024, Fig. 9", quick="F3")
@parametrize_functions(3, 7, 13, 16, 22)
def test_sgd_beats_adam(claim, thesis, function):
    claim.lower(thesis.build_sgd(function), thesis.build_adam(function))


@pytest.mark.claim(
    "Crossover by layer is worse than by parameter or by node", "Sun 2024, Fig. 9", quick="F3-*", headline=True
)
@parametrize("unit", "param", "node")
@parametrize("ga", *GA_VARIANTS)
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_layer_crossover_hurts(claim, thesis, function, ga, unit):
    claim.lower(thesis.build_ga(function, ga, unit), thesis.build_ga(function, ga, "layer"))


@pytest.mark.claim("With layer crossover, niching makes the GA worse", "Sun 2024, Fig. 9", quick="F3-*")
@parametrize("niching", *NICHINGS)
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_layer_crossover_hurts_niching_more(claim, thesis, function, niching):
    claim.lower(thesis.build_ga(function, "plain", "layer"), thesis.build_ga(function, niching, "layer"))


@pytest.mark.claim(
    "Node crossover learns more slowly than parameter crossover, except on F1 and F16", "Sun 2024, Fig. 9", quick="F3-*"
)
@parametrize("ga", *GA_VARIANTS)
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_node_crossover_slows_learning(claim, thesis, function, ga):
    by_parameter, by_node = thesis.build_ga(function, ga), thesis.build_ga(function, ga, "node")
    if function in (1, 16):
        claim.equivalent(by_parameter, by_node, margin=MARGIN)
    else:
        claim.lower(by_parameter, by_node)


@pytest.mark.claim(
    "Within 100 generations, niching helps the GA only on F1 and F7", "Sun 2024, Fig. 9", quick="F16-sharing"
)
@parametrize("niching", *NICHINGS)
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_sharing_gains_little_early(claim, thesis, function, niching):
    niched, plain = thesis.build_ga(function, niching), thesis.build_ga(function)
    if function in (1, 7):
        claim.lower(niched, plain)
    else:
        claim.not_lower(niched, plain, margin=MARGIN)


@pytest.mark.claim("On standardised inputs, dynamic sharing matches sharing", "Sun 2024, Fig. 10")
@limit_to_one_quick_look()
def test_dynamic_matches_sharing_in_ga(claim, thesis):
    claim.equivalent(
        thesis.build_ga(3, "dynamic", generations=400), thesis.build_ga(3, "sharing", generations=400), margin=MARGIN
    )


@pytest.mark.claim(
    "With niching, any crossover beats none", "Sun 2024, Fig. 11", quick="F3-*-param F3-*-node F3-sharing-layer"
)
@parametrize("unit", "param", "node", "layer")
@parametrize("niching", *NICHINGS)
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_sharing_needs_crossover(claim, thesis, function, niching, unit):
    claim.lower(thesis.build_ga(function, niching, unit), thesis.build_ga(function, niching, None))


@pytest.mark.claim(
    "In the plain GA, no crossover often beats layer crossover",
    "Sun 2024, Fig. 11",
    reading="Often is on four of the six functions.",
    holds_with=4,
    quick="F1 F7",
)
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_no_crossover_beats_layer_in_plain_ga(claim, thesis, function):
    claim.lower(thesis.build_ga(function, "plain", None), thesis.build_ga(function, "plain", "layer"))


@pytest.mark.claim(
    "The plain GA without crossover beats niching with layer crossover", "Sun 2024, Fig. 11", quick="F3-*"
)
@parametrize("niching", *NICHINGS)
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_no_crossover_beats_niching_with_layers(claim, thesis, function, niching):
    claim.lower(thesis.build_ga(function, "plain", None), thesis.build_ga(function, niching, "layer"))
