"""The loop over epochs, batches and blocks that all training kernels share."""

from typing import Any

import numpy as np

from ..codegen.compiler import jit_subroutine
from ..codegen.layout import BLOCK_SIZE
from ..codegen.pointers import Pointer, get_pointer
from ..losses import flush_loss_sums
from .batches import fill_permutation
from .updates import Hyperparameters, update_weights

Schedule = tuple[int, int, Hyperparameters, np.uint64]  # epoch count, batch size, hyperparameters, shuffle seed


@jit_subroutine
def _keep_order(context: Any, order: Pointer, sample_count: int, batch_size: int) -> None:
    pass


def make_epoch_loop(accumulate_block: Any, reorder_batches: Any = _keep_order) -> Any:
    """Return a subroutine that trains network[0] with network[1] as its gradient, and returns the last epoch's loss.

    Args:
        accumulate_block: Called for each block with (context, weights, gradient, loss_sums, sample_indices,
            valid_count, term_count). It adds the losses of the first `valid_count` samples to `loss_sums`, and their
            gradient of a mean over `term_count` terms to `gradient`.
        reorder_batches: Called after each shuffle with (context, order, sample_count, batch_size).
    """

    @jit_subroutine
    def run_epochs(
        context: Any,
        network: np.ndarray,
        loss_sums: Pointer,
        order: np.ndarray,
        sample_count: int,
        terms_per_sample: int,
        schedule: Schedule,
        moments: np.ndarray,
        update_count: np.ndarray,
    ) -> float:
        epoch_count, batch_size, hyperparameters, seed = schedule
        padded_size = network.shape[1]
        weights, gradient = get_pointer(network, 0), get_pointer(network, padded_size)
        mean_loss = 0.0
        for s in range(sample_count + BLOCK_SIZE):
            order[s] = min(s, sample_count - 1)
        for epoch in range(epoch_count):
            if batch_size < sample_count:
                fill_permutation(order, sample_count, seed, epoch)
                reorder_batches(context, get_pointer(order, 0), sample_count, batch_size)
            mean_loss = 0.0
            for batch_start in range(0, sample_count, batch_size):
                size = min(batch_size, sample_count - batch_start)
                term_count = size * terms_per_sample
                for offset in range(0, size, BLOCK_SIZE):
                    sample_indices = get_pointer(order, batch_start + offset)
                    accumulate_block(context, weights, gradient, loss_sums, sample_indices, size - offset, term_count)
                if batch_start + 2 * batch_size > sample_count:  # batches of equal size are summed together
                    mean_loss += flush_loss_sums(loss_sums) / term_count
                update_weights(weights, gradient, padded_size, hyperparameters, moments, update_count)
            mean_loss /= -(-sample_count // batch_size)
            if not np.isfinite(mean_loss):
                break
        return mean_loss

    return run_epochs
