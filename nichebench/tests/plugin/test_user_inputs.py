"""Common ways to write and run tests: parametrization, NumPy scalars, unusual case ids, --lf and reruns."""

import math
import xml.etree.ElementTree as ET

import pytest

from nichebench.core.atomic_files import write_together
from nichebench.report import findings, markdown
from nichebench.storage import results_file

VALUES_SOURCE = "LOW, HIGH = [1, 2, 3, 4], [5, 6, 7, 8]\n"


@pytest.mark.parametrize("cache", [[], ["--nichebench-no-cache"]], ids=["cache", "no cache"])
def test_arms_with_same_name_do_not_share_values(project, cache):
    project.write_module(
        """
        @pytest.mark.parametrize("cfg", [{"shift": -5}, {"shift": 5}], ids=["down", "up"])
        def test_it(claim, cfg): claim.lower(nb.Arm(lambda seed: seed / 99 + cfg["shift"], name="m", version=1), 0)
        """
    )
    project.run_pytest(*cache)
    assert [case["verdict"] for case in project.cases.values()] == ["supported", "contradicted"]


def test_function_is_recomputed_only_after_edit(project):
    for value, computed_count in ((1, 10), (2, 10), (2, 1)):
        project.write_module(
            f"def test_it(claim): claim.track(nb.Arm(lambda seed: {value} + seed**0.5 / np.pi, name='m', version=1))"
        )
        project.spawn_pytest().stdout.fnmatch_lines([f"1 tracked; {computed_count} runs computed*"])
        assert project.values["test_it"] == [[value + seed**0.5 / math.pi for seed in range(1, 11)]]


def test_uncacheable_arm_reports_reason(project):
    project.write_module(
        """
        import threading
        def test_it(claim): claim.track(nb.Arm(lambda seed, lock=threading.Lock(): 1, name="m", version=1))
        """
    )
    project.run_pytest().stdout.fnmatch_lines(["'m' is not cached: cannot pickle*lock*"])


def test_numpy_scalars_and_strings_are_accepted(project):
    project.write_module(
        """
        from fractions import Fraction
        S = np.str_
        @pytest.mark.claim(S("s"), S("Doe"), published={S("a"): np.float32(1.5)}, holds_with=np.int64(1))
        @pytest.mark.claim(expect=S("supported"))
        @pytest.mark.parametrize("margin", [np.float64(0.1), np.float32(0.1), Fraction(1, 10)])
        def test_it(claim, exhibit, margin):
            a = nb.Arm(lambda seed: np.float32(1 / seed), name=S("a"), version=np.int64(1), higher_is_better=np.False_)
            claim.lower(a, np.int64(claim.setting(S("b"), quick=9, paper=8)), margin=margin)
            exhibit.describe(S("Doe"), S("caption"))
            exhibit.table(S("title"), np.array(["x", "y"]), [[S("a"), np.int64(3)]])
        """
    )
    project.run_pytest().assert_outcomes(passed=3)
    assert {(case["region"]["margin"], case["published"]["a"]) for case in project.cases.values()} == {(0.1, 1.5)}


@pytest.mark.parametrize("body", ["exhibit.describe(3, object())", r"claim.track(nb.Arm(abs, name='\ud800'))"])
def test_unserializable_value_fails_only_its_test(project, body):
    project.write_module(f"def test_bad({body.partition('.')[0]}): {body}\ndef test_good(claim): claim.track([1])")
    result = project.run_pytest()
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*cannot serialize the * for the report*"])


def test_claim_and_exhibit_can_share_one_test(project):
    project.write_module(
        VALUES_SOURCE
        + """
@pytest.mark.parametrize("a", [LOW, [9] * 4])
def test_it(claim, exhibit, a):
    exhibit.table("T", ["x"], [[1]])
    claim.lower(a, HIGH)
"""
    )
    project.run_pytest().assert_outcomes(passed=1, failed=1)
    assert [case["verdict"] for case in project.cases.values()] == ["supported", "contradicted"]
    assert len(project.results["exhibits"]) == 2


def test_finding_with_failed_test_does_not_hold(project):
    project.write_module(
        VALUES_SOURCE
        + """
@pytest.mark.claim("Often", holds_with=5)
@pytest.mark.parametrize("a", [LOW] * 5 + [HIGH])
def test_it(claim, a): claim.lower(a, HIGH)
"""
    )
    project.run_pytest().assert_outcomes(passed=5, failed=1)
    stored = results_file.load_results(project.page_path.with_name("results.json"))
    assert findings.group_by_paper(stored)[0].status_counts == {"test failed": 1}
    assert "**pytest failed: 1 failure**" in markdown.render_results(stored)


def test_last_failed_acts_as_deselection(project):
    for b in ("LOW", "HIGH"):
        project.write_module(
            f"{VALUES_SOURCE}def test_a(claim): claim.lower(LOW, HIGH)\ndef test_b(claim): claim.lower(LOW, {b})"
        )
        result = project.run_pytest("--lf", "test_it.py", "--nichebench-save=main")
    result.assert_outcomes(passed=1, deselected=1)
    assert result.ret == 0
    assert list(project.cases) == ["test_b"]
    assert not project.results.keys() & {"partial", "not_run"}


@pytest.mark.parametrize("case", ["a::b", "日本語", r"C:\new[1]", "größe 😀"])
def test_case_id_is_shown_unescaped(project, case):
    project.write_module(
        f"""
        @pytest.mark.claim(quick=[{case!r}])
        @pytest.mark.parametrize("case", [{case!r}, "other"])
        def test_it(claim, case): claim.track([1])
        """
    )
    assert f"tracked      it[{case}]  median 1 (1 value)" in project.run_pytest().outlines
    assert f"<b>{case}</b>" in project.page_path.read_text(encoding="utf-8")
    [stored] = project.results["claims"]
    project.run_pytest(stored["nodeid"]).assert_outcomes(passed=1)


def test_rerun_records_one_verdict(project):
    project.write_module(
        VALUES_SOURCE + "ATTEMPTS = iter([HIGH, LOW])\ndef test_it(claim): claim.lower(next(ATTEMPTS), HIGH)"
    )
    assert project.run_pytest("--reruns=1", "--junitxml=junit.xml").ret == 0
    verdicts = ET.parse(project.path / "junit.xml").findall(".//property[@name='verdict']")
    assert [verdict.get("value") for verdict in verdicts] == ["supported"]
    assert not project.cases["test_it"].get("failed")


@pytest.mark.parametrize("unwritable_name", ["index.html", "results.json"])
def test_page_and_results_are_replaced_together(project, unwritable_name):
    project.write_module("def test_it(claim): claim.track(lambda seed: seed)")
    project.run_pytest()
    [other_path] = [path for path in project.page_path.parent.iterdir() if path.name != unwritable_name]
    old_content = other_path.read_bytes()
    other_path.with_name(unwritable_name).unlink()
    other_path.with_name(unwritable_name).mkdir()
    assert project.run_pytest("--nichebench-seed=5").ret == pytest.ExitCode.USAGE_ERROR
    with pytest.raises(IsADirectoryError):
        write_together({other_path: b"new", other_path.with_name(unwritable_name): b"new"})
    assert other_path.read_bytes() == old_content
    assert len(list(other_path.parent.iterdir())) == 2


def test_claim_on_functions_does_not_import_lab(project):
    project.write_module(
        """
        import sys
        def test_it(claim):
            claim.lower(nb.Arm(lambda seed: -seed, name="a", version=1), abs)
            assert not [name for name in sys.modules if name.startswith(("nichebench.lab", "numba"))]
        """
    )
    project.spawn_pytest().assert_outcomes(passed=1)
