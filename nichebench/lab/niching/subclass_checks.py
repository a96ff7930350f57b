"""Checks on subclasses of the extension points: which methods they override, and what those methods return."""

import numpy as np


def find_overridden_methods(instance: object, base: type, *method_names: str) -> list[str]:
    """Return the names in `method_names` that the class of `instance` does not inherit from `base`."""
    return [name for name in method_names if getattr(type(instance), name) is not getattr(base, name)]


def validate_result_shape(
    instance: object, method_name: str, result: object, expected_shape: tuple[int, ...]
) -> np.ndarray:
    """Return the `result` of a method of `instance` as an array, or raise ValueError if it has another shape."""
    array = np.asarray(result)
    if array.shape != expected_shape:
        raise ValueError(
            f"{type(instance).__name__}.{method_name} must return the shape {expected_shape}, not {array.shape}"
        )
    return array
