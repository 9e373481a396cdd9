"""Settles a recipe's mix against its sources' sizes, and derives what the engine needs of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..catalog.memory import MemoryItems, MemoryTable
from ..errors import RecipeError
from ..inputs import Input
from ..recipe.mixture import Mixture, Size
from ..recipe.recipe import Recipe
from ..recipe.source import Source


def settle_mixture(
    recipe: Recipe, sources: Sequence[Input], named: Sequence[Source], by_documents: bool
) -> Mixture:
    """`named` are the sources' settings with their names. Shares may be of documents, or rows of one each."""
    phases, has_mixture = recipe.all_phases, recipe.has_mixture

    def size_of(source: Input) -> Size:
        documents, own = source.documents, source.source
        shares_by_size = has_mixture and own.weight is None and (own.group or not phases)
        if not documents or not shares_by_size:
            return Size(source.stored_bytes)
        tokens = documents.token_count + (0 if documents.holds_eos else documents.size)
        return Size(source.stored_bytes, documents.size if by_documents else tokens)

    return Mixture.of(named, phases, list(map(size_of, sources)))


def derive_reading(source: Input) -> dict[str, Any]:
    """What the engine cannot find out about data in memory."""
    memory = source.listing.memory
    if isinstance(memory, MemoryTable):
        return {"records": memory.rows}
    if not isinstance(memory, MemoryItems):
        return {}
    if isinstance(memory.items, Sequence):
        return {"records": len(memory.items)}
    if (source.source.max_epochs or 1) < 1:
        raise RecipeError(
            f"source {source.name!r} is an iterable of unknown length, so a part of one pass cannot be "
            "measured: give it as a list, cut it with itertools.islice, or set max_epochs to 1 or more"
        )
    return {"read_once": True}
