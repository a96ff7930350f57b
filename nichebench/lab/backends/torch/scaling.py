"""A torch layer that applies a task's input or target scaler."""

import numpy as np
import torch
from torch import Tensor, nn


class Rescale(nn.Module):
    """Computes (x - offset) / scale. Both are buffers, so the trainable parameters remain those of the run."""

    # These names are keys of the `state_dict` that users save.
    centre: Tensor
    unit: Tensor

    def __init__(self, offset: np.ndarray, scale: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("centre", torch.tensor(offset, dtype=torch.float32))
        self.register_buffer("unit", torch.tensor(scale, dtype=torch.float32))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.centre) / self.unit
