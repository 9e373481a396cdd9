"""The part of the mixin that makes a loss the mean over real labels or rows, on any number of ranks."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import torch

from ...loader.loader import stepper_of
from ..torch import Batch
from . import trl
from .evaluation import Evaluation
from .steps import Step

if TYPE_CHECKING:
    from transformers import Trainer as _Trainer

    from .training import Training
else:
    _Trainer = object

NO_LOSS = -100


class Losses(_Trainer):  # type: ignore[misc]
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
        if not batches or "labels" not in batches[0]:
            return None
        # Encoders take the mean themselves, though their `forward` accepts a count.
        is_encoder = batches[0]["labels"].ndim == 1 or self._masks_tokens
        if is_encoder and not self.compute_loss_func:
            return None
        predicted = ({"labels": self._predicted(batch["labels"])} for batch in batches)
        return super().get_batch_samples(predicted, len(batches), self.args.device)[1]

    def _predicted(self, labels: torch.Tensor) -> torch.Tensor:
        """The labels without each row's first, where the model shifts them."""
        is_encoder_decoder = getattr(getattr(self.model, "config", None), "is_encoder_decoder", False)
        if labels.ndim == 1 or self._masks_tokens or is_encoder_decoder:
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
    def _masks_tokens(self) -> bool:
        loader = self._evaluation.step.loader if self._evaluation else self.train_dataset
        return bool(stepper_of(loader).plan.spec.order["objective"]["kind"] == "mlm")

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
        trl_trainer = trl.trainer_name(self)
        inputs = trl.fit_batch(trl_trainer, inputs) if trl_trainer else dict(inputs)
        if self._has_loss_per_row(inputs):
            result, weight = self._loss_per_row(model, inputs, return_outputs, step)
        elif "labels" in inputs:
            result, weight = self._loss_per_label(model, inputs, return_outputs, num_items_in_batch)
        else:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        return (result[0] * weight, result[1]) if return_outputs else result * weight

    def _has_loss_per_row(self, inputs: Batch) -> bool:
        if "labels" in inputs:
            return inputs["labels"].ndim == 1 and not self.compute_loss_func
        return trl.trainer_name(self) is not None

    def _loss_per_row(self, model: Any, inputs: Batch, return_outputs: bool, step: Step) -> tuple[Any, Any]:
        # A decoder scores a row at its last token that is not the model's own pad.
        if (pad := getattr(getattr(self.model, "config", None), "pad_token_id", None)) is not None:
            inputs["input_ids"] = inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, pad)
        if self._evaluation:
            self._evaluation.weight = step.own_rows
        if not step.is_short:
            return super().compute_loss(model, inputs, return_outputs, None), 1
        with changed(self.accelerator, gather=step.gather_uneven):
            result = super().compute_loss(model, step.without_filler(inputs), return_outputs, None)
        return result, 1 if self._evaluation else step.own_weight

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
        if items is not None:
            items = torch.as_tensor(items)
            items = items + (items == 0)
        return super().compute_loss(model, inputs, return_outputs, items), ~empty

    def prediction_step(self, model: Any, inputs: Batch, *others: Any, **keywords: Any) -> Any:
        from accelerate.utils import recursively_apply

        loss, outputs, labels = super().prediction_step(model, inputs, *others, **keywords)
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
