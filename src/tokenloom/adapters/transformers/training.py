"""One call of the Trainer's `train` over a loader: its length, its epochs and its checkpoints."""

from __future__ import annotations

import itertools
import json
import math
import os
from collections.abc import Callable, Iterator
from typing import Any

from accelerate.utils import gather_object
from transformers import TrainerCallback, TrainerState
from transformers.trainer_utils import get_last_checkpoint

from ..._log import warn
from ...errors import RecipeError, StateError
from ...loader.engine import Share
from ...loader.loader import Loader, stepper_of
from ...loader.stepper import Stepper
from ...state.files import TRAINER_FILE, StateFile, read_state_file
from ..torch import Batch, as_tensors
from ..versions import is_at_least
from .steps import Step

_ROWS_PER_COUNTING_STEP = 64


def find_checkpoint(wanted: Any, output_dir: str) -> str | None:
    if wanted is not True:
        return os.fspath(wanted) if wanted else None
    if found := os.path.isdir(output_dir) and get_last_checkpoint(output_dir):
        return str(found)
    raise StateError(f"{output_dir}: there is no checkpoint to resume from")


class Training(TrainerCallback):  # type: ignore[misc]
    """Stands in for the Trainer's data loader, and has no len.

    The Trainer works its place out from the step count, which is wrong once the number of processes or an
    epoch's length changes. Here the loader's position decides. Nothing is read ahead but the batches
    of the update that is under way.
    """

    def __init__(self, loader: Loader, args: Any, checkpoint: str | None, allow_changes: bool) -> None:
        self._loader = loader
        self._args = args
        self._accumulation: int = args.gradient_accumulation_steps
        self._first_state = self._last_state = loader.state_dict()
        self._epoch = self._step = 0
        self._batches_in_epoch = 0
        self.last_step = Step(loader, 0)  # Of the batch that was drawn last.
        self.batches_in_update = self.rows_in_update = 0  # The rows are all ranks', without filler.
        # The position and epoch before the update that is under way, which are still the model's.
        self._before_update: tuple[Stepper, int] | None = None
        if checkpoint:
            saved = TrainerState.load_from_json(os.path.join(checkpoint, "trainer_state.json"))
            self._step, self._epoch = saved.global_step, int(saved.epoch or 0)
            if not args.ignore_data_skip:
                self._restore(checkpoint, allow_changes)
        stepper_of(loader).begin()
        self._epoch_rows: dict[int, int] = {}
        self.max_steps: int = args.max_steps
        if self.max_steps <= 0:
            self.max_steps = self._step + self._count_updates(args.num_train_epochs)
        if self.max_steps == 0:
            raise RecipeError("there is no step to train: check num_train_epochs, max_rows and drop_last")

    def _restore(self, checkpoint: str, allow_changes: bool) -> None:
        if not os.path.exists(os.path.join(checkpoint, TRAINER_FILE)):
            raise StateError(
                f"{checkpoint}: there is no {TRAINER_FILE}, so the loader's position is unknown. To go on "
                "from where the loader stands now, set ignore_data_skip=True"
            )
        states, _, self._epoch = read_state_file(checkpoint)
        self._loader.load_state_dict(states, allow_changes)
        stepper_of(self._loader).progress.loaded_as_ended = False  # The Trainer counts epochs itself.
        # A changed recipe may have more to give in an epoch that had ended.
        if states[0]["ended"] and not stepper_of(self._loader).progress.ended:
            self._epoch -= 1

    def save(self, folder: str, writes: bool) -> None:
        """Every process must call it."""
        stepper, epoch = self._before_update or (stepper_of(self._loader), self._epoch)
        states = [stepper.save()]
        if stepper.plan.recipe.lanes > 1:
            states = gather_object(states)
        if writes:
            os.makedirs(folder, exist_ok=True)
            with open(os.path.join(folder, TRAINER_FILE), "w") as file:
                json.dump(StateFile(states, self._step, epoch)._asdict(), file)

    def _count_updates(self, epochs: float) -> int:
        """The optimizer steps from here to the end of `epochs`."""
        stepper = stepper_of(self._loader)
        recipe = stepper.plan.recipe
        if recipe.is_endless:
            raise RecipeError("the loader is endless, so the Trainer needs max_steps")
        if (recipe.epochs or 1) > 1 and epochs > 1:
            warn(f"each of the Trainer's {epochs:g} epochs is the loader's {recipe.epochs}: set one to 1")
        updates, row = 0, stepper.progress.position.row
        for epoch, rows in zip(range(self._epoch, math.ceil(epochs)), _rows_of_rounds(stepper), strict=False):
            usable = rows - (rows - row) % self._rows_per_batch if recipe.drop_last else rows
            self._epoch_rows[epoch] = usable
            left = max(0, math.ceil(usable * min(1, epochs - epoch)) - row)
            updates += -(-left // (self._rows_per_batch * self._accumulation))
            row = 0
        return updates

    @property
    def _rows_per_batch(self) -> int:
        return self._loader.batch_size * self._loader.dp_size

    def __iter__(self) -> Iterator[Batch]:
        # The Trainer stops at an epoch with no batch, and a resumed epoch may have had its last.
        self._batches_in_epoch = 0
        while self._step < self.max_steps:
            batches = iter(self._loader)
            start = row = self._row
            for batch in batches:
                self.last_step, row = Step(self._loader, self._row - row), self._row
                self._batches_in_epoch += 1
                yield as_tensors(batch)
            self._epoch += 1
            if start == 0 or self._row > start:
                return

    def draw_update(self, batches: Iterator[Batch], most: int, begin_step: Callable[[], None]) -> list[Batch]:
        """The batches of one optimizer step. `begin_step` tells the callbacks of it."""
        stepper = stepper_of(self._loader)
        before = stepper.fork(stepper.share), self._epoch
        drawn = list(itertools.islice(batches, most))
        if not drawn:
            return drawn
        self._before_update = before
        self.batches_in_update = len(drawn)
        self.rows_in_update = (len(drawn) - 1) * self._rows_per_batch + self.last_step.rows
        if len(drawn) < self._accumulation and not is_at_least("transformers", "5.27.1"):
            # These versions begin and end a step only where the epoch's batches are a multiple of this.
            if self._batches_in_epoch > len(drawn):
                begin_step()
            self._args.gradient_accumulation_steps = self._batches_in_epoch
        return drawn

    @property
    def _row(self) -> int:
        return stepper_of(self._loader).progress.position.row

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._step, self._before_update = state.global_step, None
        self._args.gradient_accumulation_steps = self._accumulation
        # Where epochs were not counted, the Trainer's custom is to call max_steps one epoch.
        whole = (
            self._epoch_rows.get(self._epoch) or self.max_steps * self._accumulation * self._rows_per_batch
        )
        state.epoch = self._epoch + (0.0 if stepper_of(self._loader).progress.ended else self._row / whole)

    def close(self) -> None:
        self._loader.close()
        self._args.gradient_accumulation_steps = self._accumulation
        if self._before_update:
            stepper_of(self._loader).progress = self._before_update[0].progress
        self._last_state = self._loader.state_dict()

    def rewind(self, loader: Loader) -> None:
        """Another `train`, as in a hyperparameter search, gets the same rows unless the loader was moved."""
        if loader is self._loader and loader.state_dict() == self._last_state:
            loader.load_state_dict(self._first_state)


def _rows_of_rounds(stepper: Stepper) -> Iterator[int]:
    """The row at which the current run ends, then each later one's. Packing and stopping make them differ."""
    recipe = stepper.plan.recipe
    if not recipe.may_run_out:
        yield stepper.row_limit or 0
        yield from itertools.repeat(recipe.row_limit or 0)
    counter = stepper.fork(Share(0, 1, _ROWS_PER_COUNTING_STEP, False))
    while True:
        counter.skip(2**62)
        yield counter.progress.position.row
        counter.begin()
