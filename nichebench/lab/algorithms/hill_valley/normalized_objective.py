"""The objective as a function on the unit cube, its loss tolerances, and the hill-valley test (Ursem 1999)."""

import numpy as np

from ..objective import Objective
from .solutions import Solutions

# Positions of the test points, as fractions of the segment from the worse point to the better one. The first five are
# multiples of the golden section, which never align with a regular grid of optima. The last two detect the boundary of
# a small basin.
TEST_POINT_FRACTIONS = (0.382, 0.764, 0.146, 0.528, 0.910, 0.03, 0.003)
RELATIVE_ROUNDING_ERROR = 1e-13
RELATIVE_TOLERANCE = 1e-9  # of the difference between the reference loss and the minimum loss
NOISE_STD_MULTIPLE = 4  # a significant difference exceeds this many standard deviations of the noise
NOISY_REPEAT_COUNT = 8  # evaluations of one point, to estimate its mean loss or the noise


class NormalizedObjective:
    """Evaluates points of the unit cube, and tracks the best one and the scale of the losses.

    Attributes:
        best: The best solution evaluated so far.
        noise_std: The standard deviation of one point's loss, or 0 without noise.
    """

    def __init__(self, objective: Objective) -> None:
        self.bounds = objective.require_bounds("a search for all optima")
        self.dimension = objective.size
        self.best = Solutions(np.full((1, self.dimension), 0.5), np.full(1, np.inf))
        self.noise_std = 0.0
        self._objective = objective
        # A low quantile of the sampled losses. A typical loss would be far too large a scale for a steep function.
        self._reference_loss = np.inf

    @property
    def min_loss(self) -> float:
        return float(self.best.losses[0])

    @property
    def resolution(self) -> float:
        """The smallest loss difference that is neither rounding error nor noise."""
        if self.min_loss < np.inf:
            return RELATIVE_ROUNDING_ERROR * abs(self.min_loss) + NOISE_STD_MULTIPLE * self.noise_std
        return 0.0

    @property
    def tolerance(self) -> float:
        """The smallest loss difference that justifies further search."""
        if self._reference_loss < np.inf:
            return self.resolution + RELATIVE_TOLERANCE * (self._reference_loss - self.min_loss)
        return self.resolution

    def evaluate_points(self, points: np.ndarray) -> np.ndarray:
        """Return the losses of (..., dimension) points, with the shape (...), and update `best`."""
        flat_points = points.reshape(-1, self.dimension)
        losses = self._objective.evaluate(self.bounds.from_unit_cube(flat_points))
        best_index = losses.argmin()
        if losses[best_index] < self.min_loss:
            self.best = Solutions(flat_points[[best_index]], losses[[best_index]])
        return losses.reshape(points.shape[:-1])

    def reevaluate_points(self, points: np.ndarray) -> Solutions:
        """Return the points with their mean losses over new evaluations, which are free of selection bias."""
        return Solutions(points, self._evaluate_repeatedly(points).mean(axis=1))

    def update_loss_scale(self, sample: Solutions) -> None:
        """Update the reference loss from a uniform sample. On the first, also estimate the noise at its best points."""
        finite_sample = sample[np.argsort(sample.losses)[: np.isfinite(sample.losses).sum()]]
        if not len(finite_sample):
            return
        if self._objective.problem.is_noisy and self._reference_loss == np.inf:
            stds = self._evaluate_repeatedly(finite_sample.points[:4]).std(axis=1, ddof=1)
            self.noise_std = float(np.sqrt(np.square(np.nan_to_num(stds, posinf=0)).mean()))
        reference_rank = min(len(finite_sample) // 4, 32)
        self._reference_loss = min(self._reference_loss, float(finite_sample.losses[reference_rank]))

    def is_same_basin(
        self, worse: Solutions, better: Solutions, max_test_points: np.ndarray | float = np.inf
    ) -> np.ndarray:
        """Run the hill-valley test: return, for each pair, whether no test point between them is worse than both."""
        thresholds = worse.losses + self.resolution
        is_same = np.ones(len(worse), bool)
        for test_index, fraction in enumerate(TEST_POINT_FRACTIONS):
            pending = np.flatnonzero(is_same & (max_test_points > test_index))
            if not len(pending):
                break
            test_points = worse.points[pending] + fraction * (better.points[pending] - worse.points[pending])
            is_same[pending] = self.evaluate_points(test_points) <= thresholds[pending]
        return is_same

    def _evaluate_repeatedly(self, points: np.ndarray) -> np.ndarray:
        return self.evaluate_points(points[:, None].repeat(NOISY_REPEAT_COUNT, axis=1))
