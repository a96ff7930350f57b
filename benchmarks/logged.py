"""Time the reading of logged runs, and compare their aggregates and ranks with rliable's, autorank's and SciPy's.

pip install -e . rliable autorank "arch<8" "pandas<3" && python benchmarks/logged.py
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import autorank
import numpy as np
import pandas as pd
from rliable import library, metrics
from scipy import stats
from timing import measure_min_time

import nichebench as nb
from nichebench.stats import aggregates

COLUMNS = {"value": "score", "by": "model", "task": "data", "seed": "seed", "higher_is_better": True}


def build_log_table(model_count, task_count, seed_count, step_count=1):
    levels = [
        [f"model {n}" for n in range(model_count)],
        [f"data {n}" for n in range(task_count)],
        range(seed_count),
        range(step_count),
    ]
    frame = pd.MultiIndex.from_product(levels, names=["model", "data", "seed", "step"]).to_frame(index=False)
    return frame.assign(score=np.random.default_rng(0).beta(4, 2, len(frame)))


def measure_cpu_time(function):
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def compare_with_rliable(run_count, task_count):
    """Print both libraries' estimates, intervals and CPU times. rliable gets far fewer resamples than its default."""
    a, b = np.random.default_rng(0).beta(4, 2, (2, run_count, task_count)) + np.linspace(0, 1, task_count)
    scores_a, scores_b = (aggregates.Scores.from_tasks(list(scores.T)) for scores in (a, b))
    assert np.isclose(aggregates.compute_mean(scores_a), metrics.aggregate_mean(a))
    assert np.isclose(aggregates.compute_median(scores_a), metrics.aggregate_median(a))
    assert np.isclose(aggregates.compute_optimality_gap(scores_a, 1), metrics.aggregate_optimality_gap(a))
    for name, compute_with_nichebench, compute_with_rliable in [
        (
            "interquartile mean",
            lambda: aggregates.estimate_interquartile_mean(scores_a),
            lambda: library.get_interval_estimates({"a": a}, metrics.aggregate_iqm, reps=2000),
        ),
        (
            "probability of improvement",
            lambda: aggregates.estimate_improvement_probability(scores_a, scores_b),
            lambda: library.get_interval_estimates({"a": (a, b)}, metrics.probability_of_improvement, reps=100),
        ),
        (
            "a point of a profile",
            lambda: aggregates.compute_performance_profile(scores_a, np.array([1.2])).ravel(),
            lambda: library.create_performance_profile({"a": a}, [1.2], reps=2000),
        ),
    ]:
        nichebench_seconds, nichebench_estimate = measure_cpu_time(compute_with_nichebench)
        rliable_seconds, (point, interval) = measure_cpu_time(compute_with_rliable)
        cells = [
            "{:.4f} ({:.4f} to {:.4f})".format(*np.ravel(estimate))
            for estimate in (nichebench_estimate, np.append(point["a"], interval["a"]))
        ]
        durations = f"{nichebench_seconds:.2g} s | {rliable_seconds:.2g} s"
        print(f"| {name}, {task_count} tasks | {cells[0]} | {cells[1]} | {durations} |", flush=True)
        assert np.isclose(nichebench_estimate[0], point["a"]).all()
        assert 2 * nichebench_seconds < rliable_seconds


def compare_with_autorank(model_count, task_count):
    """Check the mean ranks and Friedman's test against autorank, and the pairs' tests against SciPy."""
    table = build_log_table(model_count, task_count, 5)
    comparison = nb.read_runs(table, **COLUMNS).compare()
    means = table.pivot_table(index="data", columns="model", values="score")
    expected = autorank.autorank(means, force_mode="nonparametric")
    mean_ranks = comparison.aggregates["mean rank"]
    assert np.allclose(mean_ranks, expected.rankdf["meanrank"][mean_ranks.index])
    assert np.isclose(comparison.summary.ranking.friedman_p, expected.pvalue)
    tests = comparison.rank_tests
    p_values = [stats.wilcoxon(means[a], means[b]).pvalue for a, b in zip(tests.a, tests.b, strict=True)]
    assert np.allclose(tests["Wilcoxon p"], p_values)
    print(f"mean ranks, Friedman's p and {len(tests)} Wilcoxon tests agree", flush=True)


def time_log_reading(directory):
    for name, frame, settings in [
        ("1,000,000 runs", build_log_table(10, 100, 1000), {}),
        ("1,000 curves of 1,000 steps", build_log_table(10, 10, 10, 1000), {"step": "step"}),
    ]:
        frame.to_csv(directory / "plain.csv", index=False)
        frame.to_csv(directory / "commas.csv", index=False, sep=";", decimal=",")
        frame.to_json(directory / "lines.jsonl", orient="records", lines=True)
        files = ("plain.csv", "commas.csv", "lines.jsonl")
        times = (measure_min_time(partial(nb.read_runs, directory / file, **COLUMNS | settings))[0] for file in files)
        print(f"| {name} |", " | ".join(f"{seconds:.1f} s" for seconds in times), "|", flush=True)
    for shape in ((9, 85, 10), (9, 850, 10), (100, 50, 5)):
        runs = nb.read_runs(build_log_table(*shape), **COLUMNS)
        print(
            f"| compare, {shape} | {measure_min_time(lambda runs=runs: runs.compare().save(directory))[0]:.1f} s |",
            flush=True,
        )


if __name__ == "__main__":
    compare_with_rliable(5, 26)
    compare_with_rliable(10, 85)
    compare_with_autorank(6, 26)
    with tempfile.TemporaryDirectory() as temporary_directory:
        time_log_reading(Path(temporary_directory))
