"""The part of the mixin that makes a loss the mean over real labels or rows, on any number of ranks."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import torch

from ...loader.loader import stepper_of
from ...recipe.objectives import MLM
from ...recipe.recipe import Recipe
from ..torch import Batch
from . import trl
from .evaluation import Evaluation
from .model_fit import bare_model, reads_types_as_words
from .steps import Step

if TYPE_CHECKING:
    from transformers import Trainer as _Trainer

    from .training import Training
else:
    _Trainer = object

NO_LOSS = -100


class Losses(_Trainer):  # type: ignore[misc]
    control: Any
    _training: Training | None = None
    _evaluation: Evaluation | None = None

    def get_batch_samples(self, epoch_iterator: Iterator[Batch], num_batches: int, device: Any) -> Any:
        if not self._training:
            return super().get_batch_samples(epoch_iterator, num_batches, device)

        def begin_step() -> None:
            self.control = self.callback_handler.on_step_begin(self.args, self.state, self.control)

        batches = self._training.draw_update(epoch_iterator, num_batches, begin_step)
        return batches, self._count_labels(batches)

    def _count_labels(self, batches: list[Batch]) -> Any:
        """What the loss of an update is divided by. The Trainer may count labels that are shifted out."""
        if not batches or "labels" not in batches[0] or self._has_loss_per_row(batches[0]):
            return None
        predicted = ({"labels": self._predicted(batch["labels"])} for batch in batches)
        return super().get_batch_samples(predicted, len(batches), self.args.device)[1]

    def _predicted(self, labels: torch.Tensor) -> torch.Tensor:
        """The labels without each row's first, where the model shifts them."""
        if self._has_encoder:
            return labels
        return torch.nn.functional.pad(labels[:, 1:], (1, 0), value=NO_LOSS)

    @property
    def _step(self) -> Step | None:
        """Of the batch at hand, if that is a loader's."""
        if self._evaluation:
            return self._evaluation.step
        if not (self._training and self.model.training):
            return None
        # Only an update's last batch can be short.
        last = self._training.last_step
        return last if self.accelerator.sync_gradients else last.as_whole()

    @property
    def _recipe(self) -> Recipe:
        loader = self._evaluation.step.loader if self._evaluation else self.train_dataset
        return stepper_of(loader).plan.recipe

    @property
    def _has_encoder(self) -> bool:
        is_encoder_decoder = getattr(getattr(self.model, "config", None), "is_encoder_decoder", False)
        return is_encoder_decoder or isinstance(self._recipe.objective, MLM)

    def _without_unnamed(self, inputs: Batch, names: Sequence[str] | None) -> Batch:
        """Takes out those of `names` that the model's `forward` does not name."""
        if not names:
            return dict(inputs)
        unwanted = set(names) - set(inspect.signature(bare_model(self.model).forward).parameters)
        return {name: value for name, value in inputs.items() if name not in unwanted}

    def _prepare_inputs(self, inputs: Batch) -> Any:
        if "token_type_ids" in inputs and self._step and reads_types_as_words(self.model):
            inputs = {name: value for name, value in inputs.items() if name != "token_type_ids"}
        return super()._prepare_inputs(inputs)

    def _use_the_model_s_pad(self, inputs: Batch) -> None:
        """A decoder scores a row at its last token that is not that."""
        if (pad := getattr(getattr(self.model, "config", None), "pad_token_id", None)) is not None:
            inputs["input_ids"] = inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, pad)

    def compute_loss(
        self,
        model: Any,
        inputs: dict[str, Any],
        return_outputs: bool = False,
        num_items_in_batch: Any = None,
    ) -> Any:
        """As the Trainer's, but filler adds nothing, and a batch with nothing to predict gives 0, not NaN."""
        if (step := self._step) is None:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        inputs = self._without_unnamed(inputs, self._recipe.keep)
        if trl_trainer := trl.trainer_name(self):
            inputs = trl.fit_batch(trl_trainer, inputs)
        if self._has_loss_per_row(inputs):
            result, weight = self._loss_per_row(model, inputs, return_outputs, step)
        elif "labels" in inputs:
            result, weight = self._loss_per_label(model, inputs, return_outputs, num_items_in_batch)
        else:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        return (result[0] * weight, result[1]) if return_outputs else result * weight

    def _has_loss_per_row(self, inputs: Batch) -> bool:
        return inputs["labels"].ndim == 1 if "labels" in inputs else trl.trainer_name(self) is not None

    def _loss_per_row(self, model: Any, inputs: Batch, return_outputs: bool, step: Step) -> tuple[Any, Any]:
        self._use_the_model_s_pad(inputs)
        # The user's function divides by this count, so that it too gives the mean of one batch.
        items = step.kept_rows if self.compute_loss_func and "labels" in inputs else None
        with contextlib.ExitStack() as stack:
            if items:
                stack.enter_context(changed(self.args, average_tokens_across_devices=False))
            if step.is_short:
                stack.enter_context(changed(self.accelerator, gather=step.gather_uneven))
                inputs = step.without_filler(inputs)
            result = super().compute_loss(model, inputs, return_outputs, items)
        if self._evaluation:
            self._evaluation.weight = step.own_rows
            return result, 1
        assert self._training
        # The ranks' losses are averaged, and so are an update's batches unless the function is the user's.
        averaged = step.loader.dp_size * (1 if items else self._training.batches_in_update)
        return result, averaged * step.own_rows / self._training.rows_in_update

    def _loss_per_label(self, model: Any, inputs: Batch, return_outputs: bool, items: Any) -> tuple[Any, Any]:
        count = (self._predicted(inputs["labels"]) != NO_LOSS).sum()
        if self._evaluation:
            # Given no count, every model takes the mean over what it predicts.
            items = self._count_labels([inputs]) if self.compute_loss_func and items is not None else None
            self._evaluation.weight = count if items is None else items
        # The other ranks wait for this one's gradients, so it runs a stand-in batch and zeroes the loss.
        # Branching on `empty` would wait for the device.
        empty = count == 0
        inputs["labels"] = inputs["labels"].masked_fill(empty, 0)
        if "attention_mask" in inputs:
            inputs["attention_mask"] = inputs["attention_mask"].masked_fill(empty, 1)
        if self.label_smoother or self.compute_loss_func:
            # The model gets no labels, of which it would make its decoder's inputs.
            shift = getattr(bare_model(self.model), "prepare_decoder_input_ids_from_labels", None)
            if shift and "decoder_input_ids" not in inputs:
                inputs["decoder_input_ids"] = shift(labels=inputs["labels"])
        if items is not None:
            items = torch.as_tensor(items)
            items = items + (items == 0)
        if items is None or self.compute_loss_func or not self._has_encoder:
            return super().compute_loss(model, inputs, return_outputs, items), ~empty
        # BERT and T5 accept the count, and still take the mean of one batch.
        result = super().compute_loss(model, inputs, return_outputs, None)
        return result, count / items * self._ranks_in_count

    @property
    def _ranks_in_count(self) -> float:
        """Whose labels the Trainer has counted. Under DataParallel that may be one device's share."""
        if self.args.average_tokens_across_devices:
            return float(self.train_dataset.dp_size)
        return float(1 / max(self.args.n_gpu, 1))

    def prediction_step(self, *arguments: Any, **keywords: Any) -> Any:
        from accelerate.utils import recursively_apply

        inputs = keywords["inputs"] if "inputs" in keywords else arguments[1]
        # Then the batch reaches the model by another way than `compute_loss`.
        is_unlabelled = "token_type_ids" in inputs and "labels" not in inputs
        if self._evaluation and (is_unlabelled or getattr(self.args, "predict_with_generate", False)):
            extras = [*(self._recipe.keep or ()), "source_ids", "document_ids"]
            for name in inputs.keys() - self._without_unnamed(inputs, extras):
                del inputs[name]
            if is_unlabelled:
                self._use_the_model_s_pad(inputs)
            elif "labels" in inputs:
                self._evaluation.weight = (self._predicted(inputs["labels"]) != NO_LOSS).sum()
        loss, outputs, labels = super().prediction_step(*arguments, **keywords)
        if self._evaluation and loss is not None:
            self._evaluation.add_loss(loss)
            if self._evaluation.step.is_short and self._has_loss_per_row(inputs):
                outputs = recursively_apply(self._evaluation.step.with_filler, outputs)
        return loss, outputs, labels


@contextlib.contextmanager
def changed(target: object, **values: object) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for name, value in values.items():
            undo.callback(setattr, target, name, getattr(target, name))
            setattr(target, name, value)
        yield
