"""Print mean peak ratios on the CEC 2013 niching benchmark, at its own budgets and five accuracies.

    python benchmarks/cec2013.py RUNS [HillValley] [CrowdingDE] [NEA2]

One run of all 20 problems takes two to five minutes of one core. Settings were chosen on seeds from 10,000 up.
"""

import sys

import nichebench as nb

MEASURE = nb.PeakRatio((1e-1, 1e-2, 1e-3, 1e-4, 1e-5))

if __name__ == "__main__":
    for name in sys.argv[2:] or ("HillValley", "CrowdingDE", "NEA2"):
        for seed in range(1, int(sys.argv[1]) + 1):
            tasks = map(nb.CEC2013, range(1, 21))
            runs = (nb.run(getattr(nb, name)(), task, nb.Budget(traversals=task.evaluations), seed) for task in tasks)
            ratios = [MEASURE.of_run(run) for run in runs]
            formatted_ratios = " ".join(f"{ratio:.2f}" for ratio in ratios)
            print(f"{name}, seed {seed}: {sum(ratios) / len(ratios):.4f}  ({formatted_ratios})", flush=True)
