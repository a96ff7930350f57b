"""The files in reports/paper are complete, small, and consistent with their summary and the docs."""

import re
import subprocess
import sys
from pathlib import Path

from nichebench.analysis.classification import EVIDENCE_STATUSES, classify_expectation
from nichebench.report import findings, html, markdown
from nichebench.storage import merging, results_file

ROOT = Path(__file__).parents[3]
RESULTS_DIRECTORY = ROOT / "reports/paper"


def load_stored_results():
    return merging.merge_results([results_file.load_results(path) for path in sorted(RESULTS_DIRECTORY.glob("*.json"))])


def read_normalized_text(name):
    return " ".join((ROOT / name).read_text(encoding="utf-8").split())


def test_summary_is_rendered_from_complete_results():
    merged = load_stored_results()
    assert not merged.partial
    assert not merged.not_run
    assert [case.nodeid for case in merged.claims if case.failed] == []
    assert (RESULTS_DIRECTORY / "README.md").read_text(encoding="utf-8") == markdown.render_results(merged)
    assert sum(path.stat().st_size for path in RESULTS_DIRECTORY.glob("*.json")) < 10_000_000


def test_every_file_uses_held_out_seeds_and_docs_list_each_unexpected_verdict():
    findings_page = read_normalized_text("docs/results/findings.md")
    cases = load_stored_results().claims
    expected_options = {"budget": "paper", "seed": "1001", "runs": "usual", "level": "0.025"}
    for path in RESULTS_DIRECTORY.glob("*.json"):
        mnist_option = {"full-mnist": "on"} if path.stem.startswith("mnist-") else {}
        seed_option = {"seed": "2001"} if path.stem == "mnist-audit" else {}
        assert results_file.load_results(path).provenance.options == expected_options | mnist_option | seed_option
        assert f"| `{path.stem}` |" in findings_page
    unexpected = [case.title.removeprefix("test_") for case in cases if case.verdict not in case.expect]
    assert [name for name in unexpected if f"`{name}`" not in findings_page] == []
    assert f"run's {len(cases)} cases, {len(cases) - len(unexpected)} got an expected verdict" in findings_page
    open_count = sum(classify_expectation(case.expect) == "open" for case in cases)
    assert f"But {open_count} of them had an open expectation" in findings_page
    assert f"All {len(cases)} stored cases" in read_normalized_text("README.md")


def test_every_case_has_a_stored_verdict():
    command = [sys.executable, "-m", "pytest", "claims", "--collect-only", "-q", "--nichebench-budget=paper"]
    listing = subprocess.check_output(command, cwd=ROOT, text=True)
    merged = load_stored_results()
    nodeids = {item.nodeid for item in [*merged.claims, *merged.exhibits]}
    cases = {line for line in listing.splitlines() if line.startswith("claims/")}
    assert nodeids == cases


def test_docs_count_and_group_findings_as_the_report_does():
    sun, cec, wang = findings.group_by_paper(load_stored_results())[:3]
    readme, reproduction_page = (
        (ROOT / name).read_text(encoding="utf-8") for name in ("README.md", "docs/results/reproduction.md")
    )
    assert f"| findings | {' | '.join(EVIDENCE_STATUSES)} |" in readme
    for section in (cec, sun, wang):
        counts = [section.status_counts.get(status, 0) for status in EVIDENCE_STATUSES]
        counts.append(sum(bool(finding.overturned_by) for finding in section.findings))
        assert f"| {section.paper.name} | {' | '.join(map(str, counts))} |" in readme

    def list_statuses(section):
        return sorted(
            (finding.status, finding.first_case.finding.partition("::test_")[2]) for finding in section.findings
        )

    groups = re.findall(r"^## ([\w ]+): (\d+) findings?\n(.*?)(?=^## )", reproduction_page, re.MULTILINE | re.DOTALL)
    assert {title.lower(): int(count) for title, count, _ in groups} == sun.status_counts
    documented_statuses = [(title.lower(), name) for title, _, text in groups for name in re.findall(r"`(\w+)`", text)]
    assert sorted(documented_statuses) == list_statuses(sun)
    assert sorted(
        re.findall(r"^\|[^|]+\| ([a-z ]+) \|[^|]+\| `(\w+)` \|$", reproduction_page, re.MULTILINE)
    ) == list_statuses(wang)


def test_full_report_is_at_most_5_megabytes():
    assert len(html.render_results(load_stored_results()).encode()) <= 5_000_000
