"""The one way to read a remote file: by ranges of bytes, wherever it lives."""

from __future__ import annotations

import threading
from collections.abc import Generator
from typing import Protocol

from ..errors import DataError
from .retry import STOPPED, retrying
from .urls import is_hub_repository, is_web, redact


class _Origin(Protocol):
    def chunks(self, begin: int, end: int) -> Generator[bytes, None, None]:
        """One attempt at a range. It may fail or end early, and a chunk may be empty."""


def _origin(url: str, size: int, version: str) -> _Origin:
    if is_web(url):
        from .http import WebFile

        return WebFile(url, size, version)
    if is_hub_repository(url):
        from .hub import HubFile

        return HubFile(url, size)
    from .buckets import BucketFile

    return BucketFile(url, size, version)


class RangeReader:
    """Reads a file that was listed with this size and version, and refuses any other.

    Many threads may use one reader, in the process that made it. Connections are pooled. After a passing
    failure it goes on from the same byte. Setting `stop` ends its waits. A DataError gives the cause, and
    leaves naming the file to the caller.
    """

    def __init__(self, url: str, size: int, version: str = "", stop: threading.Event | None = None) -> None:
        self.size = size
        self._origin = _origin(url, size, version)
        self._label = redact(url)
        self._stop = stop or threading.Event()

    def read(self, begin: int, end: int) -> bytes:
        return b"".join(self.stream(begin, end))

    def stream(self, begin: int, end: int) -> Generator[bytes, None, None]:
        """The same bytes as they arrive, from one request if all goes well. Close it to end early."""
        end = min(end, self.size)
        attempt: Generator[bytes, None, None] | None = None

        def next_chunk() -> bytes:
            nonlocal attempt
            chunks, attempt = attempt or self._origin.chunks(begin, end), None
            for chunk in chunks:
                if self._stop.is_set():
                    raise DataError(STOPPED)
                if chunk:
                    attempt = chunks
                    return chunk
            raise ConnectionError("the connection was cut")

        try:
            while begin < end:
                chunk = retrying(next_chunk, self._label, self._stop)
                begin += len(chunk)
                yield chunk
        finally:
            if attempt is not None:
                attempt.close()
