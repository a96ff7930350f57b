"""Regression and classification on a user's samples."""

import hashlib
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..backends.numba.activations.formulas import parse_activation
from ..models.base import Network
from ..models.compiled import CompiledNetwork
from ..models.mlp import MLP, parse_hidden_sizes
from .base import Task
from .data_conversion import to_float32_table, to_labels
from .network import Dataset, NetworkProblem

if TYPE_CHECKING:
    import torch


@dataclass(init=False, eq=False)
class _UserDataTask(Task):
    name: str
    network: Network
    digest: str  # of the data, for the cache key

    classify: ClassVar[bool]

    def __init__(
        self,
        x: Any,
        y: Any,
        *,
        hidden: tuple[int, ...] | None = None,
        activation: str | None = None,
        module: Any = None,
        held_out: tuple[Any, Any] | None = None,
        device: str = "cpu",
        name: str | None = None,
    ) -> None:
        if (hidden is None) == (module is None):
            raise ValueError(
                "pass either hidden=, such as (32, 16), or module=, a torch.nn.Module or an nb.CNN, "
                f"got {'neither' if hidden is None else 'both'}"
            )
        if activation is not None and hidden is None:
            raise ValueError(f"activation={activation!r} requires hidden=; a module defines its own activations")
        self.name = name or type(self).__name__.lower()
        self._datasets = [self._convert_dataset(x, y, "")]  # the training set, then any held-out set
        if held_out is not None:
            if not isinstance(held_out, tuple | list) or len(held_out) != 2:
                raise ValueError(f"held_out must be a pair (x, y), got {held_out!r:.80}")
            self._datasets.append(self._convert_dataset(*held_out, "held-out "))
            self._validate_held_out(x, held_out[0])
        if hidden is not None:
            self._datasets = [(inputs.reshape(len(inputs), -1), targets) for inputs, targets in self._datasets]
        inputs, targets = self._datasets[0]
        output_count = targets.shape[1]
        if hidden is not None:
            module = _create_mlp(inputs.shape[1], hidden, output_count, "relu" if activation is None else activation)
        self._device = str(device)
        self._network = _create_network(module, inputs, output_count, self.classify, self._device)
        self.digest = _hash_datasets(self._datasets)

    @property  # type: ignore[no-redef]  # also a field, so that it is part of the cache key
    def network(self) -> Network:
        """The network as the module defines it now. Its code may read globals that have changed since `__init__`."""
        if isinstance(self._network, CompiledNetwork):
            return self._network
        from ..backends.torch.backend_selection import refresh_backend

        inputs, targets = self._datasets[0]
        return refresh_backend(self._network, inputs, targets.shape[1], self.classify, self._device)

    @property
    def label(self) -> str:
        return self.name

    def problem(self, seed: int) -> NetworkProblem:
        load_held_out = (lambda: self._datasets[1]) if len(self._datasets) > 1 else None
        x, y = self._datasets[0]
        return NetworkProblem(self.network, x, y, classify=self.classify, load_held_out=load_held_out)

    def module(self, weights: np.ndarray, seed: int) -> "torch.nn.Module":
        return self.network.to_module(weights)

    def _convert_dataset(self, x: Any, y: Any, prefix: str) -> Dataset:
        """Validate x and y and return them as float32 arrays. `prefix` precedes their names in error messages."""
        inputs = to_float32_table(f"{prefix}x", x)
        targets = self._convert_targets(f"{prefix}y", y)
        if len(inputs) != len(targets):
            raise ValueError(f"{prefix}x has {len(inputs)} rows, but {prefix}y has {len(targets)}")
        if hasattr(x, "iloc") and hasattr(y, "iloc") and _is_reordered(x.index, y.index):
            raise ValueError(f"{prefix}x and y have the same index in different orders: use y.loc[x.index]")
        return inputs, targets

    def _convert_targets(self, name: str, y: Any) -> np.ndarray:
        targets = to_float32_table(name, y)
        return targets.reshape(len(targets), -1)

    def _validate_held_out(self, x: Any, held_out_x: Any) -> None:
        expected_shapes, actual_shapes = ([array.shape[1:] for array in dataset] for dataset in self._datasets)
        if actual_shapes != expected_shapes:
            raise ValueError(f"held_out must have the sample shapes of x and y, {expected_shapes}, got {actual_shapes}")
        if hasattr(x, "columns") and hasattr(held_out_x, "columns"):
            expected_columns, actual_columns = list(x.columns), list(held_out_x.columns)
            if actual_columns != expected_columns:
                raise ValueError(
                    f"held_out must have the columns of x in the same order, {expected_columns!r:.200}, "
                    f"got {actual_columns!r:.200}"
                )


class Regression(_UserDataTask):
    """Minimize the mean squared error on your own samples. They are used as given, so scale them first.

    Args:
        x: The inputs (m, ...): an array, a pandas object or a tensor.
        y: The targets, (m,) or (m, outputs).
        hidden: The sizes of an MLP's hidden layers.
        activation: The activation of those layers, named as in `nb.MLP`. The default is "relu".
        module: Instead of `hidden`: an `nb.MLP`, an `nb.CNN`, a torch module, or a function that builds one.
        held_out: A pair (x, y), for `nb.HeldOut`.
        device: The torch device that computes the module.
        name: The task's name in reports.

    Raises:
        ValueError: If values are missing, a column is categorical, shapes or pandas indexes do not match, or the module
            is not supported.
    """

    classify = False


class Classification(_UserDataTask):
    """Minimize the cross-entropy on labels y (m,). The arguments are those of `Regression`.

    The network returns one logit for each of `classes`, which holds the sorted labels.

    Raises:
        ValueError: As `Regression` does; and if two labels differ only in case, spacing or type, or the module returns
            probabilities.
    """

    classify = True
    classes: np.ndarray

    def _convert_targets(self, name: str, y: Any) -> np.ndarray:
        """Return the labels one-hot encoded. The first call, for the training set, defines `classes`."""
        import pandas as pd

        labels = to_labels(name, y)
        if not hasattr(self, "classes"):
            self.classes = np.asarray(pd.factorize(labels, sort=True)[1])
        class_indices = pd.Index(self.classes).get_indexer(labels)
        if len(self.classes) < 2:
            raise ValueError(f"{name} must contain at least two classes, got {len(self.classes)}")
        if (class_indices < 0).any():
            raise ValueError(f"{name} has the label {labels[class_indices < 0][0]!r}, which is not in y")
        return (class_indices[:, None] == np.arange(len(self.classes))).astype(np.float32)


def _create_mlp(input_count: int, hidden: Any, output_count: int, activation: str) -> MLP:
    hidden_sizes = parse_hidden_sizes(hidden)
    parse_activation(activation)  # raises for an unknown name, even if there is no hidden layer
    return MLP(input_count, *hidden_sizes, output_count, activations=[activation] * len(hidden_sizes))


def _create_network(module: Any, x: np.ndarray, output_count: int, classify: bool, device: str) -> Network:
    """Return the network that computes `module` on `device`. A compiled network on the CPU does not import torch."""
    if isinstance(module, CompiledNetwork):
        _validate_network_shape(module, x.shape[1:], output_count)
        if device == "cpu":
            return module
        module = module.to_module(np.zeros(module.size))
    from ..backends.torch.backend_selection import select_backend

    return select_backend(module, x, output_count, classify, device)


def _validate_network_shape(network: CompiledNetwork, sample_shape: tuple[int, ...], output_count: int) -> None:
    if sample_shape != network.input_shape:
        message = f"module takes samples of shape {network.input_shape}, but x has {sample_shape}"
        if (1, *sample_shape) == network.input_shape:
            message += ". Add the channel axis with x[:, None]"
        raise ValueError(message)
    _, actual_count = network.layer_shapes[-1]
    if actual_count != output_count:
        raise ValueError(f"module has {actual_count} outputs, but y requires {output_count}")


def _hash_datasets(datasets: list[Dataset]) -> str:
    digest = hashlib.sha256()
    for array in chain.from_iterable(datasets):
        digest.update(repr(array.shape).encode() + array.tobytes())
    return digest.hexdigest()[:24]


def _is_reordered(index_a: Any, index_b: Any) -> bool:
    return not index_a.equals(index_b) and set(index_a) == set(index_b)
