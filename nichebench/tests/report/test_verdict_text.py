"""Test the text of each kind of decision: pytest's line, the failure message and the exports."""

import math
import re

import numpy as np
import pytest
from msgspec.structs import replace

import nichebench as nb
from nichebench.analysis.sequential import plan_claim, run_sequential_test
from nichebench.core.sample import Sample
from nichebench.report import adapters, formatting, html, latex, markdown
from nichebench.report.comparison import compare_arms
from nichebench.stats.hypothesis import PublishedSummary
from nichebench.stats.multiple_testing import compute_q_values
from nichebench.storage.conversion import add_result
from nichebench.storage.schema import FORMAT_VERSION, Case, Provenance, Results


class CaseClaim(nb.Claim):
    """Returns the stored case in place of the decision."""

    def _decide(self, claim):
        result = run_sequential_test(claim, self._create_sampler(), plan_claim(claim, self._alpha))
        case = add_result(Case("test_a.py::test_a", "error", [], statement="A claim", expect=["supported"]), result)
        if published := claim.hypothesis.published:
            case.arms[1].name = formatting.format_published_mean(case.arms[1].values[0], published)
        return case


claim = CaseClaim()


def create_results(*cases):
    cases = [replace(case, nodeid=f"test_a.py::test_{index}") for index, case in enumerate(cases)]
    return Results(format=FORMAT_VERSION, provenance=Provenance(), claims=cases)


def create_tasks(means, seed, sd=0.005):
    rng = np.random.default_rng(seed)
    return nb.Across({f"t{index}": rng.normal(mean, sd, 12) for index, mean in enumerate(means)})


def draw_normal(seed):
    return np.random.default_rng(seed).normal(5)


def test_rate_is_shown_as_rate():
    case = claim.higher([1] * 80 + [0] * 19 + [math.nan], 0.95, higher_is_better=True)
    assert "rate 0.8 against 0.95, difference -0.15 (-15.8%), p = " in formatting.format_effect(case)
    for renderer in (html, markdown, latex):
        assert "rate 0.8 against 0.95" in renderer.render_results(create_results(case))


def test_tasks_weigh_alike_in_shown_rate():
    case = claim.higher(nb.Across({"x": [1] * 90 + [0] * 10, "y": [1] * 5 + [0] * 5}), 0.2)
    assert "rate 0.7 against 0.2, difference +0.5," in formatting.format_effect(case)
    assert formatting.format_task_table(case)[1][:4] == ("x", "0.9", "0.2", "+0.7")


def test_opposing_means_are_named():
    a, b = np.append(np.linspace(0.905, 0.915, 85), np.linspace(0.04, 0.06, 15)), np.linspace(0.899, 0.901, 100)
    line = formatting.format_effect(claim.higher(a, b))
    assert line.endswith('the means disagree (0.781 against 0.9): statistic="mean" tests them')
    assert "mean 0.781 against 0.9, difference -0.119" in formatting.format_effect(claim.higher(a, b, statistic="mean"))


def test_exact_comparison_has_no_p_value():
    case = claim.lower(nb.Arm(lambda _: 0.9, deterministic=True), nb.Arm(lambda _: 0.8, deterministic=True))
    assert formatting.format_effect(case).endswith("+0.1 (+12.5%), exact comparison of deterministic arms")
    assert not re.search("p [=<]|needs|interval", formatting.format_failure(case))
    assert adapters.get_false_discoveries(create_results(case)).q_values == {}


def test_tasks_as_sample_are_counted():
    case = claim.higher(create_tasks([2, 3, 4], 0), create_tasks([1, 2, 3], 1), over="tasks")
    assert re.search("with the tasks as the sample.*at least 6 tasks", formatting.format_effect(case))
    assert "that takes at least 6 tasks" in formatting.format_failure(case)


def test_few_identical_seeds_are_not_no_effect():
    values = list(map(draw_normal, range(8)))
    case = claim.higher(values, values, paired=True)
    assert (case.verdict, formatting.has_no_effect(case)) == ("inconclusive", False)
    assert "no effect" not in formatting.format_failure(case) + formatting.format_effect(case)
    assert "at least 17 seeds" in formatting.format_effect(case)
    assert formatting.format_effect(claim.higher(draw_normal, draw_normal)).startswith("no effect: ")


@pytest.mark.parametrize(
    ("cause", "expected_text"),
    [("seeds", "share their seeds"), ("diverged", "infinite"), ("futile", "most_runs="), ("spread", "spreads differ")],
)
def test_inconclusive_cause_is_explained(cause, expected_text):
    case = claim.higher([1, 3, 5, 7, 9.5], [2, 4, 6, 8, 0.5])
    assert expected_text in formatting.format_failure(replace(case, decision=replace(case.decision, cause=cause)))


@pytest.mark.parametrize(("mean", "expected_text"), [(0.5, "outside the margin"), (0.95, "unproven")])
def test_equivalence_names_task(mean, expected_text):
    case = claim.equivalent(create_tasks([1, mean, 1], 0), create_tasks([1, 1, 1], 1), margin=0.05)
    for text in (formatting.format_effect(case), formatting.format_failure(case)):
        assert f"{expected_text} on 1 task (t1)" in text


@pytest.mark.parametrize("published", [PublishedSummary(), PublishedSummary(1, None), PublishedSummary(1, 3)])
def test_published_mean_is_uncertain_only_with_its_runs(published):
    case = claim.reproduces(np.linspace(4, 6, 9), mean=5, margin=0.02, **published._asdict())
    explanation = formatting.explain_verdict(case)
    assert ("too uncertain" in explanation, "sd=" in explanation) == (bool(published.runs), not published.sd)


def test_bounded_p_value_is_shown_as_bound():
    case = claim.higher([1] * 4000 + [0] * 100, 0.05)
    assert "p < 1e-15" in formatting.format_effect(case)
    case.decision = replace(case.decision, p=1.3e-5, is_p_upper_bound=True)
    assert "p < 1.3e-05" in formatting.format_effect(case)
    samples = [Sample(name, list(np.arange(3000.0) + offset)) for name, offset in (("a", 0), ("b", 5000))]
    comparison = compare_arms({"": samples}, paired=False, negligible=None, normalize=False)
    assert "< 1e-15" in repr(comparison)
    assert comparison.pairs["p"][0] > 0


@pytest.mark.parametrize("seed", range(10))
def test_percentage_is_change_of_medians(seed):
    a, b = np.random.default_rng(seed).lognormal(sigma=2, size=(2, 9))
    line = formatting.format_effect(claim.lower(a, b, paired=True))
    assert f"{np.median(a) / np.median(b) - 1:+.1%})" in line
    assert all(float(percentage) < 100 for percentage in re.findall(r"lower by at most \S+ \((\S+)%", line))


def test_withheld_p_value_lowers_no_q_value():
    decision = claim.higher([5, 6, 7, 8], [1, 2, 3, 4]).decision
    withheld = replace(decision, verdict="inconclusive", cause="seeds", p=1e-9)
    assert compute_q_values([decision, withheld]) == pytest.approx([4 * decision.p, 1])
