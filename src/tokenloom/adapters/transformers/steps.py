"""Tells a step's rows from the filler that completes the last step of a run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch

from ...loader.loader import Loader
from ..torch import Batch


@dataclass(frozen=True)
class Step:
    """One batch on every rank. A batch of pairs has two parts, each with a line for every row."""

    loader: Loader
    rows: int  # On all ranks, without filler.

    @property
    def is_short(self) -> bool:
        return self.rows < self.loader.batch_size * self.loader.dp_size

    def as_whole(self) -> Step:
        return Step(self.loader, self.loader.batch_size * self.loader.dp_size)

    @property
    def own_rows(self) -> int:
        return len(range(self.loader.dp_rank, self.rows, self.loader.dp_size))

    @property
    def kept_rows(self) -> int:
        return max(self.own_rows, 1)  # The other ranks wait for this one's gradients.

    def without_filler(self, batch: Batch) -> Batch:
        """For a loss that is a mean over rows, which has no label to ignore."""
        batch = {name: self._first_rows(value) for name, value in batch.items()}
        if self.own_rows:
            return batch
        stand_ins = {"attention_mask": 1, "completion_mask": 1, "labels": 0}
        return batch | {
            name: torch.full_like(batch[name], stand_ins[name]) for name in stand_ins.keys() & batch
        }

    def _first_rows(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value[: self.kept_rows] if isinstance(value, list) else value
        return torch.unflatten(value, 0, (-1, self.loader.batch_size))[:, : self.kept_rows].flatten(0, 1)

    def with_filler(self, outputs: torch.Tensor) -> torch.Tensor:
        """The model's outputs for the rows that were kept, in the shape that a whole batch gives."""
        lines = torch.arange(self.loader.batch_size).clamp(max=self.kept_rows - 1)
        return torch.unflatten(outputs, 0, (-1, self.kept_rows))[:, lines].flatten(0, 1)

    def gather_uneven(self, values: torch.Tensor) -> torch.Tensor:
        """In place of the accelerator's `gather`, which needs as many rows from each rank."""
        from accelerate.utils import gather_object

        own = [values.detach().reshape(values.shape or 1).cpu()] if self.own_rows else []
        return torch.cat(gather_object(own)).to(values.device)

    def in_row_order(self, gathered: torch.Tensor) -> torch.Tensor:
        """All ranks' values, part by part, in the order of the rows and without the filler."""
        ranks, size = self.loader.dp_size, self.loader.batch_size
        if gathered.shape[:1] not in ((ranks * size,), (2 * ranks * size,)):
            return gathered
        by_part = torch.unflatten(gathered, 0, (ranks, -1, size)).movedim(0, 2)
        return by_part.flatten(1, 2)[:, : self.rows].flatten(0, 1)
