import pytest

pytestmark = pytest.mark.skipif(not hasattr(pytest, "Subtests"), reason="needs pytest 9")

SOURCE = """
    def compare(claim):
        claim.lower(lambda seed: seed / 100, lambda seed: 1 + seed / 50)

    ACTIONS = {"pass": lambda: None, "fail": lambda: 1 / 0, "skip": pytest.skip}

    @pytest.mark.parametrize("action", ACTIONS)
    @pytest.mark.parametrize("position", ["before", "around", "instead", "after"])
    def test_it(claim, subtests, position, action):
        if position == "after":
            compare(claim)
        with subtests.test():
            if position == "around":
                compare(claim)
            ACTIONS[action]()
            if position == "instead":
                compare(claim)
        if position == "before":
            compare(claim)

    def test_contradicted(claim, subtests):
        with subtests.test():
            claim.higher(lambda seed: seed / 100, lambda seed: 1 + seed / 50)
"""


@pytest.mark.parametrize("uses_xdist", [False, True])
def test_report_agrees_with_pytest_on_subtests(project, uses_xdist):
    project.write_module(SOURCE)
    result = project.spawn_pytest("-n", "1") if uses_xdist else project.run_pytest()
    expected = {"test_contradicted": ("contradicted", True)}
    for position in ("before", "around", "instead", "after"):
        expected[f"test_it[{position}-pass]"] = expected[f"test_it[{position}-skip]"] = ("supported", False)
        expected[f"test_it[{position}-fail]"] = ("error", True)
    del expected["test_it[instead-skip]"]
    assert {name: (case["verdict"], case.get("failed", False)) for name, case in project.cases.items()} == expected
    assert "ZeroDivisionError" in project.cases["test_it[instead-fail]"]["message"]
    assert [case["nodeid"] for case in project.results["not_run"]] == ["test_it.py::test_it[instead-skip]"]
    outcomes = result.parseoutcomes()
    assert (outcomes["passed"], outcomes["failed"]) == (7, 10)  # five tests and their five subtests fail
