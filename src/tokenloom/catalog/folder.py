"""A tree of files, wherever it lives."""

from __future__ import annotations

import functools
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from ..errors import DataError
from ..transport.ranges import RangeReader
from . import names
from .listing import File

T = TypeVar("T")


def in_parallel(ask: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """For requests to a server. A failure or Ctrl-C does not wait for the others."""
    pool = ThreadPoolExecutor(8)
    try:
        return list(pool.map(ask, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class Folder(ABC):
    """Names are relative to `root`, with forward slashes."""

    root: str
    label: str
    revision: str | None = None

    @abstractmethod
    def sizes(self, below: str = "") -> dict[str, int]:
        """Every file under a subfolder, at any depth; nothing if there is no such subfolder."""

    def glob(self, pattern: str) -> dict[str, int]:
        return names.matching(self.sizes(names.split_glob(pattern)[0]), pattern)

    def is_store(self, below: str) -> bool:
        """Whether a subfolder is a store. It may have thousands of shards, so it is best not listed."""
        return posixpath.join(below, names.STORE_MARKERS[0]) in self.sizes(below)

    def folders_holding(self, hidden: str, files: list[str]) -> set[str]:
        """The folders above some of `files` that have a subfolder named `hidden`."""
        marks = (f"/{name}".partition(f"/{hidden}/") for name in self._listed_names())
        holders = {above[1:] for above, mark, _ in marks if mark}
        return {
            above for above in holders if not above or any(name.startswith(above + "/") for name in files)
        }

    def _listed_names(self) -> Iterable[str]:
        """What has been listed so far, hidden files included, where more would cost requests."""
        return ()

    def file(self, name: str, size: int, format: str | None = None) -> File:
        root, label = self._prefixes
        return File(root + name, name, size, label + name, format or names.guess_format(name))

    @functools.cached_property
    def _prefixes(self) -> tuple[str, str]:
        return posixpath.join(self.root, ""), posixpath.join(self.label, "")

    def read(self, name: str, size: int) -> bytes:
        """For small files that describe the data."""
        file = self.file(name, size)
        try:
            return RangeReader(file.path, file.size, file.version).read(0, file.size)
        except DataError as error:
            raise DataError(f"{file.label}: {error}") from None

    def configs(self) -> Any:
        """The `configs` of the dataset card: the YAML at the top of README.md."""
        size = self.sizes().get("README.md")
        return None if size is None else self.parse_card(self.read("README.md", size))

    def parse_card(self, readme: bytes) -> Any:
        import yaml

        lines = readme.decode("utf-8-sig", errors="replace").strip().splitlines()
        rules = [index for index, line in enumerate(lines) if line.rstrip() == "---"]
        if len(rules) < 2 or rules[0] != 0:
            return None
        try:
            # Everything stays a string: the config of Norwegian is named "no".
            card = yaml.load("\n".join(lines[1 : rules[1]]), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise DataError(f"{self.label}: the YAML at the top of README.md is not valid: {error}") from None
        return card.get("configs") if isinstance(card, dict) else None
