"""A comparison's tests as cases, and the selection of those that its report details."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from ..analysis import pairwise
from ..core.sample import MultiTaskSample, Sample
from ..storage.conversion import to_stored_arm
from ..storage.schema import Case
from .summary import Summary

SOURCE = "Comparison"
PER_TASK_SOURCE = "Each task by itself"
MIN_REPORTED_CASES = 28  # all pairs of eight algorithms
MAX_REPORTED_BYTES = 2_200_000  # of cases, in the page and the results file together


@dataclass(frozen=True)
class PairCases:
    """The tests on runs. They are computed on first use, since a large comparison reports none on single tasks."""

    tasks: dict[str, list[Sample]]
    summary: Summary
    control: str | None
    paired: bool | None
    negligible: float | None

    @cached_property
    def overall(self) -> list[Case]:
        """A case for each tested pair over all tasks."""
        if len(self.tasks) == 1 or self.exceeded_pooling_limit:
            return []
        return [
            self._build_case(a, b, self.summary.selection.family_size, "", f" over these {len(a.parts)} tasks", SOURCE)
            for a, b, *_ in self.summary.pairs
        ]

    @cached_property
    def by_task(self) -> list[Case]:
        """A case for each tested pair on each task, and a tracked case for a task with one sample."""
        source = PER_TASK_SOURCE if len(self.tasks) > 1 else SOURCE
        cases = []
        for task, (pairs, family_size, _) in self._selections.items():
            samples = {sample.name: sample for sample in self.tasks[task]}
            suffix = f" on {task}" if task else ""
            if len(samples) == 1:
                [(name, sample)] = samples.items()
                cases.append(
                    Case(f"compare::{task}::{name}", "tracked", [to_stored_arm(sample)], name + suffix, source)
                )
            cases += [
                self._build_case(samples[a], samples[b], family_size, f"{task}::", suffix, source) for a, b in pairs
            ]
        return cases

    @property
    def main(self) -> list[Case]:
        """The cases that decide the comparison as a whole."""
        return self.overall if len(self.tasks) > 1 else [case for case in self.by_task if case.decision]

    @cached_property
    def are_tasks_reported(self) -> bool:
        """Whether the tests on single tasks are few enough to read."""
        if len(self.tasks) == 1:
            return True
        if len(self.summary.ranking.algorithms) > pairwise.MAX_ALGORITHM_COUNT:
            return False
        return sum(len(selection.pairs) for selection in self._selections.values()) <= pairwise.MAX_TEST_COUNT

    @cached_property
    def exceeded_pooling_limit(self) -> int | None:
        samples = [sample for pair in self.summary.pairs for sample in (pair.a, pair.b)]
        return pairwise.find_exceeded_pooling_limit(samples) if samples and len(self.tasks) > 1 else None

    @cached_property
    def _selections(self) -> dict[str, pairwise.PairSelection]:
        return pairwise.select_pairs_by_task(self.tasks, self.control)

    def _build_case(
        self,
        a: Sample | MultiTaskSample,
        b: Sample | MultiTaskSample,
        family_size: int,
        nodeid_prefix: str,
        statement_suffix: str,
        source: str,
    ) -> Case:
        hypothesis, decision = pairwise.compare_pair(a, b, family_size, self.paired, self.negligible)
        # On one task, a node id has the names in the order of the input.
        order = [sample.name for sample in self.tasks[a.task]].index if isinstance(a, Sample) else None
        return Case(
            nodeid=f"compare::{nodeid_prefix}{' and '.join(sorted((a.name, b.name), key=order))}",
            verdict=decision.verdict,
            arms=[to_stored_arm(a), to_stored_arm(b)],
            statement=f"{a.name} beats {b.name}{statement_suffix}",
            source=source,
            region=hypothesis.region,
            negligible=hypothesis.negligible,
            decision=decision,
        )


def select_reported_cases(cases: PairCases) -> tuple[list[Case], list[str]]:
    """Return the cases that fit a report of a few MB, best algorithms first, and notes on what is left out."""
    candidates = cases.overall + (cases.by_task if cases.are_tasks_reported else [])
    count = max(
        MIN_REPORTED_CASES, sum(size <= MAX_REPORTED_BYTES for size in accumulate(map(_estimate_size, candidates)))
    )
    notes = []
    _, family_size, reference = cases.summary.selection
    if reference is not None and cases.control is None:
        notes.append(
            f"With more than {pairwise.MAX_ALGORITHM_COUNT} algorithms, each is tested against the best alone. The "
            f"data chose the best, so the thresholds allow for all {family_size:,} pairs; a control that you name "
            "beforehand gets a more powerful test."
        )
    if limit := cases.exceeded_pooling_limit:
        notes.append(f"No pair's runs were tested over all tasks: that takes at most {limit:,} pairs of runs.")
    if count < len(candidates):
        notes.append(f"The report details the first {count} of {len(candidates)} tests.")
    if not cases.are_tasks_reported:
        notes.append("The tests on single tasks are too many for the report: `pairs` and `table` hold them in Python.")
    return sorted(candidates[:count], key=lambda case: case.nodeid), notes


def _estimate_size(case: Case) -> int:
    """Return the approximate number of bytes that `case` adds to a report, without its curves."""
    return 4000 + sum(45 * len(arm.values) + 250 * len(arm.parts) for arm in case.arms)
