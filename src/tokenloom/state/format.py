"""The saved form of a loader's position.

Values are numbers and strings under fixed keys, one string per lane. `torch.distributed.checkpoint` stores
each key once and loads only the keys that it is asked for, so this shape lets it merge the ranks' lanes.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import RecipeError, StateError
from ..recipe.orders import ORDERS
from ..recipe.spec import SPEC_VERSION, Spec, complete_settings
from .mixture import MixSoFar, mix_so_far
from .progress import Progress
from .sources import decode, describe, encode, typed

# Format 1 left out the settings that had their defaults, and had fewer numbers in each lane.
FORMAT_VERSION = 2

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


def save(spec: Spec, progress: Progress) -> State:
    lanes = progress.position.lanes()
    if progress.position.row == 0 and not progress.parked:
        # Every rank knows where all lanes start, and a checkpoint must be asked for all of them.
        lanes = dict.fromkeys(map(str, range(spec.order["lanes"])), "null")
    if progress.parked:
        for lane, text in lanes.items():
            parked = [source.lanes.get(int(lane)) for source in progress.parked]
            lanes[lane] = _compact({**json.loads(text), "parked": parked})
    recipe = {
        "spec": SPEC_VERSION,
        "settings": spec.settings,
        "sources": [
            encode({**source, **joined._asdict()}, spec.is_indexed)
            for source, joined in zip(describe(spec), progress.joined, strict=True)
        ],
        "parked": [encode(source.description, spec.is_indexed) for source in progress.parked],
        "max_rows": spec.row_limit(progress.token_offset),
        "max_record_bytes": spec.runtime["max_record_bytes"],
        "skipped_bad": spec.runtime["on_error"] == "skip",
        "changed_at": progress.changed_at,
    }
    seq_len = spec.order["seq_len"]
    if progress.token_offset:
        recipe["token_offset"] = progress.token_offset
    if mix := mix_so_far(spec, progress.token_offset + progress.position.row * seq_len, seq_len):
        recipe["mix"] = mix
    return {
        "format": FORMAT_VERSION,
        "order": spec.order["order"]["version"],
        "row": progress.position.row,
        "filled": progress.position.filler_rows,
        "round": progress.round,
        "ended": progress.ended,
        "recipe": _compact(recipe),
        "lanes": lanes,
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
    max_rows: int | None
    max_record_bytes: int | None
    skipped_bad: bool
    changed_at: int | None
    tokens: int  # Of the run so far: each row counts the seq_len that it had.
    mix: MixSoFar | None

    def revisions(self, spec: Spec) -> dict[str, str]:
        """The saved commit of each Hub source, by its whole name, which a state may abridge."""
        saved = {source["name"]: source["revision"] for source in self.sources + self.parked}
        return {
            source["name"]: revision
            for source, described in zip(spec.sources, describe(spec), strict=True)
            if (revision := saved.get(described["name"]))
        }


def parse(state: object) -> Saved:
    states: Sequence[Any] = state if isinstance(state, list | tuple) else [state]
    if not states:
        raise StateError("the list of states is empty: pass every rank's state_dict()")
    for one in states:
        _check_shape(one)
    first = states[0]
    for key in ("row", "round", "recipe"):
        if any(one[key] != first[key] and _nameless(one[key]) != _nameless(first[key]) for one in states):
            raise StateError(f"the ranks' states differ in their {key}: save them all after the same step")
    try:
        recipe = json.loads(first["recipe"])
        _check_version("spec", recipe.get("spec", 1), SPEC_VERSION)
        lanes = {int(lane): json.loads(text) for one in states for lane, text in one["lanes"].items()}
        kind = recipe["settings"].get("order", {"kind": "streaming"})["kind"]
        _check_version("order", first["order"], {one.kind: one.latest_version for one in ORDERS}[kind])
        order = {"kind": kind, "version": first["order"]}
        settings = complete_settings({**typed(recipe, "settings", dict), "order": order})
        saved = Saved(
            first["row"],
            first["filled"],
            first["round"],
            first["ended"],
            settings=settings,
            sources=[decode(source) for source in typed(recipe, "sources", list)],
            parked=[decode(source) for source in typed(recipe, "parked", list)],
            lanes=lanes,
            whole=states is state,
            max_rows=typed(recipe, "max_rows", int | None),
            max_record_bytes=typed(recipe, "max_record_bytes", int | None),
            skipped_bad=bool(recipe.get("skipped_bad")),
            changed_at=typed(recipe, "changed_at", int | None),
            tokens=(typed(recipe, "token_offset", int | None) or 0) + first["row"] * settings["seq_len"],
            mix=MixSoFar(*recipe["mix"]) if "mix" in recipe else None,
        )
        typed(saved.settings, "layout", dict)
        if saved.mix:
            typed(saved.mix._asdict(), "phase", int)
        if not saved.sources:
            raise ValueError("it has no source")
        for lane in (lane for lane in lanes.values() if lane is not None):
            found = (len(typed(lane, "sources", list)), len(typed({"parked": [], **lane}, "parked", list)))
            if found != (len(saved.sources), len(saved.parked)):
                raise ValueError("a lane has the wrong number of sources")
    except RecipeError as error:
        raise StateError(f"the state is damaged, or from a later release of tokenloom: {error}") from None
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise StateError(f"the state is damaged: {type(error).__name__}: {error}") from None
    return saved


def _nameless(value: object) -> str:
    """Ranks may have the same files under other names."""
    return re.sub(r'"files":"[^"]*"', "", str(value))


def _check_version(key: str, found: object, latest: int) -> None:
    if type(found) is not int or not 1 <= found <= latest:
        raise StateError(
            f"the state has {key} version {found!r}, and this release knows up to {latest}: upgrade tokenloom"
        )


def _check_shape(state: object) -> None:
    if not isinstance(state, Mapping) or "format" not in state:
        raise StateError("this is not a tokenloom state: pass what state_dict() returned, or a list of those")
    _check_version("format", state["format"], FORMAT_VERSION)
    for key, kind in {**_SHARED_KEYS, "lanes": Mapping}.items():
        if not isinstance(state.get(key), kind):
            raise StateError(f"the state is damaged: its {key!r} is {state.get(key)!r}")
    if not all(0 <= state[key] < 2**63 for key in ("row", "filled", "round")):
        raise StateError("the state is damaged: a number in it is out of range")
