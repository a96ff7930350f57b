"""Uniform crossover over groups of parameters. Each offspring has its own random stream, identified by a seed."""

import numpy as np

from ..codegen.compiler import jit_kernel
from ..codegen.elementary import SPLITMIX_INCREMENT, mix_bits
from ..codegen.layout import to_kernel_array
from ..codegen.pointers import get_pointer
from ..codegen.threads import run_on_row_slices


def recombine(
    population: np.ndarray, bases: np.ndarray, donors: np.ndarray, units: np.ndarray, seeds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the offspring and, for each, the index of a parent that it equals, or -1.

    Offspring i is individual bases[i], with each unit taken from individual donors[i] with probability 1/2. `units`
    (dimension,) gives each parameter's unit. The same seed with base and donor exchanged gives the complement.
    For a float64 `population`, equality is not checked and every index is -1.
    """
    if population.dtype == np.float64:  # recombine a row of zeros with a row of ones to draw the mask
        zeros_and_ones = np.arange(2, dtype=np.float32)[:, None].repeat(len(units), axis=1)
        is_from_donor, _ = recombine(zeros_and_ones, np.zeros_like(bases), np.ones_like(bases), units, seeds)
        return np.where(is_from_donor, population[donors], population[bases]), -np.ones_like(bases)
    population = to_kernel_array(population)
    offspring = np.empty((len(bases), len(units)), np.float32)
    equal_parents = np.empty(len(bases), np.int64)
    bases, donors = np.array(bases, np.int64), np.array(donors, np.int64)
    stream_offsets = (np.asarray(units, np.uint64) + np.uint64(1)) * SPLITMIX_INCREMENT

    def recombine_rows(rows: slice) -> None:
        _fill_offspring(
            offspring[rows], equal_parents[rows], population, bases[rows], donors[rows], stream_offsets, seeds[rows]
        )

    run_on_row_slices(recombine_rows, len(offspring), cost=offspring.size * 8)
    return offspring, equal_parents


@jit_kernel
def _fill_offspring(
    offspring: np.ndarray,
    equal_parents: np.ndarray,
    population: np.ndarray,
    bases: np.ndarray,
    donors: np.ndarray,
    stream_offsets: np.ndarray,
    seeds: np.ndarray,
) -> None:
    dimension, offsets = len(stream_offsets), get_pointer(stream_offsets, 0)
    for i in range(len(offspring)):
        row, seed = get_pointer(offspring, i * dimension), seeds[i]
        base, donor = get_pointer(population, bases[i] * dimension), get_pointer(population, donors[i] * dimension)
        differs_from_base = differs_from_donor = False
        for k in range(dimension):
            base_gene, donor_gene = base[k], donor[k]
            gene = donor_gene if mix_bits(seed + offsets[k]) >> np.uint64(63) else base_gene
            row[k] = gene
            differs_from_base |= gene != base_gene
            differs_from_donor |= gene != donor_gene
        equal_parents[i] = bases[i] if not differs_from_base else donors[i] if not differs_from_donor else -1
