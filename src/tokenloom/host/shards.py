"""Serves the engine ranges of a remote store's shards."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from typing import NamedTuple

from .. import _core
from ..catalog import File
from ..errors import DataError
from ..transport.ranges import RangeReader


class CacheLimits(NamedTuple):
    """How much of what was fetched is kept. All that use one folder share its disk space."""

    memory_bytes: int = 64 << 20
    folder: str = ""
    disk_bytes: int = 0

    def open(self) -> _core.PageCache:
        if self.disk_bytes:
            try:
                os.makedirs(self.folder, exist_ok=True)
            except OSError as error:
                raise DataError(
                    f"{self.folder}: the cache cannot be made: {error.strerror}. Give it another path."
                ) from None
        path = os.fsencode(os.path.join(self.folder, "tokenloom-pages-1"))
        return _core.PageCache(self.memory_bytes, path, self.disk_bytes)


class ShardRanges:
    """A shard keeps its reader, which holds on to the version that it first saw."""

    def __init__(self, files: Sequence[File], stop: threading.Event) -> None:
        self._files = files
        self._stop = stop
        self._readers: dict[int, RangeReader] = {}

    def serve(self, channel: _core.SourceChannel, call: _core.SourceCall) -> None:
        file = self._files[call.file]
        reader = self._readers.get(call.file) or self._readers.setdefault(
            call.file, RangeReader(file.path, file.size, stop=self._stop, at_random=True)
        )
        data = reader.read(call.begin, call.begin + call.size)
        channel.answer_range(call, data, os.fsencode(f"{file.label} {reader.version}"))
