"""Recipes as a Lightning data module."""

from __future__ import annotations

import dataclasses
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import torch.distributed as dist

from .._log import warn
from ..errors import RecipeError
from ..loader.loader import stepper_of
from ..recipe.checks import check_flag
from ..recipe.files import RecipeLike, override_recipe
from ..state import format as states
from .torch import Batch, Loader
from .versions import require_version

# It is published under two names, and a Trainer takes only the classes of its own.
if "lightning" not in sys.modules and (
    "pytorch_lightning" in sys.modules or not importlib.util.find_spec("lightning")
):
    import pytorch_lightning as pl
else:
    import lightning.pytorch as pl


class DataModule(pl.LightningDataModule):  # type: ignore[misc]
    """Gives each rank its rows, and keeps the position in Lightning's checkpoints.

    `train` and `validation` are recipes, as files or dicts. Keywords override the keys of both, and
    `allow_changes` is as for `Loader.load_state_dict`.
    """

    def __init__(
        self,
        train: RecipeLike,
        validation: RecipeLike | None = None,
        *,
        allow_changes: bool = False,
        **overrides: Any,
    ) -> None:
        super().__init__()
        require_version(pl.__name__.partition(".")[0], "2.6", "tl.lightning.DataModule")
        check_flag(allow_changes, "allow_changes")
        self._allow_changes = allow_changes
        self._train = override_recipe(train, overrides)
        self._training: _Training | None = None
        if validation is not None:
            self._validation = override_recipe(validation, overrides)
            # Lightning expects validation of any class that defines this.
            self.val_dataloader = self._validation_batches

    @property
    def loader(self) -> Loader:
        """This rank's training loader, for its `stats()` and `tokenizer`, once `fit` has begun."""
        return self.train_dataloader().loader

    def setup(self, stage: str) -> None:
        if stage == "fit" and self.trainer.global_step == 0:  # A Trainer that has taken steps goes on.
            self._training = None

    def train_dataloader(self) -> _Training:
        if self._training is None:
            self._training = _Training(self._build(self._train), self.trainer, self._allow_changes)
        return self._training

    def _validation_batches(self) -> _Validation:
        return _Validation(self._build(self._validation))

    def _build(self, recipe: Mapping[str, Any]) -> Loader:
        if self.trainer is None:
            raise RecipeError("the DataModule takes its rank from a Trainer: pass it to trainer.fit first")
        place = self.trainer.distributed_sampler_kwargs or {"rank": 0, "num_replicas": 1}
        return Loader.from_recipe(recipe, dp_rank=place["rank"], dp_size=place["num_replicas"])

    def state_dict(self) -> dict[str, Any]:
        """With several lanes every process must call it, as `trainer.save_checkpoint` does."""
        own = self.train_dataloader().trained_state()
        if self.loader.dp_size == 1 or stepper_of(self.loader).plan.recipe.lanes == 1:
            return {"states": [own]}
        gathered = [own] * dist.get_world_size()
        dist.all_gather_object(gathered, own)
        return {"states": gathered}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if self.trainer is None or self.trainer.state.fn == "fit":  # Evaluating needs no training data.
            self.train_dataloader().load_state_dict(state_dict["states"])

    def teardown(self, stage: str) -> None:
        if self._training:
            self._training.loader.close()


class _Training:
    """Keeps the position of the last optimizer step, since a checkpoint holds no accumulated gradients."""

    def __init__(self, loader: Loader, trainer: Any, allow_changes: bool) -> None:
        self.loader = loader
        self._trainer = trainer
        self._allow_changes = allow_changes
        self._was_restored = False
        self._update: tuple[int, Any] | None = None  # The step that is under way, and the progress before it.

    def __iter__(self) -> Iterator[Batch]:
        if self._trainer.global_step > 0 and self._update is None and not self._was_restored:
            warn("the checkpoint holds no position of this DataModule, so the data starts at row 0")
        batches, stepper = iter(self.loader), stepper_of(self.loader)
        while True:
            # Asking for a batch is what hands one to training, whether or not Lightning fetches ahead.
            if self._update is None or self._update[0] != self._trainer.global_step:
                self._update = self._trainer.global_step, dataclasses.replace(stepper.progress)
            if (batch := next(batches, None)) is None:
                return
            yield batch

    def trained_state(self) -> dict[str, Any]:
        if self._update is None or self._update[0] != self._trainer.global_step:
            return self.loader.state_dict()
        return states.save(stepper_of(self.loader).plan.spec, self._update[1])

    def state_dict(self) -> dict[str, Any]:
        """The DataModule saves the position, since Lightning restores a data loader's only in mid-epoch."""
        return {}

    def load_state_dict(self, saved: Any) -> None:
        """Lightning calls it too, with a state if the checkpoint is of a run on a plain loader."""
        if saved:
            self.loader.load_state_dict(saved, self._allow_changes)
            stepper_of(self.loader).progress.loaded_as_ended = False  # Lightning counts epochs itself.
            self._update, self._was_restored = None, True


class _Validation:
    """Always starts at row 0, so that every evaluation sees the same rows."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def __iter__(self) -> Iterator[Batch]:
        self._loader.reset()
        return iter(self._loader)
