"""Chooses the comparison for two samples."""

import numpy as np

from ..boundary import Look
from ..hypothesis import Hypothesis, build_bound
from ..layout import TaskLayout, split_replicates
from ..scores import are_heavily_tied, select_statistic
from .base import Comparison, ComparisonInput
from .exact import DeterministicComparison, IdenticalComparison
from .means import MeanComparison
from .published_mean import PublishedMeanComparison
from .shift import ShiftComparison
from .tasks import EachTaskComparison, TaskSampleComparison


def select_comparison(
    a: np.ndarray, b: np.ndarray, layout: TaskLayout | None, hypothesis: Hypothesis, look: Look
) -> Comparison:
    """Return the comparison that suits the hypothesis, the tasks and the kind of score."""
    merged_a, merged_b = build_bound(a, b, is_upper=True)
    inputs = ComparisonInput(a, b, layout, hypothesis, look, select_statistic(merged_a, merged_b, layout, hypothesis))
    if hypothesis.is_deterministic and not layout:
        return DeterministicComparison(inputs._replace(statistic="shift"))
    if hypothesis.published:
        return PublishedMeanComparison(inputs)
    if are_samples_identical(merged_a, merged_b, layout, hypothesis):
        return IdenticalComparison(inputs._replace(statistic=hypothesis.statistic))
    if inputs.statistic != "shift":
        inputs = inputs._replace(a=merged_a, b=merged_b)
    if layout and (hypothesis.over == "tasks" or layout.has_one_run_per_task):
        return TaskSampleComparison(inputs)
    pooled = ShiftComparison(inputs) if inputs.statistic == "shift" else MeanComparison(inputs)
    if layout and hypothesis.region.relation == "equivalent":
        parts = [select_comparison(*task, None, hypothesis, look) for task in layout.split_samples(a, b)]
        return EachTaskComparison(inputs, pooled, parts)
    return pooled


def are_samples_identical(a: np.ndarray, b: np.ndarray, layout: TaskLayout | None, hypothesis: Hypothesis) -> bool:
    """Return whether paired samples are equal on every seed, unless they are so coarse that this may be chance.

    Values that differ by rounding must already be equal.
    """
    if hypothesis.design != "paired" or not np.array_equal(a, b):
        return False
    tasks = split_replicates(a, b, layout)
    return any(np.isfinite(task[0]).sum() > 2 and not are_heavily_tied([task]) for task in tasks)
