"""Comparisons in which the differences have no variance: of deterministic arms, and of arms equal on every seed."""

import math

from ..decision import Cause
from ..hypothesis import Limit
from .base import Comparison, ComparisonInput

MAX_UNSEEN_FRACTION = 0.2  # arms count as identical once they are shown to differ on fewer of the seeds than this


def compute_identical_p(seed_count: int) -> float:
    """Return the probability that arms agree on `seed_count` seeds, if they differ on `MAX_UNSEEN_FRACTION` of all."""
    return (1 - MAX_UNSEEN_FRACTION) ** seed_count


class DeterministicComparison(Comparison):
    """Compares two values that no seed changes. A p-value is 0 or 1."""

    def __init__(self, inputs: ComparisonInput) -> None:
        super().__init__(inputs)
        self.name = "exact"

    def compute_p(self, limit: Limit) -> float:
        lower, higher = (sample.flat[0] for sample in limit.build_bound(self.a, self.b))
        return 0 if lower < higher or (lower == higher and limit.is_contradiction) else 1

    def estimate_effect(self) -> tuple[float, float, float]:
        difference = float(self.a[0]) - float(self.b.flat[0])
        return difference, difference, difference

    def compute_min_sample_size(self) -> None:
        return None


class IdenticalComparison(Comparison):
    """Tests whether paired samples that are equal on every seed could still differ on `MAX_UNSEEN_FRACTION` of all."""

    def __init__(self, inputs: ComparisonInput) -> None:
        super().__init__(inputs)
        self.name = "paired"
        self._seed_count = len(self.a)
        if self.layout and self.layout.seed_indices is not None:
            self._seed_count = int(self.layout.seed_indices.max()) + 1

    def compute_p(self, limit: Limit) -> float:
        margin = (limit.margin or limit.abs_margin) * (1 if limit.is_upper else -1)
        holds_at_zero = margin > 0 or (not margin and limit.is_contradiction)
        return compute_identical_p(self._seed_count) if holds_at_zero else 1

    def estimate_effect(self) -> tuple[float, float, float]:
        return 0, 0, 0

    def find_failed_check(self, limit: Limit) -> Cause | None:
        return None

    def compute_min_sample_size(self) -> int | None:
        min_size = math.ceil(math.log(self.look.alpha, 1 - MAX_UNSEEN_FRACTION))
        return min_size if self._seed_count < min_size else None
