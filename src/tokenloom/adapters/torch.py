"""Batches as tensors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import IterableDataset

from .._log import warn
from ..dataset import Dataset
from ..errors import RecipeError
from ..loader.loader import Loader as ArrayLoader
from ..recipe.checks import check_flag

Batch = dict[str, Any]


def as_tensors(batch: Mapping[str, Any]) -> Batch:
    """The tensors share the arrays' memory. Numbers and flags stay as they are."""
    return {
        name: torch.from_numpy(value) if isinstance(value, np.ndarray) else value
        for name, value in batch.items()
    }


def collate(rows: Sequence[Mapping[str, Any]]) -> Batch:
    """A `collate_fn` for `tl.Dataset`: the batch that a loader would give, with the keys of `boundaries`."""
    return as_tensors(Dataset.collate(rows))


class Loader(ArrayLoader, IterableDataset[Batch]):
    """A `tl.Loader` that yields tensors: on `device` if given, by way of pinned memory if `pin_memory`."""

    def __init__(
        self,
        sources: Any = None,
        tokenizer: Any = None,
        seq_len: int | None = None,
        *,
        device: torch.device | str | int | None = None,
        pin_memory: bool = False,
        **keys: Any,
    ) -> None:
        check_flag(pin_memory, "pin_memory")
        self._device = None if device is None else _usable_device(device)
        self._pin_memory = pin_memory and _can_pin()
        super().__init__(sources, tokenizer, seq_len, **keys)

    def _batches(self) -> Iterator[Batch]:
        for arrays in super()._batches():
            yield {name: self._place(value) for name, value in as_tensors(arrays).items()}

    def _place(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        if self._pin_memory:
            value = value.pin_memory()
        # Only pinned memory is kept alive by torch until a copy from it is done.
        return value if self._device is None else value.to(self._device, non_blocking=self._pin_memory)


def _usable_device(device: torch.device | str | int) -> torch.device:
    try:
        torch.empty(0, device=device)
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise RecipeError(f"device {device!r} cannot be used: {cause}") from None
    return torch.device(device)


def _can_pin() -> bool:
    if not (available := torch.cuda.is_available()):
        warn("pin_memory has no effect, since there is no CUDA device")
    return available
