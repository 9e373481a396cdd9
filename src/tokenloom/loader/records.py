"""The mixed records themselves, untokenized."""

from __future__ import annotations

import json
from typing import Any

from ..errors import RecipeError
from ..recipe.checks import check_keys, parse_settings
from ..recipe.recipe import KEYS, Recipe
from .loader import Resumable
from .stepper import Stepper

_KEYS = [name for name, key in KEYS.items() if key.for_records]


class Records(Resumable):
    """An iterator of dicts, with a loader's `state_dict`, `stats` and `close`. A record is one row."""

    def __init__(self, recipe: Recipe) -> None:
        self._stepper = Stepper.for_this_rank(recipe, tokenize=False)

    def __iter__(self) -> Records:
        return self

    def __next__(self) -> dict[str, Any]:
        while not self._stepper.progress.ended and (step := self._stepper.step()) is not None:
            # The last step is empty on a rank for which no record is left.
            for record in json.loads(step.records()):
                return record if isinstance(record, dict) else {"text": record}
        raise StopIteration


def records(sources: Any, **keys: Any) -> Records:
    """Mixes, shuffles and shards records as a loader does. It takes the recipe keys that bear on that."""
    check_keys(keys, _KEYS, "tl.records")
    if keys.get("mix_by") == "tokens":
        raise RecipeError("tl.records does not tokenize, so it mixes by documents: leave mix_by out")
    return Records(
        parse_settings(
            {"mix_by": "documents", **keys, "sources": sources, "seq_len": 1}, Recipe, "tl.records"
        )
    )
