"""Claims on more than two sides: a trend, and the highest or lowest of several. Each is a conjunction of pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal, Self

from ..core.direction import Direction
from ..core.sample import AnySample
from ..sources.sides import Side, parse_side, resolve_direction
from ..stats.boundary import Look
from ..stats.hypothesis import Hypothesis, Region
from ..stats.interim_analysis import InterimAnalysis
from ..stats.joint_analysis import JointAnalysis
from ..stats.sequential import StoppingRule
from .kinds import ShiftClaim
from .pairing import align_tasks, validate_pandas_indexes

JointForm = Literal["increasing", "decreasing", "highest", "lowest"]


@dataclass(frozen=True)
class JointClaim:
    """Each claim in `pairs`, which is keyed by the indices of its sides, holds. `levels` labels a trend's sides."""

    form: JointForm
    sides: tuple[Side, ...]
    pairs: Mapping[tuple[int, int], ShiftClaim]
    levels: tuple[str, ...] = ()

    @classmethod
    def from_levels(cls, sides: Mapping[Any, Any], region: Region, **options: Any) -> Self:
        """Return the claim that each level's side lies in `region` against the previous level's."""
        if not isinstance(sides, Mapping):
            raise TypeError(f"sides must be a dict such as {{8: a, 16: b, 64: c}}, not {sides!r:.80}")
        levels = sorted(sides) if all(isinstance(level, Real) for level in sides) else list(sides)
        labels = tuple(map(str, levels))
        if len(levels) < 2 or len(set(labels)) < len(levels) or "nan" in labels:
            raise ValueError(f"sides must have at least two levels, all distinct and none NaN, not {levels!r:.80}")
        form: JointForm = "increasing" if region.relation == "higher" else "decreasing"
        named_sides = {label: sides[level] for label, level in zip(labels, levels, strict=True)}
        indices = [(index + 1, index) for index in range(len(levels) - 1)]
        return replace(cls._build(form, named_sides, indices, region, options), levels=labels)

    @classmethod
    def from_rivals(cls, a: Any, among: Sequence[Any] | Mapping[Any, Any], region: Region, **options: Any) -> Self:
        """Return the claim that `a` lies in `region` against each other side of `among`."""
        if isinstance(among, Mapping):
            named_sides = {str(name): side for name, side in among.items()}
        elif isinstance(among, list | tuple):
            named_sides = {f"among[{index}]": side for index, side in enumerate(among)}
        else:
            raise TypeError(f"among must be a list of sides, or a dict of them by name, not {among!r:.80}")
        rivals = {name: side for name, side in named_sides.items() if side is not a}
        if not rivals:
            raise ValueError("among must hold at least one side other than a")
        name = "a (claimed)" if "a" in rivals else "a"
        if isinstance(among, Mapping):
            name = next((key for key in named_sides if key not in rivals), name)
        form: JointForm = "highest" if region.relation == "higher" else "lowest"
        return cls._build(form, {name: a, **rivals}, [(0, index + 1) for index in range(len(rivals))], region, options)

    @classmethod
    def _build(
        cls,
        form: JointForm,
        named_sides: Mapping[str, Any],
        indices: Sequence[tuple[int, int]],
        region: Region,
        options: Mapping[str, Any],
    ) -> Self:
        arguments = list(named_sides.values())
        first, *others = (parse_side(side, name) for name, side in named_sides.items())
        sides = (first, *(align_tasks(first, side)[1] for side in others))
        direction = resolve_direction(sides, options["higher_is_better"])

        def build_pairs(paired: bool | None) -> dict[tuple[int, int], ShiftClaim]:
            shared = {**options, "paired": paired, "higher_is_better": direction.higher_is_better}
            return {(a, b): ShiftClaim.from_arguments(sides[a], sides[b], region, **shared) for a, b in indices}

        pairs = build_pairs(options["paired"])
        if len({pair.hypothesis.design for pair in pairs.values()}) > 1:  # the looks' thresholds depend on the design
            pairs = build_pairs(paired=False)
        for a, b in indices if options["paired"] else ():
            validate_pandas_indexes(arguments[a], arguments[b])
        return cls(form, sides, pairs)

    @property
    def direction(self) -> Direction:
        return next(iter(self.pairs.values())).direction

    @property
    def hypothesis(self) -> Hypothesis:
        """The hypothesis that plans the looks: that of a pair with random results, if there is one."""
        return min(self.hypotheses.values(), key=lambda hypothesis: hypothesis.is_deterministic)

    @property
    def hypotheses(self) -> Mapping[tuple[int, int], Hypothesis]:
        return {indices: pair.hypothesis for indices, pair in self.pairs.items()}

    def label_samples(self, samples: Sequence[AnySample]) -> Sequence[AnySample]:
        if not self.levels:
            return samples
        return [
            replace(sample, name=level if sample.name in (level, "<lambda>") else f"{sample.name} at {level}")
            for sample, level in zip(samples, self.levels, strict=True)
        ]

    def analyze(self, samples: Sequence[AnySample], look: Look, rule: StoppingRule) -> JointAnalysis:
        analyses = {
            (a, b): self._analyze_pair(pair, [samples[a], samples[b]], look, rule)
            for (a, b), pair in self.pairs.items()
        }
        return JointAnalysis(analyses, look)

    def _analyze_pair(
        self, pair: ShiftClaim, samples: Sequence[AnySample], look: Look, rule: StoppingRule
    ) -> InterimAnalysis:
        """Test one pair. Any pair could contradict the claim by chance, so that verdict gets only a share of alpha."""
        analysis = pair.analyze(samples, look, rule)
        if analysis.verdict != "contradicted":
            return analysis
        corrected_look = rule.split_alpha(len(self.pairs)).find_look(look, pair.hypothesis.design)
        # All n runs of a bimodal arm fall into one mode with probability 2^-n, and each pair has that chance.
        if corrected_look and (look.is_last or 0.5**look.runs <= corrected_look.overall_alpha):
            corrected = pair.analyze(samples, corrected_look, rule)
            if corrected.verdict == "contradicted" or corrected.cause == "identical":
                return corrected
        return analysis.to_inconclusive("multiplicity")
