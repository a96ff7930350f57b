"""The generation loop that the GA and GA_SGD share (Sun 2024, section 3.2.3)."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from ... import validation
from ..models.base import CrossoverUnit
from ..niching.base import Niching, find_overridden_selection_methods, validate_niching
from ..niching.context import NichingContext, selects_by_raw_loss
from ..tasks.base import Init
from .base import Algorithm, State, create_initial_state
from .initialization import INIT_CHOICES
from .objective import Objective
from .operators.crossover import SBX, Crossover, cross_pairs, validate_crossover
from .operators.mutation import Mutation, Polynomial, apply_mutation
from .operators.replacement import Plus, Replacement, select_survivors
from .operators.selection import Proportional, Selection, select_parents

BOUNDED_POPULATION_SIZE = 100  # the default on a bounded task
DEFAULT_MUTATION_WIDTH = 0.1


@dataclass(frozen=True)
class GeneticBase(Algorithm[None]):
    """Base class of `GA` and `GASGD`, which differ in `_breed`. `GA` documents the settings."""

    population: int | None = None
    _: KW_ONLY
    crossover: Crossover | CrossoverUnit | Literal["none", "auto"] | None = "auto"
    niching: Niching | None = None
    in_place: bool = True
    mutation_rate: float | None = None
    mutation_width: float | None = None
    init: Init | None = None
    selection: Selection | None = None
    mutation: Mutation | None = None
    replacement: Replacement | None = None

    scores_separately: ClassVar[bool]  # the `separately` argument of `Niching.survivors`
    published_defaults: ClassVar[Mapping[str, Any]]

    def __post_init__(self) -> None:
        if self.crossover == "none":
            object.__setattr__(self, "crossover", None)
        if self.population is not None:
            validation.require_integer("population", self.population)
        validate_crossover(self.crossover, extra_choices=(None, "auto"))
        validate_niching(self.niching)
        validation.require_choice("in_place", self.in_place, (True, False))
        if self.mutation_rate is not None:
            validation.require_range("mutation_rate", self.mutation_rate, 0, 1)
        if self.mutation_width is not None:
            validation.require_positive("mutation_width", self.mutation_width)
        validation.require_choice("init", self.init, INIT_CHOICES)
        validation.require_instance("selection", self.selection, (Selection, type(None)), "nb.Tournament()")
        validation.require_instance("mutation", self.mutation, (Mutation, type(None)), "nb.Polynomial()")
        validation.require_instance("replacement", self.replacement, (Replacement, type(None)), "nb.Generational()")
        if self.mutation and self._has_uniform_mutation:
            raise ValueError(
                f"give either mutation or mutation_rate and mutation_width, not both: got mutation={self.mutation!r}, "
                f"mutation_rate={self.mutation_rate!r} and mutation_width={self.mutation_width!r}"
            )
        overridden_methods = find_overridden_selection_methods(self.niching)
        for setting, method_name in (("selection", "parents"), ("replacement", "survivors")):
            if getattr(self, setting) and method_name in overridden_methods:
                raise ValueError(
                    f"{setting} must be None, not {getattr(self, setting)!r}: "
                    f"{type(self.niching).__name__} chooses the {method_name} itself"
                )

    def with_defaults(self, has_bounds: bool) -> Self:
        defaults = {**self.published_defaults, "mutation_width": DEFAULT_MUTATION_WIDTH}
        if has_bounds:
            overridden_methods = find_overridden_selection_methods(self.niching)
            defaults["population"] = BOUNDED_POPULATION_SIZE
            defaults["selection"] = None if "parents" in overridden_methods else Proportional()
            defaults["replacement"] = None if "survivors" in overridden_methods else Plus()
        if self.mutation or (has_bounds and not self._has_uniform_mutation):
            defaults |= {"mutation": Polynomial(), "mutation_rate": None, "mutation_width": None}
        settings = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        if self.crossover == "auto":
            settings["crossover"] = SBX() if has_bounds else "param"
        return replace(self, **settings)

    def start(self, objective: Objective, rng: np.random.Generator) -> State[None]:
        if self.population is None or self._has_unresolved_defaults:
            return self.with_defaults(objective.box is not None).start(objective, rng)
        return create_initial_state(objective, self.population, self.init or objective.default_init("random"), rng)

    def step(self, state: State[None], objective: Objective, rng: np.random.Generator) -> State[None]:
        if self._has_unresolved_defaults:
            return self.with_defaults(objective.box is not None).step(state, objective, rng)
        losses = state.known_losses(objective)
        context = NichingContext(self.niching, objective, len(state.population))
        if self.selection:
            parents = select_parents(self.selection, context.compute_scores(state.population, losses), losses, rng)
        else:
            parents = context.select_parents(state.population, losses, rng)
        old, offspring = self._breed(State(state.population, losses), parents, objective, rng)
        losses = np.concatenate([old.known_losses(objective), offspring.known_losses(objective)])
        # Without niching, selection reads only the losses, so no parameter needs to be copied yet.
        columns = slice(0 if self.niching is None else None)
        population = np.concatenate([old.population[:, columns], offspring.population[:, columns]])
        if self.replacement:
            scores = context.compute_survival_scores(population, losses)
            survivors = select_survivors(self.replacement, scores, losses, rng)
        else:
            survivors = context.select_survivors(population, losses, parents, self.scores_separately)
        if self.niching is None:
            return State(_take_rows(old.population, offspring.population, survivors), losses[survivors])
        return State(population[survivors], losses[survivors])

    @abstractmethod
    def _breed(
        self, old: State[None], parents: np.ndarray, objective: Objective, rng: np.random.Generator
    ) -> tuple[State[None], State[None]]:
        """Return the old population, with any changes that breeding makes to it, and the evaluated offspring."""

    def _create_offspring(
        self,
        mating_pool: State[None],
        parents: np.ndarray,
        old: State[None],
        objective: Objective,
        rng: np.random.Generator,
    ) -> State[None]:
        """Cross consecutive `parents` of `mating_pool`, mutate the offspring, and evaluate all but the clones."""
        offspring, clone_sources = cross_pairs(self.crossover, mating_pool.population, parents, objective, rng)
        if self.mutation:
            offspring = apply_mutation(self.mutation, offspring, objective, rng)
            clone_sources = np.full(len(offspring), -1)
        else:
            mutant_indices, noise = self._draw_uniform_mutations(offspring.shape, rng)
            offspring[mutant_indices] += noise
            clone_sources[mutant_indices] = -1
        offspring = objective.confine(offspring)
        cached_losses = None
        if mating_pool.losses is not None:
            cached_losses = np.where(clone_sources >= 0, mating_pool.losses[clone_sources], np.nan)
        return State(offspring, objective.evaluate(offspring, cached_losses, self._compute_cutoff(old, objective)))

    def _draw_uniform_mutations(
        self, shape: tuple[int, ...], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the offspring that mutate, and the noise vector to add to each."""
        mutant_indices = np.flatnonzero(rng.random(shape[0]) < (self.mutation_rate or 0))
        unit_noise = 2 * rng.random((len(mutant_indices), shape[1]), np.float32) - 1
        return mutant_indices, unit_noise * np.float32(self.mutation_width)

    def _compute_cutoff(self, old: State[None], objective: Objective) -> float:
        """Return the loss above which an offspring can neither survive nor affect which individuals do."""
        is_elitist = type(self.replacement) in (Plus, type(None)) and selects_by_raw_loss(self.niching)
        return float(old.known_losses(objective).max()) if is_elitist else np.inf

    @property
    def _has_unresolved_defaults(self) -> bool:
        """Whether `with_defaults` is still needed. `nb.run` does not call it on a GA inside a user's algorithm."""
        return self.crossover == "auto" or not (
            self.mutation or (self.mutation_width and self.mutation_rate is not None)
        )

    @property
    def _has_uniform_mutation(self) -> bool:
        return self.mutation_rate is not None or self.mutation_width is not None


def _take_rows(first: np.ndarray, second: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return `np.concatenate([first, second])[indices]`, without building the concatenation."""
    rows = first.take(indices, axis=0, mode="clip")
    is_from_second = indices >= len(first)
    rows[is_from_second] = second[indices[is_from_second] - len(first)]
    return rows
