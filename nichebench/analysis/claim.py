"""`nb.Claim`: the methods that state a claim."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict

from .. import validation
from ..core.direction import Direction
from ..core.sample import AnySample
from ..execution.cache import Cache
from ..execution.sampler import Sampler
from ..sources.sides import Side, collect_samples, parse_side, resolve_direction
from ..stats import DEFAULT_ALPHA, MAX_RUNS_BY_PROFILE, MAX_SAMPLE_SIZE
from ..stats.decision import Decision
from ..stats.hypothesis import PublishedSummary, Region
from .joint_claim import JointClaim
from .kinds import ClaimKind, ShiftClaim, build_published_mean_claim
from .profile import Profile
from .sequential import plan_claim, run_sequential_test

TRACKED_RUN_COUNT = 10


class _Options(TypedDict):
    """The arguments that all comparisons share."""

    paired: bool | None
    higher_is_better: bool | None
    statistic: Literal["shift", "mean"]
    over: Literal["seeds", "tasks"]


class _Thresholds(TypedDict):
    """The arguments that say which effects of a directional claim are negligible."""

    negligible: float | None
    abs_negligible: float | None
    default_negligible: float | None


class Claim(Profile):
    """Decides claims in a script or a notebook, as the `claim` fixture does in a test. No verdict raises an exception.

    A side is an `nb.Arm`, any `f(seed) -> float`, a sequence of values, or (b only) a number. `a - b` on arms
    is a side too: their difference, seed by seed.

    Args:
        seed: The first seed.
        most_runs: The most runs a side. The default is 20 in the quick profile, and 80 in the paper profile;
            more for a mean or a lower `alpha`. With it, a claim does not stop because a verdict is out of reach.
        alpha: The error rate in each direction, over all looks.
        budget: The profile that `setting` follows: "quick" or "paper".
        cache: A directory that keeps the runs of built-in arms, and of arms with a name and a version.
        executor: Computes the runs. By default this process does.

    Raises:
        ValueError: If an argument is out of range.
    """

    def __init__(
        self,
        *,
        seed: int = 1,
        most_runs: int | None = None,
        alpha: float = DEFAULT_ALPHA,
        budget: str = "quick",
        cache: str | PathLike[str] | None = None,
        executor: Executor | None = None,
    ) -> None:
        validation.require_integer("seed", seed, 0)
        validation.require_range("alpha", alpha, 1e-9, 0.25)
        validation.require_choice("budget", budget, tuple(MAX_RUNS_BY_PROFILE))
        validation.require_instance("executor", executor, (Executor, type(None)), "ProcessPoolExecutor()")
        if most_runs is not None:
            validation.require_integer("most_runs", most_runs, maximum=MAX_SAMPLE_SIZE)
        super().__init__(budget)
        self._first_seed, self._most_runs, self._alpha = seed, most_runs, alpha
        self._cache = None if cache is None else Cache(Path(cache))
        self._executor = executor
        self._default_negligible: float | None = None

    def lower(
        self,
        a: Any,
        b: Any,
        *,
        margin: float | None = None,
        abs_margin: float | None = None,
        negligible: float | None = None,
        abs_negligible: float | None = None,
        higher_is_better: bool | None = None,
        paired: bool | None = None,
        statistic: Literal["shift", "mean"] = "shift",
        over: Literal["seeds", "tasks"] = "seeds",
    ) -> Decision:
        """Decide whether a is below b.

        Args:
            a: The side that is claimed to be lower.
            b: The side that it is compared with.
            margin: a must be lower by more than this fraction of b.
            abs_margin: The same, in the metric's units.
            negligible: An effect that is shown to be below this fraction of b contradicts the claim: "no effect".
            abs_negligible: The same, in the metric's units.
            higher_is_better: Says which end is the worst, for diverged runs and the gate.
            paired: Whether values are paired by seed. By default they are if both sides run the same seeds.
            statistic: "shift" compares by ranks, and "mean" compares the means. Two-valued scores are compared as
                rates, and heavily tied ones as means if they meet a margin or a number.
            over: "tasks" makes the tasks the sample, for a claim about other tasks like them.

        Raises:
            TypeError: If a side is of the wrong kind.
            ValueError: If `margin` meets values that cross zero, values may be missing, the sides cannot be paired, the
                functions ignore their seed, or diverged runs decide the claim and there is no direction.
            ArmError: If an arm fails on a seed.
        """
        __tracebackhide__ = True
        region = Region("lower", margin, abs_margin)
        options = _Options(paired=paired, higher_is_better=higher_is_better, statistic=statistic, over=over)
        thresholds = self._build_thresholds(negligible, abs_negligible)
        return self._decide(ShiftClaim.from_arguments(a, b, region, **thresholds, **options))

    def higher(
        self,
        a: Any,
        b: Any,
        *,
        margin: float | None = None,
        abs_margin: float | None = None,
        negligible: float | None = None,
        abs_negligible: float | None = None,
        higher_is_better: bool | None = None,
        paired: bool | None = None,
        statistic: Literal["shift", "mean"] = "shift",
        over: Literal["seeds", "tasks"] = "seeds",
    ) -> Decision:
        """Decide whether a is above b. The arguments and errors are those of `lower`."""
        __tracebackhide__ = True
        region = Region("higher", margin, abs_margin)
        options = _Options(paired=paired, higher_is_better=higher_is_better, statistic=statistic, over=over)
        thresholds = self._build_thresholds(negligible, abs_negligible)
        return self._decide(ShiftClaim.from_arguments(a, b, region, **thresholds, **options))

    def not_lower(
        self,
        a: Any,
        b: Any,
        *,
        margin: float | None = None,
        abs_margin: float | None = None,
        higher_is_better: bool | None = None,
        paired: bool | None = None,
        statistic: Literal["shift", "mean"] = "shift",
        over: Literal["seeds", "tasks"] = "seeds",
    ) -> Decision:
        """Decide whether a is not below b by as much as the margin. See `equivalent` for the arguments."""
        __tracebackhide__ = True
        region = Region("not_lower", margin, abs_margin)
        options = _Options(paired=paired, higher_is_better=higher_is_better, statistic=statistic, over=over)
        return self._decide(ShiftClaim.from_arguments(a, b, region, **options))

    def equivalent(
        self,
        a: Any,
        b: Any,
        *,
        margin: float | None = None,
        abs_margin: float | None = None,
        higher_is_better: bool | None = None,
        paired: bool | None = None,
        statistic: Literal["shift", "mean"] = "shift",
        over: Literal["seeds", "tasks"] = "seeds",
    ) -> Decision:
        """Decide whether a is within the margin of b.

        Args:
            a: One side.
            b: The side that the margin lies around.
            margin: A fraction of b.
            abs_margin: Instead, an amount in the metric's units.
            higher_is_better: Says which end is the worst, for diverged runs and the gate.
            paired: Whether values are paired by seed. By default they are if both sides run the same seeds.
            statistic: As in `lower`.
            over: As in `lower`. Over several tasks, the equivalence must hold on each.

        Raises:
            ValueError: If there is no margin above 0; and whatever `lower` raises.
        """
        __tracebackhide__ = True
        region = Region("equivalent", margin, abs_margin)
        options = _Options(paired=paired, higher_is_better=higher_is_better, statistic=statistic, over=over)
        return self._decide(ShiftClaim.from_arguments(a, b, region, **options))

    def increasing(
        self,
        sides: Mapping[Any, Any],
        *,
        margin: float | None = None,
        abs_margin: float | None = None,
        negligible: float | None = None,
        abs_negligible: float | None = None,
        higher_is_better: bool | None = None,
        paired: bool | None = None,
        statistic: Literal["shift", "mean"] = "shift",
        over: Literal["seeds", "tasks"] = "seeds",
    ) -> Decision:
        """Decide whether each level's side is above the previous level's. A peak or a plateau is no such trend.

        `sides` is a dict such as `{8: a, 16: b, 64: c}`. Numeric levels are sorted, and others keep their order. The
        other arguments and the errors are those of `lower`, and apply to each step.
        """
        __tracebackhide__ = True
        region = Region("higher", margin, abs_margin)
        options = _Options(paired=paired, higher_is_better=higher_is_better, statistic=statistic, over=over)
        thresholds = self._build_thresholds(negligible, abs_negligible)
        return self._decide(JointClaim.from_levels(sides, region, **thresholds, **options))

    def decreasing(
        self,
        sides: Mapping[Any, Any],
        *,
        margin: float | None = None,
        abs_margin: float | None = None,
        negligible: float | None = None,
        abs_negligible: float | None = None,
        higher_is_better: bool | None = None,
        paired: bool | None = None,
        statistic: Literal["shift", "mean"] = "shift",
        over: Literal["seeds", "tasks"] = "seeds",
    ) -> Decision:
        """Decide whether each level's side is below the previous level's. See `increasing` for the arguments."""
        __tracebackhide__ = True
        region = Region("lower", margin, abs_margin)
        options = _Options(paired=paired, higher_is_better=higher_is_better, statistic=statistic, over=over)
        thresholds = self._build_thresholds(negligible, abs_negligible)
        return self._decide(JointClaim.from_levels(sides, region, **thresholds, **options))

    def highest(
        self,
        a: Any,
        *,
        among: Sequence[Any] | Mapping[Any, Any],
        margin: float | None = None,
        abs_margin: float | None = None,
        negligible: float | None = None,
        abs_negligible: float | None = None,
        higher_is_better: bool | None = None,
        paired: bool | None = None,
        statistic: Literal["shift", "mean"] = "shift",
        over: Literal["seeds", "tasks"] = "seeds",
    ) -> Decision:
        """Decide whether a is above every other side of `among`.

        `among` is a list of sides, or a dict whose keys name given values. It may include a. The other arguments and
        the errors are those of `lower`, and apply to each pair.
        """
        __tracebackhide__ = True
        region = Region("higher", margin, abs_margin)
        options = _Options(paired=paired, higher_is_better=higher_is_better, statistic=statistic, over=over)
        thresholds = self._build_thresholds(negligible, abs_negligible)
        return self._decide(JointClaim.from_rivals(a, among, region, **thresholds, **options))

    def lowest(
        self,
        a: Any,
        *,
        among: Sequence[Any] | Mapping[Any, Any],
        margin: float | None = None,
        abs_margin: float | None = None,
        negligible: float | None = None,
        abs_negligible: float | None = None,
        higher_is_better: bool | None = None,
        paired: bool | None = None,
        statistic: Literal["shift", "mean"] = "shift",
        over: Literal["seeds", "tasks"] = "seeds",
    ) -> Decision:
        """Decide whether a is below every other side of `among`. See `highest` for the arguments."""
        __tracebackhide__ = True
        region = Region("lower", margin, abs_margin)
        options = _Options(paired=paired, higher_is_better=higher_is_better, statistic=statistic, over=over)
        thresholds = self._build_thresholds(negligible, abs_negligible)
        return self._decide(JointClaim.from_rivals(a, among, region, **thresholds, **options))

    def reproduces(
        self,
        a: Any,
        *,
        mean: float,
        sd: float | None = None,
        runs: int | None = None,
        margin: float | None = None,
        abs_margin: float | None = None,
        higher_is_better: bool | None = None,
    ) -> Decision:
        """Decide whether the mean of a is within the margin of the true mean behind a published one.

        Args:
            a: The side to test, on one task.
            mean: The published mean.
            sd: The standard deviation of the paper's runs, not the error of their mean. The default is that of a.
            runs: The number of runs in the paper. Without it, the mean is taken as exact.
            margin: A fraction of the mean.
            abs_margin: Instead, an amount in the metric's units.
            higher_is_better: Says which end is the worst, for diverged runs and the gate.

        Raises:
            ValueError: If there is no margin above 0, or a number is out of range; and whatever `lower` raises.
        """
        __tracebackhide__ = True
        validation.require_range("mean", mean, -math.inf, math.inf)
        validation.require_range("sd", sd or 0, 0, math.inf)
        validation.require_integer("runs", 1 if runs is None else runs)
        region = Region("equivalent", margin, abs_margin)
        return self._decide(build_published_mean_claim(a, mean, PublishedSummary(sd, runs), region, higher_is_better))

    def track(self, a: Any, *, higher_is_better: bool | None = None, margin: float | None = None) -> AnySample:
        """Measure a side without a comparison, and return its sample. In a test, the regression gate checks it.

        Args:
            a: Any side but a number.
            higher_is_better: Its direction. Unless this or the arm gives one, a change either way fails the gate.
            margin: The fraction by which the gate lets it drift. It overrides the marker's and --nichebench-margin.
        """
        validation.require_gate_margin(margin)
        side = parse_side(a, "a")
        return self._measure(side, resolve_direction([side], higher_is_better), margin)

    def _decide(self, claim: ClaimKind) -> Decision:
        rule = plan_claim(claim, self._alpha, self.budget, self._most_runs)
        return run_sequential_test(claim, self._create_sampler(), rule).decision

    def _measure(self, side: Side, direction: Direction, margin: float | None) -> AnySample:
        return collect_samples(self._create_sampler(), [side], direction, self._most_runs or TRACKED_RUN_COUNT)[0]

    def _create_sampler(self) -> Sampler:
        """Return a new sampler, since an arm's objects may have changed since the last call."""
        return Sampler(self._first_seed, cache=self._cache, executor=self._executor)

    def _build_thresholds(self, negligible: float | None, abs_negligible: float | None) -> _Thresholds:
        return {
            "negligible": negligible,
            "abs_negligible": abs_negligible,
            "default_negligible": self._default_negligible,
        }
