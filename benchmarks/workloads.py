"""The thesis's workloads: each pairs a call of nichebench's public API with the peer libraries' equivalents."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import nichebench as nb

RNG = np.random.default_rng(0)
F3, RAW_F3, THESIS_NETWORK = nb.BBOB(3), nb.BBOB(3, standardize=False), nb.MLP(2, 50, 20, 1)
OTHER_MLPS = [
    ((10, 64, 64, 1), 10, 50_000),
    ((10, 64, 64, 1), 1000, 1000),
    ((10, 64, 64, 1), 10_000, 100),
    ((30, 16, 1), 10, 50_000),
    ((30, 16, 1), 1000, 1000),
    ((30, 16, 1), 10_000, 100),
    ((3, 100, 7, 1), 10, 50_000),
    ((3, 100, 7, 1), 1000, 1000),
    ((3, 100, 7, 1), 10_000, 100),
    ((30, 16, 1), 10, 100),
    ((100, 256, 128, 1), 100, 5000),
]


@dataclass
class Workload:
    name: str
    run_nichebench: Callable
    prepare_peers: Callable  # takes jax_peer and torch_peer, and returns implementation variants by name
    tolerance: float  # relative tolerance between results; large where the random numbers differ
    unit_count: int = 1  # durations are divided by this
    repeats: int = 5


def bind_run(algorithm, task, steps):
    """Return a function that runs `algorithm` on `task` for `steps` steps and returns the final loss."""
    return lambda: nb.run(algorithm, task, nb.Budget(steps=steps)).loss


def get_training_data(task):
    problem = task.problem(1)
    return problem.x, problem.y if problem.classify else problem.y[:, 0]


def generate_evaluation_workloads():
    population, (x, y) = RNG.standard_normal((1000, THESIS_NETWORK.size), np.float32), get_training_data(F3)
    run_nichebench, arrays = partial(THESIS_NETWORK.mse, population, x, y), (population, x, y)
    yield Workload(
        "1,000 networks on the thesis's task",
        run_nichebench,
        lambda jax, torch: (
            jax.prepare_evaluation(THESIS_NETWORK, *arrays)
            | torch.prepare_evaluation(THESIS_NETWORK, *arrays)
            | torch.prepare_evotorch_evaluation(THESIS_NETWORK, *arrays)
        ),
        tolerance=1e-4,
    )
    yield Workload(
        "the same, beside a plain torch loop",
        run_nichebench,
        lambda jax, torch: torch.prepare_module_loop(THESIS_NETWORK, *arrays),
        tolerance=1e-4,
    )


def generate_mlp_workloads():
    for sizes, population_size, sample_count in OTHER_MLPS:
        network = nb.MLP(*sizes)
        arrays = [
            RNG.standard_normal(shape, np.float32)
            for shape in ((population_size, network.size), (sample_count, sizes[0]), sample_count)
        ]
        yield Workload(
            f"{population_size:,} networks {'-'.join(map(str, sizes))}, {sample_count:,} samples",
            partial(network.mse, *arrays),
            lambda jax, torch, network=network, arrays=arrays: (
                jax.prepare_evaluation(network, *arrays) | torch.prepare_evaluation(network, *arrays)
            ),
            tolerance=1e-4,
        )


def generate_gradient_workloads():
    initial_weights = F3.problem(1).initial(np.random.default_rng(1))
    cases = [
        ("an SGD epoch, batch 64", nb.SGD(), ("jax",)),
        ("the same, beside torch", nb.SGD(), ("torch",)),
        ("an Adam epoch, batch 64", nb.Adam(), ("jax",)),
        ("a full-batch SGD step", nb.SGD(batch_size=None), ("jax", "torch")),
    ]
    for name, algorithm, libraries in cases:
        arguments = (
            initial_weights,
            *get_training_data(F3),
            isinstance(algorithm, nb.Adam),
            1e-5,
            algorithm.batch_size or 5000,
            200,
        )

        def prepare_peers(jax, torch, arguments=arguments, libraries=libraries):
            variants = jax.prepare_training(THESIS_NETWORK, *arguments) if "jax" in libraries else {}
            return variants | (torch.prepare_training(THESIS_NETWORK, *arguments) if "torch" in libraries else {})

        yield Workload(name, bind_run(algorithm, F3, 200), prepare_peers, tolerance=0.1, unit_count=200)


def build_thesis_workload(algorithm, steps):
    initial_weights = F3.problem(1).scatter(algorithm.population, np.random.default_rng(1))
    name, lr = ("GA_SGD", 1e-5) if isinstance(algorithm, nb.GASGD) else ("GA", None)
    return Workload(
        f"a {name} run with sharing, μ = {algorithm.population:,}, {steps} generations",
        bind_run(algorithm, F3, steps),
        lambda jax, torch: jax.prepare_ga(THESIS_NETWORK, initial_weights, *get_training_data(F3), steps, True, lr),
        tolerance=0.4,
        repeats=1,
    )


def generate_ga_workloads():
    yield build_thesis_workload(nb.GA(1000, niching=nb.Sharing(5)), 400)
    yield build_thesis_workload(nb.GASGD(200, niching=nb.Sharing(5)), 100)


def generate_es_workloads():
    thesis_es = (
        THESIS_NETWORK,
        np.zeros(THESIS_NETWORK.size, np.float32),
        *get_training_data(RAW_F3),
        [slice(None)],
        15,
        300,
        50,
        1.0,
        True,
    )
    yield Workload(
        "a generation of the thesis's ES",
        bind_run(nb.ES(), RAW_F3, 50),
        lambda jax, torch: torch.prepare_self_adaptive_es(*thesis_es),
        tolerance=0.8,
        unit_count=50,
        repeats=2,
    )
    problem, steps = nb.MNIST().problem(1), 10
    batch_rng = np.random.default_rng(1).spawn(1)[0]  # draws nichebench's batches, since the loss depends on the batch
    batches = [batch_rng.choice(problem.samples, 128, replace=False) for _ in range(steps + 1)][1:]
    network, arguments = problem.network, (problem.initial(np.random.default_rng(1)), problem.x, problem.y, batches)
    cases = {
        "(1+1)-ES": (nb.OnePlusOneES(), lambda jax, torch: torch.prepare_one_plus_one_es(network, *arguments, 200)),
        "(5, 25)-MSC-ES": (
            nb.ES(5, 25, plus=False, sigma=0.01, init="task"),
            lambda jax, torch: torch.prepare_self_adaptive_es(network, *arguments, 5, 25, 8, 0.01, False),
        ),
        "sep-CMA-ES": (nb.SepCMAES(), lambda jax, torch: jax.prepare_sep_cma(network, *arguments, 8)),
    }
    for name, (algorithm, prepare_peers) in cases.items():
        run = partial(nb.run, nb.BatchWise(algorithm, evaluations=200), nb.MNIST(), nb.Budget(steps=steps))
        # One run's last batch loss varies by 3% (a standard deviation), and one seed's lay 10% below the rest.
        yield Workload(
            f"200 MNIST evaluations by the {name}",
            lambda run=run: run().curve[-1],
            prepare_peers,
            tolerance=0.15,
            unit_count=steps,
            repeats=3,
        )


# The keys are command-line arguments of run.py.
GROUPS = {
    "evaluation": generate_evaluation_workloads,
    "other_mlps": generate_mlp_workloads,
    "gradient": generate_gradient_workloads,
    "genetic": generate_ga_workloads,
    "strategies": generate_es_workloads,
}
