"""Bytes from S3, Google Cloud Storage and every other file system that fsspec knows."""

from __future__ import annotations

import datetime
from collections.abc import Generator
from typing import Any

from ..errors import DataError, RecipeError
from .retry import CHANGED, http_reply, listing_call
from .urls import redact

_EXTRAS = {
    "s3": "'tokenloom[s3]'",
    "s3a": "'tokenloom[s3]'",
    "gs": "'tokenloom[gcs]'",
    "gcs": "'tokenloom[gcs]'",
}
_VERSION_KEYS = ("generation", "ETag", "etag", "xet_hash", "mtime", "created")  # The surest first.
_RANGE_BYTES = 8 << 20
_SMALLEST_RANGE_BYTES = 16 << 10


def file_system(url: str) -> tuple[Any, str]:
    import fsspec

    try:
        system, path = fsspec.core.url_to_fs(url)
    except ImportError as error:
        package = _EXTRAS.get(url.partition(":")[0])
        raise RecipeError(
            f"{redact(url)}: " + (f"this needs `pip install {package}`" if package else str(error))
        ) from None
    except (ValueError, OSError) as error:
        raise RecipeError(f"{redact(url)}: {error}") from None
    return system, path


def info_of(url: str) -> dict[str, Any]:
    """What the file system says of a file or folder."""
    system, path = file_system(url)
    return listing_call(lambda: _fresh_info(system, path), redact(url))


def _fresh_info(system: Any, path: str) -> dict[str, Any]:
    system.invalidate_cache(path)
    return dict(system.info(path))


def version_of(info: dict[str, Any]) -> str:
    """Changes when the file is replaced. Empty if the file system keeps nothing of the kind."""
    mark = next(filter(None, map(info.get, _VERSION_KEYS)), "")
    # A listing and a request for one file may spell the same mark differently.
    return str(mark.timestamp() if isinstance(mark, datetime.datetime) else mark).strip('"')


def check_readable(info: dict[str, Any], label: str) -> None:
    """Google's server or its client inflates such an object, so that no range of it can be had."""
    if info["type"] == "file" and info.get("contentEncoding") == "gzip":
        raise DataError(
            f"{label}: the object has the content encoding gzip, so it cannot be read in parts. Remove that "
            "mark with `gcloud storage objects update --clear-content-encoding`; gzip itself is read"
        )


class BucketFile:
    def __init__(self, url: str, size: int, version: str) -> None:
        self._system, self._path = file_system(url)
        self._size = size
        self.version = version
        self._step = _RANGE_BYTES
        self._opened: Any = None

    def chunks(self, begin: int, end: int) -> Generator[bytes, None, None]:
        """Each request is whole or lost, so requests shrink when they fail, and grow back when they pass."""
        while begin < end:
            size = min(end - begin, self._step)
            try:
                data = self._fetch(begin, begin + size)
            except Exception:
                self._step = max(size // 4, _SMALLEST_RANGE_BYTES)
                raise
            self._step = min(2 * self._step, _RANGE_BYTES)
            if len(data) > size:
                raise DataError("the file system sent more bytes than were asked for")
            if not data:
                return
            yield data
            begin += len(data)

    def _fetch(self, begin: int, end: int) -> bytes:
        if "s3" in type(self._system).protocol:  # A cache over S3 would pass for it, but its class does not.
            return self._fetch_if_unchanged(begin, end)
        try:
            return bytes(self._system.cat_file(self._path, start=begin, end=end))
        finally:  # Afterwards, so that no byte of a newer file can pass.
            self._check(_fresh_info(self._system, self._path))

    def _fetch_if_unchanged(self, begin: int, end: int) -> bytes:
        """An open file of s3fs sends its ETag with each request, which saves a request to check it."""
        if self._opened is None:
            self._system.invalidate_cache(self._path)
            file = self._system.open(self._path, "rb", cache_type="none")
            self._check(file.details)
            self._opened = file
        try:
            return bytes(self._opened.cache.fetcher(begin, end))  # It has no position, so threads share it.
        except OSError as error:
            if http_reply(error)[0] in (412, 416):
                raise DataError(CHANGED) from None
            raise

    def _check(self, info: dict[str, Any]) -> None:
        version = version_of(info)
        self.version = self.version or version
        if int(info["size"]) != self._size or (version and version != self.version):
            raise DataError(CHANGED)
