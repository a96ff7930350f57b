"""The rules that classify a finding by its cases, and a case by its expectation."""

from collections import Counter
from collections.abc import Sequence

# The statuses that the verdicts determine. The others describe the outcome of the test.
EVIDENCE_STATUSES = ("holds", "holds where decided", "fails in some cases", "fails", "undecided")


def classify_finding(
    verdicts: Sequence[str], *, holds_with: int | None, is_regressed: bool, has_failed_test: bool
) -> str:
    """Return the status of a finding.

    Args:
        verdicts: The verdict of each case that ran.
        holds_with: The number of supported cases that the finding claims, or None for all.
        is_regressed: Whether a case failed the regression gate.
        has_failed_test: Whether a case failed pytest.
    """
    counts = Counter(verdicts)
    if counts["error"]:
        return "error"
    tested_count = len(verdicts) - counts["tracked"]
    required_count = min(tested_count, holds_with or tested_count)
    if counts["contradicted"]:
        may_hold = counts["supported"] or counts["inconclusive"] >= required_count
        return "fails in some cases" if may_hold else "fails"
    if is_regressed:
        return "regressed"
    if not tested_count:
        return "tracked" if verdicts else "not run"
    if has_failed_test:
        return "test failed"
    if counts["supported"] >= required_count:
        return "holds"
    return "holds where decided" if counts["supported"] else "undecided"


def classify_expectation(expected_verdicts: Sequence[str]) -> str:
    """Return "firm" if one verdict passes, "leaning" if two do, and "open" if all do."""
    if len(expected_verdicts) <= 1:
        return "firm"
    return "leaning" if len(expected_verdicts) == 2 else "open"
