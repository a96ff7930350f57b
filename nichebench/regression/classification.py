"""Corrects the gate's tests for multiple testing, and gives each compared arm its status."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..analysis.sample_comparison import compute_median, compute_moments
from ..core.exceptions import ResultsError
from ..core.sample import Sample
from ..stats.collapse import is_collapse_significant
from ..stats.multiple_testing import apply_holm_correction
from ..stats.ranks import MANN_WHITNEY_TEST
from ..stats.regression_test import ChangeTestResult, compute_alarm_p
from ..storage.history import ArmKey
from ..storage.schema import Change, ChangeStatistic, ChangeStatus, HistoryPoint

FAMILY_WISE_ALPHA = 0.025  # for all tests of a session; the rest of 5% is for collapsed and diverged runs
SUSPICIOUS_P = 0.3  # an arm with a smaller p-value must have enough runs to fail


@dataclass(frozen=True)
class ArmTest:
    """The uncorrected test of one arm against one sample of its baseline entry.

    Attributes:
        is_drift_test: Whether `baseline` is the accepted sample instead of the latest one.
        accepted_since: The date and the commit of the accepted sample, if they are known.
        history: The arm's earlier values, which a changed arm shows in the report.
    """

    nodeid: str
    current: Sample
    baseline: Sample
    result: ChangeTestResult
    is_drift_test: bool
    accepted_since: str
    history: list[HistoryPoint]

    @property
    def alarm_p(self) -> float:
        """The p-value for a worse arm, or for a change either way if it has no declared direction."""
        return compute_alarm_p(self.result, self.current.direction.is_declared)


def classify_arms(tests: Sequence[ArmTest]) -> list[Change]:
    """Return one change for each arm. The `tests` share `FAMILY_WISE_ALPHA` by Holm's method.

    An arm whose values are within the tolerance on every seed does not count as a test. A drift test must follow the
    same arm's test against the latest sample, and replaces it only if it alone fails.

    Raises:
        ResultsError: If an arm passes with too few runs to be significant after the correction.
    """
    tested_indices = [index for index, test in enumerate(tests) if not test.result.is_within_tolerance]
    alarm_p_values = _correct_p_values({index: tests[index].alarm_p for index in tested_indices})
    improvement_p_values = _correct_p_values({index: tests[index].result.p_better for index in tested_indices})
    unchanged_outliers = [group for test in tests for group in test.result.outliers if not group.is_collapse]
    changes: dict[ArmKey, Change] = {}
    for index, test in enumerate(tests):
        collapse = test.result.collapse
        has_collapsed = collapse is not None and is_collapse_significant(collapse, unchanged_outliers)
        change = _build_change(test, alarm_p_values.get(index), improvement_p_values.get(index), has_collapsed)
        if not change.fails:
            _validate_sample_sizes(test, len(tested_indices))
        key = test.nodeid, test.current.name
        if not test.is_drift_test or (change.fails and not changes[key].fails):
            changes[key] = change
    return list(changes.values())


def _correct_p_values(p_values: dict[int, float]) -> dict[int, float]:
    return dict(zip(p_values, apply_holm_correction(list(p_values.values())), strict=True))


def _build_change(test: ArmTest, alarm_p: float | None, improvement_p: float | None, has_collapsed: bool) -> Change:
    current, result = test.current, test.result
    status, p_value = _decide_status(test, alarm_p, improvement_p, has_collapsed)
    statistic: ChangeStatistic = "median"
    before, after = (compute_median(sample.values, current.direction) for sample in (test.baseline, current))
    if status == "changed" and p_value is not None and result.is_spread_decisive:
        statistic = "standard deviation"
        before, after = (compute_moments(sample)[1] for sample in (test.baseline, current))
    elif result.statistic != "shift":
        statistic = result.statistic
        before, after = (compute_moments(sample)[0] for sample in (test.baseline, current))
    return Change(
        nodeid=test.nodeid,
        arm=current.name,
        status=status,
        before=before,
        after=after,
        statistic=statistic,
        p=p_value,
        fails=status in ("worse", "changed"),
        note=_format_note(test),
        is_identical=test.result.is_identical,
        is_paired=test.result.is_paired,
        runs=len(current.values),
        history=[] if status == "unchanged" else [*test.history, HistoryPoint("this run", current.values)],
    )


def _decide_status(
    test: ArmTest, alarm_p: float | None, improvement_p: float | None, has_collapsed: bool
) -> tuple[ChangeStatus, float | None]:
    """Return the status, and the corrected p-value that decides it."""
    is_declared = test.current.direction.is_declared
    if test.result.fails_on_divergence:
        return "worse", None
    if alarm_p is not None and alarm_p <= FAMILY_WISE_ALPHA:
        return ("worse" if is_declared else "changed"), alarm_p
    if has_collapsed:
        return ("worse" if is_declared else "changed"), None
    if is_declared and improvement_p is not None and improvement_p <= FAMILY_WISE_ALPHA:
        return "better", improvement_p
    return "unchanged", alarm_p


def _format_note(test: ArmTest) -> str:
    notes = []
    if test.is_drift_test:
        notes.append("since the accepted level" + (f" of {test.accepted_since}" if test.accepted_since else ""))
    if test.result.newly_diverged_count:
        notes.append(f"{_format_diverged(test.current)} runs diverged, against {_format_diverged(test.baseline)}")
    collapse, run_count = test.result.collapse, len(test.current.values)
    if collapse and collapse.run_count < run_count and test.result.statistic != "rate":
        notes.append(f"{collapse.run_count} of {run_count} runs collapsed to about {collapse.median:z.4g}")
    return "; ".join(notes)


def _format_diverged(sample: Sample) -> str:
    return f"{sample.values.count(None)} of {len(sample.values)}"


def _validate_sample_sizes(test: ArmTest, test_count: int) -> None:
    """Raise if `test` cannot be significant after the correction, and either looks worse or could not even without."""
    min_p = test.result.weigh_shift_p(test.result.min_p * (1 if test.current.direction.is_declared else 2))
    looks_worse = test.alarm_p <= SUSPICIOUS_P
    if min_p * test_count > FAMILY_WISE_ALPHA and (looks_worse or min_p > FAMILY_WISE_ALPHA):
        required_size = MANN_WHITNEY_TEST.compute_min_sample_size(FAMILY_WISE_ALPHA / test_count / 6)
        raise ResultsError(
            f"{len(test.current.values)} runs of {test.current.name!r} in {test.nodeid} against "
            f"{len(test.baseline.values)} can never pass the correction for {test_count} tests: "
            f"give both sides {required_size} runs or more"
        )
