"""How many documents each input gives to a weighted output."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

from .. import _core
from ..errors import DataError, RecipeError
from .settings import Settings

_MAX_DOCUMENTS = 1 << 48
_WALK_DOCUMENTS = 1 << 14


class Pool(NamedTuple):
    """One input's documents, within those of all inputs."""

    label: str
    first: int
    documents: int
    tokens: int


def count_draws(pools: list[Pool], settings: Settings, reader: _core.BatchReader, framing: int) -> list[int]:
    """`framing` is how many tokens the format adds to each document; they count towards the shares."""
    if settings.weights is None:
        return [pool.documents for pool in pools]
    by_tokens = settings.mix_by == "tokens"
    sizes = [pool.tokens + framing * pool.documents if by_tokens else pool.documents for pool in pools]
    # From the decimal spelling, so that 0.1 and 0.3 stand as 1 to 3 exactly.
    weights = [Fraction(str(weight)) for weight in settings.weights]
    for pool, size in zip(pools, sizes, strict=True):
        if size == 0:
            raise DataError(
                f"{pool.label} has no {settings.mix_by} to fill its share. Remove it, or give it weight 0."
            )
    choose = max if settings.stop == "all_exhausted" else min
    scale = choose(size / weight for size, weight in zip(sizes, weights, strict=True))
    draws = []
    for pool, size, weight in zip(pools, sizes, weights, strict=True):
        passes, rest = divmod(math.ceil(scale * weight), size)
        whole = passes * pool.documents
        if whole > _MAX_DOCUMENTS:
            raise RecipeError(
                f"these weights would repeat {pool.label} too often to write. Give closer weights."
            )
        if by_tokens and rest:
            order = _core.DocumentOrder(
                [(pool.first, pool.documents, whole + pool.documents)], settings.shuffle, settings.seed
            )
            draws.append(_reach(reader, order, whole, whole + pool.documents, rest, framing))
        else:
            draws.append(whole + rest)
    return draws


def _reach(
    reader: _core.BatchReader, order: _core.DocumentOrder, begin: int, end: int, tokens: int, framing: int
) -> int:
    """The first position by which the documents from `begin` hold this many tokens."""
    step = _WALK_DOCUMENTS
    while True:
        stop = min(end, begin + step)
        held = reader.count_tokens(order, begin, stop) + framing * (stop - begin)
        if held < tokens and stop < end:
            begin, tokens = stop, tokens - held
        elif stop - begin > 1:
            step = (stop - begin) // 2
        else:
            return stop
