"""Fits a saved state to a Spec: as it is, or across the changes that a user allows."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from .. import _core
from .._log import logger, printable, warn
from ..catalog import Listing
from ..errors import StateError
from ..recipe.spec import Spec, part_of
from .file_changes import follow_files
from .format import Saved
from .mixture import mix_differences, mix_so_far
from .progress import Joined, Parked, Progress, make_position
from .sources import describe

_DIGESTS = {"tokenizer", "data", "template's text"}


def _brief(value: Any, other: Any) -> str:
    """An option without the settings that `other` shares, or lacks."""
    if isinstance(value, dict) and isinstance(other, dict):
        same_kind = value.get("kind") == other.get("kind")
        value = {k: v for k, v in value.items() if k == "kind" or (same_kind and v != other.get(k))}
        value = value["kind"] if list(value) == ["kind"] else value
    return json.dumps(True if isinstance(value, dict) and other is False else value)


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    def word(key: str) -> str:
        before, now = old.get(key), new.get(key)
        return (
            f"the {key} differs"
            if key in _DIGESTS
            else f"{key} was {_brief(before, now)} and is {_brief(now, before)}"
        )

    return {key: word(key) for key in {**new, **old} if old.get(key) != new.get(key)}


def _data_differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    found = _differences(old["identity"], new["identity"])
    if "data" in found:
        found["data"] = "the data differs" + (
            "" if "template" in new["identity"] else ", or its holdout does"
        )
        if new["is_tokenized"]:
            found["data"] += (
                " (if the store has grown, keep it as it was, and add the new documents as a new source in "
                "the same `group`)"
            )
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
    elif not found and len(new) > 1:
        # Equal tables may take different room in memory.
        old_sizes, new_sizes = ([source["size"] for source in sources] for sources in (old, new))
        if None not in old_sizes and old_sizes != new_sizes:
            found.append(
                f"the sources have no weights, so their sizes decide the mix, and those were {old_sizes} "
                f"and are {new_sizes}"
            )
    return found


def _closed_groups(layout: Mapping[str, Any]) -> str | None:
    """What makes the layout arrange many rows at a time, if anything does."""
    if layout["kind"] == "best_fit":
        return "best_fit"
    return "group_by_length" if layout.get("group_by_length") else None


def _only_runs_longer(saved: Saved, spec: Spec, changed: set[str]) -> bool:
    """Rows before the old end stay as they were, except in the last group that the layout arranged.

    The indexed order's mix depends on where the run ends.
    """
    old, new = saved.settings["epochs"], spec.order["epochs"]
    longer = old is not None and (new is None or new > old)
    return (
        changed == {"epochs"} and longer and not spec.is_indexed and not _closed_groups(spec.order["layout"])
    )


def resume(
    saved: Saved, spec: Spec, listings: Mapping[str, Listing], rank: int, ranks: int, allow_changes: bool
) -> Progress:
    """`listings` has the sources whose files may have changed, by name."""
    settings = _differences({key: saved.settings.get(key) for key in spec.settings}, spec.settings)
    fixed = [text for key, text in settings.items() if part_of(key) == "fixed"]
    described = describe(spec)
    saved, file_changes = follow_files(saved, listings, allow_changes and not fixed)
    sources = file_changes + _source_differences(saved.sources, described)
    sources += mix_differences(saved.mix, mix_so_far(spec, saved.tokens, saved.settings["seq_len"]))
    if fixed:
        raise StateError(f"the state is from another recipe: {'; '.join(fixed)}. That cannot change in a run")
    if (settings or sources) and not allow_changes:
        raise StateError(
            f"the state is from another recipe or other data: {'; '.join([*settings.values(), *sources])}. "
            "To go on with new weights, sources, files, phases, seq_len or epochs, pass allow_changes=True"
        )

    _warn_of_record_limit(saved, spec)
    token_offset = saved.tokens - saved.row * spec.order["seq_len"]
    limit = spec.row_limit(token_offset)
    lanes = _own_lanes(saved, spec.order["lanes"], limit, rank, ranks)
    known = saved.sources + saved.parked
    places = {lane: _source_places(state, len(known)) for lane, state in lanes.items()}
    changed = settings.keys() - spec.presentation.keys()
    # With changes allowed, a name that the state does not know is another source, however alike its files.
    renamed = allow_changes and [s["name"] for s in saved.sources] != [s["name"] for s in described]
    restart = bool(sources or renamed) or bool(changed and not _only_runs_longer(saved, spec, changed))
    matches = _match_by_name(known, described) if restart else list(range(len(described)))

    new_keys = iter(range(max(source["key"] for source in known) + 1, 2**32))
    joined = [
        Joined.now(spec, next(new_keys))
        if match is None
        else Joined(*(known[match][name] for name in Joined._fields))
        for match in matches
    ]
    matched = set(matches)
    parked = [
        Parked(source, {lane: places[lane][index] for lane in lanes})
        for index, source in enumerate(known)
        if index not in matched
    ]
    reordered = {
        lane: state and {**state, "sources": [None if m is None else places[lane][m] for m in matches]}
        for lane, state in lanes.items()
    }
    position = make_position(spec, saved.row, saved.filled, reordered)
    if restart:
        position = _restart(position, saved)
    ended = saved.ended and not (settings or sources or _limit_was_raised(saved, limit))
    changed_at = saved.row if restart and saved.row > 0 else saved.changed_at
    return Progress(position, joined, saved.round, ended, parked, changed_at, saved.ended, token_offset)


def _restart(position: _core.Position, saved: Saved) -> _core.Position:
    def repeated(position: _core.Position) -> int:
        return sum(source["documents_repeated"] for source in json.loads(position.source_counts()))

    restarted = position.after_change()
    again = repeated(restarted) - repeated(position)
    if again and (cause := _closed_groups(saved.settings["layout"])):
        warn(
            f"{again:,} document(s) come again in this rank's lanes: the recipe changed while {cause} was "
            "part-way through a group of rows, which it now packs anew. stats() counts them in "
            "documents_repeated"
        )
    return restarted


def _warn_of_record_limit(saved: Saved, spec: Spec) -> None:
    limit = spec.runtime["max_record_bytes"]
    if saved.max_record_bytes not in (None, limit) and (
        saved.skipped_bad or spec.runtime["on_error"] == "skip"
    ):
        warn(
            f"max_record_bytes was {saved.max_record_bytes} and is {limit}. With on_error: skip it decides "
            "which records are left out, so later rows may differ from those of the run that was saved"
        )


def _limit_was_raised(saved: Saved, limit: int | None) -> bool:
    return saved.max_rows is not None and (limit is None or limit > saved.max_rows)


def _source_places(lane: dict[str, Any] | None, count: int) -> list[Any]:
    return lane["sources"] + lane.get("parked", []) if lane else [None] * count


def _own_lanes(
    saved: Saved, count: int, max_rows: int | None, rank: int, ranks: int
) -> dict[int, dict[str, Any] | None]:
    own = _core.lanes_of_rank(count, rank, ranks, saved.row)
    is_over = max_rows is not None and saved.row >= max_rows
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
