"""Time torch modules on a CUDA device beside a plain torch loop, and print a Markdown table."""

import numpy as np
import torch
from timing import measure_min_time
from torch import nn

import nichebench as nb

BATCH_SIZE, EVALUATION_BATCH_SIZE, POPULATION_SIZE, REPEATS = 256, 1024, 16, 5


def build_cnn():
    first_block = nn.Conv2d(3, 64, 3, padding=1), nn.GroupNorm(8, 64), nn.ReLU(), nn.MaxPool2d(2)
    second_block = nn.Conv2d(64, 128, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*first_block, *second_block, nn.Flatten(), nn.Linear(128 * 64, 10))


def build_wide_mlp():
    return nn.Sequential(nn.Linear(784, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 10))


def build_small_mlp():
    return nn.Sequential(nn.Linear(12, 48), nn.Mish(), nn.Linear(48, 10))


MODULES = {
    "a CNN of 64 and 128 filters, 10,240 images of 3 x 32 x 32": (build_cnn, (10_240, 3, 32, 32)),
    "784-1024-1024-10, 20,480 samples": (build_wide_mlp, (20_480, 784)),
    "12-48-10, 4,096 samples": (build_small_mlp, (4096, 12)),
}


def measure_device_time(function):
    return measure_min_time(lambda: (function(), torch.cuda.synchronize()), REPEATS)[0]


def measure_speedups(build_module, shape, population_size):
    """Return nichebench's speedups over a torch loop: for one epoch per individual, and for evaluating the losses."""
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal(shape, np.float32), rng.integers(10, size=shape[0])
    problem = nb.Classification(x, y, module=build_module(), device="cuda").problem(1)
    population, ones = np.stack([problem.initial(rng) for _ in range(population_size)]), np.ones(population_size, int)
    modules = [problem.network.to_module(individual) for individual in population]
    optimizers = [torch.optim.Adam(module.parameters(), fused=True) for module in modules]
    x, y = torch.tensor(x, device="cuda"), torch.tensor(y, device="cuda")

    def train():
        for module, optimizer in zip(modules, optimizers, strict=True):
            for batch_indices in torch.randperm(len(x), device="cuda").split(BATCH_SIZE):
                optimizer.zero_grad()
                nn.functional.cross_entropy(module(x[batch_indices]), y[batch_indices]).backward()
                optimizer.step()

    @torch.no_grad()
    def compute_losses():
        batches = list(zip(x.split(EVALUATION_BATCH_SIZE), y.split(EVALUATION_BATCH_SIZE), strict=True))
        return [
            sum(nn.functional.cross_entropy(m(xs), ys) for xs, ys in batches).item() / len(batches) for m in modules
        ]

    np.testing.assert_allclose(problem.losses(population), compute_losses(), rtol=1e-3)
    evaluation_speedup = measure_device_time(compute_losses) / measure_device_time(lambda: problem.losses(population))
    training = nb.Training(True, 1e-3, BATCH_SIZE)
    training_speedup = measure_device_time(train) / measure_device_time(
        lambda: problem.train(population, ones, training, ones, None)
    )
    return training_speedup, evaluation_speedup


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    print(f"| module | an Adam epoch | the loss | an epoch of {POPULATION_SIZE} members | their losses |")
    print("|---|---|---|---|---|")
    for name, module in MODULES.items():
        cells = [
            f"{speedup:.1f}"
            for population_size in (1, POPULATION_SIZE)
            for speedup in measure_speedups(*module, population_size)
        ]
        print(f"| {name} | {' | '.join(cells)} |")
