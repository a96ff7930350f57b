"""Sample size planning, by simulation of the sequential test."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from statistics import NormalDist
from typing import NamedTuple, get_args

import numpy as np

from .. import validation
from . import DEFAULT_ALPHA
from .boundary import build_sample_sizes
from .hypothesis import Hypothesis, Region, Relation
from .ranks import Design
from .rate_simulation import RateStudy, simulate_rate_studies
from .sequential import StoppingRule, simulate_sequential_test

TRIAL_COUNT = 1000
RATE_TRIAL_COUNT = 4000
MAX_PLANNED_RUNS = 1000
MAX_PLANNED_RATE_RUNS = 10_000


class PowerEstimate(NamedTuple):
    """The fraction of simulated studies that were supported, and their mean number of runs per arm."""

    power: float
    mean_runs: float


class Plan(NamedTuple):
    """A `most_runs`, and the simulation with it."""

    max_runs: int
    estimate: PowerEstimate


def runs_needed(
    shift: float | None = None,
    correlation: float = 0,
    power: float = 0.8,
    *,
    rates: Sequence[float] | None = None,
    rate: float | None = None,
    threshold: float | None = None,
    relation: Relation | None = None,
    abs_margin: float | None = None,
    paired: bool = True,
    level: float = DEFAULT_ALPHA,
) -> int:
    """Return the `most_runs` with which a true claim is supported with probability `power`. Most studies stop sooner.

    Give `shift`, `rates`, or `rate` and `threshold`. For each candidate it simulates 1,000 studies of normal values or
    4,000 of pass/fail scores, so the power is accurate to about 3 or 1.5 points.

    Args:
        shift: The effect, in standard deviations of one arm's runs.
        correlation: The correlation of the two arms' values on one seed. It is 0 if they share neither data nor
            initialization.
        power: The required probability of "supported".
        rates: The true success rates of a and b.
        rate: The true success rate of a, if b is a number.
        threshold: That number.
        relation: For rates, the claim: "higher", "lower", "not_lower" or "equivalent". The default is the true
            direction from b to a.
        abs_margin: For rates, the claim's `abs_margin`: 0.05 is five percentage points.
        paired: False for two arms that do not run the same seeds.
        level: The significance level in each direction: the claim's `alpha`.

    Raises:
        ValueError: If an argument is out of range, the claim is false for these rates, or the study would take over
            1,000 runs per arm (10,000 for rates).
    """
    return plan_study(shift, correlation, power, rates, rate, threshold, relation, abs_margin, paired, level).max_runs


def plan_study(
    shift: float | None,
    correlation: float,
    power: float,
    rates: Sequence[float] | None,
    rate: float | None,
    threshold: float | None,
    relation: Relation | None,
    abs_margin: float | None,
    paired: bool,
    level: float,
) -> Plan:
    """Validate the arguments of `runs_needed`, and return their plan."""
    validation.require_range("correlation", correlation, 0, 0.9999)
    validation.require_range("power", power, 0.1, 0.99)
    validation.require_range("level", level, 1e-9, 0.25)
    validation.require_choice("paired", paired, (True, False))
    effects = {"shift": shift, "rates": rates, "rate": rate, "threshold": threshold}
    given_names = [name for name, value in effects.items() if value is not None]
    if given_names not in (["shift"], ["rates"], ["rate", "threshold"]):
        raise ValueError(f"give shift, rates, or rate and threshold; got {' and '.join(given_names) or 'none of them'}")
    if correlation and (not paired or rate is not None):
        raise ValueError(f"correlation must be 0 if paired is False or b is a threshold, got {correlation!r}")
    if shift is not None:
        if relation is not None or abs_margin is not None:
            raise ValueError(f"relation and abs_margin apply only to rates, got shift={shift!r}")
        return _plan_shift_study(shift, correlation, power, paired, level)
    design: Design = "sign" if rates is None else "paired" if paired else "plain"
    rate_a, rate_b = _parse_rates(rates, rate, threshold)
    validation.require_choice("relation", relation, (*get_args(Relation), None))
    region = Region(relation or ("higher" if rate_a > rate_b else "lower"), abs_margin=abs_margin)
    return _plan_rate_study(RateStudy(Hypothesis(region, design), rate_a, rate_b, correlation), power, level)


def _parse_rates(rates: Sequence[float] | None, rate: float | None, threshold: float | None) -> list[float]:
    if rates is not None and np.shape(rates) != (2,):
        raise ValueError(f"rates must be the two rates of a and b, such as (0.9, 0.8), got {rates!r}")
    arguments = [("rate", rate), ("threshold", threshold)] if rates is None else [("each of rates", x) for x in rates]
    for name, value in arguments:
        validation.require_range(name, value, 0, 1)
    return [float(value or 0) for _, value in arguments]


def _plan_shift_study(shift: float, correlation: float, power: float, paired: bool, alpha: float) -> Plan:
    validation.require_range("shift", shift, -math.inf, math.inf)
    z_sum = NormalDist().inv_cdf(1 - alpha) + NormalDist().inv_cdf(power)
    if abs(shift) * math.sqrt(MAX_PLANNED_RUNS / (2.4 * (1 - correlation))) < z_sum:
        raise ValueError(f"a shift of {shift:g} would take over {MAX_PLANNED_RUNS:,} runs per arm")
    # The search starts slightly above a t test's sample size.
    initial_runs = max(4, math.ceil(2.3 * (1 - correlation) * (z_sum / shift) ** 2) + 2)
    return _search_plan(lambda runs: estimate_power(runs, abs(shift), correlation, paired, alpha), initial_runs, power)


def _plan_rate_study(study: RateStudy, power: float, alpha: float) -> Plan:
    region, difference = study.hypothesis.region, study.rate_a - study.rate_b
    low, high = region.compute_shift_range(study.rate_b)
    distance = round(min(difference - low, high - difference), 12)
    description = f"{region.relation} with abs_margin={region.abs_margin or 0:g}"
    description += f" for {study.rate_a:g} against {study.rate_b:g}"
    if distance <= 0:
        raise ValueError(f"the claim {description} is false: change the rates, relation or abs_margin")

    @cache
    def estimate_rate_power(max_runs: int) -> PowerEstimate:
        if max_runs > MAX_PLANNED_RATE_RUNS:
            raise ValueError(f"the claim {description} would take over {MAX_PLANNED_RATE_RUNS:,} runs per arm")
        rule = StoppingRule(build_sample_sizes(max_runs), alpha)
        is_supported, run_counts = simulate_rate_studies(study, rule, RATE_TRIAL_COUNT)
        return PowerEstimate(float(is_supported.mean()), float(run_counts.mean()))

    # The search starts at the normal approximation, plus the runs that show a difference without variance.
    # Near the center of an equivalence region, either limit can fail.
    limit_power = (1 + power) / 2 if high - low < 2.2 * distance else power
    z_sum = max(0, NormalDist().inv_cdf(limit_power) - NormalDist().inv_cdf(alpha))
    normal_size = 1.2 * study.compute_difference_variance() * (z_sum / distance) ** 2
    initial_runs = max(2, math.ceil(normal_size - math.log(alpha) / distance / (2 if normal_size else 1)))
    return _search_plan(estimate_rate_power, initial_runs, power)


def _search_plan(estimate: Callable[[int], PowerEstimate], runs: int, power: float) -> Plan:
    """Return the plan nearest to `runs` at which the cached function `estimate` reaches `power`, in steps of 4%."""
    step = max(1, runs // 25)
    while estimate(runs).power < power:
        runs += step
    while runs - step >= 2 and estimate(runs - step).power >= power:
        runs -= step
    return Plan(runs, estimate(runs))


@cache
def estimate_power(max_runs: int, shift: float, correlation: float, paired: bool, alpha: float) -> PowerEstimate:
    """Simulate `TRIAL_COUNT` studies of standard normal values in which a lies `shift` below b."""
    hypothesis = Hypothesis(Region("lower"), "paired" if paired else "plain")
    rule = StoppingRule(build_sample_sizes(max_runs), alpha)
    supported_count = total_runs = 0
    for trial in range(TRIAL_COUNT):
        b, noise = np.random.default_rng(trial).normal(size=(max_runs, 2)).T
        a = correlation * b + math.sqrt(1 - correlation**2) * noise - shift
        analysis = simulate_sequential_test(a, b, hypothesis, rule)
        if analysis.verdict == "supported":
            supported_count += 1
        total_runs += analysis.look.runs
    return PowerEstimate(power=supported_count / TRIAL_COUNT, mean_runs=total_runs / TRIAL_COUNT)
