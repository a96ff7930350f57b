"""No stored file holds a string of a user's object, unless `publish` names it."""

import json
import xml.etree.ElementTree as ET
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import nichebench as nb
from nichebench.execution.cache_keys import compute_keys
from nichebench.report import latex, long_table, markdown
from nichebench.storage import results_file
from nichebench.storage.conversion import to_stored_arm
from nichebench.storage.schema import Case, Provenance, Results

MARKER = "zq_7"  # is part of every secret, and cannot occur in base64
HOLDERS = """
import os
from functools import partial
from pathlib import Path

TOKEN = "global-zq_7"

def respond(seed, secret):
    if os.environ["SHOULD_FAIL"]:
        raise RuntimeError(f"401 for {secret} ({secret!r}) in {Path.home() / 'client.log'}")
    return {"loss": [2.0, seed / 10]}

def evaluate(seed, api_key, optimizer="adam", lr=0.5): return respond(seed, api_key)
def with_default(seed, key=b"bytes-zq_7"): return respond(seed, key)
def create_closure(token): return lambda seed: respond(seed, token)
def score(x, key): return respond(1, key) and float(x @ x)

class Database:
    def __init__(self): self.url = "postgres://admin:zq_7pw@db/runs"
    def run(self, seed): return respond(seed, self.url.split(":")[2].split("@")[0])

class Client:
    __slots__ = ("_headers",)
    def __init__(self): self._headers = {"Authorization": ["Bearer slot-zq_7-0123456789"]}
    def __call__(self, seed): return respond(seed, self._headers["Authorization"][0][7:20])

FUNCTIONS = {
    "keyword": partial(evaluate, api_key="sk-zq_7", lr=0.25),
    "positional": partial(lambda key, seed: respond(seed, key), ("tuple-zq_7", 1)),
    "path": partial(evaluate, api_key=Path("/data/zq_7")),
    "escaped": partial(evaluate, api_key="é\\\\zq_7\\n"),
    "default": with_default,
    "closure": create_closure("closure-zq_7"),
    "method": Database().run,
    "experiment": Database(),
    "nested": Client(),
    "global": lambda seed: respond(seed, TOKEN),
    "environment": lambda seed: respond(seed, os.environ["ACCOUNT"]),
}

@pytest.mark.parametrize("holder", FUNCTIONS)
def test_function(claim, holder):
    claim.track(nb.Arm(FUNCTIONS[holder], name=holder, version=1))

def test_published(claim):
    claim.track(nb.Arm(partial(evaluate, api_key="sk-zq_7", optimizer="lion"), publish=["optimizer"]))

def test_lab(claim):
    task = nb.Function(partial(score, key="task-zq_7"), 2)
    measure = partial(lambda run, key: 1.0, key="measure-zq_7")
    claim.track(nb.Arm(nb.OnePlusOneES(), task, nb.Budget(steps=2), measure=measure))

def test_figure(exhibit):
    exhibit.curves("loss", [nb.Arm(FUNCTIONS["keyword"])])
"""
OTHER_FAILURES = """
@pytest.fixture
def connection():
    yield
    respond(1, "teardown-zq_7")

def run_remotely(arm):
    # An error from a worker process has no frames that hold the secret.
    try:
        arm.compute_run(1)
    except nb.ArmError as error:
        return RuntimeError(str(error))

@pytest.mark.parametrize("arm", [nb.Arm(function) for function in FUNCTIONS.values()])
def test_remote(claim, arm): raise run_remotely(arm)

def test_teardown(claim, connection): claim.lower([1, 2, 3, 4], [5, 6, 7, 8])
def test_result(claim): claim.track(nb.Arm(lambda seed: "response-" + "ZQ_7".lower()))
def test_skip(claim): pytest.skip(f"no access with {TOKEN}")
def test_xfail(claim): pytest.xfail(f"no access with {TOKEN}")
def test_assertion(claim): assert TOKEN == "other"
def test_invalid_argument(claim): nb.Arm(with_default, measure=partial(evaluate, api_key="argument-zq_7"))
"""


def read_stored_files(project):
    """Return the text of every file that pytest wrote, and of every other report format, by name."""
    texts = {}
    for path in [project.path / "junit.xml", *(project.path / ".nichebench").rglob("*.*")]:
        if path.suffix == ".npz":
            with np.load(path) as entry:
                texts[path.name] = str([entry[name].tolist() for name in entry])
        elif path.is_file() and path.suffix != ".js":
            texts[path.name] = path.read_text()
    results = results_file.load_results(project.page_path.with_name("results.json"))
    return texts | {module.__name__: module.render_results(results) for module in (markdown, latex, long_table)}


def find_leaks(project):
    home = str(Path.home())
    return [(name, line[:300]) for name, text in read_stored_files(project).items() for line in text.splitlines()
            if MARKER in line or home in line]  # fmt: skip


def test_passing_claims_store_no_secret(project, monkeypatch):
    monkeypatch.setenv("ACCOUNT", "environment-zq_7")
    monkeypatch.setenv("SHOULD_FAIL", "")
    project.write_module(HOLDERS)
    for option in ("--nichebench-save-durations", "--nichebench-save=main"):
        assert project.run_pytest("--junitxml=junit.xml", "--nichebench-runs=5", option).ret == 0
        assert not find_leaks(project)
    assert {".npz", ".jsonl", ".html"} <= {Path(name).suffix for name in read_stored_files(project)}
    settings = {name: case["arms"][0]["settings"].get("function") for name, case in project.cases.items()}
    assert settings["test_function[keyword]"] == "evaluate(api_key=<hidden>, lr=0.25)"
    assert settings["test_published"] == "evaluate(api_key=<hidden>, optimizer='lion')"


@pytest.mark.parametrize("worker_count", ["0", "1"])
def test_failures_store_no_secret(project, monkeypatch, worker_count):
    monkeypatch.setenv("ACCOUNT", "environment-zq_7")
    monkeypatch.setenv("SHOULD_FAIL", "1")
    project.write_module(HOLDERS + OTHER_FAILURES)
    project.write_module("KEY = 'import-zq_7'\nnb.Arm(abs, measure=[KEY])", name="test_import")
    result = project.run_pytest("--junitxml=junit.xml", "--continue-on-collection-errors", "-n", worker_count)
    assert not find_leaks(project)
    assert "401 for sk-zq_7" in result.stdout.str()
    message = "arm 'keyword' failed on seed 1: RuntimeError: 401 for <hidden> ('<hidden>') in ~/client.log"
    assert project.cases["test_function[keyword]"]["message"].endswith(message)
    failure = ET.parse(project.path / "junit.xml").find(".//testcase[@name='test_function[keyword]']/failure")
    assert message in failure.text
    assert failure.text.endswith(": in respond")


def test_saving_removes_settings_of_an_old_baseline(project):
    project.write_module("def test_a(claim): claim.track(nb.Arm(abs))\ndef test_b(claim): claim.track(nb.Arm(abs))")
    project.run_pytest("--nichebench-save=main")
    path = project.path / ".nichebench/baselines/main.json"
    baseline = json.loads(path.read_text())
    for case in baseline["claims"]:
        case["arms"][0]["settings"] = {"function": "abs(api_key='sk-zq_7')"}
    path.write_text(json.dumps(baseline))
    assert project.run_pytest("--nichebench-compare=main", "--nichebench-save=main", "-k", "test_a").ret == 0
    assert {change["status"] for change in project.results["gate"]["changes"]} == {"unchanged", "not run"}
    assert "test_b" in path.read_text()
    assert MARKER not in path.read_text()


def count_characters(seed, text):
    return len(text)


def test_hidden_strings_distinguish_cache_keys_and_csv_series():
    arms = [nb.Arm(partial(count_characters, text=text), name="f", version=1) for text in ("a", "bb")]
    assert compute_keys(arms[0]).runs != compute_keys(arms[1]).runs
    samples = [arm.build_sample([arm.extract_value(range(1, 2), [arm.compute_run(1)])], 1) for arm in arms]
    results = Results(1, Provenance(), [Case("t.py::test", "tracked", list(map(to_stored_arm, samples)), "statement")])
    assert [(row[0], row[-1]) for row in long_table.iterate_rows(results)] == [("f", 1), ("f #2", 2)]


def test_invalid_publish_raises():
    function = partial(count_characters, text="a")
    with pytest.raises(ValueError, match=r"which are \['text'\], got \['txet'\]"):
        nb.Arm(function, publish=["txet"])
    with pytest.raises(TypeError, match="publish"):
        nb.Arm(function, publish="text")
