"""Tests between pairs of several algorithms. No pair's test reads the values of a third algorithm."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..core.sample import MultiTaskSample, Sample
from ..execution.sampler import Sampler
from ..stats import DEFAULT_ALPHA, aggregates, task_ranks
from ..stats.decision import Decision
from ..stats.hypothesis import Hypothesis, Region
from ..stats.multiple_testing import apply_holm_correction
from ..stats.strata import MAX_PAIR_COUNT
from .kinds import ShiftClaim
from .ranking import compute_sort_key, select_common_tasks, to_scores
from .sequential import plan_claim, run_sequential_test

MAX_ALGORITHM_COUNT = 30  # with more, only the pairs that include the best algorithm are tested
MAX_TEST_COUNT = 500  # with more pairs over all tasks, each task tests only those that include its best algorithm
HOLM_ALPHA = 2 * DEFAULT_ALPHA  # for two-sided p-values


class PairSelection(NamedTuple):
    """The pairs to test, by name."""

    pairs: list[tuple[str, str]]
    family_size: int  # the number of pairs that share the error rate
    reference: str | None  # the algorithm that every pair includes, or None if all pairs are tested


class PairSummary(NamedTuple):
    """A pair on the tasks that both algorithms have. A run of `a` beats one of `b` at least half of the time."""

    a: MultiTaskSample
    b: MultiTaskSample
    improvement: aggregates.Estimate
    wilcoxon: task_ranks.WilcoxonResult
    holm_p: float = math.nan

    @property
    def is_significant(self) -> bool:
        return self.holm_p <= HOLM_ALPHA


def select_pairs(sorted_names: Sequence[str], control: str | None, is_limited: bool = False) -> PairSelection:
    """Return the pairs with `control`; or with the first name, if `is_limited` or the names are many; or else all."""
    pairs = list(combinations(sorted_names, 2))
    if control is not None:
        pairs = [pair for pair in pairs if control in pair]
        return PairSelection(pairs, len(pairs), control)
    if is_limited or len(sorted_names) > MAX_ALGORITHM_COUNT:
        # The data chose the best, so any pair could have been tested, and all share the error rate.
        return PairSelection(pairs[: len(sorted_names) - 1], len(pairs), sorted_names[0])
    return PairSelection(pairs, len(pairs), None)


def select_pairs_by_task(tasks: dict[str, list[Sample]], control: str | None) -> dict[str, PairSelection]:
    """Return the pairs to test on each task, with the better median first."""
    is_limited = len(tasks) > 1 and sum(math.comb(len(samples), 2) for samples in tasks.values()) > MAX_TEST_COUNT
    return {
        task: select_pairs([sample.name for sample in sorted(samples, key=compute_sort_key)], control, is_limited)
        for task, samples in tasks.items()
    }


def summarize_pairs(samples: dict[str, MultiTaskSample], selection: PairSelection) -> list[PairSummary]:
    """Return each pair's probability of improvement, and Wilcoxon's test with Holm's correction."""
    summaries = []
    for pair in selection.pairs:
        a, b = select_common_tasks([samples[name] for name in sorted(pair, key=list(samples).index)])
        scores = to_scores([a, b])
        improvement = aggregates.estimate_improvement_probability(*scores)
        if improvement.value < 0.5:
            a, b, scores = b, a, scores[::-1]
            improvement = aggregates.Estimate(1 - improvement.value, 1 - improvement.high, 1 - improvement.low)
        summaries.append(PairSummary(a, b, improvement, task_ranks.run_wilcoxon_test(*scores)))
    holm_p_values = apply_holm_correction([summary.wilcoxon.p for summary in summaries], selection.family_size)
    return [summary._replace(holm_p=p) for summary, p in zip(summaries, holm_p_values, strict=True)]


def group_indistinguishable(names: Sequence[str], summaries: Sequence[PairSummary]) -> list[list[str]]:
    """Return groups of `names` in which every pair was tested, and no test is significant."""
    is_joined = np.zeros((len(names), len(names)), bool)
    for summary in summaries:
        first, second = names.index(summary.a.name), names.index(summary.b.name)
        is_joined[first, second] = is_joined[second, first] = not summary.is_significant
    return [[names[index] for index in clique] for clique in task_ranks.find_cliques(is_joined)]


def compute_min_task_count(family_size: int) -> int:
    """Return the number of tasks that Wilcoxon's test needs for any significant result among `family_size` pairs."""
    return math.ceil(math.log2(2 * family_size / HOLM_ALPHA))


def find_exceeded_pooling_limit(samples: Sequence[MultiTaskSample]) -> int | None:
    """Return the maximum number of pairs of runs in a test over all tasks if `samples` exceed it, and else None."""
    run_pair_count = max(sum(len(part.values) ** 2 for part in sample.parts) for sample in samples)
    return MAX_PAIR_COUNT if run_pair_count > MAX_PAIR_COUNT else None


def compare_pair(
    a: Sample | MultiTaskSample,
    b: Sample | MultiTaskSample,
    pair_count: int,
    paired: bool | None,
    negligible: float | None,
) -> tuple[Hypothesis, Decision]:
    """Test whether `a` beats `b`, as one of `pair_count` pairs that share the error rate."""
    region = Region("higher" if a.direction.higher_is_better else "lower")
    claim = ShiftClaim.from_arguments(a, b, region, paired=paired, negligible=negligible)
    # The check on shared seeds can only withhold a verdict, so it needs no correction for the other pairs.
    claim = replace(claim, hypothesis=claim.hypothesis._replace(seed_check_alpha=DEFAULT_ALPHA))
    rule = plan_claim(claim, DEFAULT_ALPHA / pair_count)
    return claim.hypothesis, run_sequential_test(claim, Sampler(), rule).decision
