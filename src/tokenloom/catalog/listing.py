"""What a source consists of, known without opening any of its data files."""

from __future__ import annotations

import functools
import hashlib
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from .. import _core

Kind = Literal["records", "store", "megatron", "flat"]
# Each wanted field's alternative names, best first; None for every field.
Fields = Sequence[Sequence[str]] | None

_SPLIT_BYTES: int = _core.SPLIT_BYTES
_CORE_FORMATS = dict(_core.Format.__members__)
_LARGE_COMPRESSED_BYTES = 10**9
# What os.fsencode does, without its cost for each of many files.
_FILE_NAMES = (sys.getfilesystemencoding(), sys.getfilesystemencodeerrors())


class File(NamedTuple):
    path: str  # Absolute, or a URL.
    name: str  # Relative to the root.
    size: int
    label: str  # As the user would write it, and with no password or signature.
    format: str = "json"
    version: str = ""  # A server's mark for this content, where it gives one.

    @property
    def is_remote(self) -> bool:
        return not self.path.startswith("/")

    def to_core(self) -> _core.InputFile:
        path, label = (self.path.encode(*_FILE_NAMES), self.label.encode(*_FILE_NAMES))
        return _core.InputFile(path, label, self.size, _CORE_FORMATS[self.format], self.is_remote)


class Split(NamedTuple):
    file: int
    begin: int  # Bytes; rows for data in memory.
    end: int
    stored_bytes: int


class MemoryData(Protocol):
    """A table or an iterable."""

    size: int

    def splits(self) -> tuple[Split, ...]: ...

    def describe(self) -> bytes:
        """Bytes that differ, most likely, if the data does."""


@dataclass(frozen=True)
class Listing:
    label: str
    root: str
    files: tuple[File, ...] = ()
    kind: Kind = "records"
    revision: str | None = None
    holds_ids: bool = False
    memory: MemoryData | None = None
    splits: tuple[Split, ...] = ()

    @functools.cached_property
    def stored_bytes(self) -> int:
        return sum(file.size for file in self.files) if self.memory is None else self.memory.size

    @property
    def is_remote(self) -> bool:
        return any(file.is_remote for file in self.files)

    @property
    def large_compressed_files(self) -> list[File]:
        """Each has one decoder, and a resume decodes it from its start."""
        return [
            file
            for file in self.files
            if file.size > _LARGE_COMPRESSED_BYTES and _core.has_compression_suffix(os.fsencode(file.label))
        ]

    @functools.cached_property
    def fingerprint(self) -> str:
        """Holds no path or time, so files may move, or be served from elsewhere."""
        return (
            fingerprint_files(self.files, self.splits)
            if self.memory is None
            else _digest(self.memory.describe())
        )


def _digest(described: bytes) -> str:
    return hashlib.sha256(described).hexdigest()[:16]


def fingerprint_files(files: Sequence[File], splits: Sequence[Split]) -> str:
    parts = [f"{file.format} {file.size}" for file in files]
    return _digest(",".join([*parts, *(f"{split.file}@{split.begin}" for split in splits)]).encode())


def cut_into_splits(files: Sequence[File]) -> tuple[Split, ...]:
    splits = []
    for number, file in enumerate(files):
        if file.size <= _SPLIT_BYTES:  # Asking the engine would cost more than reading a small file does.
            splits.append(Split(number, 0, file.size, file.size))
        else:
            splits += (
                Split(number, *cut[1:]) for cut in _core.cut_into_splits([file.to_core()], _SPLIT_BYTES)
            )
    return tuple(splits)
