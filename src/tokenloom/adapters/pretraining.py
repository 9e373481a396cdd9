"""What torchtitan and Megatron both ask of a recipe."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

from ..errors import RecipeError
from ..loader.loader import stepper_of
from ..recipe.layouts import pads_left, varies_in_width
from ..recipe.objectives import Denoising
from .torch import Batch, Loader

IGNORE_INDEX = -100


def with_seq_len(keys: Mapping[str, Any], seq_len: int) -> dict[str, Any]:
    """`seq_len` is the trainer's."""
    if keys.get("seq_len", seq_len) != seq_len:
        raise RecipeError(
            f"the recipe's seq_len is {keys['seq_len']!r} and the trainer's is {seq_len}: make them equal, "
            "or leave the recipe's out"
        )
    return {**keys, "seq_len": seq_len}


def shifted_loader(keys: Mapping[str, Any], **settled: Any) -> Loader:
    """A loader of next-token targets. `settled` replaces the recipe's keys."""
    loader = Loader.from_recipe(keys, next_token_targets=True, ignore_index=IGNORE_INDEX, **settled)
    recipe = stepper_of(loader).plan.recipe
    if pads_left(recipe.layout):
        raise RecipeError(
            "this trainer takes no attention mask, and would attend to the padding: remove side: left"
        )
    if varies_in_width(recipe.layout):
        raise RecipeError("this trainer takes only rows of seq_len tokens: remove width: longest")
    if isinstance(recipe.objective, Denoising):
        raise RecipeError(
            f"this trainer takes only rows of seq_len tokens, and those of {recipe.objective.kind!r} "
            "are wider by targets_len: use objective causal or fim"
        )
    return loader


def positions_of(batch: Batch) -> torch.Tensor:
    """Without `boundaries`, a row is one segment."""
    rows, width = batch["input_ids"].shape
    return batch["position_ids"] if "position_ids" in batch else torch.arange(width).repeat(rows, 1)
