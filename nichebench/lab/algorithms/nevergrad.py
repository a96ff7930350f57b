"""An adapter for any optimizer of the Nevergrad package, by name."""

import contextlib
import difflib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import validation
from .ask_tell import AskTell
from .objective import Objective

MAX_LOSS = 1e20  # Nevergrad warns about much larger losses, and clips them
MIN_INIT_SAMPLE_COUNT = 16  # to estimate the mean and the standard deviation of a task's initialization
_GLOBAL_RANDOM_STATE_LOCK = threading.RLock()


@dataclass
class Nevergrad(AskTell):
    """An optimizer of the Nevergrad package, with its default settings and the run's budget.

    It starts at a point from the task's initialization, whose standard deviation is the step size. On BBOB it starts
    at zero with a step size of 1, as in Sun 2024.

    Args:
        name: The optimizer's name in Nevergrad's registry, such as "OnePlusOne".

    Raises:
        ValueError: When the run starts, if the registry has no such optimizer.
    """

    name: str

    def __post_init__(self) -> None:
        validation.require_instance("name", self.name, str, '"OnePlusOne"')

    @property
    def label(self) -> str:
        return self.name

    @property
    def is_bit_exact(self) -> bool:
        return False  # Nevergrad's optimizers use BLAS

    def begin(self, objective: Objective, rng: np.random.Generator) -> None:
        import nevergrad as ng

        if self.name not in ng.optimizers.registry:
            matches = difflib.get_close_matches(self.name, ng.optimizers.registry, cutoff=0.4)
            raise ValueError(f"name must be a Nevergrad optimizer, not {self.name!r}; the nearest are {matches}")
        _patch_metamodel()
        optimizer_class = ng.optimizers.registry[self.name]
        parametrization = _build_parametrization(objective, rng, getattr(optimizer_class, "one_shot", False))
        parametrization.random_state = np.random.RandomState(rng.integers(2**32))
        self._global_bit_generator = np.random.MT19937(rng.integers(2**32))
        self._threads: list[Any] = []
        objective.cleanup.callback(self._stop_threads)
        budget = int(min(objective.steps, objective.evaluations_left))
        with self._isolate_global_state():
            self._optimizer = optimizer_class(parametrization, budget=max(1, budget))

    def ask(self) -> np.ndarray:
        with self._isolate_global_state():
            self._candidate = self._optimizer.ask()
        return self._candidate.value

    def tell(self, candidates: np.ndarray, losses: np.ndarray) -> None:
        with self._isolate_global_state():
            self._optimizer.tell(self._candidate, min(float(losses[0]), MAX_LOSS))

    @contextlib.contextmanager
    def _isolate_global_state(self) -> Iterator[None]:
        """Install this run's bit generator as NumPy's global one, and record the threads that the block starts.

        Some optimizers draw from the global generator, and some start threads.
        """
        from nevergrad.optimization.recaster import _MessagingThread

        random: Any = np.random  # its stubs lack get_bit_generator and set_bit_generator
        with _GLOBAL_RANDOM_STATE_LOCK:
            saved_bit_generator = random.get_bit_generator()
            saved_state = random.get_state(legacy=False)
            existing_threads = threading.enumerate()
            random.set_bit_generator(self._global_bit_generator)
            try:
                yield
            finally:
                random.set_bit_generator(saved_bit_generator)
                random.set_state(saved_state)  # set_bit_generator discards the cached normal variate
                self._threads += [
                    thread
                    for thread in threading.enumerate()
                    if isinstance(thread, _MessagingThread) and thread not in existing_threads
                ]

    def _stop_threads(self) -> None:
        """Stop the threads, which block Python's exit until the optimizer is freed. A traceback can keep it alive."""
        for thread in self._threads:
            thread.stop()


def _build_parametrization(objective: Objective, rng: np.random.Generator, is_one_shot: bool) -> Any:
    """Return the Nevergrad parameter that holds the initial point, the step size and any bounds.

    A one-shot optimizer never moves its center, so that must be the center of the whole initial distribution.
    """
    import nevergrad as ng

    if box := objective.box:
        initial_point = objective.first_population(1, "task", rng)[0]
        parametrization = ng.p.Array(init=box.low + box.widths / 2 if is_one_shot else initial_point)
        parametrization.set_mutation(sigma=box.widths / 6).set_bounds(box.low, box.high)  # as Nevergrad scales a range
        return parametrization
    if objective.default_init("zeros") == "zeros":
        return ng.p.Array(shape=(objective.size,))
    sample_count = MIN_INIT_SAMPLE_COUNT * max(1, 256 // objective.size)
    objective.reserve("the task", 4 * sample_count)
    samples = objective.first_population(sample_count, "task", rng).astype(float)
    center = samples.mean(axis=0) if is_one_shot else samples[0]
    sigma = float(np.sqrt(samples.var(axis=0).mean())) or 1.0
    return ng.p.Array(init=center).set_mutation(sigma=sigma)


def _patch_metamodel() -> None:
    """Work around Nevergrad 1.0.12 calling float() on a one-element array, which NumPy rejects from version 2.4."""
    from nevergrad.optimization import metamodel

    vars(metamodel)["float"] = lambda value: float(np.asarray(value).item())
