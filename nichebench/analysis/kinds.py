"""The kinds of claim. Each holds its sides, and tests their samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self

from .. import validation
from ..core.direction import Direction
from ..core.sample import AnySample, Constant
from ..sources.function import to_float
from ..sources.sides import Across, Side, has_differences, list_arms, list_fixed_samples, parse_side, resolve_direction
from ..stats.boundary import Look
from ..stats.hypothesis import Hypothesis, PublishedSummary, Region, build_non_negligible_region
from ..stats.interim_analysis import InterimAnalysis
from ..stats.sequential import Analysis, StoppingRule
from .pairing import align_tasks, build_layout, select_design, validate_pandas_indexes
from .sample_checks import check_divergence, check_seed_dependence, check_undefined_differences

_IMPLIED_DIRECTIONS = {"lower": Direction.IMPLIED_MINIMIZE, "higher": Direction.IMPLIED_MAXIMIZE}


class ClaimKind(Protocol):
    """What the sequential test needs of a claim. It may have any number of sides."""

    @property
    def sides(self) -> Sequence[Side]: ...
    @property
    def direction(self) -> Direction: ...
    @property
    def hypothesis(self) -> Hypothesis: ...
    @property
    def hypotheses(self) -> Mapping[tuple[int, int], Hypothesis]:
        """The hypotheses that must all hold, by the indices of their two sides."""

    def label_samples(self, samples: Sequence[AnySample]) -> Sequence[AnySample]:
        """Return the samples, one for each side, with the names that reports show."""

    def analyze(self, samples: Sequence[AnySample], look: Look, rule: StoppingRule) -> Analysis:
        """Test the samples, one for each side, at one look of `rule`."""


@dataclass(frozen=True)
class ShiftClaim:
    """The difference from the second side to the first lies in a region."""

    sides: tuple[Side, Side]
    direction: Direction
    hypothesis: Hypothesis

    @classmethod
    def from_arguments(
        cls,
        a: Any,
        b: Any,
        region: Region,
        *,
        paired: bool | None = None,
        higher_is_better: bool | None = None,
        negligible: float | None = None,
        abs_negligible: float | None = None,
        default_negligible: float | None = None,
        statistic: Literal["shift", "mean"] = "shift",
        over: Literal["seeds", "tasks"] = "seeds",
    ) -> Self:
        """Validate the arguments of a method such as `Claim.lower`, and return their claim."""
        sides = align_tasks(parse_side(a, "a"), parse_side(b, "b", allow_constant=True))
        validation.require_choice("statistic", statistic, ("shift", "mean"))
        validation.require_choice("over", over, ("seeds", "tasks"))
        if over == "tasks" and not isinstance(sides[0], Across):
            raise ValueError('over="tasks" needs sides on several tasks: use nb.Across, or a table with a task column')
        is_deterministic = not list_fixed_samples(sides) and all(arm.deterministic for arm in list_arms(sides))
        design = select_design(*sides, paired)
        if paired:
            validate_pandas_indexes(a, b)
        direction = resolve_direction(sides, higher_is_better)
        if not direction.is_declared:
            direction = _IMPLIED_DIRECTIONS.get(region.relation, direction)
        # The default is a fraction of a score. A difference may well be zero, so it does not apply to one.
        if negligible is None and abs_negligible is None and not has_differences(sides):
            negligible = default_negligible
        hypothesis = Hypothesis(
            region,
            design,
            build_non_negligible_region(region, negligible, abs_negligible),
            statistic=statistic,
            over="tasks" if is_deterministic and isinstance(sides[0], Across) else over,
            is_deterministic=is_deterministic,
            has_differences=has_differences(sides),
        )
        return cls(sides, direction, hypothesis)

    @property
    def hypotheses(self) -> Mapping[tuple[int, int], Hypothesis]:
        return {(0, 1): self.hypothesis}

    def label_samples(self, samples: Sequence[AnySample]) -> Sequence[AnySample]:
        return samples

    def analyze(self, samples: Sequence[AnySample], look: Look, rule: StoppingRule) -> InterimAnalysis:
        a, b = samples
        layout = build_layout(a, b, is_paired=self.hypothesis.design == "paired")
        analysis = InterimAnalysis(a.to_array(), b.to_array(), layout, self.hypothesis, look)
        if self.hypothesis.has_differences:
            analysis = check_undefined_differences(analysis)
        elif not self.direction.is_declared:
            analysis = check_divergence(analysis, samples)
        return analysis if self.hypothesis.published else check_seed_dependence(analysis, self.sides, samples)


def build_published_mean_claim(
    a: Any, mean: float, published: PublishedSummary, region: Region, higher_is_better: bool | None
) -> ShiftClaim:
    """Return the claim that the mean of `a` lies in `region` around the true mean behind a published one."""
    if isinstance(a, Across):
        raise TypeError("a published mean belongs to one task: parametrize the test, with a claim for each")
    sides = align_tasks(parse_side(a, "a"), Constant(f"{mean:g}", to_float(mean)))
    hypothesis = Hypothesis(region, "sign", None, published, has_differences=has_differences(sides))
    return ShiftClaim(sides, resolve_direction(sides, higher_is_better), hypothesis)
