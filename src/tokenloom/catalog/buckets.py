"""Folders on S3, Google Cloud Storage and every other file system that fsspec knows."""

from __future__ import annotations

import posixpath
from typing import Any

from ..transport import http
from ..transport.buckets import file_system
from ..transport.retry import listing_call
from . import names
from .folder import Folder


class BucketFolder(Folder):
    def __init__(self, url: str) -> None:
        self.root = url.rstrip("/") if not url.endswith("://") else url
        self.label = http.redact(self.root)
        self._system, path = file_system(url)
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
