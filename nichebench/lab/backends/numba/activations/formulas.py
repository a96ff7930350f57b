"""The table of activation functions: each one's torch layer and formula.

A formula takes a `SymbolicVector`, and returns the values and their derivatives. It uses only operations that IEEE 754
rounds exactly, so every CPU gives the same bits.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

Vector = Any  # a `SymbolicVector`; importing that class would import Numba

MIN_EXP_ARGUMENT = -30.0  # exp is 0 below this, which keeps slow denormal numbers out of later products
ROUNDING_OFFSET = 1.5 * 2**23 + 127  # adding it leaves an integer, plus the exponent bias, in the lowest bits
LN2_HIGH = 0.693359375  # its product with a small integer is exact
# Minimax fits with errors of about 1e-8: (exp(r) - 1 - r) / r² for |r| < ln(2) / 2, and the normal tail in GELU.
EXP_COEFFICIENTS = (0.499999982, 0.166665436, 0.0416671998, 0.00836652375, 0.0013882532)
NORMAL_TAIL_COEFFICIENTS = (0.116520778, 0.0674967601, 0.268910148, -0.23699346, 0.389874005, -0.10580824)


def _evaluate_polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    constant, *higher_coefficients = coefficients
    if not higher_coefficients:
        return constant
    return x.fma(_evaluate_polynomial(x, tuple(higher_coefficients)), constant)


def _compute_exp_and_expm1(x: Vector) -> tuple[Vector, Vector]:
    """Return exp(x) and exp(x) - 1, for x <= 88."""
    clamped = x.clamp_min(MIN_EXP_ARGUMENT)
    shifted = clamped.fma(1 / math.log(2), ROUNDING_OFFSET)
    exponent = shifted - ROUNDING_OFFSET
    scale = shifted.shift_into_exponent()
    r = exponent.fma(LN2_HIGH - math.log(2), exponent.fma(-LN2_HIGH, clamped))
    expm1_r = (r * r).fma(_evaluate_polynomial(r, EXP_COEFFICIENTS), r)
    return x.select_if_less(MIN_EXP_ARGUMENT, 0, scale.fma(expm1_r, scale)), scale.fma(expm1_r, scale - 1)


def _compute_tanh(z: Vector) -> tuple[Vector, Vector]:
    _, expm1 = _compute_exp_and_expm1(abs(z) * -2)
    value = (expm1 / (expm1 + 2)).copy_sign(z)
    return value, value.fma(-value, 1)


def _compute_sigmoid(z: Vector) -> tuple[Vector, Vector]:
    odds, _ = _compute_exp_and_expm1(-abs(z))
    upper = 1 / (odds + 1)
    lower = odds * upper
    return z.select_if_less(0, lower, upper), lower * upper


def _compute_silu(z: Vector) -> tuple[Vector, Vector]:
    sigmoid, derivative = _compute_sigmoid(z)
    return z * sigmoid, z.fma(derivative, sigmoid)


def _compute_gelu(z: Vector) -> tuple[Vector, Vector]:
    gaussian, _ = _compute_exp_and_expm1(z * z * -0.5)
    t = 1 / abs(z).fma(0.28, 1)
    tail = gaussian * t * _evaluate_polynomial(t, NORMAL_TAIL_COEFFICIENTS)
    cdf = z.select_if_less(0, tail, 1 - tail)
    return z * cdf, (z * gaussian).fma(1 / math.sqrt(2 * math.pi), cdf)


def _compute_gelu_tanh(z: Vector) -> tuple[Vector, Vector]:
    """Return GELU's tanh approximation (Hendrycks and Gimpel 2016), with (1 + tanh(u)) / 2 as the sigmoid of 2u."""
    scale = math.sqrt(8 / math.pi)
    sigmoid, derivative = _compute_sigmoid(z * (z * z).fma(0.044715 * scale, scale))
    return z * sigmoid, (z * derivative).fma((z * z).fma(3 * 0.044715 * scale, scale), sigmoid)


def _compute_elu(z: Vector, alpha: float) -> tuple[Vector, Vector]:
    exp, expm1 = _compute_exp_and_expm1(-abs(z))
    return z.select_if_greater(0, z, expm1 * alpha), z.select_if_greater(0, 1, exp * alpha)


def _compute_leaky_relu(z: Vector, negative_slope: float) -> tuple[Vector, Vector]:
    derivative = z.select_if_greater(0, 1, negative_slope)
    return z * derivative, derivative


@dataclass(frozen=True)
class Activation:
    """An activation function.

    Args:
        torch_class_name: The name of its layer in `torch.nn`.
        formula: None if the function is not elementwise.
        fixed_arguments: The layer's arguments that identify this function.
        parameters: The layer's argument that a name such as "elu(0.5)" sets. The formula takes it too.
    """

    torch_class_name: str
    formula: Callable[..., tuple[Vector, Vector]] | None
    fixed_arguments: Mapping[str, Any] = field(default_factory=dict)
    parameters: Mapping[str, float] = field(default_factory=dict)


ACTIVATIONS = {
    "linear": Activation("Identity", lambda z: (z, z.make_constant(1))),
    "relu": Activation("ReLU", lambda z: (z.clamp_min(0), z.select_if_greater(0, 1, 0))),
    "softmax": Activation("Softmax", None, fixed_arguments={"dim": -1}),
    "tanh": Activation("Tanh", _compute_tanh),
    "sigmoid": Activation("Sigmoid", _compute_sigmoid),
    "gelu": Activation("GELU", _compute_gelu, fixed_arguments={"approximate": "none"}),
    "gelu_tanh": Activation("GELU", _compute_gelu_tanh, fixed_arguments={"approximate": "tanh"}),
    "silu": Activation("SiLU", _compute_silu),
    "elu": Activation("ELU", _compute_elu, parameters={"alpha": 1.0}),
    "leaky_relu": Activation("LeakyReLU", _compute_leaky_relu, parameters={"negative_slope": 0.01}),
}


def parse_activation(name: Any) -> Activation:
    """Return the activation for a `name` such as "tanh" or "leaky_relu(0.2)", or raise ValueError."""
    match = re.fullmatch(r"(\w+)(?:\((-?\d*\.?\d+(?:e[-+]?\d+)?)\))?", name) if isinstance(name, str) else None
    if not match or match[1] not in ACTIVATIONS or (match[2] and not ACTIVATIONS[match[1]].parameters):
        choices = ", ".join(map(repr, ACTIVATIONS))
        raise ValueError(
            f"an activation must be one of {choices}, or set a parameter as in 'leaky_relu(0.2)', got {name!r}"
        )
    activation, argument = ACTIVATIONS[match[1]], match[2]
    if argument:
        return replace(activation, parameters=dict.fromkeys(activation.parameters, float(argument)))
    return activation
