"""One store's folder, on a disk or behind a URL."""

from __future__ import annotations

import os
import posixpath
import tempfile
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import _core
from ..catalog import File, Listing, resolve
from ..catalog.names import has_wildcard
from ..errors import DataError
from ..transport.ranges import exists, read_whole
from ..transport.urls import redact
from .manifest import (
    JOB_NAME,
    MANIFEST_NAME,
    TOKENIZER_FOLDER,
    UNFINISHED,
    TokenizerFile,
    check_tokenizer_file,
    parse_manifest,
    read_manifest,
)

if TYPE_CHECKING:
    from ..host import CacheLimits, Host
    from ..tokenizer import Tokenizer

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class StoreFolder:
    """Making one reads the manifest, and nothing else."""

    def __init__(self, path: str) -> None:
        self.is_remote = "://" in path
        self.label = redact(path) if self.is_remote else path
        # Shards are mapped on first use, perhaps after the working directory has changed.
        self.path = path if self.is_remote else os.path.abspath(path)
        self.manifest, self.fingerprint = (
            parse_manifest(self._download_manifest(), f"{self.label}/{MANIFEST_NAME}")
            if self.is_remote
            else read_manifest(path)
        )

    def _download_manifest(self) -> bytes:
        try:
            return read_whole(f"{self.path}/{MANIFEST_NAME}")
        except DataError:
            if exists(f"{self.path}/{JOB_NAME}") and not exists(f"{self.path}/{MANIFEST_NAME}"):
                raise DataError(f"{self.label}: {UNFINISHED}") from None
            raise

    def open_shards(self, host: Host | None, limits: CacheLimits, first_origin: int = 0) -> list[_core.Shard]:
        """A remote store needs a host, and can be read until that closes."""
        manifest, place = self.manifest, self.label if self.is_remote else self.path
        shards = [
            entry.open(place, manifest.id_bytes, first_origin, manifest.version) for entry in manifest.shards
        ]
        if self.is_remote and host:
            files = [
                File(f"{self.path}/{entry.name}", entry.name, shard.file_size, f"{self.label}/{entry.name}")
                for entry, shard in zip(manifest.shards, shards, strict=True)
            ]
            host.serve_shards(Listing(self.label, self.path, tuple(files), "store"), shards, limits)
        return shards

    def read_tokenizer_file(self, file: TokenizerFile) -> bytes:
        name = f"{TOKENIZER_FOLDER}/{file.name}"
        try:
            if self.is_remote:
                data = read_whole(f"{self.path}/{name}")
            else:
                with open(os.path.join(self.path, name), "rb") as opened:
                    data = opened.read()
        except OSError as error:
            raise DataError(f"{error.filename}: cannot read: {error.strerror}") from None
        check_tokenizer_file(posixpath.join(self.label, name), data, file)
        return data

    def load_tokenizer(self, **mapping: Any) -> Tokenizer:
        from ..tokenizer import Tokenizer

        files = {file.name: self.read_tokenizer_file(file) for file in self.manifest.tokenizer_files}
        if not self.is_remote:
            return Tokenizer.load(os.path.join(self.path, TOKENIZER_FOLDER), **mapping)
        with tempfile.TemporaryDirectory(prefix="tokenloom-") as folder:
            for name, data in files.items():
                with open(os.path.join(folder, name), "wb") as copy:
                    copy.write(data)
            return Tokenizer.load(folder, **mapping)


def listed_stores(listing: Listing) -> list[str]:
    return [posixpath.dirname(file.path) for file in listing.files]


def find_stores(given: Paths) -> list[str]:
    """The folders of the stores that a path, glob, URL or list names. Opening what is none says why."""
    if not isinstance(given, str | os.PathLike):
        if not given:
            raise DataError("the list of stores is empty")
        return [folder for one in given for folder in find_stores(one)]
    path = os.path.expanduser(given)
    is_remote = "://" in path
    if not is_remote and os.path.exists(os.path.join(path, MANIFEST_NAME)):
        return [path]
    if is_remote or has_wildcard(path) or os.path.isdir(path):
        try:
            if (listing := resolve(path)).kind == "store":
                return listed_stores(listing)
        except DataError:
            if not os.path.isdir(path):
                raise
    if is_remote:
        raise DataError(f"{redact(path)}: not a token store: it has no {MANIFEST_NAME}.")
    return [path]
