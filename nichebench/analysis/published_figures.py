"""Checks a paper's figures against the range in which the mean of as many of our runs would fall."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from ..core.sample import AnySample, Constant, MultiTaskSample
from ..stats import published

DIFFERENCE = "the gap"  # the stored name of the check on a minus b
Figure = float | str


class FigureCheck(Struct):
    """A published figure, beside the range in which the mean of `runs` of our runs would fall."""

    of: str  # an arm's name, or DIFFERENCE
    figure: float
    runs: int
    plausible: tuple[float, float]
    is_matched: bool


def match_figures(arm_names: Sequence[str], figures: Mapping[str, Figure]) -> list[tuple[str, Figure]]:
    """Return a label and a figure for each arm, both empty if it has none, and then the remaining figures.

    A figure belongs to the arm that its label names. The others are assigned in order.
    """
    unnamed = (item for item in figures.items() if item[0] not in arm_names)
    matched = [(name, figures[name]) if name in figures else next(unnamed, ("", "")) for name in arm_names]
    return [*matched, *unnamed]


def check_figures(
    samples: Sequence[AnySample], figures: Mapping[str, Figure], run_count: int, is_paired: bool
) -> list[FigureCheck]:
    """Check each sample's figure, and the difference of two, as the mean of `run_count` runs."""
    if isinstance(samples[0], MultiTaskSample):  # a figure over tasks is not a mean of runs
        return []
    matched = match_figures([sample.name for sample in samples], figures)
    numeric = [
        (sample, figure)
        for sample, (_, figure) in zip(samples, matched, strict=False)
        if not isinstance(figure, str) and not isinstance(sample, Constant)
    ]
    checks = []
    for sample, figure in numeric:
        if interval := published.predict_mean(sample.to_array(), run_count):
            is_matched = interval.contains_figure(figure, published.infer_rounding_error(figure))
            checks.append(FigureCheck(sample.name, figure, run_count, interval, is_matched))
    if len(numeric) == 2:
        (a, figure_a), (b, figure_b) = numeric
        if interval := published.predict_mean_difference(a.to_array(), b.to_array(), run_count, is_paired):
            rounding_error = published.infer_rounding_error(figure_a) + published.infer_rounding_error(figure_b)
            is_matched = interval.contains_figure(figure_a - figure_b, rounding_error)
            checks.append(FigureCheck(DIFFERENCE, figure_a - figure_b, run_count, interval, is_matched))
    return checks
