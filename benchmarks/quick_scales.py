"""Time whole GA runs at the quick profile's scales, on one thread."""

from timing import measure_min_time

import nichebench as nb

NICHINGS = {"none": None, "sharing": nb.Sharing(5), "dynamic": nb.DynamicSharing(5, 50)}
WORKLOADS = {"small": (200, 99, True), "medium": (500, 150, False)}

if __name__ == "__main__":
    for scale, (population, generations, standardize) in WORKLOADS.items():
        task, budget = nb.BBOB(3, samples=1024, standardize=standardize), nb.Budget(steps=generations)
        for name, niching in NICHINGS.items():
            arguments = nb.GA(population, niching=niching), task, budget
            seconds, run = measure_min_time(lambda arguments=arguments: nb.run(*arguments, threads=1), repeats=2)
            print(f"{scale} scale, niching {name}: {seconds:.2f} s, final loss {run.loss}")
