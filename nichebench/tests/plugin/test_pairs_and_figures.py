"""Pairing, the "no effect" verdict and published figures, through the `claim` fixture."""

import pytest

from nichebench.report import formatting, markdown
from nichebench.storage import results_file, schema

ARMS_SOURCE = """
import pandas as pd
def build_arm(shift, name):
    def compute_value(seed):
        shared_noise, arm_noise = (np.random.default_rng(stream).normal() for stream in (seed, [seed, ord(name)]))
        return 100 + 10 * shared_noise + shift + arm_noise / 20
    return nb.Arm(compute_value, name=name)
VALUES = [build_arm(0, "b").algorithm(seed) for seed in range(1, 11)]
LOWER_VALUES = [value - 1 for value in VALUES]
"""


def run_claim(project, body, marker="", *options):
    project.write_module(f"{ARMS_SOURCE}\n@pytest.mark.claim({marker})\ndef test_it(claim): {body}")
    return project.run_pytest(*options), project.cases["test_it"]


@pytest.mark.parametrize(
    ("arguments", "verdict", "test_name", "run_count"),
    [
        ("build_arm(-1, 'a'), build_arm(0, 'b')", "supported", "paired", 8),
        ("build_arm(-1, 'a'), build_arm(0, 'b'), paired=False", "inconclusive", "plain", 11),
        ("build_arm(-1, 'a'), nb.Highest([build_arm(0, 'b'), build_arm(-3, 'c')], 'top')", "supported", "paired", 8),
        ("LOWER_VALUES, VALUES", "inconclusive", "plain", 10),
        ("LOWER_VALUES, VALUES, paired=True", "supported", "paired", 10),
        ("build_arm(-1, 'a'), VALUES, paired=True", "supported", "paired", 10),
        ("build_arm(-1, 'a'), 999", "supported", "sign", 8),
    ],
)
def test_design_selects_statistical_test(project, arguments, verdict, test_name, run_count):
    _, case = run_claim(project, f"claim.lower({arguments})")
    assert (case["verdict"], case["decision"]["test"], len(case["arms"][0]["values"])) == (
        verdict,
        test_name,
        run_count,
    )
    assert case["decision"]["rule"] == 3


def test_summary_and_page_show_both_p_values_and_win_count(project):
    result, _ = run_claim(project, "claim.lower(build_arm(-1, 'a'), build_arm(0, 'b'))")
    result.stdout.fnmatch_lines(["supported*p = 0.0039 paired (0.* plain), lower in 8 of 8, 8 runs"])
    assert all(text in project.page_path.read_text() for text in ("0.0039 paired (0.", "lower in 8 of 8"))


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("LOWER_VALUES, VALUES[1:], paired=True", "one value of b for each of a, not 9 and 10"),
        ("LOWER_VALUES, 5, paired=True", "b is a number"),
        ("pd.Series(LOWER_VALUES), pd.Series(VALUES)[::-1], paired=True", "indexes of a and b differ"),
        ("LOWER_VALUES, VALUES, paired='no'", "paired must be one of"),
        ("LOWER_VALUES, VALUES, negligible=5", "negligible, a fraction"),
        ("LOWER_VALUES, VALUES, negligible=0.1, abs_negligible=1", "not both"),
        ("LOWER_VALUES, [-1, 1], negligible=0.1", "abs_negligible"),
    ],
)
def test_invalid_arguments_are_rejected(project, arguments, expected_message):
    _, case = run_claim(project, f"claim.lower({arguments})")
    assert case["verdict"] == "error"
    assert expected_message in case["message"]


@pytest.mark.parametrize(
    ("body", "marker", "expected_message"),
    [
        ("claim.lower(build_arm(0, 'a'), build_arm(0, 'a'))", "", "same value for each seed"),
        ("claim.lower(build_arm(0, 'a'), build_arm(0, 'b'), negligible=0.01)", "", "a is not lower by as much as 1%"),
        (
            "claim.higher(build_arm(0, 'a'), build_arm(0, 'b'), abs_negligible=2)",
            "negligible=1e-9",
            "not higher by as much as 2.",
        ),
        ("claim.lower(build_arm(0, 'a'), build_arm(0, 'b'))", "negligible=0.02", "by as much as 2%"),
    ],
)
def test_no_effect_contradicts_directional_claim(project, body, marker, expected_message):
    result, case = run_claim(project, body, marker)
    assert case["verdict"] == "contradicted"
    result.stdout.fnmatch_lines(["contradicted (no effect): *", f"*There is no effect*{expected_message}*"])
    assert "reversed" not in result.stdout.str() + project.page_path.read_text().partition("<script>")[0]


def test_no_effect_names_direction_if_estimate_is_large_and_opposite(project):
    body = "claim.lower([99.5, 105, 106, 107, 108], [100, 100.1, 100.2, 100.3, 100.4], negligible=0.01)"
    result, _ = run_claim(project, body)
    result.stdout.fnmatch_lines(["contradicted (no effect in the claimed direction): *"])
    assert "no effect in the claimed direction: shift +5.8" in project.page_path.read_text()


def test_inconclusive_case_reports_effect_bound(project):
    result, case = run_claim(project, "claim.lower(build_arm(0, 'a'), build_arm(0, 'b'))")
    result.stdout.fnmatch_lines([f"*a is lower by at most {-case['decision']['interval'][0]:.4g} (0.*%). *"])


@pytest.mark.parametrize("expect_arguments", ["", "expect='inconclusive', reason='They are equal.'"])
def test_most_runs_can_exceed_profile_limit(project, expect_arguments):
    _, case = run_claim(
        project, "claim.lower(lambda seed: seed % 2, lambda seed: 1 - seed % 2)", f"most_runs=35, {expect_arguments}"
    )
    assert (len(case["arms"][0]["values"]), case["decision"]["looks"]) == (35, 7)


@pytest.mark.parametrize(
    ("marker", "expected_matches"),
    [
        ("published={'x': 99.0, 'y': 100.0}", {"a": True, "b": True, "the gap": True}),
        ("published={'b': 100.0, 'a': 99.0}", {"a": True, "b": True, "the gap": True}),
        ("published={'a': 95.0, 'b': 100.0}", {"a": True, "b": True, "the gap": False}),
        ("published={'b': 300}", {"b": False}),
        ("published={'a': 125.0}", {"a": True}),
        ("published={'a': 125.0}, published_runs=30", {"a": False}),
        ("published={'a': 300}, published_runs=None", {}),
        ("published='NaN'", {}),
    ],
)
def test_published_figures_are_checked_independently_of_verdict(project, marker, expected_matches):
    result, case = run_claim(project, "claim.lower(build_arm(-1, 'a'), build_arm(0, 'b'))", marker)
    result.assert_outcomes(passed=1)
    assert {check["of"]: check["is_matched"] for check in case.get("figure_checks", [])} == expected_matches
    summary = markdown.render_results(results_file.load_results(project.page_path.with_name("results.json")))
    for text in (result.stdout.str(), summary, project.page_path.read_text()):
        assert ("published figure not matched" in text) == (False in expected_matches.values())


def test_summary_counts_cases_with_unchecked_figures(project):
    project.write_module("""
@pytest.mark.claim(published={"a": 3.0})
@pytest.mark.claim(published_runs=None, cases="other")
@pytest.mark.parametrize("kind", ["same", "other"])
def test_it(claim, kind): claim.lower([1, 2, 3, 4, 5], [11, 12, 13, 14, 15])
""")
    project.run_pytest().assert_outcomes(passed=2)
    summary = markdown.render_results(results_file.load_results(project.page_path.with_name("results.json")))
    assert "we miss 0 of 1 published figure; those of 1 case are not checked" in summary


def test_reduced_run_checks_no_figure(project):
    _, case = run_claim(
        project, "claim.lower(build_arm(claim.setting('s', quick=-1, paper=-2), 'a'), 999)", "published=300"
    )
    assert "figure_checks" not in case


@pytest.mark.parametrize(("pool", "units"), [(1, "runs"), (5, "pools")])
def test_figure_check_names_sample_unit(pool, units):
    case = schema.Case("t.py::test", "supported", [schema.StoredArm("a", [1.0], pool=pool)])
    text = formatting.format_figure_check(schema.FigureCheck("a", 1.0, 1, (0.5, 2.0), True), case)
    assert f"one of our {units} would lie from 0.5 to 2," in text
