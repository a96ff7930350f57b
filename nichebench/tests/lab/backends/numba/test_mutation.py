"""The distribution of the Gaussian mutation kernel."""

import numpy as np
import pytest
from scipy import stats

from nichebench.lab.backends import numba as kernels


@pytest.mark.parametrize("dimension", [1, 2, 1191])
def test_gaussian_noise_is_normal_and_uncorrelated(dimension):
    seeds = np.random.default_rng(0).bit_generator.random_raw(400_000 // dimension)
    noise = (kernels.sample_gaussian(np.full((1, dimension), 3), np.array([[2.0]]), seeds) - 3) / 2
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.001
    assert np.mean(np.abs(noise) > 3) == pytest.approx(0.0027, rel=0.15)
    if dimension > 1:
        half = dimension // 2
        assert abs(np.mean(noise[:, :half] * noise[:, half : 2 * half])) < 0.01
        assert abs(np.mean(noise[:, 1:] * noise[:, :-1])) < 0.01
