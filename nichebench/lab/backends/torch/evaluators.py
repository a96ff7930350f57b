"""Computes a torch module's loss for individuals of a population: one at a time, or several in one `vmap` call."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from .module_factory import get_trainable_parameters


class ModuleEvaluator(ABC):
    """Computes the losses of the n individuals that are loaded into it. Only evaluators may use its module.

    Attributes:
        parameters: The tensors that hold the loaded weights, and that receive the gradients of the losses.
    """

    parameters: list[Tensor]

    def __init__(self, module: nn.Module, classify: bool) -> None:
        self._module = module
        self._shapes = {name: parameter.shape for name, parameter in get_trainable_parameters(module).items()}
        self._sizes = [shape.numel() for shape in self._shapes.values()]
        self._criterion = nn.functional.cross_entropy if classify else nn.functional.mse_loss

    @abstractmethod
    def load_weights(self, weights: Tensor) -> None:
        """Copy weights (n, size) into `parameters`."""

    @abstractmethod
    def to_parameter_views(self, vectors: Tensor) -> list[Tensor]:
        """Return views of vectors (n, size), one with the shape of each of `parameters`."""

    @abstractmethod
    def gather_samples(self, samples: Tensor, row_indices: Tensor) -> Tensor:
        """Return each individual's samples for `row_indices` (count, n). The first axis is still the sample axis."""

    @abstractmethod
    def compute_losses(self, x: Tensor, y: Tensor, is_gathered: bool) -> Tensor:
        """Return each individual's mean loss. y holds class indices, or (m, outputs) floats.

        `is_gathered` is true if x and y come from `gather_samples`, and false if all individuals share them.
        """

    def _unflatten_vector(self, vector: Tensor) -> list[Tensor]:
        segments = vector.split_with_sizes(self._sizes)
        return [segment.view(shape) for segment, shape in zip(segments, self._shapes.values(), strict=True)]

    def _compute_mean_loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return self._criterion(outputs if outputs.ndim == 2 else outputs.reshape(len(y), -1), y)


class SequentialEvaluator(ModuleEvaluator):
    """Holds one individual in the module's own parameters, so a call costs the same as in a plain torch loop."""

    def __init__(self, module: nn.Module, classify: bool) -> None:
        super().__init__(module, classify)
        self.parameters = list(get_trainable_parameters(module).values())
        for parameter in self.parameters:  # fused Adam requires the same memory layout as the moments
            parameter.data = parameter.data.contiguous()

    def load_weights(self, weights: Tensor) -> None:
        # Views would not work, since cuDNN stores a recurrent layer's weights in its own order.
        with torch.no_grad():
            torch._foreach_copy_(self.parameters, self.to_parameter_views(weights))

    def to_parameter_views(self, vectors: Tensor) -> list[Tensor]:
        return self._unflatten_vector(vectors[0])

    def gather_samples(self, samples: Tensor, row_indices: Tensor) -> Tensor:
        return samples.index_select(0, row_indices[:, 0])

    def compute_losses(self, x: Tensor, y: Tensor, is_gathered: bool) -> Tensor:
        return self._compute_mean_loss(self._module(x), y)


class VmapEvaluator(ModuleEvaluator):
    """Computes several individuals with `vmap`, which amortizes the overhead of each call."""

    def load_weights(self, weights: Tensor) -> None:
        # The clone has torch's fixed memory alignment; alignment can change the rounding of a matrix product.
        self.parameters = [weights.clone().requires_grad_()]

    def to_parameter_views(self, vectors: Tensor) -> list[Tensor]:
        return [vectors]

    def gather_samples(self, samples: Tensor, row_indices: Tensor) -> Tensor:
        return samples[row_indices]

    def compute_losses(self, x: Tensor, y: Tensor, is_gathered: bool) -> Tensor:
        axis = 0 if is_gathered else None
        if is_gathered:  # a `view` in the module requires each individual's samples to be contiguous
            x, y = x.transpose(0, 1).contiguous(), y.transpose(0, 1)
        return torch.func.vmap(self._compute_loss, (0, axis, axis), randomness="different")(self.parameters[0], x, y)

    def _compute_loss(self, weights: Tensor, x: Tensor, y: Tensor) -> Tensor:
        parameters = dict(zip(self._shapes, self._unflatten_vector(weights), strict=True))
        return self._compute_mean_loss(torch.func.functional_call(self._module, parameters, (x,)), y)
