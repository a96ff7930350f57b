"""Sections 3.3.1 and 3.3.2: Nevergrad and the ES. F3, raw inputs, full-batch SGD, equal steps."""

import pytest

from ..rules import negligible_mark
from .arms import (
    MARGIN,
    NEVERGRAD,
    NICHINGS,
    limit_identical_arms,
    limit_quick_runs,
    parametrize,
)
from .scales import medium_scale

pytestmark = negligible_mark


@pytest.mark.claim("OnePlusOne beats SGD whose learning rate is too high", "Sun 2024, Fig. 5")
@medium_scale
def test_one_plus_one_beats_untuned_sgd(claim, thesis):
    steps = thesis.reduce_steps(5000)
    claim.lower(thesis.build_nevergrad("OnePlusOne", steps), thesis.build_full_batch_sgd(1e-4, steps))


@pytest.mark.claim("SGD does better at a rate of 5e-5 than at a higher or a lower one", "Sun 2024, §3.3.1")
@parametrize("lr", 1e-4, 1e-6)
def test_sgd_needs_the_right_rate(claim, thesis, lr):
    steps = thesis.reduce_steps(10_000)
    claim.lower(thesis.build_full_batch_sgd(5e-5, steps), thesis.build_full_batch_sgd(lr, steps))


@pytest.mark.claim(
    "At a rate of 5e-5, SGD beats six Nevergrad optimisers", "Sun 2024, Fig. 6", quick="One* NGOpt Random*"
)
@parametrize("optimizer", *NEVERGRAD)
def test_tuned_sgd_beats_nevergrad(claim, thesis, optimizer):
    steps = thesis.reduce_steps(10_000)
    claim.lower(thesis.build_full_batch_sgd(5e-5, steps), thesis.build_nevergrad(optimizer, steps))


# CMA catches up late, so a shorter run would flatter OnePlusOne.
@pytest.mark.claim("OnePlusOne is the best of those six", "Sun 2024, Fig. 6", quick="NGOpt Random*")
@limit_identical_arms("NGOpt")
@parametrize("optimizer", *NEVERGRAD[1:])
def test_one_plus_one_leads_nevergrad(claim, thesis, optimizer):
    steps = thesis.reduce_steps(10_000)
    claim.lower(thesis.build_nevergrad("OnePlusOne", steps), thesis.build_nevergrad(optimizer, steps))


@pytest.mark.claim("In the ES, sharing does best with a radius of 0.1", "Sun 2024, Fig. 7b", quick="R5 R100")
@limit_identical_arms("R5")
@parametrize("radius", 0.5, 1, 5, 10, 100, ids="R{}".format)
def test_es_prefers_small_radius(claim, thesis, radius):
    steps = thesis.reduce_steps(500)
    claim.lower(thesis.build_es(steps, "sharing", radius=0.1), thesis.build_es(steps, "sharing", radius=radius))


@pytest.mark.claim("In the ES, a radius of 5 beats those between 0.1 and 5", "Sun 2024, Fig. 7b", quick="R1")
@limit_identical_arms()
@parametrize("radius", 0.5, 1, ids="R{}".format)
def test_es_radius_5_comes_second(claim, thesis, radius):
    steps = thesis.reduce_steps(500)
    claim.lower(thesis.build_es(steps, "sharing", radius=5), thesis.build_es(steps, "sharing", radius=radius))


@pytest.mark.claim("In the ES, dynamic sharing does best with 15 niches", "Sun 2024, Fig. 7c", quick="N1")
@limit_identical_arms()
@parametrize("niches", 1, 5, 10, ids="N{}".format)
def test_es_prefers_many_niches(claim, thesis, niches):
    steps = thesis.reduce_steps(500)
    claim.lower(
        thesis.build_es(steps, "dynamic", radius=0.1), thesis.build_es(steps, "dynamic", radius=0.1, niches=niches)
    )


@pytest.mark.claim("Niching does not help the ES", "Sun 2024, Fig. 7d", quick="sharing")
@parametrize("niching", *NICHINGS)
@limit_quick_runs(11)
def test_niching_does_not_help_es(claim, thesis, niching):
    steps = thesis.reduce_steps(3000)
    claim.not_lower(thesis.build_es(steps, niching, parents=50), thesis.build_es(steps), margin=MARGIN)


@pytest.mark.claim("SGD, OnePlusOne and the GA all beat the ES", "Sun 2024, §3.4", quick="SGD")
@parametrize("rival", "SGD", "OnePlusOne", "GA")
def test_es_is_the_weakest(claim, thesis, rival):
    steps = thesis.reduce_steps(3000)
    rivals = {
        "SGD": lambda: thesis.build_full_batch_sgd(1e-4, steps),
        "OnePlusOne": lambda: thesis.build_nevergrad("OnePlusOne", steps),
        "GA": lambda: thesis.build_ga(3, generations=400, raw=True),
    }
    claim.lower(rivals[rival](), thesis.build_es(steps))
