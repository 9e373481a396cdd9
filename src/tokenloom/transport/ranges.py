"""The one way to read a remote file: by ranges of bytes, wherever it lives."""

from __future__ import annotations

import threading
from collections.abc import Generator
from typing import Protocol

from ..errors import DataError
from .retry import STOPPED, RequestError, retrying
from .urls import is_hub_repository, is_web, redact


class _Origin(Protocol):
    @property
    def version(self) -> str: ...

    def chunks(self, begin: int, end: int) -> Generator[bytes, None, None]:
        """One attempt at a range. It may fail or end early, and a chunk may be empty."""


def _origin(url: str, size: int, version: str, at_random: bool) -> _Origin:
    if is_web(url):
        from .http import WebFile

        return WebFile(url, size, version, at_random)
    if is_hub_repository(url):
        from .hub import HubFile

        return HubFile(url, size)
    from .buckets import BucketFile

    return BucketFile(url, size, version)


class RangeReader:
    """Reads a file that was listed with this size and version, and refuses any other.

    Many threads may use one reader, in the process that made it. Connections are pooled. After a passing
    failure it goes on from the same byte. Setting `stop` ends its waits. A DataError gives the cause, and
    leaves naming the file to the caller. With no `version`, it holds on to the first that it sees.
    `at_random` refuses a server that would send much of the file for each small range.
    """

    def __init__(
        self,
        url: str,
        size: int,
        version: str = "",
        stop: threading.Event | None = None,
        *,
        at_random: bool = False,
    ) -> None:
        self.size = size
        self._origin = _origin(url, size, version, at_random)
        self._label = redact(url)
        self._stop = stop or threading.Event()

    @property
    def version(self) -> str:
        return self._origin.version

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


def size_and_version(url: str) -> tuple[int, str] | None:
    """None for a folder in a bucket. Its errors name the file."""
    if is_web(url):
        from . import http

        return http.size_and_version(url)
    if is_hub_repository(url):
        from .hub import HubFile

        return HubFile(url, 0).ask_size(), ""
    from . import buckets

    info = buckets.info_of(url)
    buckets.check_readable(info, redact(url))
    return (int(info["size"]), buckets.version_of(info)) if info["type"] == "file" else None


def exists(url: str) -> bool:
    """Without the right to list, S3 answers 403 for a file that is absent."""
    try:
        return size_and_version(url) is not None
    except RequestError as error:
        if error.is_lasting:
            return False
        raise


def read_whole(url: str) -> bytes:
    """For small files. Its errors name the file."""
    size, version = size_and_version(url) or (0, "")
    try:
        return RangeReader(url, size, version).read(0, size)
    except DataError as error:
        raise DataError(f"{redact(url)}: {error}") from None
