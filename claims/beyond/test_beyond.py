"""Each statement and its settings were fixed before its first run."""

import pytest

import nichebench as nb

from ..rules import negligible_mark
from ..sun2024.arms import limit_to_one_quick_look, parametrize, parametrize_functions
from .tasks import build_digits_task

pytestmark = [negligible_mark, limit_to_one_quick_look()]

SOURCE = "Beyond"


def build_niched_and_plain_arms(thesis, function, algorithm, niching):
    if algorithm == "GA":
        return thesis.build_ga(function, niching, generations=400), thesis.build_ga(function, generations=400)
    return thesis.build_ga_sgd(function, niching), thesis.build_ga_sgd(function)


@pytest.mark.claim("Clearing lowers the loss of the GA and of GA_SGD", SOURCE, quick="F13-GA_SGD")
@parametrize("algorithm", "GA", "GA_SGD")
@parametrize_functions(3, 13)
def test_clearing_helps(claim, thesis, function, algorithm):
    claim.lower(*build_niched_and_plain_arms(thesis, function, algorithm, "clearing"))


@pytest.mark.claim("Deterministic crowding lowers the loss of the GA and of GA_SGD", SOURCE, quick="F13-GA_SGD")
@parametrize("algorithm", "GA", "GA_SGD")
@parametrize_functions(3, 13)
def test_crowding_helps(claim, thesis, function, algorithm):
    claim.lower(*build_niched_and_plain_arms(thesis, function, algorithm, "crowding"))


@pytest.mark.claim("The GA's mutation helps GA_SGD with sharing", SOURCE, quick="F3")
@parametrize_functions(3, 13)
def test_mutation_helps_ga_sgd(claim, thesis, function):
    claim.lower(thesis.build_ga_sgd(function, "sharing", mutation_rate=0.04), thesis.build_ga_sgd(function, "sharing"))


@pytest.mark.claim("Sharing helps GA_SGD on a small CNN", SOURCE, quick="")
def test_sharing_helps_cnn(claim):
    task, budget = build_digits_task(), nb.Budget(steps=30)

    def build_arm(name, niching):
        algorithm = nb.GASGD(50, niching=niching, epochs=1, optimizer=nb.SGD(0.1), init="task")
        return nb.Arm(algorithm, task, budget, name=name, version=1)

    claim.lower(build_arm("GA_SGD + sharing", nb.Sharing(5)), build_arm("GA_SGD", None))
