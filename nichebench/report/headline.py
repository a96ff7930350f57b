"""The sentence that opens a comparison: who wins, and whom the tests show it to beat."""

from collections.abc import Sequence

from ..analysis.pairwise import PairSummary
from ..storage.schema import Case
from .comparison_tables import format_outcome, format_rank_test_outcome
from .formatting import format_count

MAX_NAMED_ALGORITHMS = 3
_PHRASES = {"better": "better than", "worse": "worse than"}


def format_headline(
    leaders: Sequence[str], criterion: str, control: str | None, cases: Sequence[Case], pairs: Sequence[PairSummary]
) -> str:
    """Return the headline. An algorithm "wins" only if it ranks first, and every test on runs shows it to be better.

    Args:
        leaders: The algorithms that share the first rank.
        criterion: What the ranks go by.
        control: The algorithm that all were tested against, if any.
        cases: The tests on runs.
        pairs: The tests with the tasks as the sample, if there are several tasks.
    """
    subject = leaders[0] if control is None else control
    outcomes = {
        arm.name: format_outcome(case, subject)
        for case in cases
        if subject in (arm.name for arm in case.arms)
        for arm in case.arms
        if arm.name != subject
    }
    rank_outcomes = {
        (pair.b if pair.a.name == subject else pair.a).name: format_rank_test_outcome(pair, subject)
        for pair in pairs
        if subject in (pair.a.name, pair.b.name)
    }
    if not outcomes and not rank_outcomes:
        return f"{subject} is the only algorithm, so there is no winner."
    lead = f"{_format_names(leaders)} {'has' if len(leaders) == 1 else 'share'} the best {criterion}"
    if len(leaders) == 1 and subject in leaders and set((outcomes or rank_outcomes).values()) == {"better"}:
        sentences = [f"{subject} wins: it has the best {criterion}."]
    else:
        sentences = [f"{lead}." if control is not None else f"{lead}, but there is no clear winner."]
    name = subject if control is None else f"the control {subject}"
    if outcomes:
        sentences.append(f"{'On these tasks' if pairs else 'On these runs'}, {name} is {_format_outcomes(outcomes)}.")
    if rank_outcomes:
        sentences.append(f"On tasks like these, {name} is {_format_outcomes(rank_outcomes)}.")
    return " ".join(sentences)


def _format_outcomes(outcomes: dict[str, str]) -> str:
    """Return text such as "better than mlp, and not shown to differ from fcn"."""
    names_by_phrase: dict[str, list[str]] = {}
    for name, outcome in sorted(outcomes.items(), key=lambda item: item[1] not in _PHRASES):
        phrase = (
            "not notably different from"
            if outcome == "no effect"
            else _PHRASES.get(outcome, "not shown to differ from")
        )
        names_by_phrase.setdefault(phrase, []).append(name)
    if len(names_by_phrase) == 1 and len(outcomes) > MAX_NAMED_ALGORITHMS:
        quantifier = "any of the" if "inconclusive" in outcomes.values() else "all"
        return f"{next(iter(names_by_phrase))} {quantifier} {len(outcomes)} others"
    if len(better_names := names_by_phrase.get(_PHRASES["better"], [])) > MAX_NAMED_ALGORITHMS:
        names_by_phrase[_PHRASES["better"]] = [f"{len(better_names)} others"]
    return ", and ".join(f"{phrase} {_format_names(names)}" for phrase, names in names_by_phrase.items())


def _format_names(names: Sequence[str]) -> str:
    if len(names) > MAX_NAMED_ALGORITHMS:
        names = [*names[:MAX_NAMED_ALGORITHMS], format_count(len(names) - MAX_NAMED_ALGORITHMS, "other")]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
