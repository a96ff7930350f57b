"""The update rules of SGD and Adam."""

import numpy as np
from numpy import float32

from ..codegen.compiler import jit_subroutine
from ..codegen.pointers import Pointer, get_pointer

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8  # torch's defaults
FLUSH_THRESHOLD = float32(1e-30)  # without a gradient, moments would decay to slow denormal numbers
PLAIN_SGD, MOMENTUM_SGD, ADAM = range(3)  # each rule's value is also its number of moments

Hyperparameters = tuple[float, float, float]  # learning rate, SGD's momentum, weight decay


@jit_subroutine
def update_weights(
    weights: Pointer,
    gradient: Pointer,
    size: int,
    hyperparameters: Hyperparameters,
    moments: np.ndarray,
    update_count: np.ndarray,
) -> None:
    """Take one step, and reset `gradient` to 0. The shape of `moments`, (rule, size), selects the update rule."""
    learning_rate, momentum, weight_decay = hyperparameters
    first_moments, second_moments = get_pointer(moments, 0), get_pointer(moments, size)
    if len(moments) == PLAIN_SGD:
        for k in range(size):
            weights[k] -= float32(learning_rate) * gradient[k]
            gradient[k] = 0
    elif len(moments) == MOMENTUM_SGD:
        for k in range(size):
            velocity = float32(momentum) * first_moments[k] + (gradient[k] + float32(weight_decay) * weights[k])
            first_moments[k] = velocity = float32(0) if abs(velocity) < FLUSH_THRESHOLD else velocity
            weights[k] -= float32(learning_rate) * velocity
            gradient[k] = 0
    else:  # Kingma and Ba 2015, Algorithm 1, with the weight decay of Loshchilov and Hutter 2019
        update_count[0] += 1
        step_size = float32(learning_rate / (1 - BETA1 ** update_count[0]))
        bias_correction = float32(1 / np.sqrt(1 - BETA2 ** update_count[0]))
        for k in range(size):
            g = gradient[k]
            m = float32(BETA1) * first_moments[k] + float32(1 - BETA1) * g
            v = float32(BETA2) * second_moments[k] + float32(1 - BETA2) * g * g
            first_moments[k] = float32(0) if abs(m) < FLUSH_THRESHOLD else m
            second_moments[k] = float32(0) if v < FLUSH_THRESHOLD else v
            decay = (
                float32(0) if abs(weights[k]) < FLUSH_THRESHOLD else float32(learning_rate * weight_decay) * weights[k]
            )
            weights[k] -= step_size * m / (np.sqrt(v) * bias_correction + float32(EPSILON)) + decay
            gradient[k] = 0
