"""JAX loss functions for an `nb.MLP` or an `nb.CNN`, in each layout that may be the fastest."""

import math
from functools import partial
from itertools import product

import jax
import jax.numpy as jnp
from jax import lax

import nichebench as nb
from nichebench.lab.backends.numba.cnn.stages import CONVOLUTION, MAX_POOL

ACTIVATIONS = {
    "linear": lambda z: z,
    "gelu": partial(jax.nn.gelu, approximate=False),
    **{name: getattr(jax.nn, name) for name in ("relu", "tanh", "sigmoid", "silu", "elu", "leaky_relu")},
}


def build_losses_by_layout(network):
    """Return loss functions f(layers, x, y) by layout name: cross-entropy if `y` is 2-D, otherwise MSE."""
    if isinstance(network, nb.CNN):
        return {
            "convolutions": partial(compute_cnn_loss, network, convolve_with_lax),
            "patches": partial(compute_cnn_loss, network, convolve_with_patches),
        }
    return {"rows": partial(compute_row_major_loss, network), "columns": partial(compute_column_major_loss, network)}


def count_activations(network):
    """Return the number of activations per sample."""
    return sum(math.prod(s.output_shape) for s in network.stages) if isinstance(network, nb.CNN) else sum(network.sizes)


def unflatten_weights(network, weights):
    layers, start = [], 0
    for inputs, units in network.layer_shapes:
        bias_start = start + units * inputs
        layers.append((weights[start:bias_start].reshape(units, inputs), weights[bias_start : bias_start + units]))
        start = bias_start + units
    return layers


def compute_mean_loss(outputs, y, axis):
    if y.ndim == 1:
        return jnp.mean((outputs.ravel() - y) ** 2)
    return -(jax.nn.log_softmax(outputs, axis) * (y if axis else y.T)).sum() / len(y)


def compute_row_major_loss(network, layers, x, y):
    for (weight, bias), name in zip(layers, [*network.activations, "linear"], strict=True):
        x = ACTIVATIONS[name](x @ weight.T + bias)
    return compute_mean_loss(x, y, 1)


def compute_column_major_loss(network, layers, x, y):
    x = x.T
    for (weight, bias), name in zip(layers, [*network.activations, "linear"], strict=True):
        x = ACTIVATIONS[name](weight @ x + bias[:, None])
    return compute_mean_loss(x, y, 0)


def slice_window_offsets(stage, x):
    """Return one slice of the feature maps `x` (samples, height, width, channels) per offset in the window."""
    x = jnp.pad(x, [(0, 0), *((size, size) for size in stage.padding), (0, 0)])
    (_, output_height, output_width), (row_stride, column_stride) = stage.output_shape, stage.stride
    return [
        x[:, i::row_stride, j::column_stride][:, :output_height, :output_width]
        for i, j in product(*map(range, stage.window))
    ]


def convolve_with_lax(stage, x, filters):
    padding = [(size, size) for size in stage.padding]
    return lax.conv_general_dilated(x, filters, stage.stride, padding, dimension_numbers=("NHWC", "HWIO", "NHWC"))


def convolve_with_patches(stage, x, filters):
    return jnp.concatenate(slice_window_offsets(stage, x), axis=3) @ filters.reshape(-1, stage.channels)


def apply_pooling(stage, x):
    assert (stage.stride, stage.padding) == (stage.window, (0, 0))
    (channels, output_height, output_width), (row_stride, column_stride) = stage.output_shape, stage.stride
    x = x[:, : output_height * row_stride, : output_width * column_stride].reshape(
        -1, output_height, row_stride, output_width, column_stride, channels
    )
    return (jnp.max if stage.kind == MAX_POOL else jnp.mean)(x, axis=(2, 4))


def compute_cnn_loss(network, convolve, layers, x, y):
    x, layers = x.transpose(0, 2, 3, 1), iter(layers)
    for stage in network.stages:
        if stage.kind == CONVOLUTION:
            weight, bias = next(layers)
            filters = weight.reshape(stage.channels, -1, *stage.window).transpose(2, 3, 1, 0)
            if stage.window == stage.input_shape[1:] and stage.padding == (0, 0):
                x = (x.reshape(len(x), -1) @ filters.reshape(-1, stage.channels))[:, None, None] + bias
            else:
                x = convolve(stage, x, filters) + bias
        else:
            x = apply_pooling(stage, x)
        x = ACTIVATIONS[stage.activation](x)
    return compute_mean_loss(x.reshape(len(x), -1), y, 1)
