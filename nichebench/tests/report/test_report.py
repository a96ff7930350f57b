import csv
import io
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from nichebench.regression import gate
from nichebench.report import findings, html, long_table, markdown, overview, plots
from nichebench.storage import results_file, schema

from .suite import UNSAFE_TEXT


@pytest.fixture
def report(report_directory):
    return results_file.load_results(report_directory / "results.json")


def test_report_is_a_pure_function_of_the_results_file(report_directory, report):
    assert html.render_results(report) == (report_directory / "index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "data").glob("*-format-*.json")), ids=lambda path: path.name
)
def test_every_released_format_round_trips_and_renders(path):
    stored = results_file.load_results(path)
    assert html.render_results(stored).count('class="case"') == len(stored.claims)
    assert not gate.compare_results(stored, stored, "itself").failed


def test_finding_with_a_contradicted_case_never_holds(report):
    by_name = {
        finding.first_case.finding.partition("::test_")[2]: finding
        for section in findings.group_by_paper(report)
        for finding in section.findings
    }
    assert {name: finding.status for name, finding in by_name.items()} == {
        "rate": "holds",
        "mixed_verdicts": "fails in some cases",
        "holds_with": "holds",
        "audit": "fails",
        "partly_decided": "holds where decided",
        "long_names": "holds",
        "injection": "undecided",
    }
    assert by_name["mixed_verdicts"].verdict_summary == "1 contradicted, 1 supported, 1 not run"
    assert by_name["rate"].overturned_by == [by_name["audit"]]
    assert overview.select_example_case(by_name["partly_decided"]).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("verdicts", "holds_with", "expected_status"),
    [
        ("supported contradicted", 1, "fails in some cases"),
        ("inconclusive contradicted", 1, "fails in some cases"),
        ("inconclusive contradicted", None, "fails"),
        ("supported inconclusive inconclusive", 2, "holds where decided"),
    ],
)
def test_status_depends_on_holds_with(verdicts, holds_with, expected_status):
    cases = [
        schema.Case(f"a::b[{index}]", verdict, [], holds_with=holds_with)
        for index, verdict in enumerate(verdicts.split())
    ]
    assert findings.Finding(cases, schema.Paper("Doe")).status == expected_status


def test_markdown_counts_each_paper_and_lists_the_headline_first(report):
    lines = markdown.render_results(report).splitlines()
    assert "| findings | ✓ holds | ◐ holds where decided | ◪ fails in some cases | ✗ fails | ? undecided |  |" in lines
    [counts] = [line for line in lines if line.startswith("| Doe 2020 |")]
    assert counts.startswith("| Doe 2020 | 2 | 1 | 1 | 0 | 0 | 7 of 8 cases ran; ⚑ 1 overturned by our check; ")
    headline, failing = (lines[lines.index(title) + 2] for title in ("## The headline", "## What fails"))
    assert headline.startswith("- **A higher rate learns faster** (Doe 2020): ✓ holds; ⚑ overturned by our check")
    assert "In no (contradicted), the median value is 9 for a, against 6.5 for b" in failing
    assert lines.index("## Doe 2020") < lines.index("## Check") == lines.index("Is it fair?") - 2


@pytest.mark.parametrize(("spent", "is_doubtful"), [(0, False), (0.024, True)])
def test_marginal_verdict_is_doubtful_only_at_a_late_look(report, spent, is_doubtful):
    [case] = [case for case in report.claims if case.name == "no"]
    inconclusive_case = next(case for case in report.claims if case.verdict == "inconclusive")
    marginal_decision = replace(case.decision, p_against=0.004, alpha=0.004, spent=spent)
    two_cases = replace(report, claims=[replace(case, decision=marginal_decision), inconclusive_case])
    assert ("contradicted*" in html.render_results(two_cases)) == is_doubtful
    assert ("contradicted (in doubt)" in markdown.render_results(two_cases).replace("\\", "")) == is_doubtful


def test_published_mean_is_compared_with_the_sample_mean(project):
    project.write_module(
        """
import pytest
@pytest.mark.claim("Alike", "Doe 2020", headline=True)
def test_it(claim): claim.reproduces([1, 1, 1, 1, 6], mean=30, runs=50, margin=0.1)
"""
    )
    project.run_pytest()
    report = results_file.load_results(project.page_path.with_name("results.json"))
    text = markdown.render_results(report)
    assert "The mean value is 2 for a, against the published mean 30 of 50 runs; the difference is -28 " in text
    assert "| a: 2 against the published mean 30 of 50 runs: 30 (means) |" in text.replace("\\", "")
    assert re.search(r"our mean</th>.*?<td>(\S+)</td>", html.render_results(report), re.DOTALL)[1] == "2"
    average_lines = [
        trace["x"] for trace in plots.plot_case(report.claims[0])["runs"]["data"] if trace["mode"] == "lines"
    ]
    assert average_lines == [[2, 2], [30, 30]]
    assert "Every run, and the mean" in html.render_results(report)


def test_paper_with_a_headline_is_sorted_first(report):
    cases = [replace(case, source="Abel 1999") if "mixed_verdicts" in case.nodeid else case for case in report.claims]
    names = [section.paper.name for section in findings.group_by_paper(replace(report, claims=cases))]
    assert names.index("Doe 2020") < names.index("Abel 1999")


def test_paired_case_plots_its_pairs_and_the_published_shift(report):
    [case] = [case for case in report.claims if case.title == "test_rate"]
    figures = plots.plot_case(case)
    assert figures["runs"]["data"][0]["x"][:3] == [case.arms[0].values[0], case.arms[1].values[0], None]
    assert figures["effect"]["data"][-1]["x"] == [12.345 - 678.9]


def test_exhibits_are_sorted_and_a_diverged_curve_is_marked(report):
    [section] = [section for section in findings.group_by_paper(report) if section.paper.name == "Doe 2020"]
    assert [exhibit.source for exhibit in section.exhibits] == ["Doe 2020, Fig. 4", "Doe 2020, Fig. 10"]
    cross = plots.plot_panel(section.exhibits[1].panels[0])["data"][-1]
    assert (cross["marker"]["symbol"], cross["x"]) == ("x", [0])


def test_user_text_is_escaped_in_markdown_and_csv(report):
    text = markdown.render_results(report)
    assert "<script" not in text
    assert r'"q" \| \*b\* \[x\](y)' in text
    assert f"'{UNSAFE_TEXT}" in {
        row["algorithm"] for row in csv.DictReader(io.StringIO(long_table.render_results(report)))
    }
