"""Bytes from S3, Google Cloud Storage and every other file system that fsspec knows."""

from __future__ import annotations

from typing import Any

from ..errors import DataError, RecipeError
from . import http
from .retry import listing_call

_EXTRAS = {
    "s3": "'tokenloom[s3]'",
    "s3a": "'tokenloom[s3]'",
    "gs": "'tokenloom[gcs]'",
    "gcs": "'tokenloom[gcs]'",
}
_RANGE_BYTES = 8 << 20
_SMALLEST_RANGE_BYTES = 16 << 10


def file_system(url: str) -> tuple[Any, str]:
    import fsspec

    try:
        system, path = fsspec.core.url_to_fs(url)
    except ImportError as error:
        package = "aiohttp" if http.is_web(url) else _EXTRAS.get(url.partition(":")[0])
        raise RecipeError(
            f"{http.redact(url)}: " + (f"this needs `pip install {package}`" if package else str(error))
        ) from None
    except (ValueError, OSError) as error:
        raise RecipeError(f"{http.redact(url)}: {error}") from None
    return system, path


def size_of(url: str) -> int | None:
    """None for a folder."""
    system, path = file_system(url)
    system.invalidate_cache(path)
    info = listing_call(lambda: system.info(path), http.redact(url))
    return int(info["size"]) if info["type"] == "file" else None


class BucketRanges:
    """Opens ranges of one file. Each request is whole or lost, so they shrink when they fail."""

    def __init__(self, url: str) -> None:
        self._system, self._path = file_system(url)
        self._step = _RANGE_BYTES

    def open(self, begin: int, end: int) -> _Body:
        return _Body(self, begin, end)

    def fetch(self, begin: int, end: int) -> bytes:
        size = min(end - begin, self._step)
        self._step = max(size // 4, _SMALLEST_RANGE_BYTES)
        data: bytes = self._system.cat_file(self._path, start=begin, end=begin + size)
        if len(data) > size:
            raise DataError("the file system sent more bytes than were asked for")
        self._step = min(max(2 * size, 8 * self._step), _RANGE_BYTES) if size < end - begin else _RANGE_BYTES
        return data


class _Body:
    def __init__(self, ranges: BucketRanges, begin: int, end: int) -> None:
        self._ranges = ranges
        self._next = begin
        self._end = end
        self._held = memoryview(b"")

    def read_into(self, out: memoryview) -> int:
        if not self._held:
            self._held = memoryview(self._ranges.fetch(self._next, self._end))
            self._next += len(self._held)
        count = min(len(out), len(self._held))
        out[:count] = self._held[:count]
        self._held = self._held[count:] or memoryview(b"")
        return count

    def close(self) -> None:
        self._held = memoryview(b"")
