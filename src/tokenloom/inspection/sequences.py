"""Reads a batch of any objective as sequences of tokens, each with its padding and its loss."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..loader.plan import Plan
from ..recipe.objectives import MLM, has_decoder_targets

Array = NDArray[Any]


@dataclass(frozen=True)
class Sequence:
    """Arrays of one shape: a line for each row."""

    name: str
    ids: Array
    segments: Array  # From 1, and 0 on padding.
    loss: Array  # The model is trained to predict this token.
    overhang: int = 0  # Places at the end that are a target and no input.

    @property
    def width(self) -> int:
        return int(self.ids.shape[1]) - self.overhang

    @property
    def padding(self) -> Array:
        return np.asarray((self.segments[:, : self.width] == 0).sum(axis=1))


def read_sequences(batch: Mapping[str, Any], plan: Plan) -> list[Sequence]:
    recipe = plan.recipe
    if "decoder_target_tokens" in batch:
        return _from_seqio(batch, plan.vocabulary.eos)
    ids = batch["input_ids"]
    segments = batch.get("segment_ids", batch.get("attention_mask"))
    if plan.preference:
        return _from_preference(batch, plan.preference["paired"])
    if "targets" in batch:
        return [_with_targets(ids, segments, batch["targets"], recipe.ignore_index)]
    if "labels" not in batch or batch["labels"].ndim == 1:
        return [_encoder(ids, segments)]
    loss = batch["labels"] != recipe.ignore_index
    if isinstance(recipe.objective, MLM):
        return [Sequence("tokens", ids, segments, loss)]
    if has_decoder_targets(recipe.objective):
        return [_encoder(ids, segments), Sequence("targets", batch["labels"], _through_last(loss), loss)]
    loss[:, 0] = False  # The model shifts the labels, and nothing comes before the first.
    return [Sequence("tokens", ids, segments, loss)]


def _from_preference(batch: Mapping[str, Any], is_paired: bool) -> list[Sequence]:
    loss = batch["completion_mask"] != 0
    loss[:, 0] = False
    names = ("chosen", "rejected") if is_paired else ("tokens",)
    sides = (np.split(array, len(names)) for array in (batch["input_ids"], batch["attention_mask"], loss))
    return [Sequence(*side) for side in zip(names, *sides, strict=True)]


def _encoder(ids: Array, segments: Array) -> Sequence:
    return Sequence("inputs", ids, segments, np.zeros(ids.shape, bool))


def _through_last(marked: Array) -> Array:
    return np.logical_or.accumulate(marked[:, ::-1], axis=1)[:, ::-1]


def _from_seqio(batch: Mapping[str, Any], eos: int | None) -> list[Sequence]:
    """Unpacked features have no mask, and their padding is 0."""
    loss = batch["decoder_loss_weights"] != 0
    targets = batch["decoder_target_tokens"]
    segments = batch.get("decoder_segment_ids", _through_last(loss | (targets != 0)))
    if "encoder_input_tokens" not in batch:
        return [Sequence("tokens", targets, segments, loss)]
    inputs = batch["encoder_input_tokens"]
    real = _through_last(inputs != 0)
    if eos == 0:  # The first 0 after the text is no padding.
        real = np.hstack([real[:, :1], real[:, :-1]])
    return [
        _encoder(inputs, batch.get("encoder_segment_ids", real)),
        Sequence("targets", targets, segments, loss),
    ]


def _with_targets(ids: Array, segments: Array, targets: Array, ignore_index: int) -> Sequence:
    """One place wider than the inputs: the last target is no input, and is known only where it has a loss."""
    loss = targets != ignore_index
    return Sequence(
        "tokens",
        np.hstack([ids, targets[:, -1:]]),
        np.hstack([segments, np.maximum(segments[:, -1:], 1) * loss[:, -1:]]),
        np.pad(loss, ((0, 0), (1, 0))),
        overhang=1,
    )
