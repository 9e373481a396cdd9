"""Turns a recipe's layout and objective into the engine's row format."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

from .. import _core
from ..errors import RecipeError
from ..recipe.layouts import BestFit, Concat, Crop, Layout, Pad
from ..recipe.recipe import Recipe
from .vocabulary import Vocabulary


def choose_layout(recipe: Recipe, templated: bool) -> Layout:
    """The recipe's layout with every default filled in."""
    layout = recipe.layout or (BestFit() if templated else Concat())
    if isinstance(layout, BestFit) and layout.overflow is None:
        return BestFit(overflow="drop" if templated else "split")
    return layout


def row_format(
    recipe: Recipe, layout: Layout, vocabulary: Vocabulary, numbers: Sequence[int]
) -> _core.RowFormat:
    """`numbers` holds each of the engine's sources' places in the recipe."""
    options = _core.CausalOptions()
    options.seq_len = recipe.seq_len
    options.pad_id = vocabulary.pad or 0
    options.ignore_index = recipe.ignore_index
    options.next_token_targets = recipe.next_token_targets
    options.boundaries = recipe.boundaries
    options.source_ids = list(numbers) if recipe.source_ids else []
    match layout:
        case Concat():
            options.stride = layout.stride or 0
            if layout.row_bos and vocabulary.bos is None:
                raise RecipeError(
                    "row_bos needs a BOS, and the tokenizer adds none: give the tokenizer a `bos`"
                )
            if layout.row_bos:
                options.row_bos = vocabulary.bos
        case Crop():
            options.arrangement, options.overflow = _core.Arrangement.single, _core.Overflow.crop
        case Pad():
            options.arrangement, options.overflow = _core.Arrangement.single, _core.Overflow.truncate
            options.pad_left = layout.side == "left"
        case BestFit():
            options.arrangement = _core.Arrangement.best_fit
            if layout.overflow in ("truncate", "drop"):
                options.overflow = _core.Overflow[layout.overflow]
    return _core.causal_rows(options)


def document_transform(
    recipe: Recipe, vocabulary: Vocabulary, stack: ExitStack
) -> _core.DocumentTransform | None:
    return None
