"""A store's manifest, as docs/store-format.md describes it."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, TypeVar

from .. import _core
from ..errors import DataError

MANIFEST_NAME = "tokenloom-store.json"
JOB_NAME = "tokenloom-job.json"
EXPORT_NAME = ".tokenloom-export.json"
TOKENIZER_FOLDER = "tokenizer"
TEXT_VERSION = 1
MASKED_VERSION = 2  # A template's documents, with their loss masks.
ANNOTATED_VERSION = 3  # Preference data or labelled texts, with each document's label and parts.
# The kinds of template whose documents never get these from a loader. A manifest names `text` only where it
# has a second text or a label.
WITHOUT_BOS = frozenset({"chat", "instruction", "preference", "text"})
WITHOUT_EOS = frozenset({"chat", "preference", "text"})

UNFINISHED = "this store is unfinished. Wait for the command that makes it, or run that again."
_REPAIR = "Copy the store again, or make it again with --overwrite."


def version_for(template_kinds: Collection[str]) -> int:
    """The earliest that can hold these templates' documents, so that the most releases read it."""
    if "preference" in template_kinds or "text" in template_kinds:
        return ANNOTATED_VERSION
    return MASKED_VERSION if template_kinds else TEXT_VERSION


class TokenizerEntry(NamedTuple):
    fingerprint: str
    vocab_size: int
    bos_id: int | None
    eos_id: int | None
    pad_id: int | None
    special_text: str


class TokenizerFile(NamedTuple):
    name: str
    checksum: str


class InputFile(NamedTuple):
    input: int
    name: str
    size: int


class Origin(NamedTuple):
    file: int
    first_line: int


class ShardEntry(NamedTuple):
    name: str
    documents: int
    tokens: int
    text_bytes: int
    checksum: str

    def open(
        self, folder: str, id_bytes: int, first_origin: int = 0, version: int = TEXT_VERSION
    ) -> _core.Shard:
        path = os.fsencode(os.path.join(folder, self.name))
        return _core.Shard(
            path, id_bytes, self.documents, self.tokens, int(self.checksum, 16), first_origin, version
        )


class Manifest(NamedTuple):
    id_bytes: int
    tokenizer: TokenizerEntry
    settings: dict[str, Any]
    counts: dict[str, int]
    tokenizer_files: list[TokenizerFile]
    files: list[InputFile]
    origins: list[Origin]
    shards: list[ShardEntry]
    templates: Sequence[dict[str, Any]] = ()  # Those that made its documents. Plain text has none.

    @property
    def version(self) -> int:
        return version_for({template["kind"] for template in self.templates})

    def encode(self) -> bytes:
        """One member, or one entry of a list, to a line."""
        members = {"format": "tokenloom-store", "version": self.version, **self._asdict()}
        if not self.templates:
            del members["templates"]
        text = "{\n"
        for key, value in members.items():
            if isinstance(value, list):
                spelled = "[" + ",".join(f"\n  {_as_json(entry)}" for entry in value) + "\n ]"
            else:
                spelled = _as_json(value)
            text += f' "{key}": {spelled},\n'
        return _sealed(text.encode())


def _as_json(value: Any) -> str:
    return json.dumps(value._asdict() if hasattr(value, "_asdict") else value)


def checksum(data: bytes) -> str:
    return f"{_core.checksum(data):016x}"


def _sealed(body: bytes) -> bytes:
    return body + f' "checksum": "{checksum(body)}"\n}}\n'.encode()


_SEAL_BYTES = len(_sealed(b""))
_Entry = TypeVar("_Entry", TokenizerEntry, TokenizerFile, InputFile, Origin, ShardEntry)


def _entry(kind: type[_Entry], members: dict[str, Any]) -> _Entry:
    # Members that a later release adds are ignored.
    return kind._make([members[name] for name in kind._fields])


def _read_bytes(folder: str) -> bytes:
    path = os.path.join(folder, MANIFEST_NAME)
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        if os.path.exists(os.path.join(folder, JOB_NAME)):
            raise DataError(f"{folder}: {UNFINISHED}") from None
        cause = f"it has no {MANIFEST_NAME}" if os.path.exists(folder) else "there is no such folder"
        raise DataError(f"{folder}: not a token store: {cause}. `tokenloom tokenize` makes one.") from None
    except OSError as error:
        raise DataError(f"{path}: cannot read: {error.strerror}") from None


def read_manifest(folder: str) -> tuple[Manifest, str]:
    return parse_manifest(_read_bytes(folder), os.path.join(folder, MANIFEST_NAME))


def parse_manifest(data: bytes, path: str) -> tuple[Manifest, str]:
    """The checked manifest and its checksum, which stands for the whole store's content."""
    try:
        members = json.loads(data)
        if members["version"] not in (TEXT_VERSION, MASKED_VERSION, ANNOTATED_VERSION):
            raise DataError(
                f"{path}: the store has format version {members['version']!r}, and this release reads "
                f"versions {TEXT_VERSION} to {ANNOTATED_VERSION}. Upgrade tokenloom."
            )
        if data != _sealed(data[:-_SEAL_BYTES]):
            raise DataError(f"{path}: the manifest is damaged: its checksum is wrong. {_REPAIR}")
        manifest = Manifest(
            id_bytes=members["id_bytes"],
            tokenizer=_entry(TokenizerEntry, members["tokenizer"]),
            settings=members["settings"],
            counts=members["counts"],
            tokenizer_files=[_entry(TokenizerFile, entry) for entry in members["tokenizer_files"]],
            files=[_entry(InputFile, entry) for entry in members["files"]],
            origins=[_entry(Origin, entry) for entry in members["origins"]],
            shards=[_entry(ShardEntry, entry) for entry in members["shards"]],
            templates=members["templates"] if members["version"] != TEXT_VERSION else (),
        )
        if not all(isinstance(template["kind"], str) for template in manifest.templates):
            raise ValueError("a template has no kind")
        for name in [file.name for file in manifest.tokenizer_files] + [s.name for s in manifest.shards]:
            if os.path.basename(name) != name:
                raise ValueError(f"{name!r} lies outside the store")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise DataError(f"{path}: the manifest is damaged: {cause}. {_REPAIR}") from None
    return manifest, members["checksum"]


def _checksum_file(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return checksum(file.read())
    except OSError as error:
        raise DataError(f"{path}: cannot read: {error.strerror}") from None


def list_tokenizer_files(folder: str) -> list[TokenizerFile]:
    home = os.path.join(folder, TOKENIZER_FOLDER)
    return [
        TokenizerFile(name, _checksum_file(os.path.join(home, name))) for name in sorted(os.listdir(home))
    ]


def check_tokenizer_file(path: str, data: bytes, file: TokenizerFile) -> None:
    if checksum(data) != file.checksum:
        raise DataError(f"{path}: the file is damaged: its checksum is wrong. {_REPAIR}")
