"""CMA-ES's update of its distribution (Hansen 2016, Fig. 6), on a Cholesky factor (Krause et al. 2016)."""

import math

import numpy as np

from ..codegen.compiler import jit_kernel, jit_subroutine


@jit_kernel
def adapt_distribution(
    vectors: np.ndarray,
    matrices: np.ndarray,
    sigma: float,
    generation: int,
    normals: np.ndarray,
    weights: np.ndarray,
    rates: tuple[float, ...],
) -> float:
    """Update `vectors` and `matrices` in place, and return the next step size, or 0 if the covariance is singular.

    Args:
        vectors: The mean, the step size's evolution path, the covariance's path, and scratch space for one step.
        matrices: The covariance and its upper Cholesky factor.
        sigma: The current step size.
        generation: The number of this generation, from 1.
        normals: The offspring's standard normal draws, best first.
        weights: Two rows: the offspring's recombination weights, and the magnitudes of their negative weights.
        rates: The strategy parameters, in the order that the body unpacks them.
    """
    mean, sigma_path, covariance_path, step = vectors[0], vectors[1], vectors[2], vectors[3]
    covariance, factor = matrices[0], matrices[1]
    offspring_count, n = normals.shape
    mu_eff, c_sigma, c_c, c_1, c_mu, covariance_decay, damping, expected_norm = rates
    squared_norm = 0.0
    for i in range(n):
        sigma_path[i] *= 1 - c_sigma
        for k in range(offspring_count):
            sigma_path[i] += math.sqrt(c_sigma * (2 - c_sigma) * mu_eff) * weights[0, k] * normals[k, i]
        squared_norm += sigma_path[i] ** 2
    relative_norm = math.sqrt(squared_norm) / expected_norm
    h_sigma = relative_norm / math.sqrt(1 - (1 - c_sigma) ** (2 * generation)) < 1.4 + 2 / (n + 1)
    for i in range(n):
        covariance_path[i] *= 1 - c_c
        for j in range(n):
            covariance[i, j] *= covariance_decay if h_sigma else covariance_decay + c_1 * c_c * (2 - c_c)
    for k in range(offspring_count):
        weight, squared_norm = weights[0, k], 0.0
        for i in range(n):
            step[i] = 0
            for j in range(i + 1):
                step[i] += normals[k, j] * factor[j, i]
            squared_norm += normals[k, i] ** 2
            mean[i] += sigma * weight * step[i]
            covariance_path[i] += h_sigma * math.sqrt(c_c * (2 - c_c) * mu_eff) * weight * step[i]
        _add_outer_product(covariance, step, c_mu * (weight - weights[1, k] * n / squared_norm))
    _add_outer_product(covariance, covariance_path, c_1)
    return sigma * math.exp(c_sigma / damping * (relative_norm - 1)) if _factorize(covariance, factor) else 0.0


@jit_subroutine
def _add_outer_product(matrix: np.ndarray, vector: np.ndarray, weight: float) -> None:
    for i in range(len(vector)):
        for j in range(len(vector)):
            matrix[i, j] += weight * vector[i] * vector[j]


@jit_subroutine
def _factorize(matrix: np.ndarray, factor: np.ndarray) -> bool:
    """Write the upper Cholesky factor of `matrix` to `factor`. Return False if a pivot is lost to rounding."""
    for i in range(len(matrix)):
        for j in range(i, len(matrix)):
            residual = matrix[i, j]
            for k in range(i):
                residual -= factor[k, i] * factor[k, j]
            if i == j and not residual > 1e-14 * matrix[i, i]:
                return False
            factor[i, j] = math.sqrt(residual) if i == j else residual / factor[i, i]
    return True
