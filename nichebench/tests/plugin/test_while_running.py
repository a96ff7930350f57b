"""The test order, the live report and the estimate of the remaining time."""

import json
import shutil
from types import SimpleNamespace

import pytest

from nichebench.cli import main
from nichebench.plugin.time_estimate import RemainingTimeEstimator
from nichebench.report import markdown
from nichebench.storage import merging, results_file, schema

ORDERED_SOURCE = """
import glob, os, time
def log_test(name):
    with open(f"{os.getpid()}.log", "a") as file:
        file.write(name + " ")
    # Wait for every worker to start, so that none steals another's first tests.
    deadline = time.monotonic() + 120
    while len(glob.glob("*.log")) < PROCESS_COUNT and time.monotonic() < deadline:
        time.sleep(0.02)

@pytest.mark.parametrize("case", range(9))
def test_minor(claim, case):
    log_test("minor")
    claim.lower([1, 2, 3, 4], [5, 6, 7, 8])

@pytest.mark.claim(headline=True)
@pytest.mark.parametrize("case", range(2))
def test_major(claim, case):
    log_test("major")
    claim.lower([1, 2, 3, 4], [5, 6, 7, 8])
"""
REPORT_SNAPSHOT_SOURCE = """
import pathlib, shutil, time
REPORT = pathlib.Path(".nichebench/report")

def test_later(claim):
    deadline = time.monotonic() + 8  # shorter than the interval of the periodic rewrite
    while "1 of 2 cases" not in (REPORT / "index.html").read_text() and time.monotonic() < deadline:
        time.sleep(0.05)
    shutil.copytree(REPORT, "midway", dirs_exist_ok=True)
    claim.lower([1, 2, 3, 4], [5, 6, 7, 8])

@pytest.mark.claim(headline=True)
def test_headline(claim):
    shutil.copytree(REPORT, "start", dirs_exist_ok=True)
    claim.lower([1, 2, 3, 4], [5, 6, 7, 8])
"""


def write_ordered_tests(project, source, process_count):
    project.write_module(f"PROCESS_COUNT = {process_count}\n{source}")


@pytest.mark.parametrize("process_count", [1, 2])
def test_every_worker_starts_with_headline(project, process_count):
    write_ordered_tests(project, ORDERED_SOURCE, process_count)
    if process_count == 1:
        result = project.run_pytest("-n0")
    else:
        result = project.spawn_pytest(f"-n{process_count}", "--dist=worksteal")
    result.assert_outcomes(passed=11)
    logs = [path.read_text().split() for path in project.path.glob("*.log")]
    assert [log[0] for log in logs] == ["major"] * process_count


def test_headline_findings_are_interleaved(project):
    other_headline = ORDERED_SOURCE[ORDERED_SOURCE.index("@pytest.mark.claim") :].replace("major", "other")
    write_ordered_tests(project, ORDERED_SOURCE + other_headline, process_count=1)
    project.run_pytest()
    [log] = project.path.glob("*.log")
    assert log.read_text().split()[:5] == ["major", "other", "major", "other", "minor"]


def test_workers_run_cheapest_tests_after_headlines(project):
    write_ordered_tests(project, ORDERED_SOURCE.replace('log_test("minor")', "log_test(str(case))"), process_count=2)
    (project.path / ".nichebench").mkdir()
    durations = {f"test_it.py::test_minor[{case}]": 9 - case for case in range(9)}
    (project.path / ".nichebench/durations.json").write_text(json.dumps({"quick": durations}))
    project.spawn_pytest("-n2", "--dist=worksteal").assert_outcomes(passed=11)
    logs = [path.read_text().split()[:2] for path in project.path.glob("*.log")]
    assert sorted(logs) == [["major", "7"], ["major", "8"]]


def test_claim_cost_includes_shared_runs(project):
    project.write_module("""
    import time
    def log_test(name): print(name, file=open("order.log", "a"))
    SLOW = nb.Arm(lambda seed: time.sleep(0.1) or seed, name="slow", version=1)
    def test_computes(claim): log_test("slow"), claim.track(SLOW)
    def test_shares(claim): log_test("slow"), claim.track(SLOW)
    def test_cheap(claim): log_test("cheap"), time.sleep(0.2), claim.track([1, 2])
    """)
    project.run_pytest("--nichebench-save-durations")
    project.run_pytest()
    assert (project.path / "order.log").read_text().split()[3:] == ["cheap", "slow", "slow"]


@pytest.fixture
def snapshot_project(project):
    project.write_module(REPORT_SNAPSHOT_SOURCE)
    project.run_pytest()  # the next run must replace this finished report at its start
    project.run_pytest().stdout.fnmatch_lines(["nichebench: follow the run in *index.html"])
    return project


def test_live_report_updates_and_is_marked_running(snapshot_project):
    start, midway = (
        results_file.load_results(snapshot_project.path / name / "results.json") for name in ("start", "midway")
    )
    assert (start.claims, start.running, start.partial) == ([], schema.SessionProgress(0, 2), True)
    assert [case.title for case in midway.claims] == ["test_headline"]
    assert "pytest is still running" in (snapshot_project.path / "midway/index.html").read_text()
    assert "pytest is still running" in markdown.render_results(merging.merge_results([midway, start]))
    assert not {"running", "partial"} & snapshot_project.results.keys()
    assert "still running" not in snapshot_project.page_path.read_text()


def test_gate_rejects_running_results(snapshot_project, capsys):
    for pair in (["midway", ".nichebench/report"], [".nichebench/report", "midway"]):
        with pytest.raises(SystemExit, match="2"):
            main(["compare", *pair])
        assert "still going" in capsys.readouterr().err
    (baselines := snapshot_project.path / ".nichebench/baselines").mkdir()
    shutil.copy("midway/results.json", baselines / "main.json")
    assert snapshot_project.run_pytest("--nichebench-compare=main").ret == pytest.ExitCode.USAGE_ERROR


def test_final_report_is_written_if_only_exhibit_fails(project):
    project.write_module("def test_figure(exhibit): raise KeyError")
    project.run_pytest()
    assert "running" not in project.results
    assert project.results["problems"]


def test_saved_durations_give_estimate_before_first_case_ends(project):
    project.write_module("import time\ndef test_slow(claim): claim.track(lambda seed: time.sleep(0.05) or 1)")
    project.run_pytest("--nichebench-save-durations")
    path = project.path / ".nichebench/durations.json"
    assert json.loads(path.read_text())["quick"]["test_it.py::test_slow"] >= 0.5
    assert "save-durations" not in project.results["provenance"]["options"]
    path.write_text("[")
    result = project.run_pytest()
    result.stdout.fnmatch_lines(["cannot read the durations in *"])
    assert result.ret == 0
    path.write_text('{"quick": {"test_it.py::test_slow": 600}}')
    project.pytester.makeconftest("from nichebench.plugin import progress\nprogress.INTERVAL_SECONDS = 0.1")
    project.spawn_pytest().stdout.fnmatch_lines(["*0 of 1 cases done, about 10 min left*"])


def test_estimate_scales_with_measured_durations():
    estimator = RemainingTimeEstimator(["a", "b", "c"], {"a": 600, "b": 600, "c": 600}, worker_count=2)
    assert estimator.estimate_seconds() == 900
    estimator.add_report(SimpleNamespace(nodeid="a", when="call", duration=1260))
    assert estimator.estimate_seconds() == 1200


def test_estimate_grows_for_overdue_test(monkeypatch):
    now = SimpleNamespace(seconds=0)
    estimator = RemainingTimeEstimator(["a"], {"a": 600}, worker_count=1)
    monkeypatch.setattr("nichebench.plugin.time_estimate.time", SimpleNamespace(monotonic=lambda: now.seconds))
    estimator.add_report(SimpleNamespace(nodeid="a", when="setup", passed=True))
    now.seconds = 120
    assert estimator.format_estimate() == "about 8 min left"
    now.seconds = 1800
    assert estimator.format_estimate() == "about 20 min left"


def test_longest_running_test_excludes_finished_tests():
    estimator = RemainingTimeEstimator(["a", "b"], {}, worker_count=2)
    for nodeid, when in [("a", "setup"), ("b", "setup"), ("b", "call")]:
        estimator.add_report(SimpleNamespace(nodeid=nodeid, when=when, passed=True, duration=1))
    assert estimator.get_longest_running_nodeid() == "a"
