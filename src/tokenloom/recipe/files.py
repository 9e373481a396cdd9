"""Reads recipe files."""

from __future__ import annotations

import codecs
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._hub import is_hub_name
from ..errors import RecipeError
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
_MOST_BYTES = 64 << 20
_FLAG_KEYS = {"shuffle", "next_token_targets", "boundaries", "source_ids", "drop_last", "row_bos"}
_FLAG_KEYS |= {"decoder_only", "document_eos", "rotate"}
_FLAG_WORDS = {"yes": True, "on": True, "no": False, "off": False}


def read_recipe(recipe: RecipeLike) -> dict[str, Any]:
    """A recipe's keys. Paths in a file are relative to that file."""
    if isinstance(recipe, Mapping):
        return dict(recipe)
    if not isinstance(recipe, str | os.PathLike):
        raise RecipeError(f"a recipe is a path or a mapping, not {recipe!r}")
    path = Path(recipe).expanduser()
    keys = _parse(_read_text(path), path)
    if not isinstance(keys, dict):
        raise RecipeError(
            f"{path}: a recipe must be a mapping of keys such as sources, tokenizer and seq_len"
        )
    folder = path.absolute().parent
    return {
        key: _anchor(value, folder) if key in ("sources", "tokenizer") else value
        for key, value in keys.items()
    }


def _read_text(path: Path) -> str:
    try:
        # Parsing a corpus as YAML would take hours before it failed.
        is_data = path.is_dir() or path.suffix.lower() in _DATA_SUFFIXES
        if is_data or path.stat().st_size > _MOST_BYTES:
            raise RecipeError(
                f"{path}: this looks like data, and a recipe is a small YAML or JSON file. Write one such "
                f"as {{sources: [{path}], tokenizer: NAME, seq_len: 1024}}"
            )
        raw = path.read_bytes()
        return raw.decode("utf-16" if raw[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except OSError as error:
        raise RecipeError(f"{path}: cannot read the recipe: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise RecipeError(f"{path}:{line}: the recipe is not UTF-8; save it as UTF-8") from None


def _parse(text: str, path: Path) -> object:
    def unique(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
        keys = [key for key, _ in pairs]
        for key in keys:
            if keys.count(key) > 1:
                raise RecipeError(f"{path}: {key!r} is given twice; remove one")
        return dict(pairs)

    if path.suffix.lower() != ".json":
        return _parse_yaml(text, path)
    try:
        return json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise RecipeError(f"{path}:{error.lineno}: the recipe is not valid JSON: {error.msg}") from None


def _parse_yaml(text: str, path: Path) -> object:
    import yaml

    class Reader(yaml.SafeLoader):
        yaml_implicit_resolvers: Any = {}  # noqa: RUF012

        def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
            seen = set()
            for key, _ in node.value:
                if (name := str(key.value)) in seen:
                    raise RecipeError(
                        f"{path}:{key.start_mark.line + 1}: {name!r} is given twice; remove one"
                    )
                seen.add(name)
            return {
                key: _FLAG_WORDS.get(str(value).lower(), value) if key in _FLAG_KEYS else value
                for key, value in super().construct_mapping(node, deep).items()
            }

    for tag, pattern in _SCALARS.items():
        Reader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)
    Reader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value.replace("_", "")))
    try:
        return yaml.load(text, Reader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        place = f"{path}:{mark.line + 1}" if mark else path
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        raise RecipeError(f"{place}: the recipe is not valid YAML: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        if isinstance(error, RecipeError):
            raise
        raise RecipeError(f"{path}: the recipe is not valid YAML: {error}") from None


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
