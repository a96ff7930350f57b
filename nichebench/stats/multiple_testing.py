"""Corrections for multiple testing."""

from collections.abc import Sequence

import numpy as np

from .decision import Decision


def apply_holm_correction(p_values: Sequence[float], family_size: int | None = None) -> list[float]:
    """Return adjusted p-values that control the family-wise error rate (Holm 1979).

    If the data selected these tests from `family_size` possible ones, the others count with p = 1.
    """
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    factors = (family_size or len(order)) - np.arange(len(order))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * factors)
    return np.minimum(adjusted, 1).tolist()


def compute_q_values(decisions: Sequence[Decision]) -> list[float]:
    """Return Benjamini-Hochberg q-values, from p-values adjusted for both directions and all looks."""
    # This is scipy.stats.false_discovery_control, whose import would add a second to every report.
    p_values = np.array([min(1.0, 2 * _compute_stagewise_p(decision)) for decision in decisions])
    order = np.argsort(p_values)[::-1]
    q_values = np.empty(len(order))
    q_values[order] = np.minimum.accumulate(p_values[order] * (len(order) / np.arange(len(order), 0, -1)))
    return q_values.tolist()


def _compute_stagewise_p(decision: Decision) -> float:
    """Return a bound on the probability of stopping at an earlier look, or at this one with a p-value as small."""
    if decision.cause in ("spread", "seeds", "tasks", "undefined"):
        # A p-value that failed a check must not lower other q-values.
        return 1
    pair_count = len(decision.pairs) or 1  # any pair can contradict
    p = min(decision.p, pair_count * decision.p_against) if decision.verdict == "inconclusive" else decision.deciding_p
    if decision.level is None:  # rule version 1 splits alpha equally between the looks
        return decision.looks * p
    factor = pair_count if decision.verdict == "contradicted" else 1
    return factor * min(decision.spent + p, decision.level if p <= decision.alpha else 1)
