"""Sample size planning."""

import numpy as np
import pytest

import nichebench as nb
from nichebench.stats.boundary import build_single_look
from nichebench.stats.hypothesis import Hypothesis, Region
from nichebench.stats.interim_analysis import InterimAnalysis
from nichebench.stats.rate_simulation import RateStudy, decide_trials

from .calibration import LOWER, estimate_rates

pytestmark = pytest.mark.filterwarnings("error")


def test_runs_needed_gives_requested_power_on_other_seeds():
    runs = nb.runs_needed(shift=0.5, correlation=0.8, power=0.8)
    power_with_fewer_runs, power = (
        estimate_rates("normal", LOWER, 600, max_runs=max_runs, shift=-0.5, correlation=0.8)["supported"]
        for max_runs in (runs - 4, runs)
    )
    assert power_with_fewer_runs < 0.77 < power < 0.88


@pytest.mark.parametrize(
    ("arguments", "invalid_parameter"),
    [
        ({"shift": 0}, "shift"),
        ({"shift": 0.01}, "shift"),
        ({"shift": 1, "power": 1}, "power"),
        ({"shift": 1, "correlation": 2}, "correlation"),
        ({}, "got none of them"),
        ({"shift": 1, "rates": (0.9, 0.8)}, "got shift and rates"),
        ({"rate": 0.9}, "got rate$"),
        ({"shift": 1, "abs_margin": 0.1}, "only to rates"),
        ({"rates": 0.9}, "two rates"),
        ({"rates": (90, 80)}, "each of rates"),
        ({"rates": (0.9, 0.9)}, "is false"),
        ({"rates": (0.8, 0.7), "abs_margin": 0.1}, "is false"),
        ({"rates": (0.9, 0.899)}, "over 10,000"),
        ({"rates": (0.9, 0.8), "correlation": 0.9}, "at most 0.666"),
        ({"rates": (0.9, 0.8), "relation": "better"}, "relation"),
        ({"rates": (0.9, 0.9), "relation": "equivalent"}, "abs_margin"),
        ({"rate": 0.9, "threshold": 0.8, "correlation": 0.5}, "correlation must be 0"),
    ],
)
def test_runs_needed_rejects_invalid_argument(arguments, invalid_parameter):
    with pytest.raises(ValueError, match=invalid_parameter):
        nb.runs_needed(**arguments)


@pytest.mark.parametrize("design", ["sign", "paired", "plain"])
@pytest.mark.parametrize(
    ("region", "runs"),
    [
        (Region("higher"), 5),
        (Region("lower"), 30),
        (Region("not_lower", abs_margin=0.1), 30),
        (Region("equivalent", abs_margin=0.25), 60),
    ],
)
def test_simulated_rate_verdicts_equal_those_of_the_decision_rule(design, region, runs):
    study, look = RateStudy(Hypothesis(region, design), 0.5, 0.45), build_single_look(runs, 0.025)
    rng = np.random.default_rng(0)
    outcome_counts = rng.multinomial(runs, rng.dirichlet([0.7] * 4, 60))
    expected = [
        InterimAnalysis(*study.build_samples(row), None, study.hypothesis, look).verdict for row in outcome_counts
    ]
    actual = np.select(decide_trials(study, outcome_counts, look), ["supported", "contradicted"], "inconclusive")
    assert actual.tolist() == expected
    assert len(set(expected)) > 1


def test_planned_runs_give_requested_power_in_claims_on_correlated_rates():
    runs = nb.runs_needed(rates=(0.8, 0.4), correlation=0.4)
    uniforms = np.random.default_rng(1).random((150, runs + 1))  # one for both arms gives a correlation of 0.41
    verdicts = [
        nb.Claim(most_runs=runs).higher(lambda seed, u=u: u[seed] < 0.8, lambda seed, u=u: u[seed] < 0.4).verdict
        for u in uniforms
    ]
    assert 0.72 < verdicts.count("supported") / len(verdicts) < 0.92
    assert runs < nb.runs_needed(rates=(0.8, 0.4), paired=False)
