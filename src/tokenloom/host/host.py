"""One channel and one pool of Python threads for all the sources of a loader or a job."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import threading
from typing import NamedTuple, Protocol

from .. import _core
from .._threads import Service
from ..catalog import Fields, Listing
from ..catalog.memory import MemoryItems, MemoryTable
from .shards import CacheLimits, ShardRanges
from .turns import Turns, Work
from .urgency import urgently


class _Stream(Protocol):
    """A split, a download or a decoder, which the engine asks for one step at a time."""

    def serve(self, channel: _core.SourceChannel, call: _core.SourceCall) -> None: ...
    def close(self) -> None: ...


class _Source(NamedTuple):
    listing: Listing
    fields: Fields = None
    max_record_bytes: int = 0


class _Slot(NamedTuple):
    stream: _Stream
    lock: threading.Lock


@functools.cache
def _lend_isal() -> None:
    """The `isal` package holds ISA-L, whose gzip decoder the engine's threads can call without Python."""
    found = importlib.util.find_spec("isal.igzip_lib")
    if found and found.origin:
        _core.load_isal(os.fsencode(found.origin))


class Host(Service):
    """Threads start when they are needed, and end with close(). At most `threads` of them compute."""

    def __init__(self, threads: int) -> None:
        _lend_isal()
        self._requests = _core.SourceChannel()
        self._sources: list[_Source] = []
        self._streams: dict[tuple[int, int], _Slot] = {}
        self._shards: dict[int, ShardRanges] = {}
        self._caches: dict[CacheLimits, _core.PageCache] = {}
        self._turns: Turns[_core.SourceCall] = Turns(max(threads, 2))
        self._stop = threading.Event()
        self._lock = threading.Lock()
        self._busy = 0
        super().__init__(self._requests, self._receive, threads=0)

    def open(self, listing: Listing, fields: Fields, max_record_bytes: int = 256 << 20) -> _core.RecordInput:
        """The engine's view of a source. It can be read until the host closes."""
        files = [file.to_core() for file in listing.files]
        if listing.memory is not None:
            files = [_core.InputFile(b"", os.fsencode(listing.label), 0, _core.Format.memory, False)]
        number = self._add(_Source(listing, fields, max_record_bytes))
        return _core.RecordInput(files, listing.splits, fields, max_record_bytes, self._requests, number)

    def serve_shards(self, listing: Listing, shards: list[_core.Shard], limits: CacheLimits) -> None:
        """Makes each shard read the listing's file of the same number, until the host closes."""
        if limits not in self._caches:
            self._caches[limits] = limits.open()
        number = self._add(_Source(listing))
        self._shards[number] = ShardRanges(listing.files, self._stop)
        for file, shard in enumerate(shards):
            self._caches[limits].make_remote(shard, self._requests, number, file)

    def _add(self, source: _Source) -> int:
        with self._lock:
            self._sources.append(source)
            self._keep_a_thread_free()
            return len(self._sources) - 1

    def close(self) -> None:
        if os.getpid() != self._pid:
            return
        # The channel first, so that the engine sees a cancellation and not a failed download.
        self._requests.close()
        self._stop.set()
        super().close()
        for key in list(self._streams):
            self._drop(key)

    def _keep_a_thread_free(self) -> None:
        if self._busy == len(self._threads) and not self._stop.is_set():
            self.add_thread()

    def _receive(self, first: _core.SourceCall) -> None:
        if first.abandoned:
            return self._drop((first.source, first.stream))
        with self._lock:
            if not self._turns.begin(self._work_of(first), first.source, first):
                return
            self._busy += 1
            with contextlib.suppress(RuntimeError):  # If the system gives no more threads, calls queue.
                self._keep_a_thread_free()
        call: _core.SourceCall | None = first
        while call is not None:
            # An iterable computes in Python, so it would only take turns with the training loop more often.
            is_iterable = isinstance(self._sources[call.source].listing.memory, MemoryItems)
            with contextlib.nullcontext() if is_iterable else urgently:
                self.answer(call, self._step)
            with self._lock:
                call = self._turns.end(self._work_of(call), call.source)
                self._busy -= call is None

    def _work_of(self, call: _core.SourceCall) -> Work:
        if call.source in self._shards:
            return Work.RANGE
        listing = self._sources[call.source].listing
        if isinstance(listing.memory, MemoryItems):
            return Work.COMPUTE if type(listing.memory.items) in (list, tuple) else Work.USERS_CODE
        if listing.memory is not None or call.kind == _core.SourceRequest.decode:
            return Work.COMPUTE
        return Work.DOWNLOAD if listing.files[call.file].is_remote else Work.COMPUTE

    def _step(self, call: _core.SourceCall) -> None:
        if shards := self._shards.get(call.source):
            return shards.serve(self._requests, call)
        key = (call.source, call.stream)
        try:
            if call.abandoned or self._stop.is_set():
                return
            slot = self._streams.get(key)
            if slot is None:
                slot = self._streams[key] = _Slot(self._open_stream(call), threading.Lock())
            with slot.lock:
                slot.stream.serve(self._requests, call)
        finally:
            if call.abandoned or self._stop.is_set():
                self._drop(key)

    def _drop(self, key: tuple[int, int]) -> None:
        """A stream that is being served is left to its thread, which looks again when it is done."""
        slot = self._streams.get(key)
        if slot is None or not slot.lock.acquire(blocking=False):
            return
        try:
            self._streams.pop(key, None)
            with contextlib.suppress(Exception):  # Nobody waits for this stream any more.
                slot.stream.close()
        finally:
            slot.lock.release()

    def _open_stream(self, call: _core.SourceCall) -> _Stream:
        """Imports late, since pyarrow and the HTTP client are slow to load and most runs need neither."""
        listing, fields, max_record_bytes = self._sources[call.source]
        if call.kind == _core.SourceRequest.decode:
            from .decoders import Decoding

            return Decoding(call.codec)
        if call.kind == _core.SourceRequest.fetch:
            from .fetching import Fetching

            return Fetching(listing.files[call.file], self._stop)
        if isinstance(listing.memory, MemoryItems):
            from .iterables import Items

            return Items(listing.memory, listing.label, call.skip, fields, max_record_bytes)
        if isinstance(listing.memory, MemoryTable):
            from .memory_table import open_memory_table

            return open_memory_table(listing.memory, listing.label, call, fields, max_record_bytes)
        from .tables import open_table

        return open_table(listing.files[call.file], call, fields, max_record_bytes, self._stop)
