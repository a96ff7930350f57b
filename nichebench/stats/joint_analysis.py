"""The decision rule of a claim that holds only if each of several pairwise hypotheses does."""

import copy
from collections.abc import Mapping
from typing import Self

from msgspec.structs import replace

from .boundary import Look
from .decision import Cause, Decision, PairDecision
from .interim_analysis import InterimAnalysis


class JointAnalysis:
    """An intersection-union test at one look: support needs every pair, and one pair contradicts.

    Args:
        pairs: The analysis of each pair, by the indices of its sides. A contradiction must be corrected already.
        look: The look, with its uncorrected threshold.
    """

    def __init__(self, pairs: Mapping[tuple[int, int], InterimAnalysis], look: Look) -> None:
        self.pairs, self.look = pairs, look
        analyses = list(pairs.values())
        self._deciding_pair = min(analyses, key=_get_priority)
        self._deciding_index = analyses.index(self._deciding_pair)
        self.hypothesis = self._deciding_pair.hypothesis
        self.verdict, self.cause = self._deciding_pair.verdict, self._deciding_pair.cause
        self.p = max(analysis.p for analysis in analyses)
        self.p_against = min(analysis.p_against for analysis in analyses)
        self.needs_more_runs = any(analysis.needs_more_runs for analysis in analyses)

    def to_inconclusive(self, cause: Cause) -> Self:
        """Return a copy without a verdict."""
        analysis = copy.copy(self)
        analysis.verdict, analysis.cause = "inconclusive", cause
        return analysis

    def to_decision(self) -> Decision:
        """Return the decision of the deciding pair, which lists those of all pairs."""
        pairs = [PairDecision(a, b, analysis.to_decision()) for (a, b), analysis in self.pairs.items()]
        decision = replace(pairs[self._deciding_index].decision, verdict=self.verdict, cause=self.cause)
        pairs[self._deciding_index] = replace(pairs[self._deciding_index], decision=decision)
        return replace(decision, pairs=pairs, deciding_index=self._deciding_index)


def _get_priority(analysis: InterimAnalysis) -> tuple[int, float]:
    """Return a key that sorts the clearest contradiction first, then inconclusive pairs, then the weakest support."""
    if analysis.verdict == "contradicted":
        return 0, analysis.p_against
    if analysis.verdict == "inconclusive":
        return 1 if analysis.cause else 2, -analysis.p
    return 3, -analysis.p
