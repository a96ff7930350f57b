"""Wall-clock timing shared by the benchmarks."""

import time


def measure_min_time(function, repeats=1):
    """Return the minimum duration of `repeats` calls of `function` in seconds, and the last call's result.

    If `repeats` > 1, an untimed warm-up call comes first.
    """
    if repeats > 1:
        function()
    durations = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start)
    return min(durations), result
