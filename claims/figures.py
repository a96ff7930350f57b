"""What the curves of a figure must satisfy, whichever findings hold. Each function names the arms that do not."""

import numpy as np


def find_non_improving_arms(arms, rising=False):
    """Return the names of the arms whose median run ends no better than at its first scored step."""
    gains = {
        arm.name: np.median([curve[-1] - curve[np.isfinite(curve)][0] for curve in _list_curves(arm)]) for arm in arms
    }
    return [name for name, gain in gains.items() if not (gain > 0 if rising else gain < 0)]


def find_non_monotonic_arms(arms):
    """Return the names of the arms with a curve that rises by more than the rounding of its five digits."""
    return [arm.name for arm in arms if any((curve[1:] > 1.0001 * curve[:-1]).any() for curve in _list_curves(arm))]


def find_budget_mismatches(arms, axis):
    """Return the names of the arms that end over 2% from the first arm, in "steps" or in "evaluations"."""
    ends = [max(getattr(group, axis)[-1] for group in arm.curves) for arm in arms]
    return [arm.name for arm, end in zip(arms, ends, strict=True) if abs(end / ends[0] - 1) > 0.02]


def _list_curves(arm):
    return [np.array(values, float) for group in arm.curves for values in group.values]
