"""The columns and rows of a comparison's tables."""

from typing import Any

from ..analysis.pairwise import HOLM_ALPHA, PairSummary, compute_min_task_count
from ..analysis.ranking import assign_ranks
from ..core.sample import Sample
from ..storage.schema import Case
from .formatting import ZERO_P_BOUND, format_note, format_p, has_no_effect

RANK_COLUMNS = (
    "task",
    "rank",
    "algorithm",
    "median",
    "diverged",
    "against the best",
    "p",
    "runs to settle",
    "plain p",
    "seeds won",
    "threshold",
    "note",
)
PAIR_COLUMNS = ("task", "a", "b", "a is", "p", "plain p", "shift", "threshold", "note")
AGGREGATE_COLUMNS = (
    "algorithm",
    "mean rank",
    "interquartile mean",
    "low",
    "high",
    "mean",
    "diverged",
    "median",
    "optimality gap",
)
IMPROVEMENT_COLUMNS = ("a", "b", "chance that a beats b", "low", "high")
RANK_TEST_COLUMNS = ("a", "b", "a is", "tasks won", "tasks lost", "Wilcoxon p", "Holm p", "threshold", "note")
_OUTCOMES_OF_A = {"supported": "better", "contradicted": "worse"}
_OUTCOMES_OF_B = {"supported": "worse", "contradicted": "better"}


def list_rank_columns(control: str | None) -> list[str]:
    """Return RANK_COLUMNS, in which a control replaces the best."""
    return [name if control is None else name.replace("the best", "the control") for name in RANK_COLUMNS]


def build_rank_rows(
    sorted_samples: dict[str, list[Sample]], cases: list[Case], control: str | None, marks_bounds: bool = False
) -> list[tuple[Any, ...]]:
    """Return a row of RANK_COLUMNS for each sample, given each task's samples with the best first."""
    cases_by_pair = {(case.arms[0].task, frozenset(arm.name for arm in case.arms)): case for case in cases}
    rows = []
    for task, samples in sorted_samples.items():
        reference = samples[0].name if control is None else control
        for sample, rank, median in assign_ranks(samples):
            case = cases_by_pair.get((task, frozenset((reference, sample.name))))
            test_cells = _build_test_cells(case, sample, marks_bounds)
            rows.append((task, rank, sample.name, median, sample.values.count(None), *test_cells))
    return rows


def build_pair_rows(cases: list[Case], marks_bounds: bool = False) -> list[tuple[Any, ...]]:
    """Return a row of PAIR_COLUMNS for each decided case."""
    rows = []
    for case in cases:
        if decision := case.decision:
            a, b = case.arms
            task = "all" if a.parts else a.task
            outcome = format_outcome(case, a.name)
            p_cells = _build_p_cells(case, marks_bounds)
            rows.append((task, a.name, b.name, outcome, *p_cells, decision.shift, decision.alpha, format_note(case)))
    return rows


def build_rank_test_rows(summaries: list[PairSummary], family_size: int) -> list[tuple[Any, ...]]:
    """Return a row of RANK_TEST_COLUMNS for each pair."""
    rows = []
    for summary in summaries:
        test, min_task_count = summary.wilcoxon, compute_min_task_count(family_size)
        outcome = format_rank_test_outcome(summary, summary.a.name)
        if summary.is_significant:
            note = ""
        elif not test.win_count + test.loss_count:
            note = "tied on every task"
        elif test.task_count < min_task_count:
            note = f"a verdict takes at least {min_task_count} tasks"
        else:
            note = "needs more tasks" if test.p > HOLM_ALPHA else f"not after correcting for {family_size:,} pairs"
        counts = test.win_count, test.loss_count
        p_values = test.p or ZERO_P_BOUND, summary.holm_p or ZERO_P_BOUND
        rows.append((summary.a.name, summary.b.name, outcome, *counts, *p_values, HOLM_ALPHA, note))
    return rows


def format_outcome(case: Case, name: str) -> str:
    """Return how the arm `name` compares with the other: "better", "worse", "no effect" or "inconclusive"."""
    outcomes = _OUTCOMES_OF_A if case.arms[0].name == name else _OUTCOMES_OF_B
    return "no effect" if has_no_effect(case) else outcomes.get(case.verdict, case.verdict)


def format_rank_test_outcome(summary: PairSummary, name: str) -> str:
    """Return how the algorithm `name` compares with the other by Wilcoxon's test."""
    if not summary.is_significant:
        return "inconclusive"
    return "better" if summary.wilcoxon.is_higher == (summary.a.name == name) else "worse"


def _build_test_cells(case: Case | None, sample: Sample, marks_bounds: bool) -> tuple[Any, ...]:
    """Return the last seven RANK_COLUMNS, from the test between `sample` and the best sample or the control."""
    if not (case and (decision := case.decision)):
        return "", None, None, None, "", None, ""
    seeds_won = ""
    if decision.wins:
        lower_count, _, higher_count = decision.wins if case.arms[0].name == sample.name else decision.wins[::-1]
        seeds_won = f"{higher_count if sample.direction.higher_is_better else lower_count} of {len(sample.values)}"
    p, unpaired_p = _build_p_cells(case, marks_bounds)
    outcome = format_outcome(case, sample.name)
    return outcome, p, decision.runs_to_settle, unpaired_p, seeds_won, decision.alpha, format_note(case)


def _build_p_cells(case: Case, marks_bounds: bool) -> list[float | str | None]:
    """Return the deciding and the unpaired p-value. With `marks_bounds`, an upper bound is text such as "< 1e-05"."""
    decision = case.decision
    assert decision
    if decision.test == "exact":
        return [None, None]
    deciding = decision.deciding_p, decision.is_p_upper_bound
    unpaired = deciding if decision.plain_p is None else (decision.plain_p, False)
    return [
        format_p(p, is_bound) if marks_bounds and (is_bound or not p) else p or ZERO_P_BOUND
        for p, is_bound in (deciding, unpaired)
    ]
