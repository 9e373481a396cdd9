"""All that a loader knows of where it is."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .. import _core
from ..recipe.spec import Spec
from .file_history import History


class Joined(NamedTuple):
    """What a source was given when it joined the run. It stays through every change of recipe."""

    key: int  # Sets its random choices apart from other sources'.
    dealt_by_count: bool  # Lanes get equal numbers of its records, instead of equal bytes.
    history: History | None = None  # Of its files since then, if they have changed.

    @classmethod
    def now(cls, spec: Spec, key: int) -> Joined:
        return cls(key, spec.derived["documents_set_pace"])


@dataclass
class Parked:
    """A source that an earlier recipe had. It keeps its place, in case a later one brings it back."""

    description: dict[str, Any]
    lanes: dict[int, Any]


@dataclass
class Progress:
    position: _core.Position
    joined: list[Joined]  # One for each source.
    round: int = 0
    ended: bool = False  # Iteration has stopped here, so the next one starts again.
    parked: list[Parked] = field(default_factory=list)
    changed_at: int | None = None  # The row at which this round last took on a new recipe.
    loaded_as_ended: bool = False  # The state that it came from was saved after the end.
    token_offset: int = 0  # Row k starts at token_offset + k * seq_len. Only a new seq_len moves it.

    @classmethod
    def start(cls, spec: Spec, lanes: Sequence[int], round: int = 0) -> Progress:
        return cls(
            make_position(spec, 0, 0, dict.fromkeys(lanes)),
            [Joined.now(spec, key) for key in range(len(spec.sources))],
            round,
        )


def make_position(spec: Spec, row: int, filled: int, lanes: Mapping[int, Any]) -> _core.Position:
    """A lane that is None stands at its start. The indexed order's position has the form of one lane."""
    saved = {
        "row": row,
        "filled": filled,
        "lanes": lanes,
        "sources": len(spec.sources),
        "indexed": spec.is_indexed,
    }
    return _core.Position.from_json(json.dumps(saved))
