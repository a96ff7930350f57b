"""Random bits, exp, log and sin in basic arithmetic, which vectorizes and gives the same bits on every CPU."""

import numpy as np
from numpy import float32

from .compiler import jit_subroutine

_LN2_HIGH, _LN2_LOW = float32(0.693359375), float32(-2.12194440e-4)  # _LN2_HIGH times a small integer is exact
SPLITMIX_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


@jit_subroutine
def generate_random_bits(seed: np.uint64, index: int) -> np.uint64:
    """Return output `index` of the SplitMix64 stream (Steele, Lea and Flood 2014)."""
    return mix_bits(seed + np.uint64(index + 1) * SPLITMIX_INCREMENT)


@jit_subroutine
def mix_bits(state: np.uint64) -> np.uint64:
    """Return SplitMix64's output for `state`, which advances by SPLITMIX_INCREMENT per output."""
    z = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@jit_subroutine
def exp(x: float32) -> float32:
    """Return exp(x) for x <= 0, or 0 below -60, which keeps slow denormal numbers out of later products.

    The activation formulas use another approximation, which rounds differently: merging the two changes runs' bits.
    """
    clamped = x if x > float32(-60) else float32(-60)
    exponent = np.floor(clamped * float32(1.44269504) + float32(0.5))
    r = clamped - exponent * _LN2_HIGH - exponent * _LN2_LOW
    tail = float32(1 / 24) + r * (float32(1 / 120) + r * (float32(1 / 720) + r * float32(1 / 5040)))
    value = float32(1) + r * (float32(1) + r * (float32(1 / 2) + r * (float32(1 / 6) + r * tail)))
    value *= np.int32((np.int32(exponent) + 127) << 23).view(np.float32)
    return value if x > float32(-60) else (float32(0) if x == x else x)


@jit_subroutine
def log(x: float32) -> float32:
    """Return the natural logarithm of a finite x > 0."""
    bits = float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # leaves a mantissa between 1/sqrt(2) and sqrt(2)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    t = (mantissa - float32(1)) / (mantissa + float32(1))
    u = t * t
    series = float32(2) + u * (float32(2 / 3) + u * (float32(2 / 5) + u * (float32(2 / 7) + u * float32(2 / 9))))
    return float32(exponent) * float32(0.69314718) + t * series


@jit_subroutine
def sin(x: float32) -> float32:
    """Return sin(x) for |x| <= pi / 2."""
    u = x * x
    tail = float32(-1 / 5040) + u * (float32(1 / 362880) + u * float32(-1 / 39916800))
    return x * (float32(1) + u * (float32(-1 / 6) + u * (float32(1 / 120) + u * tail)))
