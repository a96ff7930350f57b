"""The workloads in torch and EvoTorch. Each `prepare_*` function returns implementation variants by name."""

import math
from functools import partial
from itertools import pairwise

import torch
from torch.nn import functional

torch.set_num_threads(1)
MAX_ACTIVATION_COUNT = 2.5e7
ACTIVATIONS = {
    "linear": lambda h: h,
    "relu": torch.relu_,
    "softmax": partial(torch.softmax, dim=1),
    "tanh": torch.tanh_,
    "silu": partial(functional.silu, inplace=True),
}


def compute_outputs(sizes, activations, individuals, x):
    """Return outputs of shape (n, outputs, m) for `individuals` (n, parameters) and `x` (m, inputs)."""
    offset, h = 0, x.T.expand(len(individuals), -1, -1)
    for (inputs, units), activation in zip(pairwise(sizes), [*activations, "linear"], strict=True):
        bias_start = offset + units * inputs
        weight, bias = (
            individuals[:, offset:bias_start].view(-1, units, inputs),
            individuals[:, bias_start : bias_start + units, None],
        )
        h = torch.baddbmm(bias, weight, h) if len(individuals) > 1 else torch.addmm(bias[0], weight[0], h[0])[None]
        h = ACTIVATIONS[activation](h)
        offset = bias_start + units
    return h


@torch.inference_mode()
def compute_losses(network, chunk_size, population, x, y):
    """Return each individual's loss: cross-entropy if `y` is 2-D, otherwise MSE."""
    chunk_outputs = (
        compute_outputs(network.sizes, network.activations, individuals, x)
        for individuals in population.split(chunk_size)
    )
    if y.ndim == 2:
        return torch.cat([-(out.log_softmax(1) * y.T).sum(1).mean(1) for out in chunk_outputs])
    return torch.cat([(out[:, 0] - y).square_().mean(1) for out in chunk_outputs])


def prepare_evaluation(network, population, x, y):
    arrays = [torch.tensor(array) for array in (population, x, y)]
    chunk_sizes = [
        chunk_size
        for chunk_size in (1, 8, 64, 512)
        if chunk_size * len(x) * sum(network.sizes) < MAX_ACTIVATION_COUNT or chunk_size == 1
    ]
    return {
        f"torch (chunks of {chunk_size})": partial(compute_losses, network, chunk_size, *arrays)
        for chunk_size in chunk_sizes
    }


def select_criterion(y):
    """Return the loss function and its targets: cross-entropy if `y` is 2-D, otherwise MSE."""
    if y.ndim == 2:
        return functional.cross_entropy, torch.tensor(y.argmax(axis=1))
    return functional.mse_loss, torch.tensor(y[:, None])


def prepare_module_loop(network, population, x, y):
    """Return the usual implementation of the thesis's workload, which loads each individual into a module."""
    module, (loss_function, y) = network.to_module(population[0]), select_criterion(y)
    population, x = map(torch.tensor, (population, x))

    @torch.no_grad()
    def compute_loss(weights):
        torch.nn.utils.vector_to_parameters(weights, module.parameters())
        return loss_function(module(x), y).item()

    return {"torch loop": lambda: [compute_loss(weights) for weights in population]}


def prepare_evotorch_evaluation(network, population, x, y):
    from evotorch import SolutionBatch
    from evotorch.neuroevolution import NEProblem

    x, y, module = torch.tensor(x), torch.tensor(y[:, None]), network.to_module(population[0])
    problem = NEProblem("min", module, lambda net: functional.mse_loss(net(x), y))
    batch = SolutionBatch(problem, len(population))
    batch.set_values(torch.tensor(population))

    @torch.no_grad()
    def run():
        problem.evaluate(batch)
        return batch.evals[:, 0].numpy()

    return {"EvoTorch": run}


def prepare_evotorch_ga(network, initial_weights, x, y, generations):
    """Return a run of EvoTorch's closest algorithm with equal evaluations.

    Its loss is not comparable, so it returns None.
    """
    from evotorch import Problem
    from evotorch.algorithms import GeneticAlgorithm
    from evotorch.operators import OnePointCrossOver

    x, y = map(torch.tensor, (x, y))

    def evaluate(population):
        return compute_losses(network, 1, population.as_subclass(torch.Tensor), x, y).clone()

    def run():
        problem = Problem("min", evaluate, solution_length=network.size, initial_bounds=(-1, 1), vectorized=True)
        operators = [OnePointCrossOver(problem, tournament_size=2)]
        GeneticAlgorithm(problem, operators=operators, popsize=len(initial_weights), re_evaluate=False).run(generations)

    return {"EvoTorch": run}


def prepare_training(network, weights, x, y, use_adam, lr, batch_size, epochs):
    x, (loss_function, y) = torch.tensor(x), select_criterion(y)

    def run():
        module = network.to_module(weights).train()
        optimizer = (torch.optim.Adam if use_adam else torch.optim.SGD)(module.parameters(), lr=lr, fused=True)
        for _ in range(epochs):
            order = torch.randperm(len(x)) if batch_size < len(x) else slice(None)
            for xs, ys in zip(x[order].split(batch_size), y[order].split(batch_size), strict=True):
                optimizer.zero_grad()
                loss_function(module(xs), ys).backward()
                optimizer.step()
        with torch.no_grad():
            return loss_function(module.eval()(x), y).item()

    return {"torch": run}


def prepare_self_adaptive_es(
    network, initial_weights, x, y, batches, parent_count, offspring_count, generations, sigma, plus
):
    """Return a run of both papers' ES, with `generations` generations per batch."""
    initial_weights, x, y = map(torch.tensor, (initial_weights, x, y))

    def run():
        torch.manual_seed(1)
        population, sigmas = initial_weights.repeat(parent_count, 1), torch.full((parent_count,), sigma)
        for rows in batches:
            evaluate = partial(compute_losses, network, 1, x=x[rows], y=y[rows])
            scores = evaluate(population) if plus else None
            for _ in range(generations):
                first = torch.randint(parent_count, (offspring_count,))
                second = (first + torch.randint(1, parent_count, (offspring_count,))) % parent_count
                offspring_sigmas = (
                    (sigmas[first] + sigmas[second])
                    / 2
                    * (torch.randn(offspring_count) / math.sqrt(len(initial_weights))).exp()
                )
                offspring = torch.where(
                    torch.rand(offspring_count, len(initial_weights)) < 0.5, population[first], population[second]
                )
                offspring.addcmul_(torch.randn_like(offspring), offspring_sigmas[:, None])
                pool = [offspring, offspring_sigmas, evaluate(offspring)]
                if plus:
                    pool = [torch.cat(pair) for pair in zip((population, sigmas, scores), pool, strict=True)]
                survivor_indices = pool[2].argsort()[:parent_count]
                population, sigmas, scores = (part[survivor_indices] for part in pool)
        return scores.min().item()

    return {"torch loop": run}


def prepare_one_plus_one_es(network, initial_weights, x, y, batches, evaluations):
    initial_weights, x, y = map(torch.tensor, (initial_weights[None], x, y))

    def run():
        torch.manual_seed(1)
        parent, sigma = initial_weights, 0.01
        for rows in batches:
            evaluate = partial(compute_losses, network, 1, x=x[rows], y=y[rows])
            score = evaluate(parent)
            for _ in range(evaluations - 1):
                candidate = torch.add(parent, torch.randn_like(parent), alpha=sigma)
                if (loss := evaluate(candidate)) <= score:
                    parent, score, sigma = candidate, loss, sigma * 1.5
                else:
                    sigma *= 1.5**-0.25
        return score.item()

    return {"torch loop": run}
