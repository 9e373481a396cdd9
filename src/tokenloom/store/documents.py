"""Tokenized sources as the loader takes them: a store, or Megatron files."""

from __future__ import annotations

import contextlib
import json
import os
from functools import partial
from typing import TYPE_CHECKING, Any

from .. import _core
from .._log import printable, warn
from ..errors import DataError, RecipeError
from .manifest import EXPORT_NAME, TOKENIZER_FOLDER, check_tokenizer_file, checksum, read_manifest

if TYPE_CHECKING:
    from ..catalog import Listing
    from ..tokenizer import Tokenizer

_SAMPLE_BYTES = 1 << 16


class Documents:
    """What is None here, the files do not record."""

    core: _core.TokenDocuments
    fingerprint: str  # Of the content, not the place.
    stored_bytes: int  # For a store, the size on disk of the inputs that it was made from.
    holds_eos = False
    has_empty = False
    template_kinds: frozenset[str] = frozenset()  # Of a store that keeps the loss mask.
    tokenizer_fingerprint: str | None = None
    special_text: str | None = None
    bos_id: int | None = None
    eos_id: int | None = None
    pad_id: int | None = None
    vocab_size: int | None = None

    def load_tokenizer(self, **mapping: Any) -> Tokenizer:
        """The tokenizer that made the documents, with any keys of a tokenizer mapping but `path`."""
        raise RecipeError("Megatron files do not record their tokenizer. Give `tokenizer`.")

    def limit_ids(self, vocab_size: int, *marks: int | None) -> None:
        """Makes reading any id outside the recipe's vocabulary an error. A store knows its own vocabulary."""


class StoreDocuments(Documents):
    def __init__(self, folder: str, *, shuffled: bool = False) -> None:
        self.manifest, self.fingerprint = read_manifest(folder)
        # Shards are mapped on first use, perhaps after the working directory has changed.
        self.folder = os.path.abspath(folder)
        manifest, tokenizer = self.manifest, self.manifest.tokenizer
        self.shards = [
            shard.open(self.folder, manifest.id_bytes, version=manifest.version) for shard in manifest.shards
        ]
        several = any(file.input for file in manifest.files)
        names = [printable(f"input {f.input + 1}, {f.name}" if several else f.name) for f in manifest.files]
        origins = [(names[origin.file], origin.first_line) for origin in manifest.origins]
        self.template_kinds = frozenset(template["kind"] for template in manifest.templates)
        # Records of ids may hold a BOS or an EOS that lies above the vocabulary.
        marks = (tokenizer.bos_id, tokenizer.eos_id) if "tokens" in self.template_kinds else ()
        valid = _core.ValidIds(tokenizer.vocab_size, [mark for mark in marks if mark is not None])
        self.core = _core.open_store(
            printable(folder), manifest.id_bytes, self.shards, origins, shuffled, valid
        )
        self.stored_bytes = sum(file.size for file in manifest.files)
        self.tokenizer_fingerprint = tokenizer.fingerprint
        self.special_text = tokenizer.special_text
        self.bos_id, self.eos_id, self.pad_id = tokenizer.bos_id, tokenizer.eos_id, tokenizer.pad_id
        self.vocab_size = tokenizer.vocab_size
        self.has_empty = bool(manifest.counts.get("empty"))

    def load_tokenizer(self, **mapping: Any) -> Tokenizer:
        from ..tokenizer import Tokenizer

        for file in self.manifest.tokenizer_files:
            check_tokenizer_file(self.folder, file)
        return Tokenizer.load(os.path.join(self.folder, TOKENIZER_FOLDER), **mapping)

    def chosen_marks(self) -> dict[str, int | None]:
        """The `bos` and `eos` that were given when the store was made, as ids."""
        from ..tokenizer import details

        settings = details(self.load_tokenizer()).settings
        return {key: id for key, id in (("bos", self.bos_id), ("eos", self.eos_id)) if key in settings}


class MegatronDocuments(Documents):
    holds_eos = True

    def __init__(self, prefixes: list[str], *, shuffled: bool = False) -> None:
        self._open = partial(_core.open_megatron, [os.fsencode(prefix) for prefix in prefixes], shuffled)
        self.core, warnings = self._open(_core.ValidIds())
        for warning in warnings:
            warn(os.fsdecode(warning))
        paths = [prefix + extension for prefix in prefixes for extension in (".idx", ".bin")]
        self.stored_bytes = sum(os.path.getsize(path) for path in paths)
        self.fingerprint = checksum("".join(map(_sample, paths)).encode())

    def limit_ids(self, vocab_size: int, *marks: int | None) -> None:
        self.core, _ = self._open(_core.ValidIds(vocab_size, [mark for mark in marks if mark is not None]))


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
        file.path for file in listing.files if not file.is_remote and file.path.endswith((".arrow", ".idx"))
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


def local_root(listing: Listing) -> str:
    if listing.is_remote:
        raise DataError(
            f"{listing.label}: tokenized files are memory-mapped. Copy them to a local disk first."
        )
    return listing.root


def open_documents(listing: Listing, *, shuffled: bool = False) -> Documents:
    """`shuffled` says that documents will be read in random order, so that reading ahead would be waste."""
    root = local_root(listing)
    if listing.kind == "store":
        return StoreDocuments(root, shuffled=shuffled)
    prefixes = dict.fromkeys(os.path.splitext(file.path)[0] for file in listing.files)
    return MegatronDocuments(list(prefixes), shuffled=shuffled)
