"""Folders on S3, Google Cloud Storage and every other file system that fsspec knows."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from typing import Any

from ..transport import buckets
from ..transport.ranges import exists
from ..transport.retry import listing_call
from ..transport.urls import redact
from . import names
from .folder import Folder
from .listing import File


class BucketFolder(Folder):
    def __init__(self, url: str) -> None:
        self.root = url.rstrip("/") if not url.endswith("://") else url
        self.label = redact(self.root)
        self._system, path = buckets.file_system(url)
        self._path = path.rstrip("/")
        self._system.invalidate_cache()
        self._sizes: dict[str, dict[str, int]] = {}
        self._infos: dict[str, dict[str, Any]] = {}

    def sizes(self, below: str = "") -> dict[str, int]:
        if below not in self._sizes:
            path = f"{self._path}/{below}".rstrip("/")
            found = listing_call(lambda: self._system.find(path, detail=True), self.label)
            self._sizes[below] = self._relative(found)
        return self._sizes[below]

    def glob(self, pattern: str) -> dict[str, int]:
        found = listing_call(lambda: self._system.glob(f"{self._path}/{pattern}", detail=True), self.label)
        sizes = self._relative(found)
        for path, info in found.items():
            if info["type"] == "directory" and "**" not in pattern:
                sizes |= self.sizes(posixpath.relpath(path, self._path))
        if any(name.endswith(".parquet") for name in sizes):
            self.sizes("_delta_log")  # A glob passes over the log that says which of them are live.
        return sizes

    def is_store(self, below: str) -> bool:
        return exists(posixpath.join(self.root, below, names.STORE_MARKERS[0]))

    def file(self, name: str, size: int, format: str | None = None) -> File:
        file = super().file(name, size, format)
        buckets.check_readable(self._infos[name], file.label)
        return file._replace(version=buckets.version_of(self._infos[name]))

    def _listed_names(self) -> Iterable[str]:
        return self._infos

    def _relative(self, found: dict[str, Any]) -> dict[str, int]:
        sizes = {}
        for path, info in found.items():
            name = path.removeprefix(self._path).lstrip("/")
            # Consoles mark a folder with an empty object whose name ends in a slash.
            if info["type"] == "file" and name and not name.endswith("/") and path.startswith(self._path):
                sizes[name], self._infos[name] = int(info["size"]), info
        return sizes
