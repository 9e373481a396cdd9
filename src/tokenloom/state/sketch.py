"""A list of files in at most 2 KB, from which it can be worked out again beside a list that differs a little.

Up to 150 files, it has each one's size and a hash of its name. Beyond that it is an invertible Bloom table:
each file, with the name of the one before it, is XORed into four of 96 cells. XOR the other list into the
same cells, and all that the two share cancels. A cell that is left with one file shows it, and taking that
file out of its other cells uncovers more.
"""

from __future__ import annotations

import base64
import posixpath
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..catalog import Listing

Words = NDArray[Any]  # Of uint64, which NumPy's stubs lose track of in a shift.

_MOST_LISTED = 150
_LISTED = np.dtype([("name", "<u4"), ("high", "<u2"), ("low", "<u4")])
_PARTS, _CELLS_IN_PART = 4, 24
_NAME_BITS, _SIZE_BITS = 32, 48


class Entry(NamedTuple):
    name: int  # A hash that no other file of the list has, and never 0.
    size: int
    is_cut: bool  # Into several splits.


def sketch_of(listing: Listing) -> str | None:
    """None unless it lists files of records."""
    if listing.kind != "records" or listing.memory is not None:
        return None
    return make_sketch(listing.root, entries_of(listing, [file.name for file in listing.files]))


def entries_of(listing: Listing, names: Sequence[str]) -> Words:
    return entries(
        [f"{file.format} {name}" for file, name in zip(listing.files, names, strict=True)],
        [file.size for file in listing.files],
        {split.file for split in listing.splits if split.begin},
    )


def entries(names: Sequence[str], sizes: Sequence[int], cut: set[int]) -> Words:
    """A row for each file: its name's hash, and its size with `is_cut` as the lowest bit."""
    hashes = list(map(_hash, names))
    if len({0, *hashes}) <= len(hashes):
        taken = {0}
        for number, hashed in enumerate(hashes):
            while hashed in taken:
                hashed = (hashed + 1) % 2**_NAME_BITS
            taken.add(hashed)
            hashes[number] = hashed
    rows = np.array([hashes, sizes], np.uint64).T
    rows[:, 1] = rows[:, 1] * 2 % 2**_SIZE_BITS
    rows[list(cut), 1] += 1
    return rows


def _hash(name: str) -> int:
    return zlib.crc32(name.encode("utf-8", "surrogatepass"))


def mark_of(folder: str) -> str:
    """Tells a folder by its last name, which stays when it moves."""
    return f"{_hash(posixpath.basename(folder)):08x}"


def make_sketch(root: str, rows: Words) -> str:
    if len(rows) > _MOST_LISTED:
        packed = _table(_links(rows)).astype("<u8").tobytes()
    else:
        listed = np.empty(len(rows), _LISTED)
        listed["name"], listed["high"], listed["low"] = rows[:, 0], rows[:, 1] >> 32, rows[:, 1] % 2**32
        packed = listed.tobytes()
    return f"{mark_of(root)} {len(rows)} {base64.b64encode(packed).decode()}"


class Sketch:
    """Raises ValueError if `text` is damaged."""

    def __init__(self, text: str) -> None:
        self.root_mark, count, packed = text.split(" ")
        self.count = int(count)
        self._packed = base64.b64decode(packed, validate=True)
        size = 16 * _PARTS * _CELLS_IN_PART if self.count > _MOST_LISTED else _LISTED.itemsize * self.count
        if len(self._packed) != size:
            raise ValueError("its list of files has the wrong length")

    def recover(self, rows: Words) -> list[Entry] | None:
        """The files that it was made from, unless they differ too much from `rows`."""
        if self.count <= _MOST_LISTED:
            listed = np.frombuffer(self._packed, _LISTED).tolist()
            return _to_entries([(name, high << 32 | low) for name, high, low in listed])
        table = np.frombuffer(self._packed, "<u8").reshape(-1, 2)
        for near in (rows, *self._without_one_run(table, rows)):
            links = _links(near)
            if (others := _peel(table ^ _table(links))) is not None:
                return self._follow({(pair, rest) for pair, rest in links.tolist()} ^ others)
        return None

    def _without_one_run(self, table: Words, rows: Words) -> Iterator[Words]:
        """Any number of files may have been added side by side. Each part of the table XORs all the links."""
        added, links = len(rows) - self.count, _links(rows)
        if added <= 0:
            return
        before = np.bitwise_xor.accumulate(np.concatenate([np.zeros((1, 2), np.uint64), links]))
        names = np.concatenate([np.zeros(1, np.uint64), rows[:, 0]])
        sums = before[: self.count + 1].copy()
        # Without the run that starts at i: the links before it, one across it, and those after that one.
        sums[:-1] ^= _link(names[: self.count], rows[added:]) ^ before[added + 1 :] ^ before[-1]
        wanted = np.bitwise_xor.reduce(table[:_CELLS_IN_PART])
        for start in np.flatnonzero((sums == wanted).all(axis=1))[:1]:
            yield np.concatenate([rows[:start], rows[start + added :]])

    def _follow(self, links: set[tuple[int, int]]) -> list[Entry] | None:
        after = {pair >> _NAME_BITS: (pair % 2**_NAME_BITS, rest % 2**_SIZE_BITS) for pair, rest in links}
        found = [(0, 0)]
        while found[-1][0] in after:
            found.append(after.pop(found[-1][0]))
        return _to_entries(found[1:]) if len(links) == len(found) - 1 == self.count else None


def _to_entries(rows: Sequence[Sequence[int]]) -> list[Entry]:
    return [Entry(name, size // 2, bool(size % 2)) for name, size in rows]


def _scramble(words: Words) -> Words:
    """SplitMix64's finalizer. States depend on it."""
    words = (words ^ (words >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> 27)) * np.uint64(0x94D049BB133111EB)
    scrambled: Words = words ^ (words >> 31)
    return scrambled


def _link(previous: Words, rows: Words) -> Words:
    """Two words for each file: the two names; and its size, under 16 bits that check it all."""
    pair = previous << _NAME_BITS | rows[:, 0]
    check = _scramble(_scramble(pair) + rows[:, 1]) >> _SIZE_BITS
    return np.stack([pair, check << _SIZE_BITS | rows[:, 1]], axis=1)


def _links(rows: Words) -> Words:
    return _link(np.concatenate([np.zeros(1, np.uint64), rows[:-1, 0]]), rows)


def _cells(links: Words) -> NDArray[np.intp]:
    draw = _scramble(links[:, 0] + _scramble(links[:, 1]))
    places = [(draw >> 16 * part) % 2**16 % _CELLS_IN_PART + part * _CELLS_IN_PART for part in range(_PARTS)]
    return np.stack(places).astype(np.intp)


def _table(links: Words) -> Words:
    words = np.zeros((2, _PARTS * _CELLS_IN_PART), np.uint64)
    for cells in _cells(links):
        for word in (0, 1):
            np.bitwise_xor.at(words[word], cells, links[:, word])
    return words.T


def _peel(table: Words) -> set[tuple[int, int]] | None:
    found: set[tuple[int, int]] = set()
    for _ in range(len(table)):
        if not table.any():
            return found
        rows = np.stack([table[:, 0] % 2**_NAME_BITS, table[:, 1] % 2**_SIZE_BITS], axis=1)
        is_alone = (_link(table[:, 0] >> _NAME_BITS, rows) == table).all(axis=1) & table.any(axis=1)
        alone = np.unique(table[is_alone & (_cells(table) == np.arange(len(table))).any(axis=0)], axis=0)
        found ^= {(pair, rest) for pair, rest in alone.tolist()}
        table = table ^ _table(alone)
    return None
