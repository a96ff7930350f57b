"""The result of a hypothesis test, as returned to the user and stored in the results file."""

from typing import Literal

from msgspec import Struct

from .ranks import TestName
from .scores import StatisticName
from .strata import TaskContribution

Verdict = Literal["supported", "contradicted", "inconclusive"]
# Why a direction is contradicted, or why a claim is inconclusive. No stored decision is "withheld" for a later look.
Cause = Literal[
    "reversed",
    "no effect",
    "identical",
    "spread",
    "seeds",
    "tasks",
    "diverged",
    "futile",
    "withheld",
    "multiplicity",
    "undefined",
]

# Version 1 is the unpaired test alone, with alpha split equally between the looks. Version 2 judges any score by ranks.
RULE_VERSION = 3


class Decision(Struct, frozen=True, omit_defaults=True):
    """The verdict, p-values and effect estimates of a claim's comparison.

    Attributes:
        verdict: "supported", "contradicted" or "inconclusive".
        p: The p-value for a lying inside the claimed region.
        p_against: The p-value for a lying outside it, or for the effect being negligible.
        alpha: The threshold for either p-value, at the look that ended the claim.
        looks: The number of looks that shared `level`.
        shift: The estimated difference from b to a in `statistic`, or None if it is unbounded.
        interval: The shift's confidence interval, with an error rate of at most `alpha` at each end. An unbounded end
            is None.
        chance_lower: The probability that a run of a lies below a run of b.
        runs_to_settle: If inconclusive, the approximate number of runs per arm that would decide an effect this large.
        fewest_runs: The minimum number of runs per arm for any verdict, if the samples are smaller than that. If
            the tasks are the sample, the minimum number of tasks.
        rule: The version of the decision rule.
        level: The significance level in each direction, over all looks.
        test: "paired", "plain" (unpaired), "sign" (against a number), "mean" (against a published mean) or "exact".
        plain_p: For a paired test, the unpaired test's p-value in the direction of the verdict.
        wins: For paired samples, the numbers of seeds on which a was lower, equal and higher.
        cause: "reversed", "no effect" or "identical" for a contradicted direction. If inconclusive: "spread",
            "seeds" or "tasks" if the check for unequal variance, on shared seeds or on each task withheld a verdict;
            "identical" on too few seeds; "diverged" for an infinite mean; "futile" if a verdict was out of reach;
            "multiplicity" if one of several pairs is contradicted only without the correction for their number; or
            "undefined" if the verdict depends on differences with a diverged run.
        shares: Over several tasks, each one's `shift`, `chance_lower` and `share` of the test statistic.
        spent: The part of `level` that earlier looks had spent.
        statistic: What the verdict is about: "shift" (by ranks), "mean" or "rate".
        over: The sample: "seeds" or "tasks".
        is_p_upper_bound: Whether the deciding p-value is the smallest that a permutation test could give.
        opposing_means: The means of a and b, if they oppose a verdict on the shift.
        pairs: For a trend, `highest` or `lowest`, each pair's `decision`, with the indices `a` and `b` of its sides.
        deciding_index: The index in `pairs` of the pair that the other attributes describe: the clearest
            contradiction, or else the weakest pair.
    """

    verdict: Verdict
    p: float
    p_against: float
    alpha: float
    looks: int
    shift: float | None
    interval: tuple[float | None, float | None]
    chance_lower: float
    runs_to_settle: int | None
    fewest_runs: int | None
    rule: int = 1
    level: float | None = None
    test: TestName | None = None
    plain_p: float | None = None
    wins: tuple[int, int, int] | None = None
    cause: Cause | None = None
    shares: list[TaskContribution] = []
    spent: float = 0
    statistic: StatisticName = "shift"
    over: Literal["seeds", "tasks"] = "seeds"
    is_p_upper_bound: bool = False
    opposing_means: tuple[float, float] | None = None
    pairs: list["PairDecision"] = []
    deciding_index: int = 0

    @property
    def deciding_p(self) -> float:
        """`p_against` if the claim is contradicted, otherwise `p`."""
        return self.p_against if self.verdict == "contradicted" else self.p


class PairDecision(Struct, frozen=True):
    """The decision on the sides at indices `a` and `b` of a claim on several sides."""

    a: int
    b: int
    decision: Decision
