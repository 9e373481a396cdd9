"""Works out which files a source had earlier, from those that it has now and what a state kept of them."""

from __future__ import annotations

import itertools
import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..catalog.listing import File, Listing, cut_into_splits, fingerprint_files
from .sketch import Sketch, entries_of, mark_of

# A search ends once it has gone through about this many files in all its guesses: a few seconds.
_SEARCH_EFFORT = 3_000_000
_EFFORT_OF_GUESS = 3

_Guess = list[tuple[int | None, File]]  # Each earlier file, after its number among today's.


class Earlier(NamedTuple):
    now: int | None  # Its number among today's files, unless it was removed.
    size: int
    split_bytes: tuple[int, ...]


def _earlier(now: int | None, size: int, like: File) -> Earlier:
    return Earlier(now, size, tuple(cut.stored_bytes for cut in cut_into_splits([like._replace(size=size)])))


def earlier_files(sketch: Sketch, listing: Listing) -> list[Earlier] | None:
    """None if they differ too much. A file is known by its name, and counts as edited if its size differs."""
    found = None
    for names in _namings(sketch, listing):
        rows = entries_of(listing, names)
        if (before := sketch.recover(rows)) is None:
            continue
        numbers = {name: number for number, name in enumerate(rows[:, 0].tolist())}
        found = [
            _earlier(numbers.get(name), size, File("/", "", 0, "", "json" if is_cut else "text"))
            for name, size, is_cut in before
        ]
        if any(file.now is not None for file in found):
            break
    return found


def _namings(sketch: Sketch, listing: Listing) -> Iterator[list[str]]:
    """Names count from the folder that all the files share, which a change may have moved up or down."""
    yield [file.name for file in listing.files]
    if sketch.root_mark == mark_of(listing.root):
        return

    def from_old_root(name: str) -> str:
        parts = posixpath.join(listing.root, name).split("/")
        roots = [depth for depth, part in enumerate(parts[:-1]) if mark_of(part) == sketch.root_mark]
        return "/".join(parts[roots[-1] + 1 :]) if roots else "/".join(parts)

    yield [from_old_root(file.name) for file in listing.files]


def guess_earlier_files(fingerprint: str, total: int | None, listing: Listing) -> list[Earlier] | None:
    """For a state that has only the fingerprint of all the files, and perhaps their `total` size.

    It finds added files, or one that was edited or removed. The fingerprint holds no names, so a guess is
    worth nothing where files of equal size could stand for one another.
    """
    files, effort = listing.files, 0
    for guess in _guesses(files, None if total is None else listing.stored_bytes - total):
        effort += _EFFORT_OF_GUESS + len(guess or ())
        if effort > _SEARCH_EFFORT:
            break
        if (
            guess
            and fingerprint_files(old := [file for _, file in guess], cut_into_splits(old)) == fingerprint
        ):
            shorter, longer = sorted(([file.size for file in some] for some in (old, files)), key=len)
            if len(shorter) < len(longer) and not _fits_in_one_way(shorter, longer):
                break
            return [_earlier(now, file.size, file) for now, file in guess]
    return None


def _guesses(files: Sequence[File], growth: int | None) -> Iterator[_Guess | None]:
    """The likeliest come first. None stands for one that the sizes rule out."""
    now: _Guess = list(enumerate(files))
    count, ends = len(files), [0, *itertools.accumulate(file.size for file in files)]

    def without_run(start: int, end: int) -> _Guess | None:
        return now[:start] + now[end:] if growth in (None, ends[end] - ends[start]) else None

    def without_any(length: int) -> Iterator[_Guess | None]:
        for added in itertools.combinations(range(count), length):
            fits = growth in (None, sum(files[number].size for number in added))
            yield [pair for pair in now if pair[0] not in added] if fits else None

    def with_one_edit(gain: int) -> Iterator[_Guess]:
        for place, file in enumerate(files):
            yield [*now[:place], (place, file._replace(size=max(0, file.size - gain))), *now[place + 1 :]]

    for length in range(1, count):
        yield without_run(count - length, count)
        yield without_run(length - 1, length)
        yield without_run(0, length)
    if growth:
        yield from with_one_edit(growth)
        for place in range(count + 1) if growth < 0 else ():
            yield [*now[:place], (None, files[min(place, count - 1)]._replace(size=-growth)), *now[place:]]
    for length in range(2, count):
        yield from (without_run(start, start + length) for start in range(1, count - length))
    yield from without_any(2)
    # Without the total, a few documents may have been taken out of any file.
    for lost in (
        range(1, _SEARCH_EFFORT // 4 // (count + _EFFORT_OF_GUESS) // count) if growth is None else ()
    ):
        yield from with_one_edit(-lost)
    for length in range(3, count):
        yield from without_any(length)


def _fits_in_one_way(part: list[int], whole: list[int]) -> bool:
    def earliest_places(part: list[int], whole: list[int]) -> list[int]:
        rest = enumerate(whole)
        return [next(place for place, size in rest if size == wanted) for wanted in part]

    latest = [len(whole) - 1 - place for place in reversed(earliest_places(part[::-1], whole[::-1]))]
    return earliest_places(part, whole) == latest
