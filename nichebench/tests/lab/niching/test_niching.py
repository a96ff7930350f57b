"""Invariants of the niching methods, against reference implementations of the thesis's equations 3 to 7."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nichebench as nb

RADII = st.sampled_from([0.5, 1, 2.5, 5, 40])


@st.composite
def generate_clustered_population(draw):
    """Return a clustered population and its losses. It lies on a grid: float32 distances are exact, ties common."""
    count = draw(st.integers(1, 90))
    size = draw(st.sampled_from([1, 2, 5, 64, 65, 300]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    centers = rng.integers(-4, 5, (draw(st.integers(1, 6)), size))
    offsets = rng.integers(-4, 5, (count, size)) / 2 * (rng.random((count, size)) < 2 / size)
    population = (centers[rng.integers(len(centers), size=count)] + offsets).astype("f4")
    return population, rng.integers(1, 20, count).astype(float)


def compute_distance_matrix(population):
    return np.linalg.norm(population[:, None].astype(float) - population[None], axis=2)


def compute_reference_counts(population, radius, alpha=1):
    distance_matrix = compute_distance_matrix(population)
    return np.where(distance_matrix < radius, 1 - (distance_matrix / radius) ** alpha, 0).sum(axis=1)


def find_reference_peaks(population, losses, radius, limit):
    distance_matrix = compute_distance_matrix(population)
    peak_indices = []
    for i in np.argsort(losses, kind="stable"):
        if len(peak_indices) < limit and all(distance_matrix[i, j] >= radius for j in peak_indices):
            peak_indices.append(i)
    return peak_indices


def compute_reference_dynamic_counts(population, losses, radius, limit, among=None):
    is_near = compute_distance_matrix(population) < radius
    counts = compute_reference_counts(population, radius)
    for peak in reversed(find_reference_peaks(population[:among], losses[:among], radius, limit)):
        counts[is_near[peak]] = is_near[peak].sum()
    return counts


@given(generate_clustered_population(), RADII, st.sampled_from([1, 2, 0.5]))
def test_counts_match_equations_3_and_4(sample, radius, alpha):
    counts = nb.Sharing(radius, alpha).counts(*sample)
    np.testing.assert_allclose(counts, compute_reference_counts(sample[0], radius, alpha), rtol=1e-6)
    assert 1 <= counts.min() <= counts.max() <= len(counts)


@given(generate_clustered_population(), RADII)
def test_shared_fitness_matches_equation_5(sample, radius):
    population, losses = sample
    fitness = 1 / losses / compute_reference_counts(population, radius)
    np.testing.assert_allclose(1 / nb.Sharing(radius).scores(population, losses), fitness, rtol=1e-6)


@given(st.integers(1, 70), st.floats(-1e4, 1e4), RADII)
def test_niche_count_of_clones_equals_their_number(clone_count, offset, radius):
    population = np.tile(offset + np.random.default_rng(0).normal(size=1191), (clone_count, 1))
    for niching in (nb.Sharing(radius), nb.DynamicSharing(radius, 3)):
        assert niching.counts(population, np.ones(clone_count)).tolist() == [clone_count] * clone_count


@given(generate_clustered_population(), RADII, st.integers(-1000, 1000))
def test_counts_are_permutation_equivariant_and_translation_invariant(sample, radius, offset):
    population, losses = sample
    sharing = nb.Sharing(radius)
    order = np.random.default_rng(0).permutation(len(losses))
    np.testing.assert_array_equal(
        sharing.counts(population[order] + offset, losses[order]), sharing.counts(*sample)[order]
    )


@given(generate_clustered_population(), RADII, st.floats(1, 10))
def test_counts_are_monotonic_in_radius(sample, radius, radius_factor):
    assert (nb.Sharing(radius * radius_factor).counts(*sample) >= nb.Sharing(radius).counts(*sample)).all()


@given(generate_clustered_population(), RADII, st.integers(1, 12))
def test_peaks_match_algorithm_1(sample, radius, limit):
    population, losses = sample
    peak_indices = nb.peaks(population, losses, radius=radius, limit=limit)
    distance_matrix = compute_distance_matrix(population)
    assert peak_indices.tolist() == find_reference_peaks(population, losses, radius, limit)
    assert len(peak_indices) <= limit
    assert losses[peak_indices[0]] == losses.min()
    assert (np.diff(losses[peak_indices]) >= 0).all()
    assert (distance_matrix[np.ix_(peak_indices, peak_indices)][np.triu_indices(len(peak_indices), 1)] >= radius).all()
    assert len(peak_indices) == limit or (distance_matrix[peak_indices] < radius).any(axis=0).all()


@given(generate_clustered_population(), RADII, st.integers(1, 6))
def test_dynamic_counts_match_equation_6(sample, radius, niches):
    counts = nb.DynamicSharing(radius, niches).counts(*sample)
    np.testing.assert_allclose(counts, compute_reference_dynamic_counts(*sample, radius, niches), rtol=1e-6)
    is_outside_niches = (compute_distance_matrix(sample[0])[nb.peaks(*sample, radius, niches)] >= radius).all(axis=0)
    np.testing.assert_array_equal(counts[is_outside_niches], nb.Sharing(radius).counts(*sample)[is_outside_niches])


@given(generate_clustered_population(), RADII, st.integers(1, 6), st.integers(1, 10))
def test_es_identifies_peaks_among_parents_only(sample, radius, niches, parent_count):
    population, losses = sample
    scores = losses * compute_reference_dynamic_counts(population, losses, radius, niches, among=parent_count)
    survivors = nb.DynamicSharing(radius, niches).es_survivors(population, losses, old=parent_count, keep=parent_count)
    np.testing.assert_allclose(scores[survivors], np.sort(scores)[:parent_count], rtol=1e-6)


@given(generate_clustered_population(), RADII)
def test_clearing_keeps_exactly_the_peaks(sample, radius):
    scores = nb.Clearing(radius).scores(*sample)
    peak_indices = nb.peaks(*sample, radius)
    assert set(np.flatnonzero(np.isfinite(scores))) == set(peak_indices)
    np.testing.assert_array_equal(scores[peak_indices], sample[1][peak_indices])


@given(st.integers(1, 20), st.integers(1, 5))
def test_clearing_keeps_best_individuals_of_niche_up_to_capacity(population_size, capacity):
    losses = np.arange(population_size, 0, -1.0)
    is_winner = np.isfinite(nb.Clearing(1, capacity).scores(np.zeros((population_size, 3)), losses))
    assert is_winner.tolist() == (losses <= capacity).tolist()


@given(generate_clustered_population())
def test_crowding_replaces_parent_only_by_nearer_and_better_offspring(sample):
    size = len(sample[1]) // 2
    population, losses = sample[0][: 2 * size], sample[1][: 2 * size]
    parents = nb.Crowding().parents(population[:size], losses[:size], np.random.default_rng(0))
    survivors = nb.Crowding().survivors(population, losses, parents, separately=False)
    distance_matrix = compute_distance_matrix(population)
    assert sorted(parents) == list(range(size))
    assert len(set(survivors)) == size
    assert (losses[survivors] <= losses[parents]).all()
    for i in range(0, size - 1, 2):
        direct_pairs = [(parents[i], size + i), (parents[i + 1], size + i + 1)]
        swapped_pairs = [(parents[i], size + i + 1), (parents[i + 1], size + i)]
        direct = sum(distance_matrix[pair] for pair in direct_pairs)
        swapped = sum(distance_matrix[pair] for pair in swapped_pairs)
        if not np.isclose(direct, swapped):
            pairs = direct_pairs if direct < swapped else swapped_pairs
            assert survivors[i : i + 2].tolist() == [min(pair, key=losses.__getitem__) for pair in pairs]


def test_distance_between_large_float32_points_is_exact():
    counts = nb.Sharing(218).counts(np.array([[512695], [512804]], "f4"), np.ones(2))
    assert counts.tolist() == [1.5, 1.5]


def test_individuals_exactly_one_radius_apart_are_not_neighbors():
    population, losses = np.array([[0, 0], [3, 4]], "f4"), np.ones(2)
    assert nb.Sharing(5).counts(population, losses).tolist() == [1, 1]
    assert nb.DynamicSharing(5).counts(population, losses).tolist() == [1, 1]
    assert nb.peaks(population, losses, radius=5).tolist() == [0, 1]


@pytest.mark.parametrize("invalid_value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("location", ["loss", "weights"])
def test_non_finite_individual_does_not_affect_other_counts(invalid_value, location):
    population, losses = np.zeros((4, 3), "f4"), np.array([0.5, 1, 2, 3])
    (losses if location == "loss" else population[:, 1])[0] = invalid_value
    for niching in (nb.Sharing(1), nb.DynamicSharing(1)):
        assert niching.counts(population, losses).tolist() == [1, 3, 3, 3]
    assert nb.peaks(population, losses, 1).tolist() == [1]


def test_population_without_finite_individual_has_unit_counts_and_no_peak():
    population, losses = np.zeros((3, 2)), np.full(3, np.inf)
    assert nb.Sharing().counts(population, losses).tolist() == [1, 1, 1]
    assert nb.peaks(population, losses, 1).tolist() == []


def measure_selection_frequencies(losses, niching=None, repetitions=400):
    rng = np.random.default_rng(0)
    population = np.arange(len(losses), dtype="f4")[:, None] * 100
    parents = [(niching or nb.Niching()).parents(population, np.array(losses, float), rng) for _ in range(repetitions)]
    return np.bincount(np.concatenate(parents), minlength=len(losses)) / (repetitions * len(losses))


def test_roulette_weights_best_40_percent_by_fitness_above_their_minimum():
    weights = np.array([1, 1 / 2, 1 / 3, 1 / 4]) - 1 / 4
    np.testing.assert_allclose(
        measure_selection_frequencies(range(1, 11)), [*weights / weights.sum(), *[0] * 6], atol=0.02
    )


def test_tied_losses_give_uniform_selection():
    np.testing.assert_allclose(measure_selection_frequencies([7] * 10), 0.1, atol=0.02)


@pytest.mark.parametrize("best_loss", [0, 1e-320, -3])
def test_best_individual_is_selected_most_at_zero_subnormal_or_negative_loss(best_loss):
    frequencies = measure_selection_frequencies([5, 4, best_loss, 3, 2, np.inf, 6, 7, 8, 9])
    assert frequencies.argmax() == 2
    assert frequencies[5] == 0


def test_sharing_rejects_negative_losses():
    with pytest.raises(ValueError, match="needs losses >= 0"):
        measure_selection_frequencies([-1, 2, 3], nb.Sharing(1))


@pytest.mark.parametrize("radius", [0, -1, np.nan, "5"])
@pytest.mark.parametrize("function", [nb.Sharing, nb.DynamicSharing, nb.Clearing, lambda r: nb.peaks([[0]], [1], r)])
def test_invalid_radius_raises_with_parameter_name(function, radius):
    with pytest.raises(ValueError, match="radius"):
        function(radius)


def evaluate_himmelblau(points):
    x, y = points.T
    return (x**2 + y - 11) ** 2 + (x + y**2 - 7) ** 2 + 1  # the offset keeps 1 / loss comparable between optima


HIMMELBLAU_OPTIMA = np.array([[3, 2], [-2.805118, 3.131312], [-3.779310, -3.283186], [3.584428, -1.848126]])


def count_retained_optima(niching, seed):
    ga = nb.GA(1000, niching=niching, mutation_rate=0.5)
    task = nb.Function(evaluate_himmelblau, 2, vectorized=True)
    population = nb.run(ga, task, nb.Budget(steps=150), seed).population
    return (np.linalg.norm(population[:, None] - HIMMELBLAU_OPTIMA, axis=2).min(axis=0) < 0.1).sum()


# Sharing needs a small radius here. With a large one, all individuals of a niche have the same count, so the GA's
# truncation removes the whole niche at once. The settings were tuned on seeds 10,000 to 10,004.
@pytest.mark.parametrize(
    "niching", [nb.Sharing(0.03), nb.DynamicSharing(0.03, 4), nb.Clearing(1), nb.Crowding()], ids=repr
)
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 6))])
def test_niching_retains_all_four_himmelblau_optima(niching, seed):
    assert count_retained_optima(niching, seed) == 4


def test_ga_without_niching_loses_himmelblau_optima():
    assert max(count_retained_optima(None, seed) for seed in range(1, 6)) < 4
