"""Hypotheses about the difference from b to a, and their one-sided limits. All margins are applied here."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .. import validation
from .ranks import Design
from .ties import compute_rounding_tolerances, merge_ties

Relation = Literal["lower", "higher", "not_lower", "equivalent"]

# For each bound: whether it is an upper bound on a, and the sign with which the margin is added to b.
_BOUNDS_BY_RELATION: dict[Relation, list[tuple[bool, int]]] = {
    "lower": [(True, -1)],
    "higher": [(False, +1)],
    "not_lower": [(False, -1)],
    "equivalent": [(False, -1), (True, +1)],
}


class Bound(NamedTuple):
    """A one-sided hypothesis: that the sample `lower` lies below the sample `higher`.

    `lower` holds a, and `higher` holds b plus the margin; for a lower bound on a, both are negated. If b is a
    constant, `higher` is zero-dimensional.
    """

    lower: np.ndarray
    higher: np.ndarray

    @property
    def reversed(self) -> "Bound":
        """The opposite one-sided hypothesis."""
        return Bound(-self.lower, np.asarray(-self.higher))


class Limit(NamedTuple):
    """A one-sided hypothesis: that `b + margin * |b| + abs_margin` is an upper (or else a lower) bound on a."""

    is_upper: bool
    margin: float = 0
    abs_margin: float = 0
    is_contradiction: bool = False

    @property
    def reversed(self) -> "Limit":
        """The opposite hypothesis, which contradicts this one."""
        return self._replace(is_upper=not self.is_upper, is_contradiction=not self.is_contradiction)

    def add_margin(self, b: np.ndarray) -> np.ndarray:
        return b + self.margin * np.where(np.isfinite(b), np.abs(b), 0) + self.abs_margin

    def build_bound(self, a: np.ndarray, b: np.ndarray) -> Bound:
        return build_bound(a, b, self.is_upper, self.margin, self.abs_margin)


class PublishedSummary(NamedTuple):
    """The standard deviation and number of the runs behind a published mean. Without `runs`, the mean is exact."""

    sd: float | None = None
    runs: int | None = None


@dataclass(frozen=True)
class Region:
    """A range of shifts from b to a. `margin` is a fraction of |b|, and `abs_margin` is in the metric's units."""

    relation: Relation
    margin: float | None = None
    abs_margin: float | None = None

    def __post_init__(self) -> None:
        _validate_margins("margin", self.margin, self.abs_margin, example=0.05)
        for name in ("margin", "abs_margin"):
            if (value := getattr(self, name)) is not None:
                # Through str, float32(0.1) becomes 0.1 and not 0.10000000149.
                object.__setattr__(self, name, float(str(value) if isinstance(value, np.floating) else value))
        if self.relation in ("not_lower", "equivalent") and not self.has_margin:
            raise ValueError(
                f"{self.relation} needs a margin or abs_margin above 0, got margin={self.margin} and "
                f"abs_margin={self.abs_margin}: a large p-value does not show that there is no difference"
            )

    @property
    def is_directional(self) -> bool:
        return self.relation in ("lower", "higher")

    @property
    def has_margin(self) -> bool:
        return bool(self.margin or self.abs_margin)

    @property
    def limits(self) -> list[Limit]:
        """The one-sided hypotheses that all hold in this region."""
        return [
            Limit(is_upper, sign * (self.margin or 0), sign * (self.abs_margin or 0))
            for is_upper, sign in _BOUNDS_BY_RELATION[self.relation]
        ]

    def build_bounds(self, a: np.ndarray, b: np.ndarray) -> list[Bound]:
        return [limit.build_bound(a, b) for limit in self.limits]

    def compute_shift_range(self, center: float) -> tuple[float, float]:
        """Return the minimum and maximum shift in this region, for b located at `center`."""
        margin = (self.margin or 0) * abs(center) + (self.abs_margin or 0)
        limits = {is_upper: sign * margin for is_upper, sign in _BOUNDS_BY_RELATION[self.relation]}
        return limits.get(False, -math.inf), limits.get(True, math.inf)


class Hypothesis(NamedTuple):
    """A claim about the shift from b to a, and the design with which it is tested.

    Attributes:
        region: The claimed range of the shift.
        design: "plain" (unpaired), "paired", or "sign" if b is a constant.
        negligible: The region of effects that are not negligible. A shift outside it contradicts the claim.
        published: Set if the constant b is a published mean.
        statistic: The requested statistic. The kind of score may replace a shift by a rate or a mean.
        over: Whether the seeds or the tasks are the sample.
        is_deterministic: Whether both sides are known to have one value.
        seed_check_alpha: The threshold of the test on seeds that tasks share. The default is the look's.
        has_differences: Whether a side is a difference of scores, whose scale is symmetric about zero.
    """

    region: Region
    design: Design = "plain"
    negligible: Region | None = None
    published: PublishedSummary | None = None
    statistic: Literal["shift", "mean"] = "shift"
    over: Literal["seeds", "tasks"] = "seeds"
    is_deterministic: bool = False
    seed_check_alpha: float | None = None
    has_differences: bool = False

    @property
    def depends_on_rare_runs(self) -> bool:
        """Whether it is about a mean, and no published deviation shows how far a rare run may lie."""
        return self.statistic == "mean" or (self.published is not None and not self.published.sd)

    def validate_margins(self, b: np.ndarray, is_rate: bool = False) -> None:
        """Raise if a relative margin has no meaning for `b`. The first runs of a rate may all be zero."""
        finite_b = b[np.isfinite(b)]
        if not (finite_b.size and (self.region.margin or (self.negligible and self.negligible.margin))):
            return
        if finite_b.min() < 0 < finite_b.max() or not (finite_b.any() or (is_rate and b.ndim)):
            raise ValueError(
                "a relative margin or negligible needs values of b that neither cross zero nor are all zero, got "
                f"values from {finite_b.min():g} to {finite_b.max():g}: use abs_margin, or abs_negligible"
            )

    def build_negligible_bounds(self, a: np.ndarray, b: np.ndarray) -> list[Bound]:
        """Return the bounds of `negligible`, or none if it is not set."""
        return self.negligible.build_bounds(a, b) if self.negligible else []


def build_non_negligible_region(
    region: Region, negligible: float | None, abs_negligible: float | None
) -> Region | None:
    """Return the effects in the direction of `region` that exceed `negligible` or `abs_negligible`.

    It is None if neither is above 0, or if `region` has no direction.
    """
    _validate_margins("negligible", negligible, abs_negligible, example=0.01)
    if (negligible or abs_negligible) and region.is_directional:
        return Region(region.relation, negligible, abs_negligible)
    return None


def build_bound(a: np.ndarray, b: np.ndarray, is_upper: bool, margin: float = 0, abs_margin: float = 0) -> Bound:
    """Return the hypothesis that `b + margin * |b| + abs_margin` is an upper (or else a lower) bound on `a`.

    Values that differ only by rounding become ties.
    """
    shifted_b = np.ravel(Limit(is_upper, margin, abs_margin).add_margin(b))
    tolerances_b = np.ravel(compute_rounding_tolerances(b)) * (1 + abs(margin)) + compute_rounding_tolerances(shifted_b)
    merged = merge_ties(np.concatenate([a, shifted_b]), np.concatenate([compute_rounding_tolerances(a), tolerances_b]))
    bound = Bound(merged[: len(a)], merged[len(a) :].reshape(b.shape))
    return bound if is_upper else bound.reversed


def _validate_margins(name: str, relative: float | None, absolute: float | None, example: float) -> None:
    """Validate the mutually exclusive parameters `name` and `abs_<name>`."""
    if relative is not None and absolute is not None:
        raise ValueError(f"give {name} or abs_{name}, not both: got {name}={relative!r} and abs_{name}={absolute!r}")
    if relative is not None:
        validation.require_range(f"{name}, a fraction such as {example},", relative, 0, 1)
    if absolute is not None:
        validation.require_range(f"abs_{name}", absolute, 0, math.inf)
