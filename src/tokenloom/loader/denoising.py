"""Checks a denoising objective against the rest of its recipe, and sets it up in the engine."""

from __future__ import annotations

from .. import _core
from ..errors import RecipeError
from ..recipe.layouts import BestFit, Layout, Pad
from ..recipe.objectives import Denoising
from ..recipe.recipe import MOST_BATCH_TOKENS, Recipe
from ..tokenizer import details
from .vocabulary import Vocabulary


def plan_denoising(
    recipe: Recipe, objective: Denoising, layout: Layout, vocabulary: Vocabulary, batch: _core.CausalOptions
) -> tuple[_core.RowFormat, _core.DocumentTransform]:
    _check_keys(recipe, objective, layout)
    eos = vocabulary.require_eos()
    if eos is None:
        raise RecipeError(
            f"objective {objective.kind!r} ends inputs and targets with EOS: give the tokenizer an `eos`"
        )
    denoisers = [denoiser for denoiser in objective._mixture() if denoiser.rate > 0]
    highest_rate = max(denoiser.rate for denoiser in denoisers)
    sentinels = details(vocabulary.tokenizer).sentinel_ids if any(d.mean_span for d in denoisers) else []

    options = _core.DenoisingOptions()
    options.denoisers = [
        _core.Denoiser(
            _prefix_ids(d.prefix, vocabulary), d.rate / highest_rate, d.mean_span or 0, d.noise_density or 0
        )
        for d in denoisers
    ]
    options.noise = _core.NoiseOptions(sentinels, eos, getattr(objective, "rotate", False))
    options.inputs_len = recipe.seq_len
    options.example_len = objective.example_len or recipe.seq_len
    options.targets_len = objective.targets_len or recipe.seq_len
    options.packed = isinstance(layout, BestFit)
    options.decoder_only = objective.decoder_only
    options.seqio = objective.features == "seqio"
    options.causal = batch
    if (options.inputs_len + options.targets_len) * recipe.batch_size > MOST_BATCH_TOKENS:
        raise RecipeError(
            "a batch must hold fewer than 2^31 tokens: lower batch_size, seq_len or targets_len"
        )
    return _core.denoising_rows(options), _core.bare_documents(vocabulary.bos, eos, objective.document_eos)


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
    if objective.example_len and objective.example_len > recipe.seq_len:
        raise RecipeError(
            f"example_len {objective.example_len} is more than seq_len {recipe.seq_len}: lower it"
        )
    if objective.features == "transformers" and objective.decoder_only:
        return
    causal_keys = {
        "boundaries": recipe.boundaries,
        "next_token_targets": recipe.next_token_targets,
        "side: left": layout == Pad(side="left"),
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
