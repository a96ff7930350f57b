"""The report shows the classes of the stored results that paper.toml names beside the quick profile's verdicts."""

import pytest

from nichebench.report import markdown
from nichebench.storage import results_file

STUDY_SOURCE = """
@pytest.mark.claim("Ours is lower", "Doe 2020", quick="easy")
@pytest.mark.parametrize("task", ["easy", "hard"])
def test_ours(claim, task):
    claim.lower([1, 2, 3, 4] if task == "easy" else [9, 10, 11, 12], [5, 6, 7, 8])
"""


@pytest.fixture
def study_project(project):
    project.write_module(STUDY_SOURCE)
    (project.path / "paper.toml").write_text('name = "Doe 2020"\nresults = "full"')
    return project


def test_report_shows_stored_class_beside_current_class(study_project):
    study_project.run_pytest("--nichebench-budget=paper", "--nichebench-report=full").assert_outcomes(
        passed=1, failed=1
    )
    study_project.run_pytest().assert_outcomes(passed=1)
    label = "stored at full size: ◪ fails in some cases"
    assert label in study_project.page_path.read_text(encoding="utf-8")
    assert f"✓ holds ({label})" in markdown.render_results(
        results_file.load_results(study_project.page_path.with_name("results.json"))
    )
    assert study_project.cases["test_ours[easy]"]["verdict"] == "supported"
    assert str(study_project.path) not in study_project.page_path.with_name("results.json").read_text(encoding="utf-8")


def test_missing_stored_results_are_collection_error(study_project):
    result = study_project.run_pytest()
    assert result.ret != pytest.ExitCode.OK
    result.stdout.fnmatch_lines(["results in *paper.toml: cannot read *full*"])
