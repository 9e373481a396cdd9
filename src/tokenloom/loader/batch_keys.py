"""The keys that the engine gives a batch, and those that `keep` may add."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..errors import RecipeError
from ..inputs import Input
from ..recipe.layouts import Layout
from ..recipe.recipe import Recipe
from .rows import has_one_document_a_row

# No one row decides these.
KEYS_OF_WHOLE_BATCH = frozenset(
    {
        *("cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k", "use_cache"),
        *("KL_input_ids", "KL_attention_mask", "KL_completion_mask"),
    }
)
KEYS_OF_ROWS = frozenset(
    {
        *("input_ids", "attention_mask", "labels", "targets", "completion_mask", "token_type_ids"),
        *("position_ids", "segment_ids", "source_ids", "document_ids"),
        *("decoder_target_tokens", "decoder_input_tokens", "decoder_loss_weights"),
        *("decoder_segment_ids", "decoder_positions"),
    }
)


def check_keep(
    recipe: Recipe, layout: Layout, sources: Sequence[Input], preference: Mapping[str, bool] | None
) -> None:
    if not recipe.keep:
        return
    if not has_one_document_a_row(recipe, layout):
        raise RecipeError(
            "keep gives one value a row, and here a row holds several documents: use layout pad or crop, "
            "with an objective that does not denoise"
        )
    for source in sources:
        if source.documents:
            raise RecipeError(
                f"source {source.name!r} is already tokenized and has no fields to keep: read its records"
            )
    taken = {*KEYS_OF_ROWS, *KEYS_OF_WHOLE_BATCH}
    if preference and (preference["margins"] or not preference["paired"]):
        taken.add("margin" if preference["paired"] else "label")
    for name in recipe.keep:
        if name in taken:
            raise RecipeError(f"keep cannot hold {name!r}, which is a key of batches: leave it out")
