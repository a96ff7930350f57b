"""Validates a user's torch module or factory function, and builds seeded instances of it."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.utils.spectral_norm import SpectralNorm

from .global_state import lock_torch, seed_global_rng

_FACTORY_HINT = "Pass module= a function that builds it, such as lambda: Net(), which each initialization calls."


def create_unsupported_error(reason: str) -> ValueError:
    return ValueError(f"module is not supported: {reason}")


class ModuleFactory:
    """Builds a new module for each seed, by calling the user's function or the layers' `reset_parameters`."""

    def __init__(self, source: Any, device: str) -> None:
        if not callable(source):
            raise TypeError(f"module must be a torch.nn.Module, or a function that builds one, got {source!r}")
        self.wraps_function = not isinstance(source, nn.Module)
        self._rng_device = device if self.wraps_function else "cpu"
        self.source: nn.Module | Callable[[], nn.Module] = source
        module = self.build_module(0)
        _validate_no_running_statistics(module)
        if not get_trainable_parameters(module):
            raise create_unsupported_error("it has no trainable parameters")
        if not self.wraps_function:
            self.source = module  # the current and future weights of the user's instance must not affect the task
        elif not np.array_equal(_to_weight_vector(module), _to_weight_vector(self.build_module(0))):
            raise create_unsupported_error(
                "its factory must draw only from torch's global generator, so that the seed determines the run"
            )
        elif np.array_equal(_to_weight_vector(module), _to_weight_vector(self.build_module(1))):
            raise create_unsupported_error(
                "its factory returns the same weights each time: it must build a new module, and set no seed"
            )

    @lock_torch()
    def build_module(self, seed: int) -> nn.Module:
        """Return a new float32 module on the CPU, initialized from `seed`."""
        with seed_global_rng(seed, self._rng_device):
            module = _copy_and_reinitialize(self.source) if isinstance(self.source, nn.Module) else self.source()
        if not isinstance(module, nn.Module):
            raise TypeError(f"the function passed as module must return a torch.nn.Module, got {module!r:.80}")
        if any(isinstance(submodule, torch.jit.ScriptModule) for submodule in module.modules()):
            raise create_unsupported_error(
                "it is TorchScript. Pass the module from before torch.jit.script or torch.jit.trace."
            )
        return module.to("cpu", torch.float32)

    def sample_initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        return _to_weight_vector(self.build_module(int(rng.integers(2**63))))

    def to_module(self, weights: np.ndarray) -> nn.Module:
        """Return the module in eval mode with these trainable parameters. All other state is that of seed 0."""
        module = self.build_module(0).eval()
        parameters = get_trainable_parameters(module).values()
        nn.utils.vector_to_parameters(torch.tensor(weights, dtype=torch.float32), parameters)
        return module


def get_trainable_parameters(module: nn.Module) -> dict[str, nn.Parameter]:
    return {name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad}


def _to_weight_vector(module: nn.Module) -> np.ndarray:
    return torch.cat([parameter.detach().flatten() for parameter in get_trainable_parameters(module).values()]).numpy()


def _validate_no_running_statistics(module: nn.Module) -> None:
    stateful_types = nn.modules.batchnorm._BatchNorm, nn.utils.parametrizations._SpectralNorm
    for submodule in module.modules():
        stateful: object
        if isinstance(submodule, stateful_types) or getattr(submodule, "track_running_stats", False):
            stateful = submodule
        else:
            hooks = submodule._forward_pre_hooks.values()
            stateful = next((hook for hook in hooks if isinstance(hook, SpectralNorm)), None)
        if stateful is not None:
            raise create_unsupported_error(
                f"{type(stateful).__name__.lstrip('_')} depends on statistics that are not parameters, "
                "so crossover and mutation cannot act on them. Use GroupNorm or LayerNorm."
            )


def _copy_and_reinitialize(original: nn.Module) -> nn.Module:
    """Return a copy on the CPU whose trainable parameters are reset, and whose frozen ones keep their values."""
    try:
        module = copy.deepcopy(original).cpu()
    except Exception as error:
        raise create_unsupported_error(f"it cannot be copied ({error!s:.80}). {_FACTORY_HINT}") from None
    for name, parameter in get_trainable_parameters(module).items():
        if nn.parameter.is_lazy(parameter):
            raise create_unsupported_error(
                f"the size of {name} is not known yet. Call the module once on a batch first."
            )
        parameter.data.fill_(torch.nan)  # reveals the parameters that no layer resets
    frozen = [(parameter, parameter.clone()) for parameter in module.parameters() if not parameter.requires_grad]
    module.apply(_reset_parameters)  # children first, in the order in which their constructors finished
    for parameter, values in frozen:
        parameter.copy_(values)
    uninitialized = [name for name, parameter in get_trainable_parameters(module).items() if parameter.isnan().any()]
    if uninitialized:
        raise create_unsupported_error(
            f"no reset_parameters initializes {', '.join(uninitialized[:5])}, "
            f"so every run would start from the same values. {_FACTORY_HINT}"
        )
    return module


def _reset_parameters(module: nn.Module) -> None:
    if reset := getattr(module, "reset_parameters", None) or getattr(module, "_reset_parameters", None):
        reset()
