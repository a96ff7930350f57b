"""Time each feature through pytest, the command line and the library, at its usual size and at ten times that.

python benchmarks/interfaces.py [--cpu] [WORD ...]

Each measurement covers one whole process on one thread, start-up included, with compiled kernels and no cached runs.
"""

import argparse
import contextlib
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT"), "1")
FIRST_RUN_CODE = "run(GASGD(4, niching=Sharing()), BBOB(3), Budget(steps=1))"

Commands = Iterator[tuple[str, list[str]]]  # an interface's name, and Python's arguments


class Feature(NamedTuple):
    name: str
    usual_size: int
    generate_commands: Callable[[int], Commands]  # may write files into the working directory


def build_script_arguments(code: str) -> list[str]:
    return ["-c", f"from nichebench import {', '.join(find_public_names(code))}\n{code}"]


def find_public_names(code: str) -> list[str]:
    import nichebench

    return [name for name in nichebench.__all__ if f"{name}(" in code]


def prepare_pytest_arguments(code: str, *options: str) -> list[str]:
    """Write `code` to test_it.py, and return the Python arguments that run pytest on it."""
    Path("test_it.py").write_text(
        f"import numpy as np, pytest\n{build_script_arguments(code)[1] if find_public_names(code) else code}"
    )
    return ["-m", "pytest", "-q", "--nichebench-no-cache", *options]


def build_cli_arguments(line: str) -> list[str]:
    return ["-m", "nichebench", *shlex.split(line)]


def generate_run_commands(algorithm: str, task: str, budget: str, size: int, runs: str = "1") -> Commands:
    """Yield the same optimization run for each interface, with `size` substituted for `{n}` in every string."""
    algorithm, task, budget, runs = (text.format(n=size) for text in (algorithm, task, budget, runs))
    run_arguments = f"{algorithm}, {task}, Budget({budget})"
    yield (
        "pytest",
        prepare_pytest_arguments(f"def test_it(exhibit): exhibit.curves('', [Arm({run_arguments})], runs={runs})"),
    )
    yield "command line", build_cli_arguments(f"run -a '{algorithm}' -t '{task}' --{budget} --runs {runs}")
    yield "library", build_script_arguments(f"for seed in range({runs}): run({run_arguments}, seed)")


def generate_log_commands(size: int, scaled_dimension: str) -> Commands:
    """Write a log whose `scaled_dimension` has length `size`, and yield the commands that analyze it."""
    shape = {"models": 4, "tasks": 1, "seeds": 10, "steps": 1} | {scaled_dimension: size}
    rows = np.indices(shape.values()).reshape(4, -1).T
    table = np.column_stack([rows, 100 + 3 * rows[:, 0] + np.random.default_rng(0).normal(size=len(rows))])
    np.savetxt("log.csv", table, "%d,%d,%d,%d,%.4f", header="model,task,seed,step,loss", comments="")
    columns = {"value": "loss", "by": "model", "task": "task", "seed": "seed", "step": "step"}
    runs = f"read_runs('log.csv', higher_is_better=False, **{columns})"
    yield "pytest", prepare_pytest_arguments(f"def test_it(claim): runs = {runs}; claim.lower(runs['0'], runs['1'])")
    yield (
        "command line",
        build_cli_arguments(
            f"rank log.csv --lower-is-better {' '.join(map('--{0[0]}={0[1]}'.format, columns.items()))}"
        ),
    )
    yield "library", build_script_arguments(f"{runs}.compare()")


def generate_suite_commands(size: int) -> Commands:
    code = f"""
@pytest.mark.parametrize("case", range({size}))
def test_it(claim, case):
    claim.lower(lambda seed: 1 + np.random.default_rng([case, seed]).random(), lambda seed: 3 + np.sin(seed))
"""
    yield "pytest, saving a baseline", prepare_pytest_arguments(code, "--nichebench-save=main")
    yield "pytest, with the gate", prepare_pytest_arguments(code, "--nichebench-compare=main")
    yield "`compare`", build_cli_arguments("compare .nichebench/baselines/main.json .nichebench/report")
    yield "`history`", build_cli_arguments("history main")
    for extension in ("html", "tex", "csv"):
        yield f"`report`, to {extension}", build_cli_arguments(f"report .nichebench/report -o report.{extension}")
    yield "`report`, one figure", build_cli_arguments("report .nichebench/report -o one.pdf --figure [7]")


def generate_planning_commands(size: int) -> Commands:
    shift = 3 / size**0.5  # needs about `size` runs
    yield "command line", build_cli_arguments(f"runs-needed --shift {shift}")
    yield "library", build_script_arguments(f"runs_needed({shift})")


def generate_library_commands(code: str, size: int) -> Commands:
    yield "library", build_script_arguments(code.format(n=size))


OPTIMA_CODE = "optima(Function(lambda x: (x**2 - 1) @ (x**2 - 1), 2, bounds=(-2, 2)), Budget(traversals={n}))"
SMALL_CNN_CODE = """import numpy as np
x, cnn = np.random.default_rng(0).random(({n}, 1, 8, 8)), CNN((1, 8, 8), Conv(8, 3), "relu", MaxPool(2), Dense(10))
run(GASGD(20, epochs=1), Classification(x, np.arange({n}) % 10, module=cnn), Budget(steps=3))"""
FEATURES = [
    Feature("cases of a suite", 40, generate_suite_commands),
    Feature("logged seeds", 500, partial(generate_log_commands, scaled_dimension="seeds")),
    Feature("logged tasks", 10, partial(generate_log_commands, scaled_dimension="tasks")),
    Feature("logged steps", 500, partial(generate_log_commands, scaled_dimension="steps")),
    Feature("logged models", 4, partial(generate_log_commands, scaled_dimension="models")),
    Feature("runs that a plan needs", 8, generate_planning_commands),
    Feature("short runs", 10, partial(generate_run_commands, "GA(20)", "BBOB(3, samples=1024)", "steps=5", runs="{n}")),
    Feature(
        "members with sharing",
        1000,
        partial(generate_run_commands, "GA({n}, niching=Sharing(5))", "BBOB(3)", "steps=2"),
    ),
    Feature("samples", 5000, partial(generate_run_commands, "GASGD(20)", "BBOB(3, samples={n})", "steps=5")),
    Feature("SGD epochs", 1000, partial(generate_run_commands, "SGD()", "BBOB(3)", "steps={n}")),
    Feature(
        "MNIST batches",
        10,
        partial(generate_run_commands, "BatchWise(OnePlusOneES(), evaluations=50)", "MNIST()", "steps={n}"),
    ),
    Feature("evaluations by NEA2", 5000, partial(generate_run_commands, "NEA2()", "CEC2013(7)", "traversals={n}")),
    Feature(
        "evaluations by crowding DE",
        20_000,
        partial(generate_run_commands, "CrowdingDE()", "CEC2013(7)", "traversals={n}"),
    ),
    Feature("evaluations by `nb.optima`", 10_000, partial(generate_library_commands, OPTIMA_CODE)),
    Feature("images for a CNN", 1000, partial(generate_library_commands, SMALL_CNN_CODE)),
]


def measure_process(arguments: list[str], use_cpu_time: bool, **environment: str) -> tuple[float, float]:
    """Run Python with `arguments`, and return its duration in seconds and its peak resident memory in MB."""
    with tempfile.TemporaryFile("w+") as output:
        start, process_environment = time.perf_counter(), os.environ | SINGLE_THREAD_ENVIRONMENT | environment
        process = subprocess.Popen([sys.executable, *arguments], env=process_environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        if status:
            output.seek(0)
            sys.exit(f"{shlex.join(arguments)} failed:\n{output.read()}")
    return usage.ru_utime + usage.ru_stime if use_cpu_time else seconds, usage.ru_maxrss / 1000


def measure_in_temporary_directory(
    commands: Iterable[tuple[str, list[str]]], use_cpu_time: bool
) -> dict[str, tuple[float, float]]:
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        return {name: measure_process(arguments, use_cpu_time) for name, arguments in commands}


def measure_startup_times(use_cpu_time: bool) -> Iterator[tuple[str, float]]:
    def measure_min_seconds(arguments: list[str], repeats: int = 2, **environment: str) -> float:
        return min(measure_process(arguments, use_cpu_time, **environment)[0] for _ in range(repeats))

    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        Path("test_plain.py").write_text("def test_plain(): assert 1 + 1 == 2")
        plain_arguments = ["-m", "pytest", "test_plain.py"]
        yield (
            "the plugin, in a pytest run without claims",
            measure_min_seconds(plain_arguments, 5) - measure_min_seconds([*plain_arguments, "-pno:nichebench"], 5),
        )
        yield (
            "pytest with one trivial claim",
            measure_min_seconds(prepare_pytest_arguments("def test_it(claim): claim.lower([1] * 5, [2] * 5)")),
        )
        yield "`nichebench --help`", measure_min_seconds(build_cli_arguments("--help"))
        yield "`nichebench results`", measure_min_seconds(build_cli_arguments("results --no-open"), 1)
        yield (
            "a script's first run, which compiles",
            measure_min_seconds(build_script_arguments(FIRST_RUN_CODE), 1, NUMBA_CACHE_DIR=directory),
        )
        yield (
            "a script's first run, once compiled",
            measure_min_seconds(build_script_arguments(FIRST_RUN_CODE), NUMBA_CACHE_DIR=directory),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", help='choose the features by name; "start" is the first table')
    parser.add_argument("--cpu", action="store_true", help="count CPU seconds, as suits a busy machine")
    options = parser.parse_args()

    def is_selected(name: str) -> bool:
        return any(word in name for word in options.words or [""])

    if is_selected("start"):
        print("| start | seconds |\n|---|---|")
        for name, seconds in measure_startup_times(options.cpu):
            print(f"| {name} | {seconds:.2f} |", flush=True)
    print("\n| what grows | usual size | through | seconds | at ten times | MB | at ten times |\n" + "|---" * 7 + "|")
    for name, size, generate_commands in (feature for feature in FEATURES if is_selected(feature.name)):
        if getattr(generate_commands, "func", None) in (
            generate_run_commands,
            generate_library_commands,
        ):  # compile its kernels first
            measure_in_temporary_directory(
                (entry for entry in generate_commands(size) if entry[0] == "library"), options.cpu
            )
        usual_results, large_results = (
            measure_in_temporary_directory(generate_commands(n), options.cpu) for n in (size, 10 * size)
        )
        for interface in usual_results:
            (seconds, memory), (large_seconds, large_memory) = usual_results[interface], large_results[interface]
            cells = f"{seconds:.1f} | {large_seconds:.1f} | {memory:,.0f} | {large_memory:,.0f}"
            print(f"| {name} | {size:,} | {interface} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
