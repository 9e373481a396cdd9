"""Answers the engine's requests for what it cannot read alone: URLs, most codecs, tables and iterables."""

from __future__ import annotations

import contextlib
import os
import threading
from typing import TYPE_CHECKING, NamedTuple, Protocol

from .. import _core
from .._threads import Service

if TYPE_CHECKING:
    from .listing import Fields, Listing

# Threads that wait on the network use no core, and one slow file must not hold up the rest.
_REMOTE_THREADS = 16


class Stream(Protocol):
    def serve(self, channel: _core.SourceChannel, call: _core.SourceCall) -> None: ...
    def close(self) -> None: ...


class _Slot(NamedTuple):
    stream: Stream
    lock: threading.Lock


class OpenSource:
    """`core` is the engine's view. The threads end with close(), or when the engine drops it."""

    def __init__(self, listing: Listing, fields: Fields, threads: int, max_record_bytes: int) -> None:
        files = [file.to_core() for file in listing.files]
        if listing.memory is not None:
            files = [_core.InputFile(b"", os.fsencode(listing.label), 0, _core.Format.memory, False)]
        self._server = _Server(listing, fields, threads, max_record_bytes)
        self.core = _core.RecordInput(files, listing.splits, fields, max_record_bytes, self._server.channel)

    def close(self) -> None:
        self._server.close()


class _Server(Service):
    """Keeps one thread free for the next request, up to a limit."""

    def __init__(self, listing: Listing, fields: Fields, threads: int, max_record_bytes: int) -> None:
        self.channel = _core.SourceChannel()
        self._listing = listing
        self._fields = fields
        self._max_record_bytes = max_record_bytes
        self._max_threads = max(threads, _REMOTE_THREADS if listing.is_remote else 2)
        self._stop = threading.Event()
        self._lock = threading.Lock()
        self._busy = 0
        self._streams: dict[int, _Slot] = {}
        super().__init__(self.channel, self._answer)

    def close(self) -> None:
        if os.getpid() != self._pid:
            return
        # The channel first, so that the engine sees a cancellation and not a failed download.
        self.channel.close()
        self._stop.set()
        super().close()
        for number in list(self._streams):
            self._drop(number)

    def _drop(self, number: int) -> None:
        """A stream that is being served is left to its thread, which looks again when it is done."""
        slot = self._streams.get(number)
        if slot is None or not slot.lock.acquire(blocking=False):
            return
        try:
            self._streams.pop(number, None)
            with contextlib.suppress(Exception):  # Nobody waits for this stream any more.
                slot.stream.close()
        finally:
            slot.lock.release()

    def _answer(self, call: _core.SourceCall) -> None:
        if call.abandoned:
            return self._drop(call.stream)
        with self._lock:
            self._busy += 1
            if self._busy >= len(self._threads) < self._max_threads and not self._stop.is_set():
                self.add_thread()
        try:
            if call.stream not in self._streams:
                self._streams[call.stream] = _Slot(self._open(call), threading.Lock())
            slot = self._streams[call.stream]
            with slot.lock:
                slot.stream.serve(self.channel, call)
        finally:
            with self._lock:
                self._busy -= 1
            if call.abandoned or self._stop.is_set():
                self._drop(call.stream)

    def _open(self, call: _core.SourceCall) -> Stream:
        listing = self._listing
        if call.kind == _core.SourceRequest.decode:
            from .decoders import Decoding

            return Decoding(call.codec)
        if call.kind == _core.SourceRequest.fetch:
            from .remote import Fetching

            return Fetching(listing.files[call.file], self._stop)
        if listing.memory is not None:
            return listing.memory.open(call.begin, call.end, call.skip, self._fields, self._max_record_bytes)
        from .tables import open_table

        return open_table(listing.files[call.file], call, self._fields, self._max_record_bytes, self._stop)
