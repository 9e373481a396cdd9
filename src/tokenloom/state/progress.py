"""All that a loader knows of where it is."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import _core


@dataclass
class Parked:
    """A source that an earlier recipe had. It keeps its place, in case a later one brings it back."""

    description: dict[str, Any]
    lanes: dict[int, Any]


@dataclass
class Progress:
    position: _core.Position
    keys: list[int]  # Each source's random key. It stays when other sources come and go.
    round: int = 0
    ended: bool = False  # Iteration has stopped here, so the next one starts again.
    parked: list[Parked] = field(default_factory=list)
    changed_at: int | None = None  # The row at which this round last took on a new recipe.
    loaded_as_ended: bool = False  # The state that it came from was saved after the end.

    @classmethod
    def start(cls, sources: int, lanes: Sequence[int], round: int = 0) -> Progress:
        return cls(make_position(0, 0, dict.fromkeys(lanes), sources), list(range(sources)), round)


def make_position(row: int, filled: int, lanes: Mapping[int, Any], sources: int) -> _core.Position:
    """A lane that is None stands at its start."""
    return _core.Position.from_json(
        json.dumps({"row": row, "filled": filled, "lanes": lanes, "sources": sources})
    )
