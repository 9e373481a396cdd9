"""How a text source's files have changed during a run. cpp/order/streaming/file_history.hpp explains it."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..errors import StateError

_GONE = -1


class Alteration(NamedTuple):
    split: int
    change: int
    dealt_bytes: int
    old_end: int
    turn: int = 0


class History(NamedTuple):
    """A part is a list of runs, so that its length follows the changes and not the files.

    A run is a count of splits, after the first one's number among today's.
    """

    parts: list[list[tuple[int, int]]]
    alterations: list[Alteration]
    restart: int = 0

    @classmethod
    def of(
        cls, parts: Iterable[Sequence[int | None]], alterations: list[Alteration], restart: int
    ) -> History:
        return cls(list(map(_to_runs, parts)), alterations, restart)

    @classmethod
    def decode(cls, saved: Any) -> History:
        """Raises TypeError or ValueError if it is damaged."""
        parts, alterations, restart = saved
        history = cls(
            [[(first, count) for first, count in part] for part in parts],
            [Alteration(*alteration) for alteration in alterations],
            restart,
        )
        numbers = itertools.chain([restart], *itertools.chain(*history.parts), *history.alterations)
        if not all(type(number) is int and _GONE <= number < 2**56 for number in numbers):
            raise ValueError("a number in its list of changed files is out of range")
        return history

    def splits(self, count: int) -> list[list[int | None]]:
        """Each part's splits by their numbers among `count`, with None for those that are gone."""
        runs = list(itertools.chain(*self.parts))
        gone = sum(length for first, length in runs if first == _GONE)
        live = [(first, length) for first, length in runs if first != _GONE]
        if (
            gone > len(self.alterations)
            or sum(length for _, length in live) != count
            or not all(length > 0 and first + length <= count for first, length in live)
        ):
            raise StateError("the state is damaged: its list of changed files does not fit the files")
        return [
            [None if first == _GONE else first + step for first, length in part for step in range(length)]
            for part in self.parts
        ]

    def for_engine(self, count: int) -> str:
        alterations = [alteration._asdict() for alteration in self.alterations]
        return json.dumps({"parts": self.splits(count), "alterations": alterations, "restart": self.restart})


def _to_runs(splits: Sequence[int | None]) -> list[tuple[int, int]]:
    groups = itertools.groupby(enumerate(splits), lambda pair: None if pair[1] is None else pair[1] - pair[0])
    runs = ([split for _, split in group] for _, group in groups)
    return [(_GONE if run[0] is None else run[0], len(run)) for run in runs]
