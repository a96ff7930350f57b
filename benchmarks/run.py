"""Time nichebench beside its peers on one core, and print a Markdown table. Needs Linux and the [benchmark] extra.

python benchmarks/run.py                       the thesis's work: 7 to 15 minutes on an idle machine
python benchmarks/run.py evaluation gradient   some of it: evaluation, other_mlps, gradient, genetic, strategies, cores
python benchmarks/run.py networks              other networks than the thesis's: under 6 minutes
python benchmarks/run.py cnns modules          some of those: activations, cnns, modules, whole_runs, thesis
"""

import json
import logging
import os
import subprocess
import sys

AVX2_ENVIRONMENT = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
ALL_CORES = os.sched_getaffinity(0)
os.sched_setaffinity(0, {min(ALL_CORES)})  # before any library sizes its thread pool

import network_workloads  # noqa: E402
import numpy as np  # noqa: E402
import workloads  # noqa: E402
from timing import measure_min_time  # noqa: E402
from workloads import F3, bind_run, nb  # noqa: E402

from nichebench.lab.backends.numba.codegen.compiler import HAS_AVX512  # noqa: E402

GROUPS = workloads.GROUPS | network_workloads.GROUPS


def time_nichebench(groups):
    """Yield (workload, seconds, result) for each workload of `groups`."""
    bind_run(nb.GASGD(4, niching=nb.Sharing()), F3, 1)()  # compile
    for workload in (workload for group in groups for workload in GROUPS[group]()):
        yield workload, *measure_min_time(workload.run_nichebench, workload.repeats)


def time_fastest_peer(workload, expected):
    """Return the name and duration of the fastest peer variant, after checking each result against `expected`."""
    import jax_peer
    import torch_peer

    logging.disable(logging.INFO)  # silence EvoTorch
    times = {}
    for name, variant in workload.prepare_peers(jax_peer, torch_peer).items():
        times[name], result = measure_min_time(variant, min(workload.repeats, 3))
        if result is not None:
            np.testing.assert_allclose(result, expected, rtol=workload.tolerance, err_msg=f"{name}: {workload.name}")
    return min(times.items(), key=lambda entry: entry[1])


def format_duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def run_in_subprocess(*arguments, **environment):
    """Run this script with `arguments` and extra `environment` variables, and return its parsed JSON output."""
    command = [sys.executable, __file__, *arguments]
    return json.loads(
        subprocess.check_output(
            command, env=os.environ | environment, preexec_fn=lambda: os.sched_setaffinity(0, ALL_CORES)
        )
    )


def print_comparison(groups, with_avx2):
    header, avx2_seconds = ["work", "nichebench", "fastest peer", "times as fast"], []
    if with_avx2:
        header.append("nichebench on AVX2")
        avx2_seconds = run_in_subprocess("--ours", *groups, **AVX2_ENVIRONMENT)
    print("|", " | ".join(header), "|\n|" + "---|" * len(header))
    for index, (workload, nichebench_seconds, result) in enumerate(time_nichebench(groups)):
        peer, peer_seconds = time_fastest_peer(workload, result)
        nichebench_seconds, peer_seconds = nichebench_seconds / workload.unit_count, peer_seconds / workload.unit_count
        row = [
            workload.name,
            format_duration(nichebench_seconds),
            f"{format_duration(peer_seconds)}, {peer}",
            f"{peer_seconds / nichebench_seconds:.1f}",
        ]
        if avx2_seconds:
            row.append(format_duration(avx2_seconds[index] / workload.unit_count))
        print("|", " | ".join(row), "|", flush=True)


def print_core_scaling():
    os.sched_setaffinity(0, ALL_CORES)
    print("\n| a lone `nb.run` | one core | two cores | times as fast |\n|---|---|---|---|")
    for algorithm, steps in ((nb.GA(niching=nb.Sharing()), 100), (nb.GASGD(niching=nb.Sharing()), 20), (nb.ES(), 200)):
        budget = nb.Budget(steps=steps)
        one_core_seconds, two_core_seconds = (
            measure_min_time(lambda n=n, a=algorithm, b=budget: nb.run(a, F3, b, threads=n), 2)[0] for n in (1, 2)
        )
        durations = f"{format_duration(one_core_seconds)} | {format_duration(two_core_seconds)}"
        speedup = one_core_seconds / two_core_seconds
        print(f"| {algorithm.label}, {steps} generations | {durations} | {speedup:.2f} |", flush=True)


if __name__ == "__main__":
    selected = sys.argv[1:] or [*workloads.GROUPS, "cores"]
    if selected == ["networks"]:
        selected = list(network_workloads.GROUPS)
    if selected[0] == "--ours":
        print(json.dumps([seconds for _, seconds, _ in time_nichebench(selected[1:])]))
    elif set(selected) - {*GROUPS, "cores"}:
        sys.exit(__doc__)
    else:
        if groups := [group for group in selected if group in GROUPS]:
            print_comparison(groups, HAS_AVX512 and not set(groups) & set(network_workloads.GROUPS))
        if "cores" in selected:
            print_core_scaling()
