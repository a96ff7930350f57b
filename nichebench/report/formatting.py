"""Formats numbers, arms and cases as text, for the terminal and for every report."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..analysis import effects
from ..analysis.false_discovery import has_p_value
from ..analysis.published_figures import FigureCheck
from ..storage.conversion import to_sample
from ..storage.schema import Case, Results, StoredArm, TablePanel
from . import adapters, reasons

if TYPE_CHECKING:
    from ..stats.hypothesis import PublishedSummary, Region

MAX_LISTED_VALUES = 100  # the results file has all of them
ZERO_P_BOUND = 1e-15  # a p-value that was computed as 0, by underflow or cancellation, lies below this
_MAX_NAMED_TASKS = 5
_MAX_SHOWN_FRACTION = 10  # a larger relative effect is not shown as a percentage
_RELATION_PHRASES = {
    "lower": "is lower than",
    "higher": "is higher than",
    "not_lower": "is not lower than",
    "equivalent": "is equivalent to",
}


def format_number(value: float | str | None, missing: str = "diverged", sign: str = "", digits: int = 4) -> str:
    """Return `value` with `digits` significant digits, or `missing` if it is not finite. A string is unchanged."""
    if isinstance(value, str):
        return value
    if value is None or not math.isfinite(value):
        return missing
    return f"{value:{sign},.0f}" if 10 ** (digits - 1) <= abs(value) < 1e7 else f"{value:{sign}.{digits}g}"


def format_p(p: float, is_upper_bound: bool = False, prefix: str = "") -> str:
    """Return text such as "0.004" or "< 1.3e-05", or with the `prefix` "= ", "= 0.004". No p-value is shown as 0."""
    return f"< {p or ZERO_P_BOUND:.2g}" if is_upper_bound or not p else f"{prefix}{p:.2g}"


def format_count(count: int, noun: str) -> str:
    """Return text such as "1 run" or "1,000 runs"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def join_truncated(items: Sequence[str], max_count: int, separator: str) -> str:
    """Join the first `max_count` items, followed by "..." if there are more."""
    return separator.join([*items[:max_count], "..."] if len(items) > max_count else items)


def join_nonempty(separator: str, *items: str) -> str:
    """Join the items that are not empty."""
    return separator.join(filter(None, items))


def format_values(values: Sequence[float | None], separator: str = "; ") -> str:
    """Return a list of at most MAX_LISTED_VALUES values."""
    return join_truncated(list(map(format_number, values[: MAX_LISTED_VALUES + 1])), MAX_LISTED_VALUES, separator)


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Return `rows` as aligned columns. The first row is the header, and a column that is empty below it is omitted."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True))


def format_panel_rows(panel: TablePanel) -> list[list[str]]:
    """Return the cells of `panel` as text."""
    return [[format_number(cell) for cell in row] for row in panel.rows]


def format_published_figure(value: float | str) -> str:
    """Return `value` with every digit that the paper gives."""
    return value if isinstance(value, str) else f"{value:,.10g}"


def format_published_mean(mean: float, published: PublishedSummary) -> str:
    """Return text such as "the published mean 30 ± 2 of 50 runs"."""
    text = f"the published mean {mean:g}"
    if published.sd:
        text += f" ± {published.sd:g}"
    if published.runs:
        text += f" of {format_count(published.runs, 'run')}"
    return text


def format_average(arm: StoredArm, case: Case) -> str:
    """Return the average of `arm` that the test of `case` compares."""
    return format_number(adapters.get_average(arm, adapters.get_tested_average(case)))


def format_sample_size(arm: StoredArm) -> str:
    """Return text such as "10 runs, 2 diverged"."""
    diverged_count = 0 if adapters.is_constant(arm) else arm.values.count(None)
    return _format_replicate_count(arm) + (f", {diverged_count} diverged" if diverged_count else "")


def format_hypothesis(case: Case) -> str:
    """Return text such as "GA is lower than SGD"."""
    if not case.region:
        return ""
    first, *others = (arm.name for arm in case.arms)
    if case.levels:
        text = f"each step from {' to '.join([first, *others])} is {case.form}"
    else:
        rivals = f"each of {', '.join(others)}" if len(others) > 1 else others[0]
        text = f"{first} {_RELATION_PHRASES[case.region.relation]} {rivals}"
    margin = _format_margin(case.region)
    return f"{text} (margin {margin})" if margin else text


def format_pair(case: Case) -> str:
    """Return text such as "GA against SGD" for the deciding pair."""
    return " against ".join(arm.name for arm in adapters.get_deciding_case(case).arms)


def format_pair_summary(case: Case) -> str:
    """Return text such as "increasing in 1 of 2 steps; contradicted by 64 against 16", or "" without pairs."""
    if not (case.decision and (pairs := case.decision.pairs)):
        return ""
    supported_count = sum(pair.decision.verdict == "supported" for pair in pairs)
    total = format_count(len(pairs), "step" if case.levels else "pair")
    role = "contradicted by" if case.verdict == "contradicted" else "the weakest is"
    return f"{case.form} in {supported_count} of {total}; {role} {format_pair(case)}"


def format_pair_lines(case: Case) -> list[str]:
    """Return the verdict and the effect of each pair of a case on several sides."""
    return [f"{format_pair(pair)} is {pair.verdict}: {format_effect(pair)}" for pair in adapters.list_pair_cases(case)]


def get_side_label(case: Case, index: int) -> str:
    """Return "a" or "b" for the arm at `index` if it is in the deciding pair, and else ""."""
    if not (decision := case.decision):
        return ""
    pair = decision.pairs[decision.deciding_index] if decision.pairs else None
    return dict(zip((pair.a, pair.b) if pair else (0, 1), "ab", strict=True)).get(index, "")


def get_effect_name(case: Case) -> str:
    """Return "shift" for a verdict by ranks, and "difference" for any other."""
    return "shift" if adapters.get_tested_average(case) == "median" and not is_exact(case) else "difference"


def is_exact(case: Case) -> bool:
    """Return whether the case compares the values of deterministic arms."""
    return case.decision is not None and case.decision.test == "exact"


def format_shift(case: Case) -> str:
    """Return the estimated shift or difference, and the relative change of the averages where that is defined."""
    if not case.decision:
        return ""
    text = format_number(case.decision.shift, "unbounded", "+")
    effect = adapters.get_relative_effect(case)
    if not effect or abs(effect.change) >= _MAX_SHOWN_FRACTION:
        return text
    if get_effect_name(case) == "difference" or effect.is_shift_consistent:
        return f"{text} ({effect.change:+.1%})"
    return f"{text} (medians {_format_averages(case)}: {effect.change:+.1%})"


def format_tested_averages(case: Case) -> str:
    """Return text such as "rate 0.8 against 0.95", or "" for a verdict by ranks."""
    if get_effect_name(case) == "shift":
        return ""
    return f"{'value' if is_exact(case) else adapters.get_tested_average(case)} {_format_averages(case)}"


def format_opposing_means(case: Case) -> str:
    """Return a warning if the means oppose a verdict by ranks, and else ""."""
    if not (case.decision and case.decision.opposing_means) or is_exact(case):
        return ""
    mean_a, mean_b = map(format_number, case.decision.opposing_means)
    return f'the means disagree ({mean_a} against {mean_b}): statistic="mean" tests them'


def format_interval(case: Case) -> str:
    """Return text such as "95.0% interval -2 to +1", or "" for an exact comparison."""
    if not case.decision or is_exact(case):
        return ""
    low, high = case.decision.interval
    confidence = 1 - 2 * case.decision.alpha
    return f"{confidence:.1%} interval {format_number(low, '-inf', '+')} to {format_number(high, '+inf', '+')}"


def format_p_value(case: Case) -> str:
    """Return text such as "p = 0.001 paired (0.045 plain)"."""
    if not (decision := case.decision):
        return ""
    if decision.cause == "identical":
        return "identical seed by seed"
    if is_exact(case):
        return "exact comparison of deterministic arms"
    text = f"p {format_p(decision.deciding_p, decision.is_p_upper_bound, '= ')}"
    if decision.over == "tasks":
        return f"{text} with the tasks as the sample"
    return text if decision.plain_p is None else f"{text} paired ({format_p(decision.plain_p)} plain)"


def format_wins(case: Case) -> str:
    """Return text such as "lower in 10 of 10"."""
    if not (case.decision and case.decision.wins and case.region) or not has_p_value(case.decision):
        return ""
    lower, equal, higher = case.decision.wins
    text = f"higher in {higher}" if case.region.relation in ("higher", "not_lower") else f"lower in {lower}"
    return f"{text} of {lower + equal + higher}" + (f" ({equal} equal)" if equal else "")


def format_task_table(case: Case) -> list[tuple[str, ...]]:
    """Return a header, and a row for each task by descending contribution to the claim."""
    assert case.decision
    assert case.region
    average = adapters.get_tested_average(case)
    contributions = effects.compute_task_contributions(case.decision, case.region)
    tasks = zip(contributions, case.decision.shares, adapters.list_task_pairs(case), strict=True)
    rows = [("task", f"{average} of a", f"{average} of b", get_effect_name(case), "share")]
    for contribution, share, (a, b) in sorted(tasks, key=lambda task: -task[0]):
        average_a, average_b = adapters.get_average(a, average), adapters.get_average(b, average)
        shift = format_number(share.shift if average == "median" else average_a - average_b, "unbounded", "+")
        rows.append((a.task, format_number(average_a), format_number(average_b), shift, f"{contribution:+.1%}"))
    return list(rows)


def has_no_effect(case: Case) -> bool:
    """Return whether the claim is contradicted because its effect is negligible or its arms are identical."""
    decision = case.decision
    return decision is not None and decision.verdict == "contradicted" and decision.cause in ("no effect", "identical")


def format_effect(case: Case) -> str:
    """Return a one-line summary of the case's result."""
    if case.verdict == "error" or not case.arms:
        return case.message.strip().partition("\n")[0]
    if case.form:
        return f"{format_pair_summary(case)}: {format_effect(adapters.get_deciding_case(case))}"
    a = case.arms[0]
    if not (case.decision and case.region):
        return f"median {format_number(adapters.get_average(a))} ({format_sample_size(a)})"
    details = [_format_estimate(case), format_p_value(case), format_wins(case)]
    if not is_exact(case):
        details.append(_format_replicate_count(a))
    if diverged_count := sum(arm.values.count(None) for arm in case.arms):
        details.append(f"{diverged_count} diverged in all")
    # A verdict over tasks must not be mistaken for a verdict on each task.
    if opposing_count := effects.count_opposing_tasks(case.decision, case.region):
        details.append(f"{opposing_count} leaning the other way")
    clauses = [join_nonempty(": ", _format_cause(case), join_nonempty(", ", *details)), _format_effect_limits(case)]
    if case.verdict == "inconclusive" and (case.decision.cause or case.decision.fewest_runs):
        clauses.append(reasons.find_reason(case).summary)
    clauses += [_format_unequal_tasks(case), format_opposing_means(case)]
    if not all(check.is_matched for check in case.figure_checks):
        clauses.append("published figure not matched")
    return join_nonempty("; ", *clauses)


def format_note(case: Case) -> str:
    """Return what a table's numbers omit: averages other than medians, opposing means, and an inconclusive's reason."""
    assert case.decision
    return join_nonempty(
        "; ",
        format_pair_summary(case),
        format_tested_averages(case),
        "the tasks are the sample" if case.decision.over == "tasks" else "",
        reasons.find_reason(case).summary if case.verdict == "inconclusive" else "",
        _format_unequal_tasks(case),
        format_opposing_means(case),
    )


def explain_verdict(case: Case) -> str:
    """Return the reason for a contradicted or inconclusive verdict, and "" for any other."""
    decision = case.decision
    if not decision or case.verdict not in ("contradicted", "inconclusive"):
        return ""
    if case.form:
        pair = adapters.get_deciding_case(case)
        scope = "step" if case.levels else "pair"
        return f"Every {scope} must hold, and {format_pair(pair)} is {pair.verdict}. {explain_verdict(pair)}"
    a, b = case.arms
    if decision.cause == "identical":
        if case.verdict == "inconclusive":
            return reasons.find_reason(case).explanation
        return "There is no effect: both sides gave the same value for each seed, although the values vary by seed."
    estimate = f"The {get_effect_name(case)} from {b.name} to {a.name} is {format_shift(case)}"
    estimate = join_nonempty(", with a ", estimate, format_interval(case))
    if decision.cause == "no effect" and case.negligible:
        threshold = f"{case.negligible.relation} by as much as {_format_margin(case.negligible)}"
        return f"There is no effect that counts in the claimed direction: {a.name} is not {threshold}. {estimate}."
    if tasks := _format_unequal_tasks(case):
        # The interval spans those of all tasks, so it need not lie outside the margin.
        estimate = f"{estimate}. The equivalence must hold on each task, and is {tasks}"
        if case.verdict == "contradicted":
            return f"{estimate}."
    elif case.verdict == "contradicted":
        return f"{estimate}: {'the effect is reversed' if decision.cause else 'outside what the claim allows'}."
    elif limits := _format_effect_limits(case):
        estimate += f": {a.name} is {limits}"
    reason = reasons.find_reason(case).explanation
    return join_nonempty(" ", f"{estimate}.", reason, reasons.explain_missing_deviation(case))


def format_figure_check(check: FigureCheck, case: Case) -> str:
    """Return a sentence that compares a published figure with its prediction interval."""
    replicates = f"{_get_replicate_noun(case.arms[0])}s"
    statistic = f"one of our {replicates}" if check.runs == 1 else f"the mean of {check.runs} of our {replicates}"
    outcome = "plausible" if check.is_matched else "not plausible"
    low, high = map(format_number, check.plausible)
    return (
        f"For {check.of}, the published {format_published_figure(check.figure)} is {outcome}: "
        f"{statistic} would lie from {low} to {high}, 99 times in 100."
    )


def format_failure(case: Case) -> str:
    """Return pytest's failure message for a case with an unexpected verdict."""
    assert case.decision
    cause = _format_cause(case)
    verdict = f"{case.verdict} ({cause})" if cause else case.verdict
    p_value = format_p_value(case)
    if has_p_value(case.decision):
        p_value += f", needs {case.decision.alpha:.2g}"
    estimate = join_nonempty(", ", _format_estimate(case), p_value, format_wins(case))
    lines = [
        f"{verdict}: {format_hypothesis(case)} (expected {' or '.join(case.expect)})",
        *(f"{arm.name}: {format_values(arm.values, ', ')} ({format_sample_size(arm)})" for arm in case.arms),
        *(format_pair_lines(case) if len(case.arms) > 2 else []),
        join_nonempty(": ", format_pair(case) if case.form else "", estimate),
        explain_verdict(case),
        format_opposing_means(case),
    ]
    return join_nonempty("\n  ", *lines)


def format_verdict_counts(results: Results) -> str:
    """Return text such as "3 supported, 1 contradicted"."""
    counts = Counter(case.verdict for case in [*results.claims, *results.not_run])
    text = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()) or "no claims"
    return f"PARTIAL RUN: {text}" if results.partial else text


def _get_replicate_noun(arm: StoredArm) -> str:
    return "run" if arm.pool == 1 else "pool"


def _format_replicate_count(arm: StoredArm) -> str:
    if adapters.is_constant(arm):
        return "a number"
    has_seeds = arm.kind == "runs" or bool((arm.parts or [arm])[0].seeds)
    text = format_count(len(arm.values), _get_replicate_noun(arm) if has_seeds else "value")
    if arm.pool > 1:
        text += f" of {arm.pool} runs"
    if arm.parts:
        text += f" on {format_count(len(arm.parts), 'task')}"
    return text


def _format_averages(case: Case) -> str:
    return " against ".join(format_average(arm, case) for arm in adapters.get_deciding_case(case).arms)


def _format_estimate(case: Case) -> str:
    return join_nonempty(", ", format_tested_averages(case), f"{get_effect_name(case)} {format_shift(case)}")


def _format_unequal_tasks(case: Case) -> str:
    """Return the tasks on which an equivalence fails or is unproven, as text."""
    if not (case.decision and (tasks := adapters.list_unequal_tasks(case))):
        return ""
    is_outside = case.verdict == "contradicted" or case.decision.over == "tasks"
    names = join_truncated(tasks, _MAX_NAMED_TASKS, ", ")
    return f"{'outside the margin' if is_outside else 'unproven'} on {format_count(len(tasks), 'task')} ({names})"


def _format_cause(case: Case) -> str:
    """Return why a direction is contradicted, or "" if it is not."""
    if not case.decision:
        return ""
    if not has_no_effect(case):
        return "reversed" if case.decision.cause == "reversed" else ""
    # A bare "no effect" would mislead beside a large estimate in the opposite direction.
    b = to_sample(adapters.get_deciding_case(case).arms[1])
    if case.negligible and not effects.is_shift_negligible(case.decision, case.negligible, b):
        return "no effect in the claimed direction"
    return "no effect"


def _format_effect_limits(case: Case) -> str:
    """Return text such as "lower by at most 2.1 (3.0%)" for an inconclusive case, and "" for any other."""
    if not (case.decision and case.region and case.verdict == "inconclusive") or case.decision.cause == "identical":
        return ""
    limits = effects.compute_effect_limits(case.decision, case.region)
    return " or ".join(_format_limit(direction, amount, case) for direction, amount in limits.items())


def _format_margin(region: Region) -> str:
    return f"{region.margin * 100:.3g}%" if region.margin else format_number(region.abs_margin or None, missing="")


def _format_limit(direction: str, amount: float, case: Case) -> str:
    """Return the limit, with its percentage if a can reach it and the interval covers the averages' difference."""
    text = f"{direction} by at most {format_number(amount)}"
    effect = adapters.get_relative_effect(case)
    if not (effect and case.decision and effect.is_within(case.decision.interval)):
        return text
    fraction = abs(effect.to_fraction(-amount if direction == "lower" else amount))
    is_clipped = fraction < amount / abs(effect.average_b)
    return text if is_clipped or fraction >= _MAX_SHOWN_FRACTION else f"{text} ({fraction:.1%})"
