"""Measure each library's overhead per evaluation of a cheap function, on one core.

    python benchmarks/overhead.py

Every library calls the same Python function once for each point, and that function's own time is subtracted.
"""

import random
import time

import numpy as np
from deap import algorithms, base, cma, creator, tools
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.ga_niching import NicheGA
from pymoo.optimize import minimize
from pymoo.problems.functional import FunctionalProblem
from threadpoolctl import threadpool_limits

import nichebench as nb

EVALUATION_COUNT, POPULATION_SIZE, LOWER_BOUND, UPPER_BOUND = 20_000, 100, -5.0, 5.0
creator.create("Fitness", base.Fitness, weights=(-1.0,))
creator.create("Individual", list, fitness=creator.Fitness)


class CountingObjective:
    call_count = 0

    def __call__(self, x):
        self.call_count += 1
        return (x[0] * x[0] - 4) ** 2 + x[-1] * x[-1]


def make_nichebench_search(algorithm):
    budget = nb.Budget(traversals=EVALUATION_COUNT)
    return lambda objective, dimension: nb.run(
        algorithm, nb.Function(objective, dimension, bounds=(LOWER_BOUND, UPPER_BOUND)), budget
    )


def make_pymoo_search(create_algorithm):
    def search(objective, dimension):
        problem = FunctionalProblem(dimension, objective, xl=LOWER_BOUND, xu=UPPER_BOUND)
        minimize(problem, create_algorithm(), ("n_eval", EVALUATION_COUNT), seed=1, copy_algorithm=False)

    return search


def run_deap_ga(objective, dimension):
    def clone(individual):  # DEAP's default, deepcopy, is several times slower
        return creator.Individual(individual)

    toolbox = base.Toolbox()
    toolbox.register("clone", clone)
    toolbox.register("evaluate", lambda x: (objective(x),))
    toolbox.register("select", tools.selTournament, tournsize=2)
    toolbox.register("mate", tools.cxSimulatedBinaryBounded, eta=15, low=LOWER_BOUND, up=UPPER_BOUND)
    toolbox.register("mutate", tools.mutPolynomialBounded, eta=20, low=LOWER_BOUND, up=UPPER_BOUND, indpb=1 / dimension)
    population = [
        creator.Individual(random.uniform(LOWER_BOUND, UPPER_BOUND) for _ in range(dimension))
        for _ in range(POPULATION_SIZE)
    ]
    algorithms.eaSimple(population, toolbox, 0.9, 1.0, EVALUATION_COUNT // POPULATION_SIZE, verbose=False)


def run_deap_cma(objective, dimension):
    while objective.call_count < EVALUATION_COUNT:
        strategy, toolbox = cma.Strategy([1.0] * dimension, 1.0), base.Toolbox()
        toolbox.register("evaluate", lambda x: (objective(x),))
        toolbox.register("generate", strategy.generate, creator.Individual)
        toolbox.register("update", strategy.update)
        algorithms.eaGenerateUpdate(toolbox, 50, verbose=False)


WORKLOADS = {
    "GA": (
        nb.GA(),
        {"pymoo": make_pymoo_search(lambda: GA(POPULATION_SIZE, eliminate_duplicates=False)), "DEAP": run_deap_ga},
    ),
    "GA with clearing": (
        nb.GA(niching=nb.Clearing()),
        {"pymoo's NicheGA": make_pymoo_search(lambda: NicheGA(POPULATION_SIZE))},
    ),
    "GA with sharing": (
        nb.GA(niching=nb.Sharing()),
        {"pymoo's NicheGA": make_pymoo_search(lambda: NicheGA(POPULATION_SIZE))},
    ),
    "crowding DE": (nb.CrowdingDE(), {"pymoo's DE": make_pymoo_search(lambda: DE(POPULATION_SIZE))}),
    "NEA2": (nb.NEA2(), {"DEAP's CMA-ES": run_deap_cma}),
    "nb.optima": (nb.HillValley(), {"DEAP's CMA-ES": run_deap_cma}),
}


def measure_microseconds(searches, dimension):
    """Return each search's minimum CPU microseconds per evaluation over five rounds.

    The searches are interleaved, so that a temporary slowdown of the machine affects all of them.
    """
    min_times = dict.fromkeys(searches, np.inf)
    for name, search in [*searches.items()] * 5:
        objective, start_time = CountingObjective(), time.process_time()
        search(objective, dimension)
        min_times[name] = min(min_times[name], 1e6 * (time.process_time() - start_time) / objective.call_count)
    return min_times


def call_objective_only(objective, dimension):
    for x in np.ones((EVALUATION_COUNT, dimension)).tolist():
        objective(x)


if __name__ == "__main__":
    searches = {"objective only": call_objective_only}
    for name, (algorithm, peers) in WORKLOADS.items():
        searches |= {name: make_nichebench_search(algorithm), **peers}
    with threadpool_limits(1):
        for dimension in (2, 20):
            times = measure_microseconds(searches, dimension)
            for name, (_, peers) in WORKLOADS.items():
                for peer in peers:
                    nichebench_overhead = times[name] - times["objective only"]
                    peer_overhead = times[peer] - times["objective only"]
                    overheads = f"{nichebench_overhead:.1f} | {peer_overhead:.1f}, {peer}"
                    print(
                        f"| {name} | {dimension} | {overheads} | {peer_overhead / nichebench_overhead:.1f} |",
                        flush=True,
                    )
