"""One source of a recipe."""

from __future__ import annotations

import collections
import glob
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import PurePosixPath
from typing import Any, Literal

from ..errors import RecipeError
from .checks import Settings, check_choice, check_text, parse_option, parse_settings, real_number
from .formats import check_format
from .templates import TEMPLATES, Template

_DTYPES = ("uint16", "uint32", "int32", "int64", "int16", "uint8", "uint64")
_RECORD_FIELDS = {"text", "content", "messages", "input_ids", "instruction", "prompt"}


@dataclass(frozen=True)
class Holdout(Settings):
    """Keeps one part of a source. A stable hash of its text puts `fraction` of the records in validation."""

    fraction: float
    part: Literal["train", "validation"]
    by: str | None = None  # "prompt", or a field's name: all records that share it fall on one side.

    def __post_init__(self) -> None:
        self._set("fraction", real_number(self.fraction, "a holdout's fraction", most=1))
        check_choice(self.part, ("train", "validation"), "a holdout's part")
        if self.by is not None:
            check_text(self.by, "a holdout's `by`")


@dataclass(frozen=True)
class Source(Settings):
    """Where records come from, how they become documents, and their share of the mix."""

    path: Any
    _: KW_ONLY
    name: str | None = None
    weight: float | None = None
    field: str | None = None
    text: str | None = None
    where: str | None = None
    format: str | None = None
    dtype: str | None = None
    config: str | None = None
    split: str | None = None
    data_dir: str | None = None
    revision: str | None = None
    template: Template | str | Mapping[str, Any] | None = None
    holdout: Holdout | Mapping[str, Any] | None = None
    group: str | None = None
    max_epochs: float | None = None

    def __post_init__(self) -> None:
        if self.path is None or isinstance(self.path, int | float) or (is_path(self.path) and not self.path):
            raise RecipeError(f"a source's path must be a file, folder, URL or data set, not {self.path!r}")
        for key in (
            "name",
            "group",
            "field",
            "where",
            "format",
            "config",
            "split",
            "data_dir",
            "revision",
        ):
            if getattr(self, key) is not None:
                check_text(getattr(self, key), f"a source's {key}")
        if self.text is not None:
            check_format(self.text, "a source's text")
        if self.dtype is not None:
            # NumPy's types and dtypes pass as their names.
            self._set("dtype", getattr(self.dtype, "__name__", None) or str(self.dtype))
            check_choice(self.dtype, _DTYPES, "a source's dtype")
            if str(self.format).lower().lstrip(".") not in ("bin", "llmc", "npy", "ds"):
                raise RecipeError("only flat files of ids have a dtype: set format to bin, llmc, npy or ds")
        if self.weight is not None:
            self._set("weight", real_number(self.weight, "a source's weight"))
        if self.max_epochs is not None:
            self._set("max_epochs", real_number(self.max_epochs, "a source's max_epochs", most=10**12))
            if not self.max_epochs:
                raise RecipeError("a source's max_epochs must be above 0: to leave it out, give it no share")
        if self.template is not None:
            self._set("template", parse_option(self.template, TEMPLATES, "template"))
        if self.holdout is not None:
            self._set("holdout", parse_settings(self.holdout, Holdout, "holdout"))


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def parse_sources(sources: object) -> tuple[Source, ...]:
    """A lone source needs no list around it."""
    entries = sources if isinstance(sources, list | tuple) else [sources]
    if sources is None or not entries:
        raise RecipeError("sources is empty: give at least one file, folder, URL or data set")
    if _is_record(entries[0]):
        raise RecipeError(
            "sources is a list of sources, and its first entry looks like a record. A list of texts or "
            "records is one source: write sources=[records]"
        )
    return tuple(
        parse_settings(entry, Source, f"source {number}") if _is_described(entry) else Source(entry)
        for number, entry in enumerate(entries, 1)
    )


def _is_record(entry: object) -> bool:
    if isinstance(entry, Mapping):
        return "path" not in entry and not _RECORD_FIELDS.isdisjoint(entry)
    is_prose = isinstance(entry, str) and ("\n" in entry or (entry.count(" ") > 2 and "/" not in entry))
    return is_prose and not glob.glob(str(entry)) and not os.path.lexists(str(entry))


def _is_described(entry: object) -> bool:
    return isinstance(entry, Source | Mapping)


def _name_parts(source: Source) -> list[str]:
    path = source.path
    if (
        isinstance(path, list | tuple)
        and path
        and all(is_path(item) and os.path.exists(item) for item in path)
    ):
        path = os.path.commonpath([os.path.abspath(item) for item in path])
    if not is_path(path):
        return ["source"]
    location = os.fspath(path)
    location = location.partition("?")[0] if "://" in location else os.path.abspath(location)
    parts = [part for part in PurePosixPath(location).parts if not set(part) & set("*?[/")] or ["source"]
    return [*parts[:-1], "/".join(filter(None, [parts[-1], source.config, source.data_dir]))]


def source_names(sources: Sequence[Source]) -> list[str]:
    """Each source's own name, or else the shortest end of its path that tells it from the others."""
    taken = collections.Counter(source.name for source in sources if source.name)
    for name, count in taken.items():
        if count > 1:
            raise RecipeError(f"two sources are named {name!r}: give each its own name")
    paths = [tuple(_name_parts(source)) for source in sources]
    ends = collections.Counter(parts[-depth:] for parts in set(paths) for depth in range(1, len(parts) + 1))
    names: list[str] = []
    for source, parts in zip(sources, paths, strict=True):
        depth = 1
        while depth < len(parts) and ends[parts[-depth:]] > 1:
            depth += 1
        name = stem = "/".join(parts[-depth:])
        number = 1
        while name in taken:
            number += 1
            name = f"{stem}#{number}"
        names.append(source.name or name)
        taken[names[-1]] += 1
    return names


def without_unweighted(sources: Sequence[Source]) -> list[Source]:
    """The sources that are in the mix. Weights are for all of them or for none, and 0 removes one."""
    weights = [source.weight for source in sources]
    if None in weights and any(weight is not None for weight in weights):
        raise RecipeError(
            f"source {weights.index(None) + 1} has no weight: give weights for all sources or for none"
        )
    if not (kept := [source for source in sources if source.weight != 0]):
        raise RecipeError("every weight is 0, which leaves no source: at least one weight must be above 0")
    return kept
