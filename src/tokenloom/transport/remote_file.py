"""A remote file that can be read from anywhere, and that goes on from the same byte after a failure."""

from __future__ import annotations

import bisect
import io
import threading
from dataclasses import dataclass
from typing import Protocol

from ..errors import DataError
from . import buckets, http, hub
from .retry import retrying

# Reading through a gap this small is quicker than a new request.
_GAP_BYTES = 256 << 10
_MAX_CONNECTIONS = 8


class _Body(Protocol):
    def read_into(self, out: memoryview) -> int: ...
    def close(self) -> None: ...


class _Ranges(Protocol):
    def open(self, begin: int, end: int) -> _Body: ...


@dataclass(eq=False)
class _Connection:
    body: _Body
    position: int
    end: int


def _ranges_of(url: str, size: int) -> _Ranges:
    if http.is_web(url):
        return http.WebRanges(url, size, {})
    if url.startswith("hf://") and not url.startswith("hf://buckets/"):
        return hub.HubRanges(url, size)
    return buckets.BucketRanges(url)


class RemoteFile(io.RawIOBase):
    """Its errors give the cause but not the file. Each column of a table keeps a connection of its own."""

    def __init__(self, url: str, size: int, label: str, stop: threading.Event | None = None) -> None:
        self._connections: list[_Connection] = []
        self._size = size
        self._label = label
        self._stop = stop
        self._ranges = _ranges_of(url, size)
        self._position = 0
        self._expected: list[tuple[int, int]] = []

    def expect(self, ranges: list[tuple[int, int]]) -> None:
        """Names the byte ranges that will be read, so that one request can cover each run of them."""
        self._expected = []
        for begin, end in sorted(ranges):
            if self._expected and begin <= self._expected[-1][1] + _GAP_BYTES:
                begin, earlier_end = self._expected.pop()
                end = max(end, earlier_end)
            self._expected.append((begin, min(end, self._size)))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = max(self._size - self._position, 0)
        out = memoryview(bytearray(left if size < 0 else min(size, left)))
        filled = 0
        while filled < len(out):
            if self._stop is not None and self._stop.is_set():
                raise DataError("the job was stopped")
            rest = out[filled:]
            count = retrying(lambda: self._read_some(rest), self._label, self._stop)  # noqa: B023
            filled += count
            self._position += count
        return bytes(out)

    def _read_some(self, out: memoryview) -> int:
        connection = self._connection(len(out))
        try:
            while connection.position < self._position:
                self._receive(connection, memoryview(bytearray(self._position - connection.position)))
            count = self._receive(connection, out[: connection.end - connection.position])
        except BaseException:
            self._drop(connection)
            raise
        if connection.position == connection.end:
            self._drop(connection)
        return count

    @staticmethod
    def _receive(connection: _Connection, out: memoryview) -> int:
        count = connection.body.read_into(out)
        if count == 0:
            raise ConnectionError("the connection was cut")
        connection.position += count
        return count

    def _connection(self, size: int) -> _Connection:
        at = self._position
        near = [one for one in self._connections if at - _GAP_BYTES <= one.position <= at < one.end]
        if near:
            return max(near, key=lambda one: one.position)
        if len(self._connections) >= _MAX_CONNECTIONS:
            self._drop(min(self._connections, key=lambda one: one.position))
        run = bisect.bisect_right(self._expected, (at, self._size + 1))
        end = max(at + size, self._expected[run - 1][1] if run else 0)
        self._connections.append(_Connection(self._ranges.open(at, end), at, end))
        return self._connections[-1]

    def _drop(self, connection: _Connection) -> None:
        self._connections.remove(connection)
        connection.body.close()

    def close(self) -> None:
        for connection in list(self._connections):
            self._drop(connection)
        super().close()


def read_whole(url: str, size: int, label: str) -> bytes:
    try:
        with RemoteFile(url, size, label) as remote:
            return remote.read()
    except DataError as error:
        raise DataError(f"{label}: {error}") from None
