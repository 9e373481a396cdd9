"""Fits a saved state to a plan: as it is, or across the changes that a user allows."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from .. import _core
from .._log import logger, printable, warn
from ..errors import StateError
from ..recipe.checks import plain
from ..recipe.layouts import BestFit
from ..recipe.recipe import Recipe
from .plan import Plan
from .state import Parked, Progress, Saved, describe_sources

# A source's position means nothing once one of these differs.
_FIXED = {"seed", "shuffle", "lanes", "tokenizer", "special_text"}
# These change what a batch holds, but not which tokens go in which row.
_COSMETIC = {"ignore_index", "source_ids", "pad"}
_DIGESTS = {"tokenizer", "data", "template's text"}


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    def value(settings: Mapping[str, Any], key: str) -> Any:
        return settings.get(key, True if key == "shuffle" else plain(getattr(Recipe, key, None)))

    def describe(key: str) -> str:
        if key in _DIGESTS:
            return f"the {key} differs"
        return f"{key} was {json.dumps(value(old, key))} and is {json.dumps(value(new, key))}"

    return {key: describe(key) for key in {**old, **new} if value(old, key) != value(new, key)}


def _data_differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    found = _differences(old["identity"], new["identity"])
    if "data" in found:
        found["data"] = "the data differs (a file was added, removed or changed)"
    return [f"in source {new['name']!r}, {text}" for text in found.values()]


def _source_differences(old: list[dict[str, Any]], new: list[dict[str, Any]]) -> list[str]:
    """Compares by place, so that files may be moved and renamed."""
    old_names, new_names = ([source["name"] for source in sources] for sources in (old, new))
    if len(old) != len(new) or (old_names != new_names and sorted(old_names) == sorted(new_names)):
        return [f"the sources were {old_names} and are {new_names}"]
    found = [text for before, now in zip(old, new, strict=True) for text in _data_differences(before, now)]
    old_weights, new_weights = ([source["weight"] for source in sources] for sources in (old, new))
    if old_weights != new_weights:
        found.append(f"the relative weights were {old_weights} and are {new_weights}")
    return found


def _only_runs_longer(saved: Saved, plan: Plan, changed: set[str]) -> bool:
    """Rows before the old end stay as they were, except in the last group that best_fit packed."""
    old, new = saved.settings.get("epochs", 1), plan.recipe.epochs
    longer = old is not None and (new is None or new > old)
    return changed == {"epochs"} and longer and not isinstance(plan.layout, BestFit)


def resume(saved: Saved, plan: Plan, rank: int, ranks: int, allow_changes: bool) -> Progress:
    settings = _differences(saved.settings, json.loads(json.dumps(plan.identity())))
    described = json.loads(json.dumps(describe_sources(plan, range(len(plan.sources)))))
    sources = _source_differences(saved.sources, described)
    if fixed := [text for key, text in settings.items() if key in _FIXED]:
        raise StateError(f"the state is from another recipe: {'; '.join(fixed)}. That cannot change in a run")
    if (settings or sources) and not allow_changes:
        raise StateError(
            f"the state is from another recipe or other data: {'; '.join([*settings.values(), *sources])}. "
            "To go on with new weights, sources, seq_len or epochs, pass allow_changes=True"
        )

    lanes = _own_lanes(saved, plan.recipe, rank, ranks)
    known = saved.sources + saved.parked
    places = {lane: _source_places(state, len(known)) for lane, state in lanes.items()}
    changed = set(settings) - _COSMETIC
    # With changes allowed, a name that the state does not know is another source, however alike its files.
    renamed = allow_changes and [s["name"] for s in saved.sources] != [s["name"] for s in described]
    restart = bool(sources or renamed) or bool(changed and not _only_runs_longer(saved, plan, changed))
    matches = _match_by_name(known, described) if restart else list(range(len(described)))

    new_keys = iter(range(max(source["key"] for source in known) + 1, 2**32))
    keys = [next(new_keys) if match is None else known[match]["key"] for match in matches]
    parked = [
        Parked(source, {lane: places[lane][index] for lane in lanes})
        for index, source in enumerate(known)
        if index not in matches
    ]
    texts = {
        lane: json.dumps({**state, "sources": [None if m is None else places[lane][m] for m in matches]})
        if state
        else None
        for lane, state in lanes.items()
    }
    position = _core.make_position(saved.row, saved.filled, texts, len(described), restart)
    ended = saved.ended and not (settings or sources or _limit_was_raised(saved, plan.recipe))
    changed_at = saved.row if restart and not saved.ended else None
    return Progress(position, keys, saved.round, ended, parked, changed_at)


def _limit_was_raised(saved: Saved, recipe: Recipe) -> bool:
    return saved.max_rows is not None and (recipe.max_rows is None or recipe.max_rows > saved.max_rows)


def _source_places(lane: dict[str, Any] | None, count: int) -> list[Any]:
    return lane["sources"] + lane.get("parked", []) if lane else [None] * count


def _own_lanes(saved: Saved, recipe: Recipe, rank: int, ranks: int) -> dict[int, dict[str, Any] | None]:
    count = recipe.lanes
    own = _core.lanes_of_rank(count, rank, ranks, saved.row)
    is_over = recipe.max_rows is not None and saved.row >= recipe.max_rows
    if is_over and not saved.whole and saved.lanes and not set(own) <= set(saved.lanes):
        # A short last step moves a rank on to other lanes, but no row is left to take from them.
        own = sorted(saved.lanes)
    # A list is checked whole, so that all ranks fail together instead of one leaving the others waiting.
    if missing := [lane for lane in (range(count) if saved.whole else own) if lane not in saved.lanes]:
        raise StateError(
            f"the state lacks lane{'s' * (len(missing) > 1)} {', '.join(map(str, missing))} of {count}: "
            "with several lanes, pass the list of every rank's state"
        )
    return {lane: saved.lanes[lane] for lane in own}


def _match_by_name(known: list[dict[str, Any]], described: list[dict[str, Any]]) -> list[int | None]:
    by_name = {source["name"]: index for index, source in enumerate(known)}
    matches = [by_name.get(source["name"]) for source in described]
    left = {known[index]["identity"]["data"]: name for name, index in by_name.items() if index not in matches}
    for source, match in zip(described, matches, strict=True):
        name = source["name"]
        if match is not None and (found := _data_differences(known[match], source)):
            raise StateError(
                f"{'; '.join(found)}, so its saved position does not apply. To read it from its start, "
                "give it a new name"
            )
        if match is None and (twin := left.get(source["identity"]["data"])):
            warn(
                f"source {name!r} is new and starts from its beginning; if it is the old {twin!r}, name it so"
            )
        elif match is None:
            logger.info("source %s is new and starts from its beginning", printable(repr(name)))
    return matches
