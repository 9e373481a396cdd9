"""One pass of the Trainer's evaluation loop over a loader."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from ...errors import RecipeError
from ...loader.loader import Loader, copy_at_start, stepper_of
from ..torch import Batch, as_tensors
from .steps import Step


class Evaluation:
    """Runs a copy of the loader from row 0, so each evaluation has the same rows and the loader stays."""

    # What accelerate asks of the data loader that is in use.
    end_of_dataloader = False
    remainder = -1

    def __init__(self, loader: Loader, accelerator: Any) -> None:
        plan = stepper_of(loader).plan
        if plan.recipe.is_endless:
            raise RecipeError(f"an evaluation loader must end: set its {plan.recipe.keys_that_end}")
        self._loader = copy_at_start(loader)
        self._accelerator = accelerator
        self.batch_size = loader.batch_size
        self.rows = 0  # On all ranks, through the current step.
        self.step = Step(self._loader, 0)
        self.weight: Any = None  # How many labels or rows the current step's loss is a mean of.
        self._sums: torch.Tensor | None = None

    def __iter__(self) -> Iterator[Batch]:
        self.rows, self.end_of_dataloader = 0, False
        self._loader.reset()
        self._accelerator.gradient_state._add_dataloader(self)
        try:
            batches = iter(self._loader)
            coming = next(batches, None)
            while (batch := coming) is not None:
                reached = stepper_of(self._loader).progress.position.row
                self.step, self.rows = Step(self._loader, reached - self.rows), reached
                coming = next(batches, None)
                self.end_of_dataloader = coming is None
                yield as_tensors(batch)
        finally:
            self._accelerator.gradient_state._remove_dataloader(self)
            self._loader.close()

    def gather(self, values: Any) -> Any:
        """All ranks' values for this step, in the order of the rows and without the filler."""
        from accelerate.utils import recursively_apply

        return recursively_apply(self.step.in_row_order, self._accelerator.gather(values))

    def add_loss(self, loss: torch.Tensor) -> None:
        if self.weight is None:
            return
        weight = torch.as_tensor(self.weight, device=loss.device).float().mean()
        # The mean of no labels is NaN.
        sums = torch.stack([loss.float().where(weight > 0, 0) * weight, weight])
        self._sums = sums if self._sums is None else self._sums + sums

    def mean_loss(self) -> float | None:
        """Per label, whatever the batch size and ranks. The Trainer's own mean is per batch."""
        if self._sums is None:
            return None
        total, weight = self._accelerator.gather(self._sums[None]).sum(0)
        return float(total / weight)
