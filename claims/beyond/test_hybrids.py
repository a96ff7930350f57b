"""Does sharing help the hybrids that the thesis cites? docs/results/hybrids.md lists what we assumed of each."""

import pytest

import nichebench as nb

from ..rules import negligible_mark
from ..sun2024.arms import SELECTED_FUNCTIONS, parametrize
from .tasks import build_digits_task

pytestmark = negligible_mark

READING = "Both sides have ten members and the same traversals, and sharing has the thesis's usual radius of 5."
on_every_task = parametrize("task", *(f"F{function}" for function in SELECTED_FUNCTIONS), "digits")


def mark_sharing_claim(hybrid):
    statement = f"Sharing lowers the training loss of {hybrid}"
    return pytest.mark.claim(statement, "Beyond", reading=READING, quick="F3", most_runs={"quick": 5, "paper": 20})


def check_sharing_helps(claim, task, hybrid):
    """`hybrid` makes the algorithm from a niching method and an optimiser."""
    if task == "digits":
        task, optimizer = build_digits_task(), nb.SGD(0.1)
        traversals = 5_000_000
    else:
        task, optimizer = nb.BBOB(int(task[1:])), nb.SGD()
        traversals = claim.setting("traversals", quick=15_000_000, paper=30_000_000)
    budget = nb.Budget(traversals=traversals)
    claim.lower(*(nb.Arm(hybrid(niching, optimizer), task, budget) for niching in (nb.Sharing(5), None)))


@mark_sharing_claim("David and Greental's GA-assisted backpropagation")
@on_every_task
def test_sharing_helps_assisted_backprop(claim, task):
    check_sharing_helps(claim, task, lambda niching, sgd: nb.AssistedBackprop(optimizer=sgd, niching=niching))


@mark_sharing_claim("Pawełczyk et al.'s genetically trained networks")
@on_every_task
def test_sharing_helps_genetic_training(claim, task):
    check_sharing_helps(claim, task, lambda niching, sgd: nb.GeneticallyTrained(optimizer=sgd, niching=niching))


@mark_sharing_claim("a GA with Yang et al.'s gradient-based SBX")
@on_every_task
def test_sharing_helps_gradient_sbx(claim, task):
    operators = {"selection": nb.Tournament(), "crossover": nb.GradientSBX(), "mutation": nb.Gaussian()}
    check_sharing_helps(claim, task, lambda niching, _: nb.GA(10, niching=niching, init="task", **operators))
