"""Reads a batch of any objective as sequences of tokens, each with its padding and its loss."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..recipe.recipe import Recipe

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


def keeps_documents(recipe: Recipe) -> bool:
    """Whether a row is its pieces side by side. A denoiser cuts them up."""
    return recipe.objective.kind in ("causal", "fim")


def read_sequences(batch: Mapping[str, Any], recipe: Recipe) -> list[Sequence]:
    ids = batch["input_ids"]
    segments = batch.get("segment_ids", batch.get("attention_mask"))
    if "targets" in batch:
        return [_with_targets(ids, segments, batch["targets"], recipe.ignore_index)]
    loss = batch["labels"] != recipe.ignore_index
    loss[:, 0] = False  # The model shifts the labels, and nothing comes before the first.
    return [Sequence("tokens", ids, segments, loss)]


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
