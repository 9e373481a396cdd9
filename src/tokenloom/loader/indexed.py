"""What the indexed order asks of a recipe."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import RecipeError
from ..inputs import Input
from ..recipe.layouts import Layout, Pad
from ..recipe.objectives import Denoising, Fim, UsualUnit
from ..recipe.recipe import Recipe
from .rows import has_one_document_a_row


def check_order(recipe: Recipe, layout: Layout, sources: Sequence[Input]) -> None:
    for source in sources:
        if recipe.is_indexed and not source.documents:
            raise RecipeError(
                f"the indexed order needs stores or files of tokens, and source {source.name!r} holds "
                "records. Make it a store with `tokenloom tokenize`, or use order: streaming"
            )
        if not recipe.is_indexed and source.documents and source.listing.is_remote:
            raise RecipeError(
                f"source {source.name!r} is tokenized and remote, and the streaming order would fetch every "
                "rank's documents one by one. Set order: indexed, or copy it to a local disk"
            )
    if not recipe.is_indexed:
        return
    objective = recipe.objective
    if recipe.run_length != 1:
        raise RecipeError("the indexed order mixes whole rows: remove run_length, or use order: streaming")
    if recipe.mix_by == "documents" and not has_one_document_a_row(recipe, layout):
        raise RecipeError(
            "the indexed order's shares are of rows, and here a row holds several documents: remove mix_by, "
            "use layout pad or crop, or use order: streaming"
        )
    if isinstance(layout, Pad) and layout.group_by_length:
        if len(sources) > 1:
            raise RecipeError(
                "the indexed order takes each row's source by its share, so it can group only one source by "
                "length: give the stores as one source's list of paths, or use order: streaming"
            )
        if isinstance(objective, Denoising):
            raise RecipeError(
                f"objective {objective.kind!r} settles a row's length only once the indexed order has placed "
                "it: remove group_by_length, or use order: streaming"
            )
    if isinstance(objective, Fim) and objective.unit == "chars" and not isinstance(objective.unit, UsualUnit):
        raise RecipeError(
            "cutting at characters changes a document's length, which the indexed order must know ahead: "
            "give fim `unit: tokens`, or use order: streaming"
        )
