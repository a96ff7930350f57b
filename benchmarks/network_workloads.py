"""Workloads on networks other than the thesis's: activations, CNNs, any torch module, and whole runs."""

from functools import partial
from itertools import islice

import numpy as np
from sklearn.datasets import load_digits
from workloads import Workload, bind_run, build_thesis_workload, generate_gradient_workloads, get_training_data

import nichebench as nb

DIGITS_CNN = nb.CNN((1, 8, 8), nb.Conv(8, 3), "relu", nb.MaxPool(2), nb.Dense(10))
LENET = nb.CNN(
    (1, 28, 28),
    *(nb.Conv(6, 5, padding=2), "tanh", nb.AvgPool(2), nb.Conv(16, 5), "tanh", nb.AvgPool(2)),
    *(nb.Dense(120), "tanh", nb.Dense(84), "tanh", nb.Dense(10)),
)
COLOR_CNN = nb.CNN(
    (3, 16, 16),
    *(nb.Conv(12, 3, padding=1), "relu", nb.MaxPool(2), nb.Conv(24, 3, padding=1), "relu", nb.MaxPool(2)),
    nb.Dense(10),
)


def build_regression_task(module, shape, sample_count):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((sample_count, *shape))
    flat = x.reshape(sample_count, -1)
    y = np.sin(flat @ rng.standard_normal(flat.shape[1]) / flat.shape[1] ** 0.5) + flat[:, 0] * flat[:, 1] / 2
    return nb.Regression(x, y, module=module)


def build_digits_task(module, shape, sample_count=1797):
    """Return a digits classification task, with images resized to `shape` if it is 3-D and flat otherwise."""
    images, labels = (part[:sample_count] for part in load_digits(return_X_y=True))
    if len(shape) == 3:
        rows, columns = (np.arange(size) * 8 // size for size in shape[1:])
        images = images.reshape(-1, 1, 8, 8)[:, :, rows][..., columns].repeat(shape[0], axis=1)
    return nb.Classification(images / 16, labels, module=module)


def build_mlp_task(sizes, activation, sample_count):
    network = nb.MLP(*sizes, activations=[activation] * (len(sizes) - 2))
    name = f"{'-'.join(map(str, sizes))}, {activation}, {sample_count:,} samples"
    return name, (build_digits_task if sizes[-1] > 1 else build_regression_task)(network, sizes[:1], sample_count)


def generate_training_workloads(name, task, algorithm, epochs, libraries):
    problem = task.problem(1)
    initial_weights, is_adam = problem.initial(np.random.default_rng(1)), isinstance(algorithm, nb.Adam)
    arguments = (
        problem.network,
        initial_weights,
        *get_training_data(task),
        is_adam,
        algorithm.lr,
        algorithm.batch_size,
        epochs,
    )
    name = f"an {algorithm.label} epoch, batch {algorithm.batch_size}: {name}"
    for library in libraries:

        def prepare_peers(jax, torch, library=library):
            return {"jax": jax, "torch": torch}[library].prepare_training(*arguments)

        yield Workload(
            name, bind_run(algorithm, task, epochs), prepare_peers, tolerance=0.25, unit_count=epochs, repeats=3
        )
        name = "the same"


def generate_scoring_workloads(name, task, population_size, with_jax):
    problem, rng = task.problem(1), np.random.default_rng(1)
    population = np.stack([problem.initial(rng) for _ in range(population_size)])
    run_nichebench, arguments = (
        partial(problem.losses, population),
        (problem.network, population, *get_training_data(task)),
    )
    yield Workload(
        f"{population_size} evaluations: {name}",
        run_nichebench,
        lambda jax, torch: torch.prepare_module_loop(*arguments),
        tolerance=1e-4,
        repeats=3,
    )
    if with_jax:
        yield Workload(
            "the same", run_nichebench, lambda jax, torch: jax.prepare_evaluation(*arguments), tolerance=1e-4, repeats=3
        )


def generate_activation_workloads():
    for sizes, activation, sample_count, algorithm in (
        ((2, 50, 20, 1), "tanh", 5000, nb.SGD(0.01)),
        ((13, 40, 24, 1), "sigmoid", 3000, nb.Adam(1e-3)),
        ((64, 48, 10), "gelu", 1797, nb.Adam(1e-4)),
        ((8, 32, 32, 32, 1), "silu", 4000, nb.SGD(0.01, 32)),
        ((20, 100, 1), "elu", 2500, nb.SGD(0.01, 128)),
        ((30, 128, 64, 1), "leaky_relu", 2000, nb.SGD(0.01)),
    ):
        yield from generate_training_workloads(
            *build_mlp_task(sizes, activation, sample_count), algorithm, 30, ("torch", "jax")
        )


def generate_cnn_workloads():
    for name, network, sample_count, epochs, population_size in (
        ("the digits CNN", DIGITS_CNN, 1797, 10, 50),
        ("LeNet-5", LENET, 384, 2, 6),
        ("a CNN of 12 and 24 filters on 3 x 16 x 16", COLOR_CNN, 384, 2, 8),
    ):
        name, task = f"{name}, {sample_count:,} images", build_digits_task(network, network.image, sample_count)
        yield from generate_training_workloads(name, task, nb.SGD(0.02), epochs, ("torch", "jax"))
        yield from generate_scoring_workloads(name, task, population_size, with_jax=True)


def generate_module_workloads():
    from torch_modules import MODULES

    for name, (build, shape, sample_count) in MODULES.items():
        task = (build_digits_task if len(shape) == 3 else build_regression_task)(build, shape, sample_count)
        yield from generate_training_workloads(name, task, nb.SGD(0.01), 8, ("torch",))
        yield from generate_training_workloads(name, task, nb.Adam(1e-3, 32), 4, ("torch",))
        yield from generate_scoring_workloads(name, task, 40, with_jax=False)


def generate_whole_run_workloads():
    for shape in (((10, 64, 64, 1), "relu", 1000), ((17, 24, 1), "tanh", 3000), ((64, 32, 10), "silu", 1797)):
        yield from generate_run_workloads(*build_mlp_task(*shape))


def generate_run_workloads(name, task):
    problem, rng = task.problem(1), np.random.default_rng(1)
    initial_weights = np.stack([problem.initial(rng) for _ in range(200)])
    network, arrays = problem.network, get_training_data(task)

    def prepare_ga(jax, torch):
        arguments = network, initial_weights, *arrays, 40
        return (
            jax.prepare_ga(*arguments, False)
            | jax.prepare_evosax_ga(*arguments)
            | torch.prepare_evotorch_ga(*arguments)
        )

    def prepare_ga_with_sharing(jax, torch):
        return jax.prepare_ga(network, initial_weights, *arrays, 40, True)

    def prepare_ga_sgd(jax, torch):
        return jax.prepare_ga(network, initial_weights[:40], *arrays, 15, True, 3e-4)

    def prepare_es(jax, torch):
        variants = jax.prepare_self_adaptive_es(network, initial_weights[0], *arrays, 15, 300, 25, 0.01)
        return variants | torch.prepare_self_adaptive_es(
            network, initial_weights[0], *arrays, [slice(None)], 15, 300, 25, 0.01, True
        )

    for label, algorithm, steps, prepare_peers in (
        ("a GA run, μ = 200", nb.GA(200), 40, prepare_ga),
        ("a GA run with sharing, μ = 200", nb.GA(200, niching=nb.Sharing(5)), 40, prepare_ga_with_sharing),
        (
            "a GA_SGD run with sharing, μ = 40",
            nb.GASGD(40, niching=nb.Sharing(5), optimizer=nb.SGD(3e-4)),
            15,
            prepare_ga_sgd,
        ),
        ("a (15 + 300)-ES run", nb.ES(sigma=0.01), 25, prepare_es),
    ):
        run_nichebench = bind_run(algorithm, task, steps)
        bind_run(algorithm, task, 1)()  # compile
        yield Workload(f"{label}, {steps} generations: {name}", run_nichebench, prepare_peers, tolerance=0.4, repeats=1)


def generate_thesis_workloads():
    """Yield the thesis's workloads that a change for other networks must not slow down."""
    yield from islice(generate_gradient_workloads(), 1)
    yield build_thesis_workload(nb.GASGD(200, niching=nb.Sharing(5)), 20)


# The keys are command-line arguments of run.py.
GROUPS = {
    "activations": generate_activation_workloads,
    "cnns": generate_cnn_workloads,
    "modules": generate_module_workloads,
    "whole_runs": generate_whole_run_workloads,
    "thesis": generate_thesis_workloads,
}
