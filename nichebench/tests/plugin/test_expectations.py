"""expected.toml: reading it, validating it at collection, and writing it in a pilot."""

import tomllib

import pytest

CLAIMS_SOURCE = """
def build_noisy_arm(mean):
    return lambda seed: 100 + mean + np.random.default_rng([seed, mean + 50]).normal()

@pytest.mark.claim(quick="low high")
@pytest.mark.parametrize("mean", [-20, 20, 21], ids=["low", "high", "two words"])
def test_lower(claim, mean): claim.lower(build_noisy_arm(mean), build_noisy_arm(0))

class TestMore:
    def test_given(self, claim): claim.lower([1, 2], [3, 4])
"""
EXPECTED_TOML = """
# A comment.
[[test_it.test_lower]]
cases = ["hi*", "two words"]
expect = "contradicted"
reason = "It is higher."

[[test_it.TestMore.test_given]]
expect = ["supported", "inconclusive"]
reason = "Two values are too few."
"""


@pytest.fixture
def expected_path(project):
    project.write_module(CLAIMS_SOURCE)
    return project.path / "expected.toml"


@pytest.mark.parametrize(
    "write_options", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}], ids=["default", "BOM and CRLF"]
)
def test_file_sets_expected_verdicts_and_reasons(project, expected_path, write_options):
    project.run_pytest().assert_outcomes(passed=1, failed=2, deselected=1)
    expected_path.write_text(EXPECTED_TOML, **write_options)
    project.run_pytest("--nichebench-budget=paper").assert_outcomes(passed=1, xfailed=3)
    assert project.cases["test_lower[high]"]["reason"] == "It is higher."


@pytest.mark.parametrize(
    "selection", [["-k", "low and not high"], ["test_it.py::test_lower[low]"], ["test_other.py"], ["--lf"]], ids=str
)
def test_deselected_cases_cause_no_unmatched_entry_error(project, expected_path, selection):
    expected_path.write_text(EXPECTED_TOML)
    project.write_module("def test_other(claim): claim.lower([1], [2])", "test_other")
    project.run_pytest()
    assert "errors" not in project.run_pytest(*selection).parseoutcomes()


@pytest.mark.parametrize(
    ("old", "new", "message_pattern"),
    [
        ('"hi*"', '"hi"', "*'hi' in cases matches no case; the cases are low, high, two words"),
        ("test_lower", "test_lowr", "*no test test_lowr; did you mean test_lower?"),
        ("test_it.test_lower", "test_its.test_lower", "*no file test_its.py; did you mean test_it?"),
        ("TestMore.", "", "*no test test_given*"),
        (".test_given", "", "*TestMore is not a test*"),
        ("test_it.test_lower", "test_lower", "*begins with its file and test*"),
        ('cases = ["hi*", ', 'profile = "quick"\ncases = [', "*'two words' in cases matches no case*"),
        ('"contradicted"', '"wrong"', "*must be one of*not 'wrong'"),
        ('reason = "It is higher."', "", "*needs a reason"),
        ('reason = "It is higher."', 'why = "x"', "*not 'why'"),
        ("]]", "]", "*cannot read *expected.toml*line 3*"),
    ],
)
def test_invalid_or_unmatched_entry_is_collection_error(project, expected_path, old, new, message_pattern):
    expected_path.write_text(EXPECTED_TOML.replace(old, new))
    result = project.run_pytest()
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines([message_pattern])


def test_unmatched_entry_fails_run_under_xdist(project, expected_path):
    expected_path.write_text(EXPECTED_TOML.replace("hi*", 'high", "typo'))
    result = project.spawn_pytest("-n", "2")
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(["*'typo' in cases matches no case*"])


@pytest.mark.parametrize("field", ["quick='F1 F33'", "cases='F33'"])
@pytest.mark.parametrize("marker_template", ["@{}", "pytestmark = {}"])
def test_unmatched_marker_pattern_is_collection_error(project, field, marker_template):
    marker = marker_template.format(f"pytest.mark.claim({field})")
    project.write_module(
        f"{marker}\n@pytest.mark.parametrize('f', ['F1', 'F3'])\ndef test_it(claim, f): claim.track([1])"
    )
    result = project.run_pytest()
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines(["'F33' in * matches no case; the cases are F1, F3"])


def test_expectation_in_both_marker_and_file_is_rejected(project, expected_path):
    project.write_module(CLAIMS_SOURCE.replace("quick=", "expect='supported', quick="))
    expected_path.write_text(EXPECTED_TOML)
    project.run_pytest().stdout.fnmatch_lines(["*both the claim marker and expected.toml*"])


@pytest.mark.parametrize("worker_count", ["0", "2"])
def test_pilot_writes_expectations_that_hold_on_other_seeds(project, expected_path, worker_count):
    run_pytest = project.run_pytest if worker_count == "0" else project.spawn_pytest
    assert run_pytest("--nichebench-pilot", "-n", worker_count).ret == 0
    assert project.results["provenance"]["options"]["seed"] == "10000"
    [entry] = tomllib.loads(expected_path.read_text())["test_it"]["test_lower"]
    assert (entry["cases"], entry["profile"], entry["expect"]) == ("high", "quick", "contradicted")
    assert "seed 10,000" in entry["reason"]
    project.run_pytest().assert_outcomes(passed=1, xfailed=2, deselected=1)
    project.run_pytest("--nichebench-pilot", "--nichebench-budget=paper")
    project.run_pytest("--nichebench-budget=paper").assert_outcomes(passed=1, xfailed=3)


def test_pilot_rewrites_only_changed_expectations(project, expected_path):
    expected_path.write_text(EXPECTED_TOML)
    project.run_pytest("--nichebench-pilot", "-k", "test_lower")
    assert expected_path.read_text() == EXPECTED_TOML
    project.write_module(CLAIMS_SOURCE.replace("20, 21", "-21, 21"))
    project.run_pytest("--nichebench-pilot", "-k", "test_lower").stdout.fnmatch_lines(["expectations: 1 changed in *"])
    project.run_pytest().assert_outcomes(passed=2, xfailed=1, deselected=1)
    assert all(
        text in expected_path.read_text() for text in ("# A comment.", "It is higher.", "Two values are too few.")
    )
    assert '"It is higher."\n\n[[' in expected_path.read_text()
