"""Functions with several results, sides over tasks, and published means, through the fixtures."""

import pytest

TRAIN_SOURCE = """
from functools import partial
def train(seed, depth):
    with open("calls", "a") as calls:
        calls.write(f"{seed},{depth}\\n")
    noise = np.random.default_rng([seed, depth]).normal() / 1000
    return {"accuracy": 0.8 + depth / 100 + noise, "loss": np.array([3, 2, 1]) / depth + noise, "model": object()}
def build_arm(depth, **options):
    return nb.Arm(partial(train, depth=depth), name=f"depth {depth}", depends_on=[__file__], **options)
"""


def test_function_runs_once_per_seed_for_all_measures(project):
    project.write_module(
        TRAIN_SOURCE
        + """
def test_number(claim): claim.higher(build_arm(8, measure="accuracy"), build_arm(2, measure="accuracy"))
def test_end(claim): claim.lower(build_arm(8, measure="loss"), build_arm(2, measure="loss"))
def test_start(claim): claim.lower(build_arm(8, measure="loss", at=0), build_arm(2, measure="loss", at=0))
def test_figure(exhibit):
    [sample] = exhibit.curves("Loss", [build_arm(2, measure="loss")])
    assert sample.curves[0].values[0] == pytest.approx([1.5, 1, 0.5], abs=0.01)
    assert exhibit.runs(build_arm(2), 1)[0].keys() == {"accuracy", "loss"}
"""
    )
    project.spawn_pytest("-n", "2").assert_outcomes(passed=4)
    assert len((project.path / "calls").read_text().split()) == 10
    first_values = [round(project.values[name][1][0], 1) for name in ("test_number", "test_end", "test_start")]
    assert first_values == [0.8, 0.5, 1.5]
    stored_arm = project.cases["test_number"]["arms"][0]
    assert (stored_arm["measure"], stored_arm["curve_label"]) == ("accuracy", "loss")


@pytest.mark.parametrize(
    ("side", "expected_message"),
    [
        ("build_arm(2)", "several results: measure= must be one of ['accuracy', 'loss']"),
        ("build_arm(2, measure='model')", "no number or curve 'model'"),
        ("build_arm(2, measure='accuracy', at=1)", "'accuracy' is one number"),
        ("build_arm(2, measure='loss', at=3)", "steps 0 to 2"),
        ("nb.Across({'x': [1]}), [1]", "must meet another over the same tasks"),
        ("nb.Across({'x': [1]}), nb.Across({'y': [1]})", "only one of 'a' and 'b' has x, y"),
        ("{'x': [1]}", "use nb.Across"),
    ],
)
def test_invalid_side_is_rejected(project, side, expected_message):
    arguments = side if "Across" in side else f"{side}, 1"
    project.write_module(f"{TRAIN_SOURCE}\ndef test_it(claim): claim.lower({arguments})")
    project.run_pytest()
    assert expected_message in project.cases["test_it"]["message"]


TASKS_SOURCE = """
def build_side(shift, scales=(1, 1e6, 1e-3, 1)):
    def build_function(task, scale):
        task_shift = -shift if task == 3 else shift
        return lambda seed: scale * (9 + task_shift + np.random.default_rng([seed, task, shift != 0]).normal() / 10)
    return nb.Across({f"T{task}": build_function(task, scale) for task, scale in enumerate(scales)})
"""


def test_claim_over_tasks_reports_and_gates_each_task(project):
    project.write_module(TASKS_SOURCE + "def test_it(claim): claim.lower(build_side(-1), build_side(0))")
    project.run_pytest("--nichebench-save=main").stdout.fnmatch_lines(["supported*on 4 tasks, 1 leaning the other way"])
    arm = project.cases["test_it"]["arms"][0]
    assert arm["values"] == [value for part in arm["parts"] for value in part["values"]]
    assert all(cell in project.page_path.read_text() for cell in ("<td>T3</td>", "<td>-25.0%</td>"))
    project.run_pytest("--nichebench-compare=main").stdout.fnmatch_lines(["8 arms are identical*"])
    project.write_module(
        TASKS_SOURCE + "def test_it(claim): claim.lower(build_side(-1, (1, 1e6, 1.1e-3, 1)), build_side(0))"
    )
    project.run_pytest("--nichebench-compare=main").stdout.fnmatch_lines(
        ["*7 unchanged, 1 changed", "changed*a on T2*"]
    )
    assert project.run_pytest("--nichebench-pilot").ret == 0


def test_logged_sides_are_paired_by_seed(project):
    project.write_module(
        """
        import pandas as pd
        gains = dict(a=0.1, b=0, c=0)
        rows = [(m, t, s, s + gains[m] * (1 + s * 7 % 5 / 9)) for m in gains for t in "xy" for s in range(9)]
        table = pd.DataFrame(rows, columns=list("mtsv"))
        table.loc[table.m == "c", "s"] += 100
        runs = nb.read_runs(table, value="v", by="m", task="t", seed="s", higher_is_better=True)
        def test_all(claim): claim.higher(runs["a"], runs["b"])
        def test_one(claim): claim.higher(runs["A", "x"], runs["b", "x"])
        def test_other_seeds(claim): claim.higher(runs["a"], runs["c"])
        def test_number(claim): claim.higher(runs["a"], -1)
        def test_ranks(exhibit): exhibit.comparison(runs.compare())
        def test_no_lab():
            import sys
            assert not [name for name in sys.modules if name.startswith(("nichebench.lab", "numba", "llvmlite"))]
        """
    )
    project.spawn_pytest().assert_outcomes(passed=5, failed=1)
    assert [case["decision"]["test"] for case in project.cases.values()] == ["paired", "sign", "paired", "plain"]
    page = project.page_path.read_text().partition("<script>")[0].lower()
    assert not [word for word in ("traversal", "nevergrad", "budget", "population") if word in page]


def test_reproduces_gives_each_verdict(project):
    project.write_module(
        TRAIN_SOURCE
        + """
our_arm = build_arm(2, measure="accuracy")
def test_close(claim): claim.reproduces(our_arm, mean=0.82, sd=0.002, runs=10, margin=0.02)
def test_far(claim): claim.reproduces(our_arm, mean=0.74, sd=0.015, runs=10, margin=0.02)
def test_uncertain(claim): claim.reproduces(our_arm, mean=0.82, sd=0.05, runs=3, margin=0.02)
"""
    )
    project.run_pytest().stdout.fnmatch_lines(["*published mean 0.74 ± 0.015 of 10 runs*", "*itself too uncertain*"])
    assert [case["verdict"] for case in project.cases.values()] == ["supported", "contradicted", "inconclusive"]
