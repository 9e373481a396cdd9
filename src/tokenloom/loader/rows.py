"""Turns a recipe's layout and objective into the engine's row format."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from .. import _core
from ..errors import RecipeError
from ..recipe.checks import check_choice
from ..recipe.layouts import BestFit, Concat, Crop, Layout, Pad
from ..recipe.objectives import Causal, Denoising, Fim
from ..recipe.recipe import Recipe
from ..recipe.source import source_names
from .denoising import plan_denoising
from .fim import plan_fim
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class SourceRole:
    """What rows need to know of one of the engine's sources."""

    name: str
    number: int  # Its place in the recipe.
    is_text: bool  # Its documents may be split between rows.
    is_running_text: bool  # They have no prompt or turns for an objective to break up.


@dataclass(frozen=True)
class RowPlan:
    format: _core.RowFormat
    # Makes the transform for one run, and leaves on the stack whatever must be closed after it.
    open_transform: Callable[[ExitStack], _core.DocumentTransform] | None = None


def choose_layout(recipe: Recipe, sources: Sequence[SourceRole]) -> Layout:
    """The recipe's layout with its defaults filled in. An overflow stays open if it differs by source."""
    if isinstance(recipe.objective, Denoising):
        return recipe.layout or Pad()
    kinds = {source.is_text for source in sources}
    layout = recipe.layout or (Concat() if kinds == {True} else BestFit())
    if isinstance(layout, BestFit) and layout.overflow is None and len(kinds) == 1:
        return BestFit(overflow="split" if kinds == {True} else "drop")
    return layout


def plan_rows(
    recipe: Recipe, layout: Layout, vocabulary: Vocabulary, sources: Sequence[SourceRole]
) -> RowPlan:
    objective = recipe.objective
    if isinstance(objective, Denoising):
        for source in sources:
            _require_running_text(source, f"objective {objective.kind!r}", "use objective: causal")
        rows, transform = plan_denoising(
            recipe, objective, layout, vocabulary, _batch_options(recipe, vocabulary)
        )
        return RowPlan(rows, lambda _: transform)
    rows = _causal_rows(recipe, layout, vocabulary, sources)
    if not isinstance(objective, Fim):
        return RowPlan(rows)
    if isinstance(layout, Crop):
        raise RecipeError(
            "layout crop would cut fim's sentinels out of long documents: use concat, best_fit or pad"
        )
    return RowPlan(rows, plan_fim(objective, vocabulary, _fim_sources(recipe, objective, sources)))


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


def _batch_options(recipe: Recipe, vocabulary: Vocabulary) -> _core.CausalOptions:
    options = _core.CausalOptions()
    options.seq_len = recipe.seq_len
    options.pad_id = vocabulary.pad or 0
    options.ignore_index = recipe.ignore_index
    options.next_token_targets = recipe.next_token_targets
    options.boundaries = recipe.boundaries
    options.pad_left = recipe.layout == Pad(side="left")
    return options


def _check_seqio_keys(recipe: Recipe, layout: Layout) -> None:
    other_forms = {
        "boundaries": recipe.boundaries,
        "next_token_targets": recipe.next_token_targets,
        "source_ids": recipe.source_ids,
        "side: left": layout == Pad(side="left"),
        "row_bos": isinstance(layout, Concat) and layout.row_bos,
    }
    for key, is_set in other_forms.items():
        if is_set:
            raise RecipeError(f"seqio's features have a form of their own: remove {key}, or `features`")


def _causal_rows(
    recipe: Recipe, layout: Layout, vocabulary: Vocabulary, sources: Sequence[SourceRole]
) -> _core.RowFormat:
    options = _batch_options(recipe, vocabulary)
    options.source_ids = [source.number for source in sources] if recipe.source_ids else []
    if recipe.objective == Causal(features="seqio"):
        _check_seqio_keys(recipe, layout)
        options.seqio = True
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
        case BestFit():
            options.arrangement = _core.Arrangement.best_fit
            if layout.overflow != "split":
                options.overflow = _core.Overflow[layout.overflow or "drop"]
            if layout.overflow is None:
                options.split_sources = [source.is_text for source in sources]
    return _core.causal_rows(options)
