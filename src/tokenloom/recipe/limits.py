"""How large and how deep a recipe may be.

A few lines of YAML aliases, or a few Python lists that share items, can stand for billions of values. So a
recipe is measured as if written out, before anything copies, compares or prints it.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ..errors import RecipeError

MOST_BYTES = 64 << 20
MOST_VALUES = 1_000_000
MOST_DEPTH = 64
_MOST_NUMBER_BITS = 128

_TOO_MANY = f"holds over {MOST_VALUES:,} values. Name many files by their folder or a glob"
TOO_DEEP = f"is nested more than {MOST_DEPTH} levels deep, or contains itself. Flatten it"


def _contents(value: object) -> Collection[object]:
    if isinstance(value, Mapping):
        return [item for key, item in value.items() if not _is_data(key, item)]
    return value if isinstance(value, list | tuple | set | frozenset) else ()


def _is_data(key: object, value: object) -> bool:
    """A source's records or files, given in Python. They may be any number."""
    first = value[0] if key == "path" and isinstance(value, list | tuple) and value else None
    return isinstance(first, str | bytes | os.PathLike | Mapping)


def check_size(value: object, name: str, contents: Callable[[Any], Collection[Any]] = _contents) -> None:
    """`contents` gives what lies directly inside a value."""
    values = characters = 0
    level: list[Any] = [value]
    for _ in range(MOST_DEPTH + 1):
        below: list[Any] = []
        for item in level:
            if isinstance(item, str | bytes):
                characters += len(item)
            elif isinstance(item, int) and item.bit_length() > _MOST_NUMBER_BITS:
                raise RecipeError(f"{name} holds a number that is far too large")
            else:
                below += contents(item)
                if values + len(below) > MOST_VALUES:
                    raise RecipeError(f"{name}, with what it repeats written out, {_TOO_MANY}")
        if characters > MOST_BYTES:
            raise RecipeError(f"{name}, with what it repeats written out, holds over {MOST_BYTES >> 20} MiB")
        if not below:
            return
        values += len(below)
        level = below
    raise RecipeError(f"{name} {TOO_DEEP}")


def check_setting_size(key: str, value: object) -> None:
    if key == "sources" and isinstance(value, list | tuple):
        value = [entry for entry in value if not _is_data("path", entry)]
    if not _is_data(key, value):
        check_size(value, key)
