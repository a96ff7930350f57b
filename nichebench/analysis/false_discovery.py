"""False discovery rates across the claims of a suite."""

from collections.abc import Mapping

from ..stats.decision import Decision
from ..stats.multiple_testing import compute_q_values

MAX_FALSE_DISCOVERY_RATE = 0.05


def has_p_value(decision: Decision) -> bool:
    """Return whether `decision` comes from a test on differences that vary."""
    return decision.cause != "identical" and decision.test != "exact"


def compute_case_q_values(decisions: Mapping[str, Decision]) -> dict[str, float]:
    """Return the q-value of each decision, by its key. Identical samples and exact comparisons are omitted."""
    tested = {key: decision for key, decision in decisions.items() if has_p_value(decision)}
    return dict(zip(tested, compute_q_values(list(tested.values())), strict=True))


def is_doubtful(verdict: str, q_value: float) -> bool:
    """Return whether `verdict` is conclusive although `q_value` exceeds MAX_FALSE_DISCOVERY_RATE."""
    return verdict in ("supported", "contradicted") and q_value > MAX_FALSE_DISCOVERY_RATE
