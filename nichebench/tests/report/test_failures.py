"""Everything that fails pytest is listed at the top of the report."""

import pytest
from playwright.sync_api import expect

from nichebench.report import markdown
from nichebench.storage import results_file

FAILING_TESTS = """
def raise_key_error():
    raise KeyError("no such <b>column</b>")

def test_assertion(): assert 1 == 2
def test_supported(claim): claim.lower([1, 2, 3, 4], [5, 6, 7, 8])
def test_figure(exhibit): raise_key_error()
def test_error(claim): raise_key_error()
"""
TRACKING_TEST = """
def test_loss(claim):
    claim.track(nb.Arm(lambda seed: {} + seed / 100, name="loss"), higher_is_better=False)
"""


def render_alerts(project):
    return markdown.render_results(results_file.load_results(project.page_path.with_name("results.json"))).partition(
        "| findings |"
    )[0]


@pytest.mark.parametrize("worker_count", ["0", "2"])
def test_every_failure_lists_its_file_and_line(project, worker_count):
    project.write_module(FAILING_TESTS)
    project.pytester.makepyfile(test_import_error="import no_such_module")
    assert project.spawn_pytest("-n", worker_count, "--continue-on-collection-errors").ret == 1
    line = 1 + (project.pytester.path / "test_it.py").read_text().splitlines().index("def raise_key_error():") + 1
    alerts = render_alerts(project)
    assert "pytest failed: 4 failures" in alerts
    assert f"| test_it.py::test_figure | test_it.py:{line} | KeyError: " in alerts
    assert f"| test_error | test_it.py:{line} | KeyError: " in alerts
    assert f"| test_it.py::test_assertion | test_it.py:{line + 2} | assert 1 == 2 |" in alerts
    assert "| test_import_error.py | test_import_error.py:1 | ModuleNotFoundError: " in alerts


def test_exception_in_exhibit_shows_alert(project, open_in_chromium):
    project.write_module(FAILING_TESTS)
    project.spawn_pytest("-k", "supported or figure")
    banner = open_in_chromium(project.page_path).get_by_role("alert")
    expect(banner).to_be_in_viewport()
    expect(banner).to_contain_text("no such <b>column</b>")


def test_gate_error_is_listed_in_alerts(project):
    project.write_module(TRACKING_TEST.format(1))
    project.spawn_pytest("--nichebench-save=main")
    project.write_module(TRACKING_TEST.format(1).replace("False", "True"))
    assert project.spawn_pytest("--nichebench-compare=main").ret == 1
    assert "changed its measure or direction" in render_alerts(project)


def test_regression_shows_both_medians_and_history(project, open_in_chromium):
    for loss, option in ((2, "save"), (1, "save"), (30, "compare")):
        project.write_module(TRACKING_TEST.format(loss))
        project.spawn_pytest(f"--nichebench-{option}=main")
    page = open_in_chromium(project.page_path)
    expect(page.locator(".finding > summary .badge")).to_have_text("▼ regressed")
    page.locator("#gate").get_by_role("link").click()
    change = page.locator(".case .alert")
    expect(change).to_contain_text("median 1.105 -> 30.1")
    expect(change.locator(".xtick")).to_have_count(3)
