"""Reads recipe files."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from .._hub import is_hub_name
from .._log import warn
from ..errors import RecipeError
from .checks import flag_keys, plain
from .limits import MOST_BYTES, MOST_VALUES, TOO_DEEP, check_size
from .source import Source
from .templates import is_jinja

RecipeLike = str | os.PathLike[str] | Mapping[str, Any]

# YAML 1.1, which PyYAML follows, reads 1e6 as a string, 010 as eight and the language code `no` as false.
_SCALARS = {
    "bool": r"true|True|TRUE|false|False|FALSE",
    "null": r"~|null|Null|NULL|None|",
    "int": r"[-+]?[0-9][0-9_]*",
    "float": r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}
_DATA_SUFFIXES = {".jsonl", ".ndjson", ".csv", ".tsv", ".parquet", ".arrow", ".gz", ".zst", ".bz2", ".xz"}
_FLAG_WORDS = {"yes": True, "on": True, "no": False, "off": False}


def read_recipe(recipe: RecipeLike) -> dict[str, Any]:
    """A recipe's keys. Paths in a file are relative to that file."""
    if isinstance(recipe, Mapping):
        return dict(recipe)
    if not isinstance(recipe, str | os.PathLike):
        raise RecipeError(f"a recipe is a path or a mapping, not a {type(recipe).__name__}")
    path = Path(recipe).expanduser()
    keys = _parse(_read(path), path)
    if not isinstance(keys, dict):
        raise RecipeError(
            f"{path}: a recipe must be a mapping of keys such as sources, tokenizer and seq_len"
        )
    folder = path.absolute().parent
    if isinstance(listed := keys.get("exclude"), str) and listed and "://" not in listed:
        keys["exclude"] = os.path.join(folder, os.path.expanduser(listed))
    return {
        key: _anchor(value, folder) if key in ("sources", "tokenizer") else value
        for key, value in keys.items()
    }


def override_recipe(recipe: RecipeLike, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A recipe's keys, with some replaced."""
    keys = {str(key): value for key, value in read_recipe(recipe).items()}
    before = [holdout for holdout in _holdouts(keys.get("sources")) if holdout]
    if before and "sources" in overrides and not _holdouts(overrides["sources"]):
        warn(
            "`sources` replaces the recipe's sources and their holdout, so training and validation may "
            "read the same documents. Give each source one, as in {'path': ..., 'holdout': "
            f"{plain(before[0])}}}, or 'holdout': None if they are apart already"
        )
    return {**keys, **overrides}


def _holdouts(sources: object) -> list[Any]:
    """Those that are given. A mapping may give None."""
    entries = sources if isinstance(sources, list | tuple) else [sources]
    spelled = [entry["holdout"] for entry in entries if isinstance(entry, Mapping) and "holdout" in entry]
    return spelled + [entry.holdout for entry in entries if isinstance(entry, Source) and entry.holdout]


def read_flag(text: str, flag: str) -> object:
    """A flag's value, spelled as it would be in a YAML recipe."""
    return _parse(os.fsencode(text), Path(flag))


def _read(path: Path) -> bytes:
    raw = None
    try:
        if not path.is_dir() and path.suffix.lower() not in _DATA_SUFFIXES:
            with path.open("rb") as file:
                raw = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise RecipeError(f"{path}: cannot read the recipe: {error.strerror}") from None
    # Parsing a corpus as YAML would take hours before it failed.
    if raw is None or len(raw) > MOST_BYTES or max(map(raw.count, b",\n")) > MOST_VALUES:
        raise RecipeError(
            f"{path}: this looks like data, and a recipe is a YAML or JSON file of at most "
            f"{MOST_BYTES >> 20} MiB and {MOST_VALUES:,} values. Write one such as "
            f"{{sources: [{path}], tokenizer: NAME, seq_len: 1024}}"
        )
    return raw


def _parse(raw: bytes, path: Path) -> object:
    """Both libraries tell UTF-8 from UTF-16 by themselves."""
    language, parse = ("JSON", _parse_json) if path.suffix.lower() == ".json" else ("YAML", _parse_yaml)
    try:
        keys = parse(raw, path)
    except RecipeError:
        raise
    except RecursionError:
        raise RecipeError(f"{path}: the recipe {TOO_DEEP}") from None
    except ValueError as error:
        raise RecipeError(f"{path}: the recipe is not valid {language}: {error}") from None
    check_size(keys, f"{path}: the recipe", _parsed_contents)
    return keys


def _parsed_contents(value: object) -> Collection[object]:
    """All of it counts, since a file holds no data in memory."""
    return value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()


def _not_utf8(raw: bytes, offset: int, path: Path) -> RecipeError:
    line = raw.count(b"\n", 0, offset) + 1
    return RecipeError(f"{path}:{line}: the recipe is not UTF-8; save it as UTF-8")


def _parse_json(raw: bytes, path: Path) -> object:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise RecipeError(f"{path}: {key!r} is given twice; remove one")
        return dict(pairs)

    try:
        return json.loads(raw, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise RecipeError(f"{path}:{error.lineno}: the recipe is not valid JSON: {error.msg}") from None
    except UnicodeDecodeError as error:
        raise _not_utf8(error.object, error.start, path) from None


def _parse_yaml(raw: bytes, path: Path) -> object:
    import yaml

    from . import recipe  # noqa: F401 (it brings in every class of settings)

    flags = flag_keys()

    def node_contents(node: Any) -> Collection[Any]:
        if isinstance(node, yaml.MappingNode):
            return [value for _, value in node.value]
        return node.value if isinstance(node, yaml.SequenceNode) else ()

    class Reader(yaml.SafeLoader):
        yaml_implicit_resolvers: Any = {}  # noqa: RUF012

        def construct_document(self, node: Any) -> Any:
            # Before it is built, since `<<` copies what it merges.
            check_size(node, f"{path}: the recipe", node_contents)
            return super().construct_document(node)

        def construct_decimal(self, node: Any) -> int:
            return int(self.construct_scalar(node).replace("_", ""))

        def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
            seen = set()
            for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
                place = f"{path}:{key.start_mark.line + 1}"
                if not isinstance(key, yaml.ScalarNode):
                    raise RecipeError(f"{place}: a key must be a name, not a list or mapping")
                if key.value in seen:
                    raise RecipeError(f"{place}: {key.value!r} is given twice; remove one")
                seen.add(key.value)
            return {
                key: _FLAG_WORDS.get(value.lower(), value) if key in flags and type(value) is str else value
                for key, value in super().construct_mapping(node, deep).items()
            }

    for tag, pattern in _SCALARS.items():
        Reader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)
    Reader.add_constructor("tag:yaml.org,2002:int", Reader.construct_decimal)
    try:
        return yaml.load(raw, Reader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        place = f"{path}:{mark.line + 1}" if mark else path
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        raise RecipeError(f"{place}: the recipe is not valid YAML: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        if error.encoding != "unicode":  # Which is how it names a character that YAML forbids.
            raise _not_utf8(raw, error.position, path) from None
        raise RecipeError(f"{path}: the recipe holds U+{error.character:04X}, which YAML forbids") from None


def _anchor(value: Any, folder: Path) -> Any:
    if isinstance(value, list):
        return [_anchor(item, folder) for item in value]
    if isinstance(value, dict) and "path" in value:
        return _anchor_chat_template({**value, "path": _anchor(value["path"], folder)}, folder)
    if not isinstance(value, str) or not value or "://" in value:
        return value
    local = os.path.join(folder, os.path.expanduser(value))
    # What looks like a Hub name is one, unless its first part is here: then it is more likely mistyped.
    first = value.partition("/")[0]
    on_hub = is_hub_name(value) and not (folder / first).exists() and not os.path.exists(value)
    return value if on_hub else local


def _anchor_chat_template(source: dict[str, Any], folder: Path) -> dict[str, Any]:
    template = source.get("template")
    given = template.get("chat_template") if isinstance(template, dict) else None
    if not isinstance(given, str) or not given or is_jinja(given):
        return source
    file = os.path.join(folder, os.path.expanduser(given))
    return {**source, "template": {**source["template"], "chat_template": file}}
