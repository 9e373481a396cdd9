"""Lets the `transformers` Trainer take a loader's batches as they are."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..._log import warn
from ...errors import RecipeError
from ...loader.loader import Loader, stepper_of
from ..versions import require_version
from . import trl
from .evaluation import Evaluation
from .losses import NO_LOSS, Losses, changed
from .model_fit import check_model

if TYPE_CHECKING:
    from .training import Training

_TRAINER_BATCH_SIZE = 8  # What TrainingArguments holds when none is given.


class TrainerMixin(Losses):
    """Goes before the Trainer: `class MyTrainer(tl.torch.TrainerMixin, transformers.Trainer)`.

    It goes before TRL's SFT, DPO, KTO and reward trainers too. A loader may then be the `train_dataset` or
    an `eval_dataset`. Other data sets are left to the Trainer.
    """

    _stand_in: Any = None
    _last_training: Training | None = None

    @trl.in_its_own_order
    def __init__(
        self,
        model: Any = None,
        args: Any = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        *others: Any,
        **keywords: Any,
    ) -> None:
        leading = {
            "model": model,
            "args": args,
            "data_collator": data_collator,
            "train_dataset": train_dataset,
        }
        if trl_trainer := trl.trainer_name(self):
            trl.check_arguments(trl_trainer, leading | keywords)
        if has_loader := isinstance(train_dataset, Loader):
            if data_collator is not None:
                warn("data_collator is not applied to a loader's batches, which are whole already")
            if args is not None:
                _adopt_batch_size(args, train_dataset)
            # The Trainer would demand max_steps of a data set that has no len, and TRL's check its type.
            leading["train_dataset"] = self._stand_in = trl.stand_in(train_dataset) if trl_trainer else None
        if trl_trainer:
            super().__init__(**leading, **keywords)
        else:
            super().__init__(*leading.values(), *others, **keywords)
        if has_loader:
            self.train_dataset = train_dataset

    def _prepare_dataset(self, dataset: Any, *others: Any, **keywords: Any) -> Any:
        """TRL's trainers tokenize here, and offer no public way around it but for SFT."""
        if isinstance(dataset, Loader) or dataset is self._stand_in:
            return dataset
        return super()._prepare_dataset(dataset, *others, **keywords)

    def _reject_skip_prepare_without_labels(self, datasets: Mapping[str, Any], *others: Any) -> None:
        """TRL's SFT would ask a loader for its columns."""
        tables = {name: dataset for name, dataset in datasets.items() if not isinstance(dataset, Loader)}
        super()._reject_skip_prepare_without_labels(tables, *others)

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
            with changed(self.args, max_steps=training.max_steps, ignore_data_skip=True):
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
            changed(self, _evaluation=dataloader, gather_function=dataloader.gather),
            changed(self.args, per_device_eval_batch_size=dataloader.batch_size),
        ):
            output = super().evaluation_loop(*arguments)
        if (loss := dataloader.mean_loss()) is not None:
            output.metrics[f"{metric_key_prefix}_loss"] = loss
        return output._replace(num_samples=dataloader.rows)

    def _check_loader(self, loader: Loader) -> None:
        plan = stepper_of(loader).plan
        args, recipe = self.args, plan.recipe
        require_version("transformers", "5.0", "the mixin")
        replicas = args.world_size // (self.get_tp_size() * self.get_cp_size() * self.get_sp_size())
        misplaced = replicas == args.world_size and loader.dp_rank != args.process_index
        if loader.dp_size != replicas or misplaced:
            raise RecipeError(
                f"the loader is rank {loader.dp_rank} of {loader.dp_size}, but this is process "
                f"{args.process_index} of a Trainer with {replicas} data-parallel replica(s), so rows would "
                'be repeated or left out. Pass dp_rank="auto", or with tensor or context parallelism the '
                "data-parallel dp_rank and dp_size"
            )
        check_model(self, plan)
        if recipe.is_indexed and plan.excluded and plan.spec.derived.get("label_kind"):
            raise RecipeError(
                "in the indexed order an excluded record leaves an empty row, which a classifier would be "
                "scored on: use order: streaming, or a store from `tokenloom tokenize STORE --exclude FILE`"
            )
        if recipe.ignore_index != NO_LOSS:
            raise RecipeError(f"the Trainer ignores only labels of {NO_LOSS}: leave ignore_index out")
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
