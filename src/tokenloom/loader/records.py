"""The mixed records themselves, untokenized."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from .._log import warn
from ..errors import RecipeError
from ..recipe.checks import check_keys, parse_settings
from ..recipe.recipe import KEYS, Recipe
from .loader import Resumable
from .stepper import Stepper

_KEYS = [name for name, key in KEYS.items() if key.for_records]


class Records(Resumable):
    """An iterator of dicts, with a loader's `state_dict`, `stats` and `close`. A record is one row."""

    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper

    def __iter__(self) -> Records:
        return self

    def __next__(self) -> dict[str, Any]:
        while not self._stepper.progress.ended and (step := self._stepper.step()) is not None:
            # The last step is empty on a rank for which no record is left.
            for record in json.loads(step.records()):
                return record if isinstance(record, dict) else {"text": record}
        raise StopIteration

    def to_dataset(self) -> Any:
        """A `datasets.IterableDataset` of the records from here on. Iterating it moves nothing here."""
        from datasets import IterableDataset

        if self._stepper.share.ranks > 1:
            advice = (
                "this data set would hold one rank's records. TRL, the Trainer and accelerate shard a data "
                "set themselves, and would leave most records out: for them, give dp_rank=0 and dp_size=1"
            )
            if self._stepper.plan.recipe.dp_rank == "auto":
                raise RecipeError(f"{advice}. For one rank's records, give the two as numbers")
            warn(advice)
        return IterableDataset.from_generator(_Replay(self._stepper))


class _Replay:
    """Gives the same records at each call."""

    def __init__(self, stepper: Stepper) -> None:
        self._start = stepper.fork(stepper.share)

    def __deepcopy__(self, memo: object) -> _Replay:
        return self  # `datasets` copies at each transform, which would load every source again.

    def __call__(self) -> Iterator[dict[str, Any]]:
        with Records(self._start.fork(self._start.share)) as records:
            yield from records


def records(sources: Any, **keys: Any) -> Records:
    """Mixes, shuffles and shards records as a loader does. It takes the recipe keys that bear on that."""
    if counted := sorted(keys.keys() & {"phases", "max_tokens"}):
        raise RecipeError(
            f"tl.records does not tokenize, so it has no tokens for {counted[0]}: use mix and max_rows"
        )
    check_keys(keys, _KEYS, "tl.records")
    if keys.get("mix_by") == "tokens":
        raise RecipeError("tl.records does not tokenize, so it mixes by documents: leave mix_by out")
    given = {"mix_by": "documents", **keys, "sources": sources, "seq_len": 1}
    return Records(Stepper.for_this_rank(parse_settings(given, Recipe, "tl.records"), tokenize=False))
