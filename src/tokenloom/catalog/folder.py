"""A tree of files, wherever it lives."""

from __future__ import annotations

import posixpath
from abc import ABC, abstractmethod
from typing import Any

from ..errors import DataError
from . import names
from .listing import File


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

    def file(self, name: str, size: int, format: str | None = None) -> File:
        path, label = posixpath.join(self.root, name), posixpath.join(self.label, name)
        return File(path, name, size, label, format or names.guess_format(name))

    def read(self, name: str, size: int) -> bytes:
        """For small files that describe the data."""
        from ..transport.remote_file import read_whole

        file = self.file(name, size)
        return read_whole(file.path, size, file.label)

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
