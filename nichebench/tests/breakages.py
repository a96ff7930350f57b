"""A pytest plugin that breaks the library in the way that BREAKAGE names. Only test_breakages.py loads it."""

import os

import numpy as np

import nichebench as nb
from nichebench.execution.worker_pool import WorkerPool
from nichebench.lab.algorithms.budget_counter import BudgetCounter
from nichebench.lab.niching.neighbor_index import NeighborIndex
from nichebench.lab.tasks import bbob
from nichebench.lab.tasks.network import NetworkProblem
from nichebench.stats.hypothesis import Region


def set_niche_counts_to_one():
    nb.Sharing.counts = lambda self, population, losses: np.ones(len(losses))


def multiply_shared_fitness():
    nb.Niching._apply_counts = lambda self, losses, counts: losses / counts


def reverse_peak_order():
    original = NeighborIndex.__init__
    NeighborIndex.__init__ = lambda self, population, losses, radius: original(
        self, population, -np.array(losses), radius
    )


def cross_layers_by_parameter():
    original = nb.MLP.get_unit_indices
    nb.MLP.get_unit_indices = lambda self, kind: original(self, "param" if kind == "layer" else kind)


def skip_training():
    NetworkProblem.train = lambda self, population, *settings: (self.losses(population), None)


def reuse_training_set_as_test_set():
    bbob._generate_held_out_set = lambda function, samples, stream, index: bbob._generate_training_set(
        function, samples, 1
    )


def consume_budget_twice():
    original = BudgetCounter.consume
    BudgetCounter.consume = lambda self, by_sample, by_batch: original(self, 2 * by_sample, 2 * by_batch)


def reverse_claim_direction():
    original = Region.limits.fget
    Region.limits = property(lambda self: [limit._replace(is_upper=not limit.is_upper) for limit in original(self)])


def change_nothing():
    pass


def pytest_configure():
    WorkerPool.get_executor = lambda self, arm: None  # other processes would have the unpatched library
    globals()[os.environ["BREAKAGE"]]()
