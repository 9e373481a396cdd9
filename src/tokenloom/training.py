"""Two small tools for training loops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import DataError
from .recipe.checks import whole_number


def causal_mask(size: int, segment_ids: Any = None) -> NDArray[np.bool_]:
    """Shaped (1, size, size), and true where column <= row.

    Given `segment_ids`, shaped (size,) or (rows, size), there is one mask a row, and each token sees only its
    own segment. Padding is a segment too, so that no row of the mask is all false.
    """
    mask = np.tri(whole_number(size, "size", least=0), dtype=np.bool_)[None]
    if segment_ids is None:
        return mask
    segments = np.atleast_2d(_as_array(segment_ids))
    if segments.ndim != 2 or segments.shape[1] != size:
        raise DataError(f"segment_ids must be shaped ({size},) or (rows, {size}), not {segments.shape}")
    same: NDArray[np.bool_] = segments[:, :, None] == segments[:, None, :]
    return mask & same


def sequence_accuracy(predictions: Iterable[Any], targets: Iterable[Any], ignore_index: int = -100) -> float:
    """100 x the share of examples that match whole. An example is a string, a number or a sequence of ids.

    Places where a target holds `ignore_index` do not count, nor does a target that holds nothing else.
    """
    predictions, targets = list(predictions), list(targets)
    if len(predictions) != len(targets):
        raise DataError(f"there are {len(predictions)} predictions for {len(targets)} targets")
    results = [_matches(*pair, ignore_index) for pair in zip(predictions, targets, strict=True)]
    counted = [result for result in results if result is not None]
    if not counted:
        raise DataError("there is no target to take the accuracy of")
    return 100 * sum(counted) / len(counted)


def _matches(prediction: Any, target: Any, ignore_index: int) -> bool | None:
    if isinstance(prediction, str | bytes) != isinstance(target, str | bytes):
        raise DataError("text cannot be compared with ids: decode both the predictions and the targets")
    if isinstance(target, str | bytes):
        return bool(prediction == target)
    prediction, target = _as_array(prediction), _as_array(target)
    if prediction.ndim > max(target.ndim, 1):
        raise DataError(f"a prediction is shaped {prediction.shape}: for logits, pass their argmax(-1)")
    counts = target != ignore_index
    if target.size and not counts.any():
        return None
    if prediction.shape == target.shape:
        return np.array_equal(prediction[counts], target[counts])
    # A padded target says where it ends, so the prediction may be padded to any other width.
    if prediction.ndim == target.ndim == 1 and target.size and not counts[-1]:
        places = np.flatnonzero(counts)
        if places[-1] < prediction.size and np.array_equal(prediction[places], target[places]):
            return True
    return np.array_equal(prediction, target[counts])


def _as_array(values: Any) -> NDArray[Any]:
    """Takes a tensor on any device too."""
    return np.asarray(values.tolist() if hasattr(values, "detach") else values)
