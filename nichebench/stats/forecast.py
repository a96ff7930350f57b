"""Prediction, from a pilot's values, of the verdicts that the same claim may get on other seeds."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from . import VERDICTS
from .boundary import Look
from .comparisons.exact import compute_identical_p
from .comparisons.selection import are_samples_identical
from .hypothesis import Bound, Hypothesis, build_bound
from .layout import TaskLayout
from .pairwise_differences import compute_differences
from .ranks import MANN_WHITNEY_TEST, SIGN_TEST, choose_test
from .unequal_variance import to_log_scale

MIN_VERDICT_PROBABILITY = 0.007  # a less probable verdict is not expected
MAX_SINGLE_VERDICT_RISK = 0.002  # to exclude "inconclusive"; stricter, because most claims expect one verdict
RANK_TEST_PENALTY = 1.1  # the factor by which a rank test needs a larger effect than a t test, for high power
SIGN_TEST_PENALTY = 1.25  # the further factor for the sign test


class Forecast(NamedTuple):
    """The verdicts to expect on other seeds.

    Attributes:
        verdicts: The expected verdicts.
        risk: The probability of any other verdict.
        effect: The distance from the region's nearest bound, in standard deviations of a seed's difference. It is
            positive inside the region.
    """

    verdicts: tuple[str, ...]
    risk: float
    effect: float


def forecast_verdicts(
    a: np.ndarray,
    b: np.ndarray,
    layout: TaskLayout | None,
    hypothesis: Hypothesis,
    looks: Sequence[Look],
) -> Forecast:
    """Return the verdicts that `hypothesis` may get at `looks`, given the pilot samples `a` and `b`.

    The model takes the differences as normal, and includes the pilot's sampling error.
    """
    from scipy.special import stdtr, stdtrit

    if hypothesis.region.is_directional and are_samples_identical(
        *build_bound(a, b, is_upper=True), layout, hypothesis
    ):
        is_decided = compute_identical_p(looks[-1].runs) <= looks[-1].overall_alpha
        return Forecast(("contradicted" if is_decided else "inconclusive",), risk=0, effect=0)
    region_bounds = hypothesis.region.build_bounds(a, b)
    all_bounds = region_bounds + hypothesis.build_negligible_bounds(a, b)
    task_count = len(layout.sizes) if layout else 1
    pilot_size = min(size_a for size_a, _ in layout.sizes) if layout else len(a)

    def estimate_probability(verdict: str, look: Look, alpha: float, *, is_conservative: bool) -> float:
        test = choose_test(hypothesis.design, look.runs * task_count, look.alpha)
        is_paired = test is not MANN_WHITNEY_TEST
        if verdict == "supported":
            effect = _estimate_min_effect(region_bounds, layout, is_paired)
        else:
            effect = -_estimate_min_effect(all_bounds, layout, is_paired)
        degrees_of_freedom = (look.runs - 1) * (1 if is_paired else 2)
        critical_value = stdtrit(degrees_of_freedom, 1 - alpha)
        if is_conservative:
            critical_value *= RANK_TEST_PENALTY * (SIGN_TEST_PENALTY if test is SIGN_TEST else 1)
        if hypothesis.published and hypothesis.published.runs:
            critical_value *= math.sqrt(1 + look.runs / hypothesis.published.runs)
        standard_error = math.sqrt(1 / pilot_size + 1 / look.runs)
        return float(stdtr(pilot_size - 1, (effect - critical_value / math.sqrt(look.runs)) / standard_error))

    effect = _estimate_min_effect(region_bounds, layout, is_paired=hypothesis.design != "plain")
    spent_alpha = _approximate_spent_alpha(looks)
    probabilities = {
        verdict: estimate_probability(verdict, looks[-1], spent_alpha, is_conservative=False)
        for verdict in ("supported", "contradicted")
    }
    for verdict, opposite_verdict in (("supported", "contradicted"), ("contradicted", "supported")):
        power = estimate_probability(verdict, looks[-1], looks[-1].alpha, is_conservative=True)
        risk = max(1 - power, probabilities[opposite_verdict])
        if risk < MAX_SINGLE_VERDICT_RISK:
            return Forecast((verdict,), risk, effect)
    verdicts = tuple(verdict for verdict in VERDICTS if probabilities.get(verdict, 1) >= MIN_VERDICT_PROBABILITY)
    risk = sum(probability for probability in probabilities.values() if probability < MIN_VERDICT_PROBABILITY)
    return Forecast(verdicts, risk, effect)


def _approximate_spent_alpha(looks: Sequence[Look]) -> float:
    """Return the alpha that `looks` spend together: less than the sum of theirs, because they are correlated."""
    if len(looks) == 1:
        return looks[0].alpha
    return min(looks[-1].overall_alpha, 0.75 * sum(look.alpha for look in looks))


def _estimate_min_effect(bounds: Sequence[Bound], layout: TaskLayout | None, is_paired: bool) -> float:
    if layout:
        return min(_estimate_stratified_effect(bound, layout, is_paired) for bound in bounds)
    return min(_estimate_effect(bound, is_paired) for bound in bounds)


def _estimate_stratified_effect(bound: Bound, layout: TaskLayout, is_paired: bool) -> float:
    """Return the tasks' mean effect, scaled by their number unless shared seeds may correlate them."""
    effects = np.clip([_estimate_effect(Bound(*task), is_paired) for task in layout.split_samples(*bound)], -3, 3)
    return float(effects.mean()) * (1 if layout.shares_seeds else math.sqrt(len(layout.sizes)))


def _estimate_effect(bound: Bound, is_paired: bool) -> float:
    """Return the standardized mean difference at `bound`.

    A diverged run's difference is clipped to the largest finite one. Against a constant, only the signs count.
    """
    is_constant = bound.higher.ndim == 0
    size = len(bound.lower) if is_constant else min(len(bound.lower), len(bound.higher))
    lower, higher = to_log_scale(bound.lower[:size], np.resize(bound.higher, size))
    differences = compute_differences(higher, lower)
    if is_constant and (differences > 0).any() and (differences < 0).any():
        return NormalDist().inv_cdf((1 + np.sign(differences).mean()) / 2)
    max_difference = np.abs(differences[np.isfinite(differences)]).max(initial=0) or 1
    differences = differences.clip(-max_difference, max_difference)
    if not is_paired and np.isfinite([lower, higher]).all():
        standard_deviation = math.sqrt(lower.var(ddof=1) + higher.var(ddof=1))
    else:
        standard_deviation = differences.std(ddof=1)
    with np.errstate(divide="ignore"):
        return float(np.divide(differences.mean(), standard_deviation)) if differences.mean() else 0
