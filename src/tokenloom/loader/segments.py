"""What `pad_documents_to` and `max_segments` ask of a recipe."""

from __future__ import annotations

from ..errors import RecipeError
from ..recipe.layouts import BestFit, Concat, Layout, Pad
from ..recipe.objectives import Denoising, Fim
from ..recipe.recipe import Recipe


def has_segment_rule(recipe: Recipe) -> bool:
    return (recipe.pad_documents_to or 1) > 1 or recipe.max_segments is not None


def check_segments(recipe: Recipe, layout: Layout) -> None:
    if recipe.pad_documents_to and not recipe.boundaries:
        raise RecipeError("pad_documents_to pads the segments that `boundaries` makes: set boundaries: true")
    if not has_segment_rule(recipe):
        return
    key = "max_segments" if recipe.max_segments else "pad_documents_to"
    if isinstance(recipe.objective, Denoising):
        raise RecipeError(
            f"objective {recipe.objective.kind!r} packs examples, not documents: remove {key}, or use "
            "objective: causal"
        )
    if isinstance(layout, Concat) and layout.stride is not None:
        raise RecipeError(f"with {key}, rows hold different numbers of tokens: remove the layout's stride")
    if isinstance(layout, Concat) and recipe.is_indexed:
        raise RecipeError(
            f"in the indexed order, concat's rows are windows of one length, which {key} would change: use "
            "layout best_fit, or order: streaming"
        )
    if (recipe.max_segments or 0) > recipe.seq_len:
        raise RecipeError(f"a row of {recipe.seq_len} tokens never has more segments: lower max_segments")
    if (multiple := recipe.pad_documents_to or 1) > 1:
        _check_multiple(recipe, layout, multiple)


def _check_multiple(recipe: Recipe, layout: Layout, multiple: int) -> None:
    if short := -recipe.seq_len % multiple:
        raise RecipeError(
            f"seq_len {recipe.seq_len} is no multiple of pad_documents_to {multiple}: use a seq_len such as "
            f"{recipe.seq_len + short}"
        )
    if isinstance(layout, Pad) and layout.side == "left":
        raise RecipeError("pad_documents_to puts padding after each document: use side: right")
    if isinstance(layout, BestFit) and isinstance(recipe.objective, Fim) and recipe.is_indexed:
        raise RecipeError(
            "the indexed order adds fim's sentinels after packing, where pad_documents_to may leave no room: "
            "use order: streaming, or layout pad"
        )
