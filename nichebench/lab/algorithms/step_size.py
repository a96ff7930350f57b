"""The step size settings that the evolution strategies share."""

import numpy as np

from .objective import Objective

MAX_SIGMA = 1e15  # on a constant or linear function a step size grows without bound, and samples must stay finite
INITIAL_RELATIVE_SIGMA = 0.2  # on a bounded task, as a fraction of each variable's range


def resolve_step_size(
    sigma: float | None, objective: Objective, unbounded_default: float = 0.01
) -> tuple[float, np.ndarray | None]:
    """Return the initial step size, and the (size,) variable ranges of which it is a fraction or None if absolute."""
    if sigma is None and objective.box:
        return INITIAL_RELATIVE_SIGMA, objective.box.widths
    return float(sigma or unbounded_default), None
