"""Measure the regression gate's failure rate on simulated arms and on real training code.

It prints the tables of docs/suite/trust.md.

pip install -e ".[benchmark]" && python benchmarks/gate.py
"""

from functools import partial

import numpy as np
import torch
from sklearn import datasets, ensemble, model_selection
from torch import nn

from nichebench.stats.regression_test import BASELINE_RUN_COUNT
from nichebench.tests.regression.gate_simulation import (
    SCORE_TRANSFORMS,
    collapse_scores,
    estimate_gate_rates,
    run_gate,
    shift_scores,
    widen_scores,
)

TRIAL_COUNT, BASELINE_COUNT = 300, 10
SEED_MODES = {"new seeds": None, "the same seeds": 0.95}  # the correlation with the baseline
DIGITS = datasets.load_digits(return_X_y=True)
CANCER = datasets.load_breast_cancer(return_X_y=True)


def train_forest(seed, edit):
    """Train scikit-learn's extra trees on the digits with `edit` applied, and return the test accuracy."""
    x, y = DIGITS
    x, x_test, y, y_test = model_selection.train_test_split(x, y, random_state=seed)
    settings = {"n_estimators": 20, "random_state": seed}
    match edit:
        case "test rows leak into training":
            x, y = np.vstack([x, x_test[:150]]), np.concatenate([y, y_test[:150]])
        case "a tenth of the labels are shifted":
            y = np.concatenate([np.roll(y[:135], 1), y[135:]])
        case "a row of pixels is dropped":
            x, x_test = (np.delete(inputs, np.s_[24:32], axis=1) for inputs in (x, x_test))
        case "half the trees":
            settings["n_estimators"] = 10
        case "a limit on depth":
            settings["max_depth"] = 7
        case "single precision":
            x, x_test = x.astype("f4"), x_test.astype("f4")
        case "pixels rescaled":
            x, x_test = x / 16, x_test / 16
        case "columns reversed":
            x, x_test = x[:, ::-1], x_test[:, ::-1]
        case "another stream for the model":
            settings["random_state"] = seed + 10**6
        case "blank pixels dropped":
            x, x_test = (np.delete(inputs, [0, 32, 39], axis=1) for inputs in (x, x_test))
    return ensemble.ExtraTreesClassifier(**settings).fit(x, y).score(x_test, y_test)


def train_network(seed, edit):
    """Train a torch MLP on the breast cancer data with `edit` applied, and return the negated test loss."""
    x, x_test, y, y_test = map(torch.tensor, model_selection.train_test_split(*CANCER, random_state=seed))
    scaling_inputs = x_test[:10] if edit == "test inputs scaled by ten of their own" else x
    x, x_test = (x - x.mean(0)) / x.std(0), (x_test - scaling_inputs.mean(0)) / scaling_inputs.std(0)
    if edit == "the label leaks into a training feature":
        x[:, 0] = 4 * y - 2
    if edit == "ten features are dropped":
        x[:, 20:] = x_test[:, 20:] = 0
    torch.manual_seed(seed)
    if edit == "one more random draw":
        torch.rand(1)
    dtype = torch.float64 if edit == "double precision" else torch.float32
    model = nn.Sequential(nn.Linear(30, 16), nn.ReLU(), nn.Linear(16, 2)).to(dtype)
    x, x_test = x.to(dtype), x_test.to(dtype)
    learning_rate = 0.01 if edit == "a tenth of the rate" else 0.1
    optimizer = torch.optim.SGD(
        model.parameters(), lr=learning_rate, foreach=edit == "the optimiser's other implementation"
    )
    for _ in range(5):
        batches = torch.randperm(len(x)).split(32)
        for batch_indices in reversed(batches) if edit == "batches in reverse" else batches:
            if edit != "gradients are never cleared":
                optimizer.zero_grad()
            logits = model(x[batch_indices])
            if edit == "the loss written out":
                nn.functional.nll_loss(logits.log_softmax(1), y[batch_indices]).backward()
            else:
                nn.functional.cross_entropy(logits, y[batch_indices]).backward()
            optimizer.step()
    return -nn.functional.cross_entropy(model(x_test), y_test).item()


EDITS = {
    ("forest", train_forest): {
        "fault": (
            "test rows leak into training",
            "a tenth of the labels are shifted",
            "a row of pixels is dropped",
            "half the trees",
            "a limit on depth",
        ),
        "refactoring": (
            "single precision",
            "pixels rescaled",
            "columns reversed",
            "another stream for the model",
            "blank pixels dropped",
        ),
    },
    ("network", train_network): {
        "fault": (
            "the label leaks into a training feature",
            "a tenth of the rate",
            "ten features are dropped",
            "gradients are never cleared",
            "test inputs scaled by ten of their own",
        ),
        "refactoring": (
            "double precision",
            "the loss written out",
            "the optimiser's other implementation",
            "one more random draw",
            "batches in reverse",
        ),
    },
}


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_false_alarm_rates(trial_count=TRIAL_COUNT):
    for scores in SCORE_TRANSFORMS:
        rates = [
            estimate_gate_rates(trial_count, arm_count=3, scores=scores, **settings)["failed"]
            for settings in ({}, {"higher_is_better": None}, {"correlation": 0.5})
        ]
        print_row(scores, *(f"{rate:.1%}" for rate in rates))


def print_detection_rates(trial_count=TRIAL_COUNT // 3):
    for name, fault, higher_is_better in [
        ("worse by half a standard deviation", shift_scores(0.5), False),
        ("worse by one", shift_scores(1), False),
        ("worse by two", shift_scores(2), False),
        ("the last 4 seeds are 50 times worse", collapse_scores, False),
        ("four times the spread, no direction", widen_scores, None),
    ]:
        settings = {"fault": fault, "higher_is_better": higher_is_better}
        rates = [
            estimate_gate_rates(trial_count, arm_count=arm_count, correlation=correlation, **settings)["detected"]
            for correlation in SEED_MODES.values()
            for arm_count in (1, 10)
        ]
        print_row(name, *(f"{rate:.0%}" for rate in rates))


def print_training_results():
    """Print how many baselines fail the gate after each edit of the training code.

    Each baseline has distinct seeds. A comparison on new seeds uses those of the adjacent baseline.
    """
    torch.set_num_threads(1)
    for (model_name, train), edits_by_kind in EDITS.items():
        baseline_scores = collect_scores(partial(train, edit=None))
        for kind, edit in ((kind, edit) for kind, edits in edits_by_kind.items() for edit in edits):
            edited_scores = collect_scores(partial(train, edit=edit))
            modes = (
                (edited_scores, True, True),
                (np.roll(edited_scores, 1, axis=0), False, True),
                (edited_scores, True, None),
            )
            failure_counts = [
                sum(
                    run_gate([baseline], [candidate], same_seeds=same_seeds, higher_is_better=higher_is_better).failed
                    for baseline, candidate in zip(baseline_scores, candidate_scores, strict=True)
                )
                for candidate_scores, same_seeds, higher_is_better in modes
            ]
            print_row(
                model_name,
                kind,
                edit,
                f"{(edited_scores.mean() - baseline_scores.mean()) / baseline_scores.std():+.2f}",
                *failure_counts,
            )


def collect_scores(train):
    """Return `train(seed)` for consecutive seeds, with one row per baseline."""
    return np.reshape(
        [train(seed) for seed in range(BASELINE_COUNT * BASELINE_RUN_COUNT)], (BASELINE_COUNT, BASELINE_RUN_COUNT)
    )


if __name__ == "__main__":
    print_training_results()
    print_false_alarm_rates()
    print_detection_rates()
