"""Finds samples on which a verdict would rest on a guess: runs that ignore their seed, and diverged runs."""

from collections.abc import Sequence

import numpy as np

from ..core.sample import AnySample, DifferenceSample, MultiTaskSample, Sample
from ..sources.function import FunctionExperiment
from ..sources.sides import Side, list_arms
from ..stats.interim_analysis import InterimAnalysis


def check_seed_dependence(
    analysis: InterimAnalysis, sides: Sequence[Side], samples: Sequence[AnySample]
) -> InterimAnalysis:
    """Withhold the verdict while no side's values vary, since repeating one result is no evidence.

    Raises:
        ValueError: If they never vary, or if the functions do not read their seed.
    """
    functions = {
        arm: arm.experiment
        for arm in list_arms(sides)
        if isinstance(arm.experiment, FunctionExperiment) and not arm.deterministic
    }
    parts = [part for sample in samples for part in _list_task_samples(sample)]
    if not functions or any(len(part.values) < 2 or len(set(part.values)) > 1 or None in part.values for part in parts):
        return analysis
    if any(function.may_read_seed for function in functions.values()):
        is_pass_or_fail = {part.values[0] for part in parts} <= {0, 1}  # which may well agree on every seed
        if is_pass_or_fail or analysis.verdict == "inconclusive":
            return analysis
        if not analysis.look.is_last:
            return analysis.to_inconclusive("withheld")
    names = " and ".join(map(repr, dict.fromkeys(arm.label for arm in functions)))
    raise ValueError(
        f"{names} gave the same value for all {analysis.look.runs} seeds, so the runs are not independent. "
        "A function must use its seed; if its result has no randomness, declare nb.Arm(f, deterministic=True)"
    )


def check_divergence(analysis: InterimAnalysis, samples: Sequence[AnySample]) -> InterimAnalysis:
    """Withhold a verdict that needs the undeclared direction, because diverged runs at the other end would change it.

    Raises:
        ValueError: If more runs cannot resolve that.
    """
    diverged_names = [sample.name for sample in samples if None in sample.values]
    if not diverged_names or analysis.verdict == "inconclusive":
        return analysis
    a, b = (np.where(np.isinf(values), -values, values) for values in (analysis.a, analysis.b))
    verdict = InterimAnalysis(a, b, analysis.layout, analysis.hypothesis, analysis.look).verdict
    if verdict == analysis.verdict:
        return analysis
    if verdict == "inconclusive" and not analysis.look.is_last:
        return analysis.to_inconclusive("withheld")
    raise ValueError(
        f"{diverged_names[0]!r} has NaN or infinite runs, and the verdict depends on which end is the worst: "
        "give higher_is_better=True or False"
    )


def check_undefined_differences(analysis: InterimAnalysis) -> InterimAnalysis:
    """Withhold a verdict unless it holds for any value of the differences that a diverged run leaves undefined."""
    if np.isfinite(analysis.a).all() and np.isfinite(analysis.b).all():
        return analysis
    a, b, layout, hypothesis, look = analysis.a, analysis.b, analysis.layout, analysis.hypothesis, analysis.look
    extremes = [
        InterimAnalysis(np.where(np.isinf(a), end, a), np.where(np.isinf(b), -end, b), layout, hypothesis, look)
        for end in (-np.inf, np.inf)
    ]
    verdicts = {extreme.verdict for extreme in extremes}
    if verdicts == {"supported"}:
        return max(extremes, key=lambda extreme: extreme.p)
    if verdicts == {"contradicted"} and len({extreme.get_deciding_limit().is_upper for extreme in extremes}) == 1:
        return max(extremes, key=lambda extreme: extreme.p_against)
    return analysis if verdicts | {analysis.verdict} == {"inconclusive"} else analysis.to_inconclusive("undefined")


def _list_task_samples(sample: AnySample) -> Sequence[Sample]:
    if isinstance(sample, MultiTaskSample | DifferenceSample):
        parts = sample.parts if isinstance(sample, MultiTaskSample) else sample.operands
        return [task_sample for part in parts for task_sample in _list_task_samples(part)]
    return [sample] if isinstance(sample, Sample) else []
