"""Which of a dataset's files make up a config and a split, by the rules of the Hugging Face Hub."""

from __future__ import annotations

import collections
import difflib
import json
import posixpath
import re
from collections.abc import Collection
from typing import Any

from .._log import logger, printable, warn
from ..errors import DataError, RecipeError
from . import names
from .folder import Folder

_SPLIT_WORDS = {
    "train": "train|training",
    "validation": "validation|valid|dev|val",
    "test": "test|testing|eval|evaluation",
}
_SHARD = re.compile(r"data/(\w+(?:\.\w+)*)-\d{5}-of-\d{5}[^/]*\.[^/]*")
# What a card's config may say without changing its records, and what the readers here find out alone.
_HARMLESS_KEYS = {"config_name", "data_dir", "data_files", "default", "description", "features", "version"}
_HARMLESS_KEYS |= {"sample_by", "chunksize", "batch_size", "block_size"}
_DELIMITERS = (",", ";", "\t", "\\t", "|")
_HARMLESS_VALUES = {"sep": _DELIMITERS, "delimiter": _DELIMITERS, "encoding": ("utf-8", "utf8", "utf-8-sig")}


def choose(what: str, wanted: str | None, known: Collection[str], usual: str, label: str) -> str:
    """Checks a config's or split's name. With none given, it is the usual one or the only one."""
    if wanted in known:
        return str(wanted)
    if wanted is None and (usual in known or len(known) == 1):
        chosen = usual if usual in known else next(iter(known))
        if len(known) > 1:
            logger.info("%s", printable(f"{label}: reading the {what} {chosen!r}"))
        return chosen
    close = difflib.get_close_matches(wanted or "", known, n=3)
    shown = list(dict.fromkeys([*close, *known]))
    choices = ", ".join(shown[:20]) + (f" and {len(shown) - 20} more" if len(shown) > 20 else "")
    problem = f"has no {what} {wanted!r}" if wanted else f"has several {what}s"
    raise RecipeError(f"{label} {problem}; set `{what}` to one of: {choices}")


def dataset_files(
    folder: Folder, config: str | None, split: str | None, data_dir: str
) -> tuple[dict[str, int], dict[str, Any]]:
    """The files, and the config's entry in the card. A `data_dir` with no config sets the card aside."""
    entry: dict[str, Any] = {}
    configs = folder.configs() if config or not data_dir else None
    if configs:
        try:
            entry = _choose_config(configs, config, folder.label)
            data_dir = data_dir or entry.get("data_dir") or ""
            patterns = _patterns_by_split(entry["data_files"]) if entry.get("data_files") else {}
        except (AttributeError, KeyError, TypeError):
            raise DataError(
                f"{folder.label}: the `configs` in README.md are malformed; set `data_dir`"
            ) from None
        if patterns:
            found: dict[str, int] = {}
            for pattern in patterns[choose("split", split, patterns, "train", folder.label)]:
                found |= _card_glob(folder, posixpath.normpath(posixpath.join(data_dir, pattern)))
            return found, entry
    elif config == "default":
        # The Hub's conversions to Parquet have no card, and a folder for each config.
        if folder.sizes(below := posixpath.join(data_dir, config)):
            data_dir = below
    elif config:
        data_dir = _config_folder(folder, config, data_dir)
    data_dir = data_dir.strip("/")
    sizes = folder.sizes(data_dir)
    by_split = _splits_by_name(names.candidates(sizes), len(data_dir) + bool(data_dir))
    if not by_split:
        choose("split", split, ["train"], "train", folder.label)
        return sizes, entry
    chosen = by_split[choose("split", split, by_split, "train", folder.label)]
    return {name: sizes[name] for name in chosen}, entry


def are_one_split(files: list[str], split: str) -> bool:
    """As in `datasets`, files that are not named as several splits may be called "train"."""
    if split == "train":
        return len(_splits_by_name(files, len(posixpath.commonprefix(files).rpartition("/")[0]))) < 2
    word = _word(_SPLIT_WORDS.get(split, re.escape(split)))
    return all(map(word.search, files))


def warn_of_held_out_files(files: list[str], label: str) -> None:
    """For files that were not picked by `split`. They are all read, since a name is only a hint."""
    words = f"{_SPLIT_WORDS['test']}|{_SPLIT_WORDS['validation']}"
    is_train = _word(_SPLIT_WORDS["train"]).search
    held_out = [name for name in filter(_word(words).search, files) if not is_train(posixpath.dirname(name))]
    if not 0 < len(held_out) < len(files):
        return
    # With no file named for training, dev-notes.txt is no split, but val_00.jsonl is.
    plainly = re.compile(rf"(^|/)({words})([-_\d]|of)*[./]")
    if any(map(is_train, files)) or any(map(plainly.search, held_out)):
        warn(
            f"{label}: reading {len(held_out)} file(s) named as a test or validation split, such as "
            f"{held_out[0]}, with the rest. To leave them out, set `split` on the folder or narrow the glob; "
            "to keep them, name the files in a list"
        )


def warn_of_other_records(entry: dict[str, Any], has_text: bool, label: str) -> None:
    """Says where `datasets` would make other records of the same files. `entry` is the card's config."""
    sample_by = entry.get("sample_by", "line")
    if has_text and sample_by != "document":
        format = "paragraphs" if sample_by == "paragraph" else "lines"
        warn(
            f"{label}: each text file is one document here, where `datasets` gives one for each {sample_by}. "
            f"Set `format` to {format} for those, or to text for whole files"
        )
    if ignored := [
        f"{key}: {value!r:.60}"
        for key, value in entry.items()
        if key not in _HARMLESS_KEYS and str(value).lower() not in _HARMLESS_VALUES.get(key, ())
    ]:
        warn(
            f"{label}: README.md has reader settings that are not applied ({', '.join(ignored)}), so the "
            "records may differ from those of `datasets`. For those, give a datasets.Dataset as the source"
        )


def _word(words: str) -> re.Pattern[str]:
    return re.compile(rf"(^|[-._ 0-9/])({words})([-._ 0-9/]|$)")


def main_format_only(sizes: dict[str, int], label: str) -> dict[str, int]:
    """A Hub dataset has one format. Files of another, such as notes and statistics, are no part of it."""
    totals: collections.Counter[str] = collections.Counter()
    for name in names.candidates(sizes):
        if format := names.format_of(name):
            totals[format] += sizes[name]
    if len(totals) < 2:
        return sizes
    [(main, _)] = totals.most_common(1)
    warn(
        f"{label} has files in several formats ({', '.join(totals)}); reading {main}. Set `format` to choose"
    )
    return {name: size for name, size in sizes.items() if names.format_of(name) == main}


def _card_glob(folder: Folder, pattern: str) -> dict[str, int]:
    if pattern.startswith(("/", "../")):
        raise DataError(f"{folder.label}: README.md names {pattern!r}, which lies outside the dataset")
    sizes = folder.sizes(names.split_glob(pattern)[0])
    # In `datasets` a pattern matches only files. One that matches none there may still mean folders.
    found = names.matching(sizes, pattern, folders=False) or names.matching(sizes, pattern)
    if not found and not names.has_wildcard(pattern):
        raise DataError(f"{folder.label}: README.md names the file {pattern}, which does not exist")
    return found


def _choose_config(configs: list[dict[str, Any]], wanted: str | None, label: str) -> dict[str, Any]:
    by_name = {str(entry.get("config_name", "default")): entry for entry in configs}
    marked = (name for name, entry in by_name.items() if str(entry.get("default")).lower() == "true")
    return by_name[choose("config", wanted, by_name, next(marked, "default"), label)]


def _patterns_by_split(data_files: Any) -> dict[str, list[str]]:
    def listed(value: Any) -> list[Any]:
        return value if isinstance(value, list) else [value]

    if isinstance(data_files, dict) and "path" not in data_files:
        data_files = [{"split": split, "path": path} for split, path in data_files.items()]
    patterns: dict[str, list[str]] = {}
    for item in listed(data_files):
        split, paths = ("train", item) if isinstance(item, str) else (item["split"], item["path"])
        patterns.setdefault(str(split), []).extend(map(str, listed(paths)))
    return patterns


def _config_folder(folder: Folder, config: str, data_dir: str) -> str:
    """Datasets that once had a loading script keep each config in a folder of its name."""
    for below in (posixpath.join(data_dir, config), posixpath.join(data_dir, "data", config)):
        if folder.sizes(below):
            return below
    raise RecipeError(
        f"{folder.label} has no config {config!r}: its README.md lists none, and no folder has that name. "
        "Name the files with `data_dir` or a glob"
    )


def _splits_by_name(files: list[str], prefix: int) -> dict[str, list[str]]:
    """Shard names decide first, then words in the folders' names, then words in the files' names."""
    files = [name for name in files if names.format_of(name)]
    found: dict[str, list[str]] = {}
    for name in files:
        if shard := _SHARD.fullmatch(name[prefix:]):
            found.setdefault(shard.group(1), []).append(name)
    for part in (posixpath.dirname, posixpath.basename):
        if found:
            break
        for split, words in _SPLIT_WORDS.items():
            word = _word(words)
            if members := [name for name in files if word.search(part(name[prefix:]))]:
                found[split] = members
    return found


def saved_dataset(
    folder: Folder, sizes: dict[str, int], below: str, split: str | None
) -> tuple[list[str], bool] | None:
    """A `save_to_disk` folder's shards, and whether they hold ids and no text; else None."""

    def load(name: str) -> Any:
        name = posixpath.join(below, name)
        return json.loads(folder.read(name, sizes[name])) if name in sizes else None

    try:
        if parts := load("dataset_dict.json"):
            below = posixpath.join(below, choose("split", split, parts["splits"], "train", folder.label))
        info = load("dataset_info.json")
        if info is None or "_data_files" not in (state := load("state.json") or {}):
            return None
        if split and not parts:
            choose("split", split, [state.get("_split") or "train"], "train", folder.label)
        shards = [posixpath.join(below, entry["filename"]) for entry in state["_data_files"]]
        columns = set(info.get("features") or ())
    except RecipeError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise DataError(f"{folder.label}: the saved dataset's JSON files are damaged ({error!r})") from None
    if missing := [name for name in shards if name not in sizes]:
        raise DataError(f"{folder.label}: the saved dataset lacks {missing[0]}; copy the whole folder")
    return shards, "input_ids" in columns and not columns & {"text", "content"}
