"""S3, Google Cloud Storage and every other file system that fsspec knows."""

from __future__ import annotations

import posixpath
from typing import Any

from ..errors import DataError, RecipeError
from . import http, names
from .folder import Folder
from .retry import listing_call

_EXTRAS = {
    "s3": "'tokenloom[s3]'",
    "s3a": "'tokenloom[s3]'",
    "gs": "'tokenloom[gcs]'",
    "gcs": "'tokenloom[gcs]'",
}
_RANGE_BYTES = 8 << 20
_SMALLEST_RANGE_BYTES = 16 << 10


def _file_system(url: str) -> tuple[Any, str]:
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
    system, path = _file_system(url)
    system.invalidate_cache(path)
    info = listing_call(lambda: system.info(path), http.redact(url))
    return int(info["size"]) if info["type"] == "file" else None


class BucketFolder(Folder):
    def __init__(self, url: str) -> None:
        self.root = url.rstrip("/") if not url.endswith("://") else url
        self.label = http.redact(self.root)
        self._system, path = _file_system(url)
        self._path = path.rstrip("/")
        self._system.invalidate_cache()
        self._sizes: dict[str, dict[str, int]] = {}

    def sizes(self, below: str = "") -> dict[str, int]:
        if below not in self._sizes:
            path = f"{self._path}/{below}".rstrip("/")
            options = {}
            if http.is_web(
                self.root
            ):  # Index pages are walked one by one, and a failure must not hide files.
                path, options = path + "/", {"on_error": "raise"}
            found = listing_call(lambda: self._system.find(path, detail=True, **options), self.label)
            self._sizes[below] = self._relative(found)
        return self._sizes[below]

    def glob(self, pattern: str) -> dict[str, int]:
        if http.is_web(self.root):
            return names.matching(self.sizes(), pattern)
        found = listing_call(lambda: self._system.glob(f"{self._path}/{pattern}", detail=True), self.label)
        sizes = self._relative(found)
        for path, info in found.items():
            if info["type"] == "directory" and "**" not in pattern:
                sizes |= self.sizes(posixpath.relpath(path, self._path))
        return sizes

    def _relative(self, found: dict[str, Any]) -> dict[str, int]:
        sizes = {}
        for path, info in found.items():
            name = path.removeprefix(self._path).lstrip("/")
            # Consoles mark a folder with an empty object whose name ends in a slash.
            if info["type"] != "file" or not name or name.endswith("/") or not path.startswith(self._path):
                continue
            if http.is_web(self.root):
                if "?" not in name:  # An index page's links that sort it.
                    sizes[name] = http.size_of(f"{self.root}/{name}") if names.format_of(name) else 0
            else:
                sizes[name] = int(info["size"])
        return sizes


class BucketRanges:
    """Opens ranges of one file. Each request is whole or lost, so they shrink when they fail."""

    def __init__(self, url: str) -> None:
        self._system, self._path = _file_system(url)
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
