"""The workloads in JAX and evosax.

Each `prepare_*` function returns implementation variants by name, and the benchmark reports the fastest.
"""

import timeit
from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, random
from jax_networks import build_losses_by_layout, count_activations, unflatten_weights

MAX_ACTIVATION_COUNT = 2e7  # variants whose activations would be larger are not tried


def build_evaluator(network, loss, chunk_size):
    return lambda population, x, y: lax.map(
        lambda w: loss(unflatten_weights(network, w), x, y), population, batch_size=chunk_size
    )


def generate_evaluators(network, population_size, sample_count):
    for layout, loss in build_losses_by_layout(network).items():
        for chunk_size in dict.fromkeys((None, min(8, population_size), population_size)):
            if not chunk_size or chunk_size * sample_count * count_activations(network) < MAX_ACTIVATION_COUNT:
                yield f"{layout}, chunks of {chunk_size or 1}", jax.jit(build_evaluator(network, loss, chunk_size))


def prepare_evaluation(network, population, x, y):
    arrays = [jnp.asarray(array) for array in (population, x, y)]
    variants = generate_evaluators(network, len(population), len(x))
    return {f"JAX ({name})": lambda f=compiled: np.asarray(f(*arrays)) for name, compiled in variants}


def select_fastest(variants, *arguments):
    """Return the variant that is fastest on `arguments`. Whole runs are too long to time in every variant."""

    def measure_seconds(variant):
        return min(timeit.repeat(lambda: jax.block_until_ready(variant(*arguments)), number=1, repeat=3))

    return min(variants, key=measure_seconds)


def bind_fastest_evaluator(network, population_size, x, y):
    return partial(select_evaluator(network, population_size, x.shape, y.shape), x=x, y=y)


@cache
def select_evaluator(network, population_size, x_shape, y_shape):
    variants = [variant for _, variant in generate_evaluators(network, population_size, x_shape[0])]
    return select_fastest(variants, *map(jnp.ones, ((population_size, network.size), x_shape, y_shape)))


def apply_sgd_update(lr, layers, moments, gradient):
    return jax.tree.map(lambda w, g: w - lr * g, layers, gradient), moments


def apply_adam_update(lr, layers, moments, gradient):
    first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, moments[0], gradient)
    second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, moments[1], gradient)
    t = moments[2] + 1
    step_size, bias_correction = lr / (1 - 0.9**t), lax.rsqrt(1 - 0.999**t)
    layers = jax.tree.map(
        lambda w, m, v: w - step_size * m / (jnp.sqrt(v) * bias_correction + 1e-8), layers, first, second
    )
    return layers, (first, second, t)


def train(loss, update, batch_size, layers, orders, x, y):
    """Return `layers` after one epoch per row of `orders`, including the last partial batch."""
    full_batch_rows = len(x) // batch_size * batch_size

    def train_batch(state, data):
        return update(*state, jax.grad(loss)(state[0], *data)), None

    def train_epoch(state, order):
        if batch_size == len(x):
            return train_batch(state, (x, y))
        xs, ys = x[order], y[order]
        state = lax.scan(
            train_batch, state, [part[:full_batch_rows].reshape(-1, batch_size, *part.shape[1:]) for part in (xs, ys)]
        )[0]
        if full_batch_rows < len(x):
            return train_batch(state, (xs[full_batch_rows:], ys[full_batch_rows:]))
        return state, None

    zeros = jax.tree.map(jnp.zeros_like, layers)
    return lax.scan(train_epoch, (layers, (zeros, zeros, 0.0)), orders)[0][0]


def draw_permutations(rng, epochs, sample_count):
    """Return one permutation per epoch. On a CPU, NumPy shuffles many times faster than JAX."""
    return rng.permuted(np.tile(np.arange(sample_count, dtype=np.int32), (epochs, 1)), axis=1)


def prepare_training(network, weights, x, y, use_adam, lr, batch_size, epochs):
    x, y = jnp.asarray(x), jnp.asarray(y)
    layers = unflatten_weights(network, jnp.asarray(weights))
    variants = {}
    for layout, loss in build_losses_by_layout(network).items():
        compiled = jax.jit(
            partial(train, loss, partial(apply_adam_update if use_adam else apply_sgd_update, lr), batch_size)
        )
        score = jax.jit(loss)

        def run(compiled=compiled, score=score):
            orders = draw_permutations(np.random.default_rng(0), epochs, len(x) if batch_size < len(x) else 1)
            return float(score(compiled(layers, orders, x, y), x, y))

        variants[f"JAX scan ({layout})"] = run
    return variants


@jax.jit
def compute_shared_losses(population, losses, radius=5.0):
    """Return the losses after fitness sharing, with distances from a centered Gram matrix.

    This is the fastest method, but it is less precise than nichebench's.
    """
    centered = lax.optimization_barrier(population - population[0])  # fused, XLA takes up to twice as long
    gram = lax.optimization_barrier(centered @ centered.T)
    squared_norms = jnp.diagonal(gram)
    distances = jnp.sqrt(jnp.maximum(squared_norms[:, None] + squared_norms - 2 * gram, 0))
    return losses * jnp.maximum(1 - distances / radius, 0).sum(axis=1)


@jax.jit
def select_by_roulette(key, scores):
    elite = jnp.argsort(scores)[: int(0.4 * len(scores))]
    weights = 1 / scores[elite] - 1 / scores[elite[-1]] + 1e-30
    return random.choice(key, elite, scores.shape, p=weights / weights.sum())


def draw_random_mask(key, rows, columns):
    return jnp.unpackbits(random.bits(key, (rows, -(-columns // 8)), jnp.uint8), axis=1, count=columns) > 0


@partial(jax.jit, static_argnames="mutant_count")
def create_offspring(key, population, parents, mutant_count):
    """Apply uniform crossover to adjacent parents, and mutate the first `mutant_count` offspring.

    The offspring are in random order, so the mutated ones are a random sample.
    """
    first, second, keys = population[parents[::2]], population[parents[1::2]], random.split(key)
    swap = draw_random_mask(keys[0], *first.shape)
    offspring = jnp.concatenate([jnp.where(swap, second, first), jnp.where(swap, first, second)])
    return offspring.at[:mutant_count].add(
        random.uniform(keys[1], (mutant_count, first.shape[1]), minval=-0.1, maxval=0.1)
    )


@partial(jax.jit, static_argnames=("score", "separately"))
def select_survivors(current, offspring, score, separately):
    """Return the best of `current` and `offspring`. Both, and the result, are (individuals, losses) pairs."""
    size, merged = len(current[1]), [jnp.concatenate(pair) for pair in zip(current, offspring, strict=True)]
    scores = jnp.concatenate([score(*current), score(*offspring)]) if separately else score(*merged)
    survivor_indices = jnp.argsort(scores)[:size]
    is_current = survivor_indices[:, None] < size
    survivors = jnp.where(is_current, current[0][survivor_indices % size], offspring[0][survivor_indices % size])
    return survivors, merged[1][survivor_indices]


def prepare_ga(network, initial_weights, x, y, generations, sharing, lr=None):
    """Return a GA run from the population `initial_weights`; if `lr` is given, GA_SGD as the thesis ran it."""
    x, y = jnp.asarray(x), jnp.asarray(y)
    size = len(initial_weights)
    with_sgd = lr is not None
    evaluate = bind_fastest_evaluator(network, size, x, y)
    score = compute_shared_losses if sharing else lambda _, losses: losses

    def train_two_epochs_with(loss, weights, orders):
        layers = train(loss, partial(apply_sgd_update, lr), 64, unflatten_weights(network, weights), orders, x, y)
        return jnp.concatenate([part.ravel() for layer in layers for part in layer])

    if with_sgd:
        variants = [jax.jit(partial(train_two_epochs_with, loss)) for loss in build_losses_by_layout(network).values()]
        train_two_epochs = select_fastest(
            variants, initial_weights[0], draw_permutations(np.random.default_rng(0), 2, len(x))
        )
        evaluate_one = bind_fastest_evaluator(network, 1, x, y)

    def run(generations=generations):
        rng, population = np.random.default_rng(1), jnp.asarray(initial_weights)
        losses = evaluate(population)
        for selection_key, crossover_key in random.split(random.key(1), (generations, 2)):
            parents = select_by_roulette(selection_key, score(population, losses))
            if with_sgd:
                population, losses = np.array(population), np.array(losses)
                for index in np.asarray(parents):
                    population[index] = train_two_epochs(population[index], draw_permutations(rng, 2, len(x)))
                for index in np.unique(parents):
                    losses[index] = evaluate_one(population[index, None])[0]
                population = jnp.asarray(population)
            offspring = create_offspring(crossover_key, population, parents, 0 if with_sgd else round(0.04 * size))
            population, losses = select_survivors(
                (population, losses), (offspring, evaluate(offspring)), score, with_sgd
            )
        return float(losses.min())

    run(generations=1)  # compile
    return {"JAX": run}


def prepare_self_adaptive_es(network, initial_weights, x, y, parent_count, offspring_count, generations, sigma):
    """Return a run of the thesis's plus strategy from the single point `initial_weights`."""
    evaluate = bind_fastest_evaluator(network, offspring_count, jnp.asarray(x), jnp.asarray(y))

    @jax.jit
    def run_generation(state, key):
        (population, sigmas, _), keys = state, random.split(key, 5)
        first = random.randint(keys[0], (offspring_count,), 0, parent_count)
        second = (first + random.randint(keys[1], (offspring_count,), 1, parent_count)) % parent_count
        offspring_sigmas = (
            (sigmas[first] + sigmas[second])
            / 2
            * jnp.exp(random.normal(keys[2], first.shape) / len(initial_weights) ** 0.5)
        )
        offspring = jnp.where(
            draw_random_mask(keys[3], offspring_count, len(initial_weights)), population[first], population[second]
        )
        offspring += offspring_sigmas[:, None] * random.normal(keys[4], offspring.shape)
        pool = [
            jnp.concatenate(pair)
            for pair in zip(state, (offspring, offspring_sigmas, evaluate(offspring)), strict=True)
        ]
        return [part[jnp.argsort(pool[2])[:parent_count]] for part in pool]

    def run(generations=generations):
        population = jnp.tile(initial_weights, (parent_count, 1))
        state = [population, jnp.full(parent_count, sigma, jnp.float32), evaluate(population)]
        for key in random.split(random.key(1), generations):
            state = run_generation(state, key)
        return float(state[2].min())

    run(generations=1)  # compile
    return {"JAX": run}


def prepare_evosax_ga(network, initial_weights, x, y, generations):
    """Return a run of evosax's closest algorithm with equal evaluations.

    Its loss is not comparable, so it returns None.
    """
    from evosax.algorithms import SimpleGA

    evaluate = bind_fastest_evaluator(network, len(initial_weights), jnp.asarray(x), jnp.asarray(y))
    strategy = SimpleGA(len(initial_weights), initial_weights[0], std_schedule=lambda _: 0.01)
    settings = strategy.default_params.replace(crossover_rate=0.5)

    @jax.jit
    def run_generation(state, key):
        population, state = strategy.ask(key, state, settings)
        return strategy.tell(key, population, evaluate(population), state, settings)[0]

    def run(generations=generations):
        state = strategy.init(random.key(0), jnp.asarray(initial_weights), evaluate(initial_weights), settings)
        for key in random.split(random.key(1), generations):
            state = run_generation(state, key)
        jax.block_until_ready(state)

    run(generations=2)  # compile
    return {"evosax": run}


def prepare_sep_cma(network, initial_weights, x, y, batches, generations):
    """Return a run of evosax's sep-CMA-ES with μ = 5 and λ = 25 on the MNIST network."""
    from evosax.algorithms import Sep_CMA_ES

    initial_weights, x, y = map(jnp.asarray, (initial_weights, x, y))
    strategy = Sep_CMA_ES(25, initial_weights)
    strategy.elite_ratio = 0.2
    settings = strategy.default_params.replace(std_init=0.01)

    def compute_loss(xs, ys, weights):
        for layer_index, (weight, bias) in enumerate(unflatten_weights(network, weights)):
            xs = xs @ weight.T + bias
            xs = jax.nn.softmax(xs) if layer_index == 2 else xs
        return -(jax.nn.log_softmax(xs) * ys).sum(axis=1).mean()

    @jax.jit
    def run_generation(state, key, rows):
        population, state = strategy.ask(key, state, settings)
        losses = lax.map(partial(compute_loss, x[rows], y[rows]), population)
        return strategy.tell(key, population, losses, state, settings)[0], losses.min()

    def run():
        state, rows = strategy.init(random.key(0), initial_weights, settings), np.repeat(batches, generations, axis=0)
        for key, batch in zip(random.split(random.key(1), len(rows)), rows, strict=True):
            state, best_loss = run_generation(state, key, batch)
        return float(best_loss)

    return {"evosax": run}
