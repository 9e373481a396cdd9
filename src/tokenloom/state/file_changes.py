"""Carries a saved state over to text sources whose files were added, removed or edited."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .. import _core
from .._log import logger, printable, warn
from ..catalog import Listing
from ..errors import StateError
from .earlier_files import Earlier, earlier_files, guess_earlier_files
from .file_history import Alteration, History
from .format import Saved
from .sketch import Sketch, mark_of, sketch_of
from .sources import Description

_MOST_NAMED = 3
# Past the end of any split, and more splits than any source has.
_ALL = 2**40

Places = dict[int, Any]  # Where each lane stands in one source, as the engine saves it.


class _Change(NamedTuple):
    listing: Listing
    before: list[Earlier] | None  # None if they could not be worked out.

    def is_edited(self, file: Earlier) -> bool:
        return file.now is not None and file.size != self.listing.files[file.now].size

    def words(self) -> str:
        if self.before is None:
            return "files were added, removed or edited"
        names = [repr(file.name) for file in self.listing.files]
        kept = {file.now for file in self.before}
        # A state has only a hash of each name, so a file that is gone is told by its neighbour.
        removed, place = [], "at the start"
        for file in self.before:
            if file.now is None:
                removed.append(f"one of {file.size:,} bytes {place}")
            else:
                place = f"after {names[file.now]}"
        kinds = {
            "added": [name for number, name in enumerate(names) if number not in kept],
            "removed": removed,
            "edited": [names[file.now or 0] for file in self.before if self.is_edited(file)],
        }
        words = [
            f"{len(found):,} file{'s' * (len(found) > 1)} {kind}: "
            + ", ".join(found[:_MOST_NAMED] + ["..."] * (len(found) > _MOST_NAMED))
            for kind, found in kinds.items()
            if found
        ]
        return printable("; ".join(words)) or "its files are in another order"


def follow_files(
    saved: Saved, listings: Mapping[str, Listing], allow_changes: bool
) -> tuple[Saved, list[str]]:
    """`saved` as if it were of today's files, and a description of each source's changes.

    It edits the lanes of `saved`. Unless changes are allowed, sources that were renamed are left to be
    compared by their places.
    """
    if not allow_changes and [source["name"] for source in saved.sources] != list(listings):
        return saved, []
    known, differences = saved.sources + saved.parked, []
    for number, source in enumerate(known):
        listing = listings.get(source["name"])
        if listing is None or not (change := _find_change(source, listing)):
            continue
        differences.append(f"in source {source['name']!r}, the data differs ({change.words()})")
        known[number] = {**source, "identity": {**source["identity"], "data": listing.fingerprint}}
        if not allow_changes or saved.row == 0:
            continue
        places = {
            lane: state and (state["sources"] + state.get("parked", []))[number]
            for lane, state in saved.lanes.items()
        }
        try:
            known[number]["history"] = _take_on(change, source, places, saved.settings)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise StateError(f"the state is damaged: {type(error).__name__}: {error}") from None
    count = len(saved.sources)
    return dataclasses.replace(saved, sources=known[:count], parked=known[count:]), differences


def _find_change(source: Description, listing: Listing) -> _Change | None:
    """None if the files are the same, and also if they are other data altogether."""
    if listing.kind != "records" or listing.memory is not None:
        return None
    has_same_sizes = source["identity"]["data"] == listing.fingerprint
    if source["files"] is None:
        if has_same_sizes:
            return None
        return _Change(listing, guess_earlier_files(source["identity"]["data"], source["size"], listing))
    if has_same_sizes and source["files"] == sketch_of(listing):
        return None
    sketch = Sketch(source["files"])
    change = _Change(listing, earlier_files(sketch, listing))
    kept = {place: file for place, file in enumerate(change.before or ()) if file.now is not None}
    unchanged = {place: file for place, file in kept.items() if not change.is_edited(file)}
    if has_same_sizes:
        # Renaming is no change. But among files of one size, one may have gone and another come.
        return change if any(file.now != place for place, file in unchanged.items()) else None
    in_same_folder = sketch.root_mark == mark_of(listing.root)
    return change if unchanged or (in_same_folder and (kept or change.before is None)) else None


def _take_on(change: _Change, source: Description, places: Places, settings: Mapping[str, Any]) -> History:
    earlier: History | None = source["history"]
    number = len(earlier.parts) if earlier else 1
    history = change.before and _extended(earlier, change, number)
    if history and settings["lanes"] > 1 and not settings["shuffle"]:
        history = _with_turns(history, places, settings["lanes"], len(change.listing.splits))
    if history:
        logger.info("source %s goes on with %s", printable(repr(source["name"])), change.words())
    else:
        warn(
            f"in source {source['name']!r}, {change.words()}, and the state does not hold enough to keep its "
            "place in them. So its current pass starts again: nothing is lost, and stats() counts what that "
            "pass had given in documents_repeated"
        )
        history = History.of([*[[]] * number, range(len(change.listing.splits))], [], number)
    if history.parts[-1] or any(map(change.is_edited, change.before or ())):
        for place in filter(None, places.values()):
            _reopen_ended_pass(place)
    return history


def _fates(change: _Change) -> Iterator[tuple[int | None, tuple[int, int] | None]]:
    """Each earlier split's number today. If its file was removed or edited, also its old size and end."""
    by_file = itertools.groupby(enumerate(change.listing.splits), lambda pair: pair[1].file)
    numbers = {file: [number for number, _ in group] for file, group in by_file}
    for file in change.before or ():
        now = [] if file.now is None else numbers[file.now]
        is_altered = file.now is None or change.is_edited(file)
        old_end = _ALL
        if file.now is not None and len(now) == 1:
            today = change.listing.files[file.now]
            if today.size > file.size and not _core.has_compression_suffix(os.fsencode(today.label)):
                old_end = file.size
        for index, size in enumerate(file.split_bytes):
            yield now[index] if index < len(now) else None, (size, old_end) if is_altered else None


def _extended(earlier: History | None, change: _Change, number: int) -> History:
    fates = list(_fates(change))
    earlier = earlier or History.of([range(len(fates))], [], 0)
    parts = earlier.splits(len(fates))
    alterations = earlier.alterations + [
        Alteration(split, number, *altered)
        for split, old in enumerate(itertools.chain(*parts))
        if old is not None and (altered := fates[old][1])
    ]
    parts = [[None if old is None else fates[old][0] for old in part] for part in parts]
    added = sorted(set(range(len(change.listing.splits))) - {now for now, _ in fates})
    return History.of([*parts, added], alterations, earlier.restart)


def _with_turns(history: History, places: Places, lanes: int, split_count: int) -> History | None:
    """Without a shuffle, a lane's turn in a split follows from how many records the one before it had.

    If some lanes have passed an altered split and some not, the latter must come out of it in step. A lane
    that stands just past it shows how. None if there is no such lane.
    """
    count, number = len(history.splits(split_count)[0]), len(history.parts) - 1
    known = {one.split for one in history.alterations if one.change < number}
    altered = {one.split for one in history.alterations if one.split < count}
    if altered - known and len(places) < lanes:
        raise StateError(
            "files were removed or edited in a source that lanes read without a shuffle, so each lane must "
            "know where the others stand: pass the list of every rank's state"
        )
    closed = {lane: _splits_closed(place, count) for lane, place in places.items()}
    turns = {}
    for split in altered - known:
        times = {(done + count - 1 - split) // count for done in closed.values()}
        if len(times) == 1 or (split + 1) % count in altered:
            continue
        just_past = [lane for lane, done in closed.items() if done == min(times) * count + split + 1]
        if len(times) > 2 or max(times) - min(times) > 1 or not just_past:
            return None
        turns[split] = (places[just_past[0]]["window"]["at"][3] - just_past[0]) % lanes
    return history._replace(
        alterations=[one._replace(turn=turns.get(one.split, one.turn)) for one in history.alterations]
    )


def _splits_closed(place: Mapping[str, Any] | None, count: int) -> int:
    """Of the `count` that the run began with, in all passes."""
    if not place or not (window := place["window"]):
        return 0
    rereads: Sequence[list[int]] = window.get("changes", {}).get("rereads", ())
    is_open = {split for split, *_ in window["open"] if split < count} - {split for split, *_ in rereads}
    return int(place["cursor"][0] * count + min(window["at"][2], count) - len(is_open))


def _reopen_ended_pass(place: dict[str, Any]) -> None:
    """A lane that has ended a pass, and taken nothing of the next, reads the new files in the one that ended.

    It may be waiting for other sources to end the epoch, or the run may be over.
    """
    cursor, window, mix = place["cursor"], place["window"], place["mix"]
    changes = window and window.get("changes")
    if (
        not window
        or cursor[0] == 0
        or any(cursor[1:])
        or window["at"][0] > 0
        or (changes and changes["taken"])
    ):
        return
    cursor[0] -= 1
    window["at"][:3] = 1, place["read"][0], _ALL
    mix[0], mix[3] = max(0, mix[0] - 1), max(0, mix[3] - 1)
    for addition in changes["additions"] if changes else ():
        addition[1] = _ALL
