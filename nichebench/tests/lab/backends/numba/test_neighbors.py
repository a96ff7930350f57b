"""The prefilter and the sparse index skip distance computations, and change no result."""

import numpy as np
import pytest

from nichebench.lab.backends.numba.neighbors import index
from nichebench.lab.backends.numba.neighbors.prefilter import find_candidates
from nichebench.lab.backends.numba.neighbors.sparse import SparseNeighborIndex


def make_population_with_near_pairs(count, dimension, scale=1.0, offset=0.0):
    """Return a population in which a third are within about 1 of another individual, or clones. No others are near."""
    rng = np.random.default_rng(count)
    population = 3 * rng.standard_normal((count, dimension))
    pair_count = count // 3
    displacements = rng.standard_normal((pair_count, dimension))
    distances = rng.choice([0, 0.5, 1 - 1e-7, 1, 1 + 1e-7], (pair_count, 1))
    displacements *= distances / np.linalg.norm(displacements, axis=1, keepdims=True)
    population[:pair_count] = population[-pair_count:] + displacements
    return (offset + scale * rng.permutation(population)).astype(np.float32)


def run_all_queries(population, radius):
    neighbor_index, count = index.build_neighbor_index(population, radius), len(population)
    adjacency = [np.bincount(neighbor_index.find_neighbors(row), minlength=count) for row in range(count)]
    return (
        neighbor_index.compute_niche_counts(1),
        neighbor_index.compute_niche_counts(2, earlier_only=True),
        neighbor_index.compute_cleared_mask(1),
        neighbor_index.compute_cleared_mask(2),
        adjacency,
    )


@pytest.mark.parametrize(("count", "dimension"), [(256, 2), (321, 40), (700, 130), (90, 1191)])
@pytest.mark.parametrize(
    ("scale", "offset", "radius"),
    [(1, 0, 1), (1, 1e4, 1), (1e-24, 0, 1e-24), (1e17, 0, 1e17), (1e30, 0, 1), (1, 0, 1e30)],
)
@pytest.mark.parametrize("max_pairs", [0, 1000], ids=["dense", "sparse"])
def test_prefilter_changes_no_bit(monkeypatch, count, dimension, scale, offset, radius, max_pairs):
    monkeypatch.setattr(index, "MAX_PAIRS_PER_INDIVIDUAL", max_pairs)
    population = make_population_with_near_pairs(count, dimension, scale, offset)
    population[5, 0], population[9, -1] = np.nan, np.inf
    prefiltered_results = run_all_queries(population, radius)
    monkeypatch.setattr(index, "MIN_PREFILTER_EXTENT", np.inf)
    for actual, expected in zip(prefiltered_results, run_all_queries(population, radius), strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_prefilter_excludes_isolated_individuals():
    population = make_population_with_near_pairs(300, 40)
    candidates = find_candidates(population, np.arange(40), 1.01, 100)
    assert (len(candidates.individuals), len(candidates.pairs)) == (200, 100)
    assert find_candidates(population, np.arange(40), 1.01, 99).pairs is None
    assert isinstance(index.build_neighbor_index(population, 1.01), SparseNeighborIndex)


@pytest.mark.parametrize("count", [1, 31, 70, 1000])
def test_column_order_matches_numpy_variance(count):
    population = np.random.default_rng(count).standard_normal((count, 500), np.float32)
    population[:, 7] = population[:, 8]
    population[0, [3, 9, 4]] = np.nan, 1e30, np.inf
    with np.errstate(all="ignore"):
        expected = np.argsort(-population[:: max(1, count // 32)].var(axis=0), kind="stable")
    np.testing.assert_array_equal(index._sort_columns_by_variance(population), expected)


def test_isolated_individuals_are_their_own_only_neighbors():
    population = np.random.default_rng(0).standard_normal((300, 60))
    niche_counts, _, is_cleared, _, adjacency = run_all_queries(population, 0.01)
    assert (niche_counts == 1).all()
    assert not is_cleared.any()
    np.testing.assert_array_equal(adjacency, np.eye(300))
