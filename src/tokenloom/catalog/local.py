"""Files on this machine."""

from __future__ import annotations

import difflib
import glob
import itertools
import os
import stat
from pathlib import PurePath

from ..errors import DataError
from . import names
from .folder import Folder


def file_size(path: str) -> int:
    try:
        status = os.stat(path)
    except OSError as error:
        cause = "it is a link to nothing" if os.path.islink(path) else error.strerror
        raise DataError(f"{path}: the file cannot be read: {cause}") from None
    if not stat.S_ISREG(status.st_mode):
        raise DataError(f"{path}: a pipe or device cannot be read again or resumed; save the data to a file")
    return status.st_size


def plain_file_size(path: str) -> int | None:
    """None for a folder, a pipe, or nothing at all."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def names_data_file(item: object) -> bool:
    """Whether something that is given as a text is the path of an existing data file."""
    if not isinstance(item, str | os.PathLike):
        return False
    return os.path.isfile(item) and names.format_of(os.fsdecode(item)) is not None


def similar_path(path: str) -> str | None:
    """An existing path that differs by a typing mistake or two."""
    found = "/" if path.startswith("/") else ""
    for part in filter(None, path.split("/")):
        if not os.path.exists(os.path.join(found, part)):
            try:
                [part] = difflib.get_close_matches(part, os.listdir(found or "."), n=1, cutoff=0.75)
            except (OSError, ValueError):
                return None
        found = os.path.join(found, part)
    return found


def split_glob(path: str) -> tuple[str, str]:
    """As `names.split_glob`, but the name of a folder that exists, such as run[1], is no pattern."""
    parts = path.split("/")
    for count in range(len(parts) - 1, 0, -1):
        folder = "/".join(parts[:count])
        if names.has_wildcard(folder) and os.path.isdir(folder):
            below, pattern = names.split_glob("/".join(parts[count:]))
            return os.path.join(folder, below).rstrip("/"), pattern
    return names.split_glob(path)


def not_found(path: str) -> str:
    message = f"{path}: there is no such file or folder"
    if not os.path.isabs(path):
        message += f" in {os.getcwd()}"
    similar = similar_path(path)
    return f"{message}; did you mean {similar}?" if similar else message + "."


class LocalFolder(Folder):
    def __init__(self, path: str) -> None:
        self.root = os.path.join(os.getcwd(), path).rstrip("/") or "/"
        self.label = path

    def sizes(self, below: str = "") -> dict[str, int]:
        found: dict[str, int] = {}
        if os.path.isdir(os.path.join(self.root, below)):
            self._add(below, found, (os.path.realpath(self.root),) if below else ())
        return found

    def glob(self, pattern: str) -> dict[str, int]:
        if "**" in pattern:  # The standard library's would go round a loop of links.
            return super().glob(pattern)
        found: dict[str, int] = {}
        ancestors = (os.path.realpath(self.root),)
        for name in glob.glob(pattern, root_dir=self.root):
            self._add(os.path.normpath(name), found, ancestors)
        # *.bin means Megatron's pairs.
        for name in [name for name in found if name.endswith((".bin", ".idx"))]:
            for partner in (name[:-3] + "bin", name[:-3] + "idx"):
                self._add(partner, found, ())
        return found

    def is_store(self, below: str) -> bool:
        return os.path.isfile(os.path.join(self.root, below, names.STORE_MARKERS[0]))

    def folders_holding(self, hidden: str, files: list[str]) -> set[str]:
        above = {
            str(parent)
            for below in set(map(os.path.dirname, files))
            for parent in PurePath(below, "file").parents
        }
        # A partition's folder, such as date=2024-01-01, lies inside its table.
        partitions = itertools.takewhile(
            lambda name: "=" in name, reversed(os.path.normpath(self.root).split("/"))
        )
        above |= {"/".join([".."] * levels) for levels, _ in enumerate(partitions, 1)}
        return {
            "" if name == "." else name
            for name in above
            if os.path.isdir(os.path.join(self.root, name, hidden))
        }

    def read(self, name: str, size: int) -> bytes:
        try:
            with open(os.path.join(self.root, name), "rb") as file:
                return file.read()
        except OSError as error:
            raise DataError(f"{error.filename}: the file cannot be read: {error.strerror}") from None

    def _add(self, name: str, found: dict[str, int], ancestors: tuple[str, ...]) -> None:
        path = f"{self.root.rstrip('/')}/{name}"
        if (size := plain_file_size(path)) is not None:
            found[name] = size
        elif os.path.isdir(path):
            self._add_folder(name, path, found, ancestors)
        elif names.format_of(name):  # What is no plain file matters only if it is named as data.
            found[name] = file_size(path)

    def _add_folder(self, name: str, path: str, found: dict[str, int], ancestors: tuple[str, ...]) -> None:
        real = os.path.realpath(path)
        if real in ancestors:
            return
        try:
            children = os.listdir(path)
        except OSError as error:
            raise DataError(f"{path}: the folder cannot be listed: {error.strerror}") from None
        prefix, ancestors = os.path.join(name, ""), (*ancestors, real)
        for child in children:
            if not names.is_hidden(child + "/") and child != "lost+found":
                self._add(prefix + child, found, ancestors)
