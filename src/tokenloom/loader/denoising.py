"""Checks a denoising objective against the rest of its recipe, and finds its tokens."""

from __future__ import annotations

from typing import Any

from ..errors import RecipeError
from ..recipe.checks import complete
from ..recipe.layouts import BestFit, Layout, Pad, pads_left, varies_in_width
from ..recipe.objectives import Denoising
from ..recipe.recipe import Recipe
from ..tokenizer import details
from .vocabulary import Vocabulary


def derive_denoising(
    recipe: Recipe, objective: Denoising, layout: Layout, vocabulary: Vocabulary
) -> dict[str, Any]:
    _check_keys(recipe, objective, layout)
    if vocabulary.require_eos() is None:
        raise RecipeError(
            f"objective {objective.kind!r} ends inputs and targets with EOS: give the tokenizer an `eos`"
        )
    denoisers = [denoiser for denoiser in objective.mixture() if denoiser.rate > 0]
    highest_rate = max(denoiser.rate for denoiser in denoisers)
    sentinels = details(vocabulary.tokenizer).sentinel_ids if any(d.mean_span for d in denoisers) else []

    return {
        "sentinels": sentinels,
        "denoisers": [
            {**complete(d), "prefix": _prefix_ids(d.prefix, vocabulary), "rate": d.rate / highest_rate}
            for d in denoisers
        ],
    }


def _prefix_ids(prefix: str | None, vocabulary: Vocabulary) -> list[int]:
    if prefix is None:
        return []
    id = vocabulary.tokenizer.token_to_id(prefix)
    return [int(id) for id in vocabulary.tokenizer.encode(prefix)] if id is None else [id]


def _check_keys(recipe: Recipe, objective: Denoising, layout: Layout) -> None:
    name = f"objective {objective.kind!r}"
    if not isinstance(layout, Pad | BestFit):
        raise RecipeError(
            f"{name} cuts the text into examples itself, so its layout is pad (one a row) or best_fit, "
            f"not {layout.kind}"
        )
    if isinstance(layout, BestFit) and layout.overflow is not None:
        raise RecipeError(f"every example of {name} fits a row: remove the layout's overflow")
    if recipe.source_ids:
        raise RecipeError(f"an example of {name} may join several sources: remove source_ids")
    if recipe.document_ids:
        raise RecipeError(
            f"an example of {name} may join several documents: remove document_ids. `tokenloom peek` shows "
            "the ids of a row's documents"
        )
    if objective.example_len and objective.example_len > recipe.seq_len:
        raise RecipeError(
            f"example_len {objective.example_len} is more than seq_len {recipe.seq_len}: lower it"
        )
    if objective.features == "seqio" and varies_in_width(layout):
        raise RecipeError("seqio's features have a form of their own: remove width: longest, or `features`")
    if objective.features == "transformers" and objective.decoder_only:
        return
    causal_keys = {
        "boundaries": recipe.boundaries,
        "next_token_targets": recipe.next_token_targets,
        "side: left": pads_left(layout),
    }
    for key, is_set in causal_keys.items():
        if is_set:
            raise RecipeError(
                f"with {name}, {key} is only for decoder_only: true and features: transformers; remove it"
            )
    if isinstance(layout, BestFit) and objective.features == "transformers":
        raise RecipeError(
            "encoder-decoder models in transformers cannot keep packed examples apart: use layout pad, or "
            f"give {name} features: seqio"
        )
