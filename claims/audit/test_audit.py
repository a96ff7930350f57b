"""Each statement is the thesis's own, with one detail of its experiment changed."""

import pytest

from ..rules import negligible_mark
from ..sun2024.arms import (
    GA_SGD_MARGIN,
    MARGIN,
    NICHINGS,
    POOLS,
    SELECTED_FUNCTIONS,
    TESTED_FUNCTIONS,
    limit_to_one_quick_look,
    parametrize,
    parametrize_functions,
)

pytestmark = negligible_mark

AS_WRITTEN = (
    "Each drawn copy trains for two epochs by itself, as in Algorithm 2. The thesis's code trains the member in place."
)
EPOCHS = parametrize("epochs", 50_000, 59_689)


@pytest.mark.claim(
    "Sharing helps GA_SGD as written, except on F7 and F16",
    "Audit, Sun 2024, Figs. 13 and 14",
    audits="test_sharing_helps_ga_sgd",
    reading=AS_WRITTEN,
    quick="F7",
)
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_sharing_helps_ga_sgd_as_written(claim, thesis, function):
    sharing, plain = (thesis.build_ga_sgd(function, niching, in_place=False) for niching in ("sharing", "plain"))
    if function in (7, 16):
        claim.equivalent(sharing, plain, margin=GA_SGD_MARGIN)
    else:
        claim.lower(sharing, plain)


@pytest.mark.claim(
    "GA_SGD with sharing, as written, ends very close to SGD",
    "Audit, Sun 2024, §4.3",
    audits="test_ga_sgd_sharing_nears_sgd",
    reading=AS_WRITTEN,
    quick="F7",
)
@parametrize_functions(*TESTED_FUNCTIONS)
def test_ga_sgd_nears_sgd_as_written(claim, thesis, function):
    claim.equivalent(
        thesis.build_ga_sgd(function, "sharing", in_place=False), thesis.build_sgd(function), margin=MARGIN
    )


@pytest.mark.claim(
    "GA_SGD's 200 parallel epochs, as written, beat 200 epochs of SGD",
    "Audit, Sun 2024, §4.2.1",
    audits="test_ga_sgd_beats_sgd_per_epoch",
    reading=f"{AS_WRITTEN} That gives a member far more than 200 epochs.",
    quick="F3",
)
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_ga_sgd_beats_sgd_per_epoch_as_written(claim, thesis, function):
    claim.lower(thesis.build_ga_sgd(function, in_place=False), thesis.build_sgd_matching_parallel_epochs(function))


@pytest.mark.claim(
    "In the plain GA as written, no crossover often beats layer crossover",
    "Audit, Sun 2024, Fig. 11",
    audits="test_no_crossover_beats_layer_in_plain_ga",
    reading="A mutation changes one copy, as in the text, not the drawn member. Often is on four of the six.",
    holds_with=4,
    quick="",
)
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_no_crossover_beats_layer_as_written(claim, thesis, function):
    claim.lower(thesis.build_ga(function, "plain", None, in_place=False), thesis.build_ga(function, "plain", "layer"))


@pytest.mark.claim(
    "Layer crossover raises the loss more with niching than without",
    "Audit, Sun 2024, Fig. 9",
    audits="test_layer_crossover_hurts_niching_more",
    reading="An interaction: the rise from parameter to layer crossover, seed by seed, is larger with niching.",
    most_runs=5,
    quick="F3-*",
)
@parametrize("niching", *NICHINGS)
@parametrize_functions(*SELECTED_FUNCTIONS)
def test_layer_crossover_interacts_with_niching(claim, thesis, function, niching):
    niched, plain = (
        thesis.build_ga(function, ga, "layer") - thesis.build_ga(function, ga, "param") for ga in (niching, "plain")
    )
    claim.higher(niched, plain)


@pytest.mark.claim(
    "By test method 1 with the training set's scaler, GA_SGD with sharing beats SGD",
    "Audit, Sun 2024, Tables 3 to 5",
    audits="test_ga_sgd_sharing_wins_test_method_1",
    reading="The thesis's code standardises each test set by itself, which shifts the network's inputs.",
    most_runs=POOLS,
    quick="F3-50000 F13-50000",
)
@EPOCHS
@parametrize_functions(*TESTED_FUNCTIONS)
def test_method_1_win_with_training_scaler(claim, thesis, function, epochs):
    measure = thesis.build_test_loss(1)
    claim.lower(thesis.build_ga_sgd(function, "sharing", measure), thesis.build_sgd(function, measure, epochs=epochs))


@pytest.mark.claim(
    "With each pool's network picked on a validation set, GA_SGD with sharing beats SGD",
    "Audit, Sun 2024, Tables 3 to 5",
    audits="test_ga_sgd_sharing_wins_test_method_1",
    reading="Method 1 picks on the test set, where GA_SGD has 200 times as many networks. We use the training scaler.",
    most_runs=POOLS,
    quick="F3-50000 F13-50000",
)
@EPOCHS
@parametrize_functions(*TESTED_FUNCTIONS)
def test_method_1_win_with_validation_set(claim, thesis, function, epochs):
    measure = thesis.build_test_loss(1, validation=True)
    claim.lower(thesis.build_ga_sgd(function, "sharing", measure), thesis.build_sgd(function, measure, epochs=epochs))


@pytest.mark.claim(
    "GA_SGD beats Adam at Adam's default rate, except on F1 and F13",
    "Audit, Sun 2024, Fig. 12",
    audits="test_ga_sgd_beats_adam",
    reading="The thesis runs Adam at SGD's rate of 1e-5. Its default is 1e-3.",
    quick="F3",
)
@limit_to_one_quick_look()
@parametrize_functions(3, 7, 16, 22)
def test_ga_sgd_beats_tuned_adam(claim, thesis, function):
    claim.lower(thesis.build_ga_sgd(function), thesis.build_adam(function, lr=1e-3))
