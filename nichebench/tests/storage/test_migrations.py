"""Files from earlier writers of format 1 load without loss, and with explicit values for what they left implicit."""

import json
from pathlib import Path

import pytest

from nichebench.core.direction import Direction
from nichebench.regression.gate import compare_results
from nichebench.storage.history import get_history_path, load_history, serialize_history
from nichebench.storage.migrations import migrate_results, strip_xdist_group
from nichebench.storage.results_file import load_results, serialize_results

DATA_DIRECTORY = Path(__file__).parents[1] / "data"
PAPER_FILES = sorted((Path(__file__).parents[3] / "reports/paper").glob("*.json"))


@pytest.fixture
def load_case(tmp_path):
    """Return a function that stores one case with one arm, and loads the results."""

    def load(arm=None, case=None, seed="7", **fields):
        stored_arm = {"name": "f", "values": [1.0]} | (arm or {})
        stored_case = {"nodeid": "a.py::test", "verdict": "tracked", "arms": [stored_arm]} | (case or {})
        provenance = {"options": {} if seed is None else {"seed": seed}}
        path = tmp_path / "results.json"
        path.write_text(json.dumps({"format": 1, "provenance": provenance, "claims": [stored_case], **fields}))
        return load_results(path)

    return load


def build_gate(status, **fields):
    change = {"nodeid": "a.py::test@gpu", "arm": "f", "status": status, "before": 1, "after": 2, "p": 0.01}
    return {"baseline": "main", "changes": [change], "differences": [], **fields}


@pytest.mark.parametrize("name", ["baseline-format-1.json", "results-format-1.json"])
def test_old_file_gains_only_seeds_and_directions(name):
    path = DATA_DIRECTORY / name
    expected = json.loads(path.read_text())
    for case in expected["claims"]:
        for arm in case["arms"]:
            # A baseline does not record that the function was tracked with a direction.
            arm.update(first_seed=1, is_declared="task" in arm or name.startswith("results"))
    results = load_results(path)
    assert json.loads(serialize_results(results)) == expected
    assert migrate_results(results) == results
    assert {change.status for change in compare_results(results, results, "itself").changes} == {"unchanged"}


def test_stored_paper_results_are_unchanged():
    assert PAPER_FILES
    for path in PAPER_FILES:
        assert json.loads(serialize_results(load_results(path))) == json.loads(path.read_bytes()), path.name


@pytest.mark.parametrize(
    ("arm", "seed", "expected"),
    [
        ({}, "7", 7),
        ({"first_seed": 0}, "7", 0),
        ({"kind": "given"}, "7", None),
        ({"kind": "number"}, "7", None),
        ({}, "1 / 7", None),
        ({}, None, None),
    ],
)
def test_first_seed_of_runs_defaults_to_the_session_seed(load_case, arm, seed, expected):
    assert load_case(arm, seed=seed).claims[0].arms[0].first_seed == expected


@pytest.mark.parametrize(
    ("arm", "case", "expected"),
    [
        ({"task": "F1"}, {}, True),
        ({"task": "F1", "is_declared": False}, {}, False),
        ({"task": "F1", "higher_is_better": None}, {}, False),
        ({"is_declared": True}, {}, True),
        ({"higher_is_better": True}, {"statement": "test"}, True),
        ({"higher_is_better": False}, {"statement": "test"}, False),
        ({"higher_is_better": True}, {}, False),
        ({"higher_is_better": True}, {"statement": "test", "verdict": "supported"}, False),
    ],
)
def test_is_declared_is_inferred_only_if_absent(load_case, arm, case, expected):
    assert load_case(arm, case).claims[0].arms[0].is_declared is expected


def test_each_task_of_a_multi_task_arm_is_migrated(load_case):
    [arm] = load_case({"parts": [{"name": "f", "values": [1.0], "task": "F1"}]}).claims[0].arms
    assert [(part.first_seed, part.is_declared) for part in arm.parts] == [(7, True)]
    assert arm.first_seed is None


@pytest.mark.parametrize("rule", [1, 2])
@pytest.mark.parametrize(("status", "fails"), [("worse", True), ("missing", False), ("unchecked", False)])
def test_only_a_worse_arm_fails_without_the_fails_key(load_case, status, fails, rule):
    gate = load_case(gate=build_gate(status, rule=rule)).gate
    assert (gate.changes[0].fails, gate.failed, gate.rule) == (fails, fails, rule)


def test_xdist_groups_are_stripped_from_cases_and_changes(load_case):
    skipped_case = {"nodeid": "a.py::test_other@gpu", "verdict": "not run", "arms": []}
    results = load_case(case={"nodeid": "a.py::test@gpu"}, not_run=[skipped_case], gate=build_gate("worse"))
    assert results.claims[0].nodeid == results.gate.changes[0].nodeid == "a.py::test"
    assert results.not_run[0].nodeid == "a.py::test_other"


@pytest.mark.parametrize(
    ("nodeid", "expected"),
    [("a.py::test@gpu", "a.py::test"), ("a.py::test[x@y]@g", "a.py::test[x@y]"), ("me@work/a.py::t[a@b]",) * 2],
)
def test_strip_xdist_group_keeps_other_at_signs(nodeid, expected):
    assert strip_xdist_group(nodeid) == expected


def test_history_lines_load_and_are_rewritten_unchanged(tmp_path):
    text = (
        '{"date":"2027-01-09 10:00:00 UTC","commit":"abc","nodeid":"a.py::test","arm":"f","values":[2.0,null],'
        '"first_seed":1,"higher_is_better":true,"accepted":true}\n'
        '{"date":"2027-01-02 15:26 UTC","commit":"","nodeid":"a.py::test","arm":"f","values":[1.0]}\n'
    )
    baseline_path = tmp_path / "main.json"
    get_history_path(baseline_path).write_text(text)
    first_entry, last_entry = load_history(baseline_path)["a.py::test", "f"]
    assert (first_entry.values, first_entry.to_sample().direction) == ([1.0], Direction.UNKNOWN)
    assert (last_entry.values, last_entry.to_sample().direction) == ([2.0, None], Direction.MAXIMIZE)
    assert serialize_history(baseline_path, [last_entry, first_entry]) == text * 2
