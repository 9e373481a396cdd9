"""Settles a recipe's layout, checks it against the objective, and derives what the engine needs for both."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import RecipeError
from ..inputs import Input
from ..recipe.checks import check_choice
from ..recipe.layouts import BestFit, Concat, Crop, Layout, Pad, pads_left, varies_in_width
from ..recipe.objectives import MLM, Causal, Denoising, Fim
from ..recipe.recipe import Recipe
from ..recipe.source import source_names
from ..recipe.templates import Chat
from .denoising import derive_denoising
from .fim import derive_fim
from .segments import check_segments, has_segment_rule
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class SourceRole:
    """What rows need to know of one of the engine's sources."""

    name: str
    number: int  # Its place in the recipe.
    is_text: bool  # Its documents may be split between rows.
    is_running_text: bool  # They have no prompt or turns for an objective to break up.
    is_formed: bool = False  # They have a second text or a label.


def choose_layout(recipe: Recipe, sources: Sequence[SourceRole]) -> Layout:
    """The recipe's layout with its defaults filled in. An overflow stays open if it differs by source."""
    if isinstance(recipe.objective, Denoising):
        return recipe.layout or Pad()
    kinds = {source.is_text for source in sources}
    joins = kinds == {True} and not (recipe.is_indexed and has_segment_rule(recipe))
    layout = recipe.layout or (Concat() if joins else BestFit())
    if isinstance(layout, BestFit) and layout.overflow is None and len(kinds) == 1:
        return BestFit(overflow="split" if kinds == {True} else "drop")
    return layout


def check_prompts(layout: Layout, sources: Sequence[Input]) -> None:
    for source in sources:
        if (
            isinstance(layout, Concat)
            and isinstance(source.template, Chat)
            and source.template.generation_prompt
        ):
            raise RecipeError(
                f"layout concat would cut the prompts of source {source.name!r} across rows: use pad or "
                "best_fit"
            )


def has_one_document_a_row(recipe: Recipe, layout: Layout) -> bool:
    return isinstance(layout, Crop | Pad) and not isinstance(recipe.objective, Denoising)


def derive_rows(
    recipe: Recipe, layout: Layout, vocabulary: Vocabulary, sources: Sequence[SourceRole]
) -> dict[str, Any]:
    """For the Spec's `derived` part."""
    objective = recipe.objective
    check_segments(recipe, layout)
    if isinstance(objective, Denoising):
        for source in sources:
            _require_running_text(source, f"objective {objective.kind!r}", "use objective: causal")
        return derive_denoising(recipe, objective, layout, vocabulary)
    derived = _derive_causal(recipe, layout, vocabulary, sources)
    for source in sources if isinstance(objective, MLM) else ():
        if not source.is_formed:
            _require_running_text(
                source, "objective 'mlm'", "read them as plain text, or use objective: causal"
            )
    if not isinstance(objective, Fim):
        return derived
    if isinstance(layout, Crop):
        raise RecipeError(
            "layout crop would cut fim's sentinels out of long documents: use concat, best_fit or pad"
        )
    chosen = _fim_sources(recipe, objective, sources)
    by_characters = objective.unit == "chars" and not recipe.is_indexed
    return derived | {
        "fim": {**derive_fim(objective, vocabulary.tokenizer, by_characters), "sources": chosen}
    }


def _require_running_text(source: SourceRole, objective: str, fix: str) -> None:
    if not source.is_running_text:
        raise RecipeError(
            f"{objective} would break up the prompts and replies of source {source.name!r}: {fix}"
        )


def _fim_sources(recipe: Recipe, fim: Fim, sources: Sequence[SourceRole]) -> list[bool]:
    for name in fim.sources or ():
        check_choice(name, source_names(recipe.sources), "a name in fim's sources")
    chosen = [fim.sources is None or source.name in fim.sources for source in sources]
    for source, is_chosen in zip(sources, chosen, strict=True):
        if is_chosen:
            _require_running_text(source, "fim", "list the sources of plain text in fim's `sources`")
    return chosen


def _check_seqio_keys(recipe: Recipe, layout: Layout) -> None:
    other_forms = {
        "boundaries": recipe.boundaries,
        "next_token_targets": recipe.next_token_targets,
        "source_ids": recipe.source_ids,
        "document_ids": recipe.document_ids,
        "side: left": pads_left(layout),
        "width: longest": varies_in_width(layout),
        "row_bos": isinstance(layout, Concat) and layout.row_bos,
    }
    for key, is_set in other_forms.items():
        if is_set:
            raise RecipeError(f"seqio's features have a form of their own: remove {key}, or `features`")


def _derive_causal(
    recipe: Recipe, layout: Layout, vocabulary: Vocabulary, sources: Sequence[SourceRole]
) -> dict[str, Any]:
    derived: dict[str, Any] = {"source_numbers": [source.number for source in sources]}
    if recipe.objective == Causal(features="seqio"):
        _check_seqio_keys(recipe, layout)
    if isinstance(layout, Concat) and layout.row_bos:
        if vocabulary.bos is None:
            raise RecipeError("row_bos needs a BOS, and the tokenizer adds none: give the tokenizer a `bos`")
        derived["row_bos"] = vocabulary.bos
    if isinstance(layout, BestFit) and layout.overflow is None:
        derived["split_sources"] = [source.is_text for source in sources]
    return derived
