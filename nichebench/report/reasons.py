"""Says why a claim is inconclusive, and what would decide it."""

from typing import NamedTuple

from ..stats.decision import Cause
from ..storage.schema import Case
from . import adapters


class Reason(NamedTuple):
    summary: str  # for a line or a cell
    explanation: str


_REASONS_BY_CAUSE: dict[Cause | None, Reason] = {
    "spread": Reason(
        "unequal spreads", "The arms' spreads differ, and a test that allows for that does not confirm this p."
    ),
    "seeds": Reason(
        "not confirmed over the shared seeds",
        "The tasks share their seeds, and a test with each seed as one replicate does not confirm this p: add seeds.",
    ),
    "tasks": Reason(
        "not on every task", "An equivalence over tasks must hold on each, and at least one lies outside the margin."
    ),
    "diverged": Reason(
        "diverged runs make a mean infinite",
        'A diverged run makes a mean infinite: use statistic="shift", which ranks it last, or give it a finite score.',
    ),
    "multiplicity": Reason(
        "contradicted only without the correction for several pairs",
        "Alone, this pair would be contradicted, but not after the correction for the number of pairs: add runs.",
    ),
    "undefined": Reason(
        "diverged runs leave differences undefined",
        "A difference with a diverged run has no value, and the verdict depends on it: add runs, "
        "or give such runs a finite score.",
    ),
    "futile": Reason(
        "stopped for futility (most_runs= goes on)",
        "It stopped early, since a verdict within the default number of runs was unlikely: set most_runs= to go on.",
    ),
}


def find_reason(case: Case) -> Reason:
    """Return the reason for the inconclusive verdict of `case`."""
    case = adapters.get_deciding_case(case)
    decision = case.decision
    assert decision
    a, b = case.arms
    if decision.cause == "identical":
        required = f"at least {decision.fewest_runs}" if decision.fewest_runs else "more"
        return Reason(
            f"a verdict takes {required} seeds",
            f"Both sides gave the same value on each seed, but may differ on others: a verdict takes {required} seeds.",
        )
    if decision.fewest_runs and decision.cause != "diverged":
        required = f"at least {decision.fewest_runs} {'tasks' if decision.over == 'tasks' else 'runs a side'}"
        subject = "The tasks are the sample, and so few" if decision.over == "tasks" else "So few runs"
        return Reason(
            f"a verdict takes {required}",
            f"{subject} can never reach p <= {decision.alpha:.2g}: that takes {required}.",
        )
    if decision.cause == "spread" and a.parts and decision.rule < 3:  # one cause stood for both checks
        return Reason(
            "unequal spreads or dependent tasks",
            "The arms' spreads may differ, or the tasks move together, "
            "and a test that allows for that does not confirm this p.",
        )
    if reason := _REASONS_BY_CAUSE.get(decision.cause):
        if decision.cause == "futile":
            return reason._replace(explanation=f"{reason.explanation} {_find_sample_size_reason(case).explanation}")
        return reason
    if a.values == b.values:
        return Reason("equal in every run", "Both sides gave the same value in every run.")
    return _find_sample_size_reason(case)


def explain_missing_deviation(case: Case) -> str:
    """Return advice if `case` is about a published mean without its standard deviation, and else ""."""
    decision = case.decision
    if not decision or decision.test != "mean" or decision.statistic != "mean" or " ± " in case.arms[1].name:
        return ""
    return "Without the paper's standard deviation, the test must allow for rare runs that it has not seen: give sd=."


def _find_sample_size_reason(case: Case) -> Reason:
    decision = case.decision
    assert decision
    a, b = case.arms
    if decision.over == "tasks":
        return Reason("needs more tasks", "The tasks are the sample, so a verdict needs more tasks, not more runs.")
    if decision.runs_to_settle:
        count = f"{decision.runs_to_settle:,} {'runs' if a.pool == 1 else 'pools'}"
        scope = "a side on each task" if a.parts else "a side"
        return Reason(f"needs about {count}", f"About {count} {scope} would settle an effect of this size.")
    if decision.test != "mean":
        return Reason("no effect seen to settle", "No effect was seen that more runs would settle.")
    # The name is the only record of the paper's number of runs. Without that number, the published mean is exact.
    if b.name.endswith((" run", " runs")):
        return Reason(
            "the published mean is too uncertain",
            "The published mean is itself too uncertain for more of our runs to settle this margin.",
        )
    return Reason("on the margin", "Our mean lies too close to the edge of the margin for more runs to settle it.")
