"""Tokenized sources as the loader takes them: stores, or Megatron files."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from .. import _core
from .._log import printable, warn
from ..catalog.folder import in_parallel
from ..errors import RecipeError
from ..host import CacheLimits, Host
from .folder import StoreFolder
from .manifest import EXPORT_NAME, checksum

if TYPE_CHECKING:
    from ..catalog import Listing
    from ..tokenizer import Tokenizer

_SAMPLE_BYTES = 1 << 16
_MOST_SEARCHED_FOR_EMPTY = 1 << 16


class Documents:
    """What is None here, the files do not record."""

    _opened: _core.TokenDocuments
    fingerprint: str  # Of the content, not the place.
    stored_bytes: int  # For a store, the size on disk of the inputs that it was made from.
    holds_eos = False
    needs_eos = False  # To tell its documents apart.
    has_empty = False
    template_kinds: frozenset[str] = frozenset()  # Of a store that keeps the loss mask.
    templates: Sequence[Mapping[str, Any]] = ()  # Their settings.
    tokenizer_fingerprint: str | None = None
    special_text: str | None = None
    bos_id: int | None = None
    eos_id: int | None = None
    pad_id: int | None = None
    vocab_size: int | None = None

    @property
    def core(self) -> _core.TokenDocuments:
        """For reading outside a run of the engine."""
        return self._opened

    def open(self, host: Host, limits: CacheLimits) -> _core.TokenDocuments:
        """For a run of the engine, whose host then does any downloads."""
        return self.core

    @property
    def size(self) -> int:
        return len(self.core)

    @functools.cached_property
    def token_count(self) -> int:
        return self.core.token_count

    def load_tokenizer(self, **mapping: Any) -> Tokenizer:
        """The tokenizer that made the documents, with any keys of a tokenizer mapping but `path`."""
        raise RecipeError("only stores record their tokenizer. Give `tokenizer`.")

    def limit_ids(self, vocab_size: int, bos: int | None, eos: int | None, pad: int | None) -> None:
        """Makes reading any id outside the recipe's vocabulary an error. A store knows its own vocabulary."""


class StoreDocuments(Documents):
    """One store, or several one after another. `manifest` and `folder` are the first one's."""

    def __init__(self, *folders: str, shuffled: bool = False) -> None:
        self.is_remote = any("://" in folder for folder in folders)
        self.stores = in_parallel(StoreFolder, folders) if self.is_remote else list(map(StoreFolder, folders))
        first, *others = self.stores
        for other in others:
            _check_alike(first, other)
        self.manifest, self.folder, self._shuffled = first.manifest, first.path, shuffled
        self.label = first.label + (f" and {len(others)} more" if others else "")
        fingerprints = " ".join(store.fingerprint for store in self.stores)
        self.fingerprint = checksum(fingerprints.encode()) if others else first.fingerprint
        manifests, tokenizer = [store.manifest for store in self.stores], self.manifest.tokenizer
        self._size = sum(shard.documents for manifest in manifests for shard in manifest.shards)
        self.token_count = sum(shard.tokens for manifest in manifests for shard in manifest.shards)
        self.stored_bytes = sum(file.size for manifest in manifests for file in manifest.files)
        self.has_empty = any(manifest.counts.get("empty") for manifest in manifests)
        self.templates = [template for manifest in manifests for template in manifest.templates]
        self.template_kinds = frozenset(template["kind"] for template in self.templates)
        self.tokenizer_fingerprint = tokenizer.fingerprint
        self.special_text = tokenizer.special_text
        self.bos_id, self.eos_id, self.pad_id = tokenizer.bos_id, tokenizer.eos_id, tokenizer.pad_id
        self.vocab_size = tokenizer.vocab_size
        self._close_host: Callable[[], None] = lambda: None
        self._host_pid: int | None = None
        if not self.is_remote:
            self._opened = self._open(None, CacheLimits())

    @property
    def size(self) -> int:
        return self._size

    @property
    def core(self) -> _core.TokenDocuments:
        if self.is_remote and self._host_pid != os.getpid():  # A forked child has none of a host's threads.
            host = Host(threads=1)
            self._close_host = weakref.finalize(self, host.close)
            self._opened, self._host_pid = self._open(host, CacheLimits()), os.getpid()
        return self._opened

    def open(self, host: Host, limits: CacheLimits) -> _core.TokenDocuments:
        return self._open(host, limits) if self.is_remote else self._opened

    def close(self) -> None:
        """Gives up what `core` holds. It can still be used."""
        if self._host_pid == os.getpid() or not self.is_remote:
            self._host_pid = None
            self._close_host()
            self._opened.release()

    def _open(self, host: Host | None, limits: CacheLimits) -> _core.TokenDocuments:
        shards: list[_core.Shard] = []
        origins: list[tuple[str, int]] = []
        for store in self.stores:
            shards += store.open_shards(host, limits, len(origins))
            files = store.manifest.files
            within = f"{store.label}, " if len(self.stores) > 1 else ""
            several = any(file.input for file in files)
            names = [
                printable(within + (f"input {f.input + 1}, " if several else "") + f.name) for f in files
            ]
            origins += [(names[origin.file], origin.first_line) for origin in store.manifest.origins]
        tokenizer = self.manifest.tokenizer
        # Records of ids may hold a BOS or an EOS that lies above the vocabulary.
        marks = (tokenizer.bos_id, tokenizer.eos_id) if "tokens" in self.template_kinds else ()
        valid = _core.ValidIds(tokenizer.vocab_size, [mark for mark in marks if mark is not None])
        return _core.open_store(
            printable(self.label), self.manifest.id_bytes, shards, origins, self._shuffled, valid
        )

    def load_tokenizer(self, **mapping: Any) -> Tokenizer:
        return self.stores[0].load_tokenizer(**mapping)

    def chosen_marks(self) -> dict[str, int | None]:
        """The `bos` and `eos` that were given when the store was made, as ids."""
        from ..tokenizer import details

        settings = details(self.load_tokenizer()).settings
        return {key: id for key, id in (("bos", self.bos_id), ("eos", self.eos_id)) if key in settings}


def _check_alike(first: StoreFolder, other: StoreFolder) -> None:
    ours, theirs = first.manifest, other.manifest
    if theirs.tokenizer.fingerprint != ours.tokenizer.fingerprint:
        raise RecipeError(
            f"{other.label} was made with another tokenizer than {first.label}, so its ids would mean other "
            "tokens. Leave one out, or tokenize its text again"
        )
    if (theirs.version, theirs.id_bytes) != (ours.version, ours.id_bytes):
        fault = "is preference data" if ours.templates and theirs.templates else "keeps a loss mask"
        raise RecipeError(
            f"of {first.label} and {other.label}, only one {fault}. Give them as separate sources"
        )
    if theirs.tokenizer.special_text != ours.tokenizer.special_text:
        warn(f"{other.label} was made with special_text: {theirs.tokenizer.special_text}, which stays")


class MegatronDocuments(Documents):
    holds_eos = True

    def __init__(self, prefixes: list[str], *, shuffled: bool = False) -> None:
        self._open = partial(_core.open_megatron, [os.fsencode(prefix) for prefix in prefixes], shuffled)
        self._opened, warnings = self._open(_core.ValidIds())
        for warning in warnings:
            warn(os.fsdecode(warning))
        paths = [prefix + extension for prefix in prefixes for extension in (".idx", ".bin")]
        self.stored_bytes = sum(os.path.getsize(path) for path in paths)
        self.fingerprint = checksum("".join(map(_sample, paths)).encode())
        # The files do not say, so the indexed order is asked to look where that takes no time.
        self.has_empty = self.size <= _MOST_SEARCHED_FOR_EMPTY

    def limit_ids(self, vocab_size: int, bos: int | None, eos: int | None, pad: int | None) -> None:
        marks = [mark for mark in (bos, eos, pad) if mark is not None]
        self._opened, _ = self._open(_core.ValidIds(vocab_size, marks))


def _sample(path: str) -> str:
    """Stands for a file too large to read: its size and both ends."""
    with open(path, "rb") as file:
        head = file.read(_SAMPLE_BYTES)
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _SAMPLE_BYTES))
        return f"{size} {checksum(head + file.read())}\n"


def export_tokenizers(listing: Listing) -> set[str]:
    """The fingerprints of the tokenizers that made those local files which are our own exports."""
    paths = {
        file.path
        for file in listing.files
        if not file.is_remote and file.path.endswith((".arrow", ".idx", ".bin"))
    }
    found = set()
    for folder in {os.path.dirname(path) for path in paths}:
        with (
            contextlib.suppress(OSError, ValueError, KeyError, TypeError),
            open(os.path.join(folder, EXPORT_NAME), "rb") as file,
        ):
            record = json.load(file)
            if any(os.path.join(folder, name) in paths for name in record["files"]):
                found.add(record["tokenizer"]["fingerprint"])
    return found
