"""What `exclude` asks of a recipe, and what it costs."""

from __future__ import annotations

from collections.abc import Sequence

from .. import _core
from .._log import warn
from ..errors import RecipeError
from ..id_lists import read_id_list
from ..inputs import Input
from ..recipe.recipe import Recipe
from ..recipe.templates import Text


def plan_exclusion(recipe: Recipe, sources: Sequence[Input], tokenize: bool) -> _core.IdList | None:
    """The list is read once, so that every round of a loader leaves out the same documents."""
    if recipe.exclude is None:
        return None
    for source in sources:
        if not tokenize and source.template != Text():
            raise RecipeError(
                f"tl.records applies no template, so it knows the ids of texts only, and source "
                f"{source.name!r} has one: use tl.Loader, or `where`"
            )
    ids = read_id_list(recipe.exclude)
    if recipe.is_indexed and len(ids):
        warn(
            "in the indexed order, excluded documents leave padding in their rows, so a row may be left with "
            "no label, and a batch of such rows has a loss of NaN. To leave out many, make a store without "
            "them: `tokenloom tokenize STORE --exclude FILE`"
        )
    return ids
