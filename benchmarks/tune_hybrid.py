"""Tune a niching hybrid and a single gradient run with equal effort, on pilot seeds.

    python benchmarks/tune_hybrid.py [round ...]

In each round and for each function, both arms try equally many settings on two seeds, then their best four on
four more. The score is the median loss on the validation set, which the claim's test sets never touch. Rounds 1
and 2 keep the rate constant. Round 3 gives each arm's best setting schedules, and test_scheduled.py takes its best.
It all takes about 40 minutes on two cores.
"""

import sys
from dataclasses import replace
from itertools import product

import numpy as np

import nichebench as nb

BUDGET = nb.Budget(traversals=100_000_000)
FUNCTIONS = (1, 3, 7, 13, 16, 22)


def build_hybrid_grid(shapes, optimizers, nichings):
    return [
        nb.GASGD(population, epochs=epochs, optimizer=optimizer, niching=niching, init="task")
        for (population, epochs), optimizer, niching in product(shapes, optimizers, nichings)
    ]


ROUNDS = {
    "1": (
        [
            *(nb.Adam(lr, batch) for lr, batch in product((1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2), (64, 256, 1024))),
            *(nb.SGD(lr) for lr in (3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3)),
        ],
        build_hybrid_grid(
            ((2, 50), (4, 5), (10, 10)), map(nb.Adam, (3e-4, 1e-3, 3e-3, 1e-2)), (nb.Sharing(5), nb.Crowding())
        ),
    ),
    # The first round favoured SGD on three functions, batches of 256, and the hybrid's largest population.
    "2": (
        [
            *(nb.SGD(lr) for lr in (2e-5, 5e-5, 2e-4)),
            *(nb.SGD(lr, 256) for lr in (3e-5, 1e-4, 3e-4)),
            *(nb.Adam(lr, batch) for lr, batch in product((2e-3, 6e-3, 2e-2), (128, 512))),
        ],
        build_hybrid_grid(
            ((6, 25), (16, 4)),
            (nb.SGD(3e-5), nb.SGD(1e-4), nb.Adam(5e-3, 128)),
            (nb.Sharing(1), nb.Clearing(5, capacity=3)),
        ),
    ),
}


def build_hybrid(population, epochs, optimizer, niching):
    return build_hybrid_grid([(population, epochs)], [optimizer], [niching])[0]


BEST_SETTINGS = {
    1: (nb.Adam(3e-3), build_hybrid(4, 5, nb.Adam(1e-2), nb.Crowding())),
    3: (nb.SGD(3e-4, 256), build_hybrid(2, 50, nb.Adam(1e-3), nb.Sharing(5))),
    7: (nb.Adam(3e-2, 256), build_hybrid(10, 10, nb.Adam(3e-3), nb.Sharing(5))),
    13: (nb.SGD(3e-5), build_hybrid(6, 25, nb.SGD(3e-5), nb.Clearing(5, capacity=3))),
    16: (nb.SGD(1e-4), build_hybrid(10, 10, nb.Adam(1e-2), nb.Sharing(5))),
    22: (nb.Adam(2e-2, 128), build_hybrid(2, 50, nb.Adam(1e-2), nb.Sharing(5))),
}


def build_schedule_variants(optimizer):
    cosine = [optimizer, replace(optimizer, lr=3 * optimizer.lr), nb.Adam(5e-3), nb.Adam(2e-2), nb.Adam(5e-2, 256)]
    step_decay = replace(optimizer, schedule=nb.StepDecay())
    return [optimizer, step_decay, *(replace(setting, schedule=nb.CosineDecay()) for setting in cosine)]


def get_candidates(round_name, function):
    """Return the gradient arm's candidates and the hybrid arm's, for one round and BBOB function."""
    if round_name in ROUNDS:
        return ROUNDS[round_name]
    gradient, niching_hybrid = BEST_SETTINGS[function]
    return build_schedule_variants(gradient), [
        replace(niching_hybrid, optimizer=variant) for variant in build_schedule_variants(niching_hybrid.optimizer)
    ]


def compute_validation_loss(run):
    return run.task.create_validation_set(run.seed).losses(run.best[None])[0]


def evaluate_candidates(candidates, task, seed, runs):
    candidates_by_name = {repr(candidate): candidate for candidate in candidates}
    frame = nb.compare(
        candidates_by_name,
        task,
        BUDGET,
        runs=runs,
        seed=seed,
        measure=compute_validation_loss,
        higher_is_better=False,
        progress=False,
    ).frame
    return {candidate: frame.value[frame.algorithm == name].tolist() for name, candidate in candidates_by_name.items()}


def rank_finalists(candidates, task):
    """Return (median validation loss, candidate) for the best four `candidates`, in ascending order of loss."""
    screening_losses = evaluate_candidates(candidates, task, seed=10_000, runs=2)
    finalists = sorted(screening_losses, key=lambda candidate: np.median(screening_losses[candidate]))[:4]
    final_losses = evaluate_candidates(finalists, task, seed=10_002, runs=4)
    return sorted(
        ((np.median(screening_losses[c] + final_losses[c]), c) for c in finalists), key=lambda entry: entry[0]
    )


if __name__ == "__main__":
    for name, function in product(sys.argv[1:] or "123", FUNCTIONS):
        gradient, niching_hybrid = get_candidates(name, function)
        assert len(gradient) == len(niching_hybrid)
        for candidates in (gradient, niching_hybrid):
            for rank, (loss, candidate) in enumerate(rank_finalists(candidates, nb.BBOB(function)), 1):
                print(f"F{function}  {rank}  {loss:.5g}  {candidate}", flush=True)
