"""Runs epochs of SGD or Adam on the individuals that are loaded into an evaluator."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from ...models.base import Training
from .evaluators import ModuleEvaluator

ADAM_CONSTANTS = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8}  # torch's defaults
MAX_GATHERED_FLOATS = 2**18  # several batches are gathered in one call, up to about this size


def count_moments(training: Training) -> int:
    """Return the number of state vectors that the optimizer keeps per individual."""
    return 2 if training.adam else int(training.momentum > 0)


class GroupTrainer:
    """Updates an evaluator's n individuals, and their moments (moment count, n, size), in place.

    It calls torch's functional optimizers, since an optimizer object costs more than a small module's update.

    Attributes:
        update_count: The number of updates that the individuals have had so far.
    """

    def __init__(
        self, evaluator: ModuleEvaluator, training: Training, moments: Tensor, update_count: int, max_chunk_rows: int
    ) -> None:
        self.update_count = update_count
        self._evaluator = evaluator
        self._training = training
        self._max_chunk_rows = max_chunk_rows
        self._moments: list[Any] = [evaluator.to_parameter_views(vectors) for vectors in moments]
        self._adam_steps = list(moments.new_full((len(evaluator.parameters),), update_count)) if training.adam else []
        self._settings: dict[str, Any] = {"lr": training.lr, "weight_decay": training.weight_decay, "maximize": False}
        if training.adam:
            self._settings |= {"fused": moments.device.type in ("cpu", "cuda"), "amsgrad": False, **ADAM_CONSTANTS}
        else:
            self._settings |= {"foreach": False, "momentum": training.momentum, "dampening": 0, "nesterov": False}

    def run_epoch(self, x: Tensor, y: Tensor, batch_size: int, rngs: Sequence[np.random.Generator]) -> np.ndarray:
        """Train for one epoch, with one shuffling generator per individual, and return their mean batch losses."""
        is_minibatch = batch_size < len(x)
        losses = []
        for batch_x, batch_y in self._iterate_batches(x, y, batch_size, rngs) if is_minibatch else [(x, y)]:
            losses.append(self._accumulate_gradients(batch_x, batch_y, is_gathered=is_minibatch))
            self._update_parameters()
        return np.mean(torch.stack(losses).tolist(), axis=0)

    def _iterate_batches(
        self, x: Tensor, y: Tensor, batch_size: int, rngs: Sequence[np.random.Generator]
    ) -> Iterator[tuple[Tensor, Tensor]]:
        permutations = torch.as_tensor(np.column_stack([rng.permutation(len(x)) for rng in rngs]), device=x.device)
        batches_per_gather = max(1, MAX_GATHERED_FLOATS // (batch_size * len(rngs) * x[0].numel()))
        for row_indices in permutations.split(batch_size * batches_per_gather):
            yield from zip(
                self._evaluator.gather_samples(x, row_indices).split(batch_size),
                self._evaluator.gather_samples(y, row_indices).split(batch_size),
                strict=True,
            )

    def _accumulate_gradients(self, x: Tensor, y: Tensor, is_gathered: bool) -> Tensor:
        """Backpropagate one batch, in chunks if it is large, and return its losses."""
        if x.shape[0] <= self._max_chunk_rows:
            return _backpropagate(self._evaluator.compute_losses(x, y, is_gathered))
        chunks = zip(x.split(self._max_chunk_rows), y.split(self._max_chunk_rows), strict=True)
        weighted_losses = [
            _backpropagate(self._evaluator.compute_losses(chunk_x, chunk_y, is_gathered) * (len(chunk_x) / len(x)))
            for chunk_x, chunk_y in chunks
        ]
        return torch.stack(weighted_losses).sum(dim=0)

    def _update_parameters(self) -> None:
        parameters = self._evaluator.parameters
        gradients = list(map(_pop_gradient, parameters))
        with torch.no_grad():
            if self._training.adam:
                adamw(parameters, gradients, self._moments[0], self._moments[1], [], self._adam_steps, **self._settings)
            elif self._moments or self._training.weight_decay:
                sgd(parameters, gradients, self._moments[0] if self._moments else [], **self._settings)
            else:
                torch._foreach_add_(parameters, gradients, alpha=-self._settings["lr"])
        self.update_count += 1


def _backpropagate(losses: Tensor) -> Tensor:
    """Accumulate the gradients of the summed losses, and return the losses detached."""
    torch.autograd.backward(losses.sum() if losses.ndim else losses)
    return losses.detach()


def _pop_gradient(parameter: Tensor) -> Tensor:
    """Clear the parameter's gradient and return it as a dense tensor, which is zero if it had none."""
    gradient, parameter.grad = parameter.grad, None
    if gradient is None:
        return torch.zeros_like(parameter)
    return gradient.to_dense() if gradient.is_sparse else gradient
