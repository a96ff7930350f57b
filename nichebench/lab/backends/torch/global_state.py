"""Context managers that change torch's global state and restore it on exit."""

import contextlib
import threading
from collections.abc import Iterator

import torch

# A call replaces the module's parameters and may seed torch's global generator, so calls must not overlap.
_TORCH_LOCK = threading.RLock()


@contextlib.contextmanager
def lock_torch() -> Iterator[None]:
    """Hold the process-wide torch lock, and restrict cuDNN to convolutions that sum in a fixed order."""
    cudnn = torch.backends.cudnn
    with _TORCH_LOCK:
        previous_flags = cudnn.deterministic, cudnn.benchmark
        cudnn.deterministic, cudnn.benchmark = True, False
        try:
            yield
        finally:
            cudnn.deterministic, cudnn.benchmark = previous_flags


@contextlib.contextmanager
def seed_global_rng(seed: int, device: str) -> Iterator[None]:
    """Seed torch's global generators for the CPU and for `device`, from which layers draw."""
    torch_device = torch.device(device)
    accelerators = [] if torch_device.type == "cpu" else [torch_device]
    with torch.random.fork_rng(accelerators, device_type=torch_device.type if accelerators else "cuda"):
        torch.default_generator.manual_seed(seed)
        for accelerator in accelerators:
            rng_state = torch.Generator(accelerator).manual_seed(seed).get_state()
            getattr(torch, accelerator.type).set_rng_state(rng_state, accelerator)
        yield
