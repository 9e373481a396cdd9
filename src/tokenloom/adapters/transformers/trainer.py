"""Lets the `transformers` Trainer take a loader's batches as they are."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import torch

from ..._log import warn
from ...errors import RecipeError
from ...loader.loader import Loader, stepper_of
from .evaluation import Evaluation

if TYPE_CHECKING:
    from transformers import Trainer as _Trainer

    from .training import Training
else:
    _Trainer = object

_NO_LOSS = -100
_TRAINER_BATCH_SIZE = 8  # What TrainingArguments holds when none is given.


class TrainerMixin(_Trainer):  # type: ignore[misc]
    """Goes before the Trainer: `class MyTrainer(tl.torch.TrainerMixin, transformers.Trainer)`.

    A loader may then be the `train_dataset` or an `eval_dataset`. Other data sets are left to the Trainer.
    """

    _training: Training | None = None
    _last_training: Training | None = None
    _evaluation: Evaluation | None = None

    def __init__(
        self,
        model: Any = None,
        args: Any = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        *others: Any,
        **keywords: Any,
    ) -> None:
        if not isinstance(train_dataset, Loader):
            super().__init__(model, args, data_collator, train_dataset, *others, **keywords)
            return
        if data_collator is not None:
            warn("data_collator is not applied to a loader's batches, which are whole already")
        if args is not None:
            _adopt_batch_size(args, train_dataset)
        # The Trainer would demand max_steps of a data set that has no len.
        super().__init__(model, args, data_collator, None, *others, **keywords)
        self.train_dataset = train_dataset

    def train(
        self, resume_from_checkpoint: Any = None, *others: Any, allow_changes: bool = False, **keywords: Any
    ) -> Any:
        """As the Trainer's. `allow_changes` is passed to the loader's `load_state_dict`."""
        loader = self.train_dataset
        if not isinstance(loader, Loader):
            return super().train(resume_from_checkpoint, *others, **keywords)
        from .training import Training, find_checkpoint

        self._check_loader(loader)
        if self.args.auto_find_batch_size:
            raise RecipeError("auto_find_batch_size cannot change a loader's batches: set its batch_size")
        checkpoint = find_checkpoint(resume_from_checkpoint, self.args.output_dir)
        if self._last_training and not checkpoint:
            self._last_training.rewind(loader)
        training = self._training = self._last_training = Training(
            loader, self.args, checkpoint, allow_changes
        )
        # It goes first, so that the other callbacks see the epoch that it sets.
        self.callback_handler.callbacks.insert(0, training)
        try:
            with _changed(self.args, max_steps=training.max_steps, ignore_data_skip=True):
                return super().train(checkpoint, *others, **keywords)
        finally:
            self._training = None
            self.remove_callback(training)
            training.close()

    def get_train_dataloader(self) -> Any:
        if isinstance(self.train_dataset, Loader):
            return self._training or self.train_dataset
        return super().get_train_dataloader()

    def _save_checkpoint(self, model: Any, trial: Any, *others: Any, **keywords: Any) -> None:
        # Written first, so that a checkpoint that the Trainer has finished always has it.
        if self._training:
            folder = os.path.join(self._get_output_dir(trial), f"checkpoint-{self.state.global_step}")
            self._training.save(folder, writes=self.args.should_save)
        super()._save_checkpoint(model, trial, *others, **keywords)

    def compute_loss(
        self,
        model: Any,
        inputs: dict[str, Any],
        return_outputs: bool = False,
        num_items_in_batch: Any = None,
    ) -> Any:
        """As the Trainer's, but 0 and not NaN for a batch with nothing to predict."""
        labels = inputs.get("labels")
        if labels is None or not (self._training if model.training else self._evaluation):
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        shifts = not getattr(getattr(self.model, "config", None), "is_encoder_decoder", False)
        count = (labels[..., int(shifts) :] != _NO_LOSS).sum()
        if self._evaluation:
            self._evaluation.weight = count if num_items_in_batch is None else num_items_in_batch
        # The other ranks wait for this one's gradients, so it runs a stand-in batch and zeroes the loss.
        # Branching on `empty` would wait for the device.
        empty = count == 0
        inputs = {**inputs, "labels": labels.masked_fill(empty, 0)}
        if "attention_mask" in inputs:
            inputs["attention_mask"] = inputs["attention_mask"].masked_fill(empty, 1)
        if num_items_in_batch is not None:
            items = torch.as_tensor(num_items_in_batch)
            num_items_in_batch = items + (items == 0)
        result = super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        return (result[0] * ~empty, result[1]) if return_outputs else result * ~empty

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        dataset = self.eval_dataset if eval_dataset is None else eval_dataset
        if isinstance(dataset, str) and isinstance(self.eval_dataset, Mapping):
            dataset = self.eval_dataset[dataset]
        if isinstance(dataset, Loader):
            return self.get_test_dataloader(dataset)
        return super().get_eval_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if not isinstance(test_dataset, Loader):
            return super().get_test_dataloader(test_dataset)
        self._check_loader(test_dataset)
        return Evaluation(test_dataset, self.accelerator)

    def evaluation_loop(
        self,
        dataloader: Any,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> Any:
        arguments = (dataloader, description, prediction_loss_only, ignore_keys, metric_key_prefix)
        if not isinstance(dataloader, Evaluation):
            return super().evaluation_loop(*arguments)
        with (
            _changed(self, _evaluation=dataloader, gather_function=dataloader.gather),
            _changed(self.args, per_device_eval_batch_size=dataloader.batch_size),
        ):
            output = super().evaluation_loop(*arguments)
        if (loss := dataloader.mean_loss()) is not None:
            output.metrics[f"{metric_key_prefix}_loss"] = loss
        return output._replace(num_samples=dataloader.rows)

    def prediction_step(self, *arguments: Any, **keywords: Any) -> Any:
        result = super().prediction_step(*arguments, **keywords)
        if self._evaluation and result[0] is not None:
            self._evaluation.add_loss(result[0])
        return result

    def _check_loader(self, loader: Loader) -> None:
        args, recipe = self.args, stepper_of(loader).plan.recipe
        replicas = args.world_size // (self.get_tp_size() * self.get_cp_size() * self.get_sp_size())
        misplaced = replicas == args.world_size and loader.dp_rank != args.process_index
        if loader.dp_size != replicas or misplaced:
            raise RecipeError(
                f"the loader is rank {loader.dp_rank} of {loader.dp_size}, but this is process "
                f"{args.process_index} of a Trainer with {replicas} data-parallel replica(s), so rows would "
                'be repeated or left out. Pass dp_rank="auto", or with tensor or context parallelism the '
                "data-parallel dp_rank and dp_size"
            )
        if recipe.ignore_index != _NO_LOSS:
            raise RecipeError(f"the Trainer ignores only labels of {_NO_LOSS}: leave ignore_index out")
        if recipe.boundaries and args.n_gpu > 1:
            raise RecipeError("DataParallel would cut the keys of `boundaries` apart: launch with torchrun")


def _adopt_batch_size(args: Any, loader: Loader) -> None:
    """The Trainer's logs and DeepSpeed's settings go by its own figure."""
    if args.per_device_train_batch_size not in (loader.batch_size, _TRAINER_BATCH_SIZE):
        warn(
            f"per_device_train_batch_size is {args.per_device_train_batch_size}, but the loader's "
            f"batch_size of {loader.batch_size} is what counts"
        )
    args.per_device_train_batch_size = loader.batch_size


@contextlib.contextmanager
def _changed(target: object, **values: object) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for name, value in values.items():
            undo.callback(setattr, target, name, getattr(target, name))
            setattr(target, name, value)
        yield
