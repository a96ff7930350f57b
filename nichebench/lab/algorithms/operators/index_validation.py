"""Validation of the indices that a selection or replacement operator returns."""

import numpy as np

from ...niching.subclass_checks import validate_result_shape


def validate_indices(
    operator: object, method_name: str, result: object, expected_count: int, candidate_count: int
) -> np.ndarray:
    """Return `result` as `expected_count` int64 indices into `candidate_count` individuals, or raise ValueError."""
    indices = validate_result_shape(operator, method_name, result, (expected_count,))
    if indices.dtype.kind not in "iu" or indices.min() < 0 or indices.max() >= candidate_count:
        raise ValueError(
            f"{type(operator).__name__}.{method_name} must return integer indices from 0 to {candidate_count - 1}, "
            f"not {indices.tolist()!r:.80}"
        )
    return indices.astype(np.int64, copy=False)
