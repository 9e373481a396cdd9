"""How a recipe's key is declared: its default, its check, and what it bears on."""

from __future__ import annotations

import dataclasses
import os
import reprlib
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from ..errors import RecipeError
from .checks import Option, check_choice, check_flag, check_text, parse_option, whole_number

# Takes a value in any spelling that a user may give, and the key's name. Returns it in its one form.
Parse = Callable[[Any, str], Any]
# `fixed` is an order key that cannot change in a run. The plan settles the `given` ones itself.
Part = Literal["given", "fixed", "order", "presentation", "runtime"]


class Key(NamedTuple):
    part: Part
    parse: Parse
    for_records: bool  # `tl.records` takes it too.


def key(part: Part, default: Any, parse: Parse = lambda value, _: value, for_records: bool = False) -> Any:
    return dataclasses.field(default=default, metadata={Key: Key(part, parse, for_records)})


def keys_of(cls: Any) -> dict[str, Key]:
    return {field.name: field.metadata[Key] for field in dataclasses.fields(cls)}


def flag(value: Any, name: str) -> Any:
    check_flag(value, name)
    return value


def location(value: Any, name: str) -> Any:
    """A URL, or a path, which is made absolute."""
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(path, str) or not path or "\0" in path:
        raise RecipeError(f"{name} must be a file's path or URL, not {reprlib.repr(value)}")
    return path if "://" in path else os.path.abspath(os.path.expanduser(path))


def names(value: Any, name: str) -> tuple[str, ...] | None:
    """Of a record's fields. One may stand alone."""
    listed = value if isinstance(value, list | tuple) else [value]
    for item in listed:
        check_text(item, f"a field's name in {name}")
    return tuple(dict.fromkeys(listed)) or None


def choice(*choices: str) -> Parse:
    def parse(value: Any, name: str) -> Any:
        check_choice(value, choices, name)
        return value

    return parse


def number(least: int = 1, most: int = 2**62, note: str = "") -> Parse:
    return lambda value, name: whole_number(value, name + note, least, most)


def option(classes: Iterable[type[Option]]) -> Parse:
    return lambda value, name: parse_option(value, classes, name)


def optional(parse: Parse) -> Parse:
    return lambda value, name: None if value is None else parse(value, name)
