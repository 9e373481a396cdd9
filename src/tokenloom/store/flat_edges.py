"""The one pass over a flat file, which checks its ids and lists where its documents start.

The list is kept in the cache folder: the starts as uint64, then a summary as JSON of fixed size.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import json
import os
import tempfile
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._cache import cache_folder
from .._log import logger, printable
from ..errors import DataError
from .flat_headers import FlatFile
from .manifest import checksum

_BLOCK_IDS = 1 << 20
_SUMMARY_BYTES = 128
_SLOW_PASS_BYTES = 1 << 30


class Rule(NamedTuple):
    delimiter: int | None
    leads: bool  # The delimiter starts a document, rather than ending one.
    vocab_size: int
    marks: tuple[int, ...]  # Valid too, though they may lie above the vocabulary.


class Edges(NamedTuple):
    path: str
    starts: int  # The first is always 0.
    delimiters: int
    has_empty: bool
    first_id: int
    content: str  # A checksum of all the ids.


def blocks(file: FlatFile) -> Iterator[NDArray[Any]]:
    with open(file.path, "rb") as opened:
        opened.seek(file.header_bytes)
        for first in range(0, file.tokens, _BLOCK_IDS):
            size = min(_BLOCK_IDS, file.tokens - first) * file.dtype.itemsize
            if len(data := opened.read(size)) < size:
                raise DataError(f"{file.label}: the file was cut short while it was being read")
            yield np.frombuffer(data, file.dtype)


def find_edges(file: FlatFile, rule: Rule, stop: threading.Event) -> Edges:
    """Of the processes that ask at once, one makes the pass and the others wait for it."""
    try:
        status = os.stat(file.path)
        stamp = [os.path.realpath(file.path), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        key = json.dumps([stamp, file.dtype.str, file.header_bytes, rule])
        path = os.path.join(_edges_folder(), checksum(key.encode()))
        if edges := _read_summary(path):
            return edges
        with open(path + ".lock", "wb") as lock:
            while not _try_lock(lock.fileno()) and not stop.wait(0.05):
                pass
            return _read_summary(path) or _scan(file, rule, path, stop)
    except OSError as error:
        raise DataError(f"{error.filename or file.label}: {error.strerror}") from None


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # Where there are no locks, each process makes its own pass.
        return not isinstance(error, BlockingIOError)
    return True


def _edges_folder() -> str:
    folder = cache_folder() / "edges"
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return str(folder) if os.access(folder, os.W_OK) else _own_folder().name


@functools.cache
def _own_folder() -> tempfile.TemporaryDirectory[str]:
    logger.warning(
        "%s cannot be written, so each run reads flat files through. Set TOKENLOOM_CACHE", cache_folder()
    )
    return tempfile.TemporaryDirectory(prefix="tokenloom-")


def _read_summary(path: str) -> Edges | None:
    with contextlib.suppress(OSError, ValueError, TypeError), open(path, "rb") as file:
        size = file.seek(-_SUMMARY_BYTES, os.SEEK_END)
        edges = Edges(path, *json.load(file))
        if size == 8 * edges.starts:
            return edges
    return None


def _scan(file: FlatFile, rule: Rule, path: str, stop: threading.Event) -> Edges:
    if file.tokens * file.dtype.itemsize >= _SLOW_PASS_BYTES:
        logger.info("%s: reading it once, to find its documents", printable(file.label))
    output = _core.OutputFile(os.fsencode(path))
    output.append(bytes(8))
    position = delimiters = last_start = first_id = 0
    count, has_empty, content = 1, False, ""
    for ids in blocks(file):
        if stop.is_set():
            raise DataError("the pass was stopped")
        if position == 0:
            first_id = int(ids[0])
            _check_width(file, ids, rule)
        _check_ids(file, ids, position, rule)
        found = np.flatnonzero(ids == (-1 if rule.delimiter is None else rule.delimiter))
        starts = found + (position + (not rule.leads))
        starts = starts[(starts > 0) & (starts < file.tokens)]
        if len(starts):
            has_empty |= bool((np.diff(starts, prepend=last_start) == 1).any())
            last_start = int(starts[-1])
            output.append(starts.astype("<u8").tobytes())
        content = checksum(f"{content} {checksum(ids.tobytes())}".encode())
        position, count, delimiters = position + len(ids), count + len(starts), delimiters + len(found)
    edges = Edges(path, count, delimiters, has_empty or last_start + 1 == file.tokens, first_id, content)
    output.append(json.dumps(edges[1:]).encode().ljust(_SUMMARY_BYTES))
    output.sync()
    output.publish()
    return edges


def _check_width(file: FlatFile, ids: NDArray[Any], rule: Rule) -> None:
    """Ids that are read at half their width are all valid, but every other one is an upper half."""
    if file.dtype.itemsize == 8:
        return
    largest_half = max(rule.vocab_size - 1, *rule.marks, 0) >> 8 * file.dtype.itemsize
    if len(ids) >= 16 and ids[1::2].max() <= largest_half < ids[::2].max() and ids[::2].std() > 0:
        raise DataError(
            f"{file.label}: read as {file.dtype}, every other id is 0 or near it, so its ids are wider. "
            f"Set dtype: uint{16 * file.dtype.itemsize}."
        )


def _check_ids(file: FlatFile, ids: NDArray[Any], position: int, rule: Rule) -> None:
    if int(ids.max()) < rule.vocab_size and (ids.dtype.kind == "u" or ids.min() >= 0):
        return
    outside = np.flatnonzero(((ids < 0) | (ids >= rule.vocab_size)) & ~np.isin(ids, rule.marks))
    if len(outside):
        raise DataError(
            f"{file.label}: token {position + outside[0]:,}, read as {file.dtype}, is the id "
            f"{ids[outside[0]]}, which is not in the vocabulary of {rule.vocab_size} tokens. Check `dtype`, "
            "and use the tokenizer that made the ids."
        )
