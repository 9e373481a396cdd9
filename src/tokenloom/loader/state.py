"""The saved form of a loader's position, and the rules for loading one.

Values are numbers and strings under fixed keys, one string per lane. `torch.distributed.checkpoint` stores
each key once and loads only the keys that it is asked for, so this shape lets it merge the ranks' lanes.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import _core
from ..errors import StateError
from .engine import Place
from .plan import Plan

FORMAT_VERSION = 1
ORDER_VERSION = 1

State = dict[str, Any]
_SHARED_KEYS = {
    "format": int,
    "order": int,
    "row": int,
    "filled": int,
    "round": int,
    "ended": bool,
    "recipe": str,
}


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


@dataclass
class Parked:
    """A source that an earlier recipe had. It keeps its place, in case a later one brings it back."""

    description: dict[str, Any]
    lanes: dict[int, Any]


@dataclass
class Progress:
    """All that a loader knows of where it is."""

    position: _core.Position
    keys: list[int]
    round: int = 0
    ended: bool = False  # Iteration has stopped here, so the next one starts again.
    parked: list[Parked] = field(default_factory=list)
    changed_at: int | None = None  # The row at which a run that had not ended took on a new recipe.

    @classmethod
    def start(cls, plan: Plan, lanes: Sequence[int], round: int = 0) -> Progress:
        count = len(plan.sources)
        return cls(_core.make_position(0, 0, dict.fromkeys(lanes), count, False), list(range(count)), round)

    @property
    def place(self) -> Place:
        return Place(self.position, self.round, self.keys)


def describe_sources(plan: Plan, keys: Sequence[int]) -> list[dict[str, Any]]:
    return [
        {
            "name": source.name,
            "key": key,
            "weight": source.weight if plan.recipe.weighted else None,
            "revision": source.listing.revision,
            "identity": source.identity(),
        }
        for source, key in zip(plan.sources, keys, strict=True)
    ]


def save(plan: Plan, progress: Progress) -> State:
    lanes = progress.position.lanes()
    if progress.position.row == 0 and not progress.parked:
        # Every rank knows where all lanes start, and a checkpoint must be asked for all of them.
        lanes = dict.fromkeys(range(plan.recipe.lanes), "null")
    if progress.parked:
        for lane, text in lanes.items():
            parked = [source.lanes.get(lane) for source in progress.parked]
            lanes[lane] = _compact({**json.loads(text), "parked": parked})
    recipe = {
        "settings": plan.identity(),
        "sources": describe_sources(plan, progress.keys),
        "parked": [source.description for source in progress.parked],
        "max_rows": plan.recipe.max_rows,
    }
    return {
        "format": FORMAT_VERSION,
        "order": ORDER_VERSION,
        "row": progress.position.row,
        "filled": progress.position.filler_rows,
        "round": progress.round,
        "ended": progress.ended,
        "recipe": _compact(recipe),
        "lanes": {str(lane): text for lane, text in lanes.items()},
    }


@dataclass(frozen=True)
class Saved:
    """One or all ranks' states, merged and parsed."""

    row: int
    filled: int
    round: int
    ended: bool
    settings: dict[str, Any]
    sources: list[dict[str, Any]]
    parked: list[dict[str, Any]]
    lanes: dict[int, dict[str, Any] | None]
    whole: bool  # It was given as the states of all ranks.
    max_rows: int | None = None

    @property
    def revisions(self) -> dict[str, str]:
        return {
            source["name"]: source["revision"] for source in self.sources + self.parked if source["revision"]
        }


def parse(state: object) -> Saved:
    states: Sequence[Any] = state if isinstance(state, list | tuple) else [state]
    if not states:
        raise StateError("the list of states is empty: pass every rank's state_dict()")
    for one in states:
        _check_shape(one)
    first = states[0]
    for key in ("row", "round", "recipe"):
        if any(one[key] != first[key] for one in states):
            raise StateError(f"the ranks' states differ in their {key}: save them all after the same step")
    try:
        recipe = json.loads(first["recipe"])
        lanes = {int(lane): json.loads(text) for one in states for lane, text in one["lanes"].items()}
        saved = Saved(
            first["row"],
            first["filled"],
            first["round"],
            first["ended"],
            lanes=lanes,
            whole=states is state,
            **recipe,
        )
        if not isinstance(saved.max_rows, int | None):
            raise TypeError("max_rows is no number")
        for source in saved.sources + saved.parked:
            _ = source["name"], source["key"], source["weight"], source["revision"], dict(source["identity"])
        for lane in filter(None, lanes.values()):
            if (len(lane["sources"]), len(lane.get("parked", []))) != (len(saved.sources), len(saved.parked)):
                raise ValueError("a lane has the wrong number of sources")
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise StateError(f"the state is damaged: {type(error).__name__}: {error}") from None
    return saved


def _check_shape(state: object) -> None:
    if not isinstance(state, Mapping) or "format" not in state:
        raise StateError("this is not a tokenloom state: pass what state_dict() returned, or a list of those")
    for key, version in (("format", FORMAT_VERSION), ("order", ORDER_VERSION)):
        if state.get(key) != version:
            raise StateError(
                f"the state has {key} version {state.get(key)!r}, and this release knows up to {version}: "
                "upgrade tokenloom"
            )
    for key, kind in {**_SHARED_KEYS, "lanes": Mapping}.items():
        if not isinstance(state.get(key), kind):
            raise StateError(f"the state is damaged: its {key!r} is {state.get(key)!r}")
    if not all(0 <= state[key] < 2**63 for key in ("row", "filled", "round")):
        raise StateError("the state is damaged: a number in it is out of range")
