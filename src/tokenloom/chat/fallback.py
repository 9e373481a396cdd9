"""Has Jinja2 do a filter, test or method that the engine lacks, and works out where its text came from.

The engine still runs the rest of the template. cpp/chat/jinja/fallback.cpp describes the requests.
"""

from __future__ import annotations

import datetime
import itertools
import json
import os
import re
from collections.abc import Iterator
from typing import Any

import jinja2
from markupsafe import Markup

from .environment import environment

_MOST_BYTES = 2**27
_NEVER_GROW = {
    "truncate",
    "find",
    "rfind",
    "index",
    "rindex",
    "count",
    "startswith",
    "endswith",
    "int",
    "float",
}
_FORMATS = {"format", "format_map", "%"}
_NOT_SPACE = re.compile(r"\S")

Spelled = Any  # A value, as requests and answers spell it.


class _Traced(str):
    """A text of the request, known again if it comes back unchanged."""

    __slots__ = ("spelled",)
    spelled: Spelled


def answer(request: str, date: str) -> str:
    family, name, *operands = json.loads(request)
    try:
        _check_size(name, operands, len(request))
        origins = sorted(set(_origins(operands)))
        texts: list[Spelled] = []
        result = _spell(_apply(family, name, [_read(operand) for operand in operands], date), texts)
        subject = operands[0]
        if _is_text(subject) and len(subject) == 2 and origins == [subject[1][0]]:
            for text in texts:
                text[1][0] = origins[0]
        elif texts and origins:
            _check_product(len(origins), len(request))
            _trace(
                texts, {origin: _texts_without(origin, family, name, operands, date) for origin in origins}
            )
        return json.dumps([result])
    except Exception as error:  # An operation can fail in any way.
        return json.dumps(
            str(error) if isinstance(error, jinja2.TemplateError) else f"{type(error).__name__}: {error}"
        )


def _apply(family: str, name: str, operands: list[Any], date: str) -> Any:
    subject, positional, named = operands
    if family == "filter":
        return environment().call_filter(
            name, subject, positional, named, environment().from_string("").new_context()
        )
    if family == "test":
        return environment().call_test(name, subject, positional, named)
    if family == "function":
        return datetime.datetime.fromisoformat(date).strftime(*positional, **named)
    if name == "%":
        return subject % positional[0]
    return environment().getattr(subject, name)(*positional, **named)


def _check_size(name: str, operands: list[Spelled], size: int) -> None:
    """Jinja2 cannot be stopped, so the result is bounded first: no input grows by more than a width."""
    if name in _NEVER_GROW:
        return
    subject, positional, named = map(_read, operands)
    arguments = [*positional, *named.values()]
    if name in _FORMATS:
        widths = [
            int(digits[:20])
            for digits in re.findall(
                r"\d+", " ".join(re.findall(r"%[^a-zA-Z]*|\)[^a-zA-Z]*|:[^}]*", str(subject)))
            )
        ]
        if re.search(r"\*|:[^}]*\{", str(subject)):  # An argument gives a width.
            widths += [int(digits[:20]) for digits in re.findall(r"\d+", str(arguments))]
        _check_product(max([size, *widths]), str(subject).count("%") + str(subject).count("{"))
    else:
        numbers = [abs(one) if isinstance(one, int | float) else len(str(one)) for one in arguments]
        _check_product(size, max(numbers, default=1) if name != "round" else max(numbers, default=1) ** 2)


def _check_product(first: float, second: float) -> None:
    if first * second > _MOST_BYTES:
        raise jinja2.TemplateError(f"an operation may pass the limit of {_MOST_BYTES} bytes")


def _is_text(spelled: Spelled) -> bool:
    return isinstance(spelled, list) and spelled[:1] in (["str"], ["markup"])


def _origins(spelled: Spelled) -> Iterator[int]:
    """Those in a record."""
    if _is_text(spelled):
        yield from (origin for origin, _ in spelled[1:] if origin)
    elif isinstance(spelled, list):
        for part in spelled:
            yield from _origins(part)


def _read(spelled: Spelled, changed: int | None = None) -> Any:
    """The characters of the origin `changed` are replaced, but for white space."""
    if not isinstance(spelled, list):
        return spelled
    kind, *parts = spelled
    if _is_text(spelled):
        text = "".join(
            _NOT_SPACE.sub("\ue000", part) if origin == changed else part for origin, part in parts
        )
        if kind == "markup":
            return Markup(text)
        traced = _Traced(text)
        traced.spelled = spelled
        return traced
    if kind == "dict":
        return {_read(key): _read(value, changed) for key, value in parts}
    items = [_read(part, changed) for part in parts]
    return environment().undefined() if kind == "Undefined" else tuple(items) if kind == "tuple" else items


def _spell(value: Any, new_texts: list[Spelled]) -> Spelled:
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, _Traced) and hasattr(value, "spelled"):
        return value.spelled
    if isinstance(value, str):
        new_texts.append(["markup" if isinstance(value, Markup) else "str", [0, str(value)]])
        return new_texts[-1]
    if isinstance(value, jinja2.Undefined):
        return ["Undefined"]
    if isinstance(value, dict):
        return ["dict", *([_spell(key, new_texts), _spell(item, new_texts)] for key, item in value.items())]
    if not isinstance(value, list | tuple | Iterator):
        raise jinja2.TemplateError(f"a chat template cannot use a value of type {type(value).__name__}")
    kind = "list" if isinstance(value, list) else "tuple" if isinstance(value, tuple) else "generator"
    return [kind, *(_spell(item, new_texts) for item in value)]


def _texts_without(origin: int, family: str, name: str, operands: list[Spelled], date: str) -> list[str]:
    """The new texts of the result, had that origin's characters been others."""
    texts: list[Spelled] = []
    try:
        _spell(_apply(family, name, [_read(operand, origin) for operand in operands], date), texts)
    except Exception:  # Then all of the result depends on them.
        return []
    return [text[1][1] for text in texts]


def _trace(texts: list[Spelled], others: dict[int, list[str]]) -> None:
    """A character comes from the origin whose change changes it."""
    for number, spelled in enumerate(texts):
        text = spelled[1][1]
        changes = [
            (begin, end, origin)
            for origin, other in others.items()
            for begin, end in _differences(text, other[number] if len(other) == len(texts) else "")
        ]
        origins = [0] * len(text)
        for begin, end, origin in sorted(changes, key=lambda change: change[0] - change[1]):
            origins[begin:end] = [origin] * (end - begin)
        stretches = itertools.groupby(zip(origins, text, strict=True), lambda pair: pair[0])
        spelled[1:] = [[origin, "".join(character for _, character in pairs)] for origin, pairs in stretches]


def shared_start(first: str, second: str) -> str:
    return os.path.commonprefix([first, second])  # noqa: RUF071


def _differences(text: str, other: str) -> list[tuple[int, int]]:
    if len(text) == len(other):
        marks = "".join(
            "x" if a != b else " " if a.isspace() else "=" for a, b in zip(text, other, strict=True)
        )
        return [found.span() for found in re.finditer("x(?:[x ]*x)?", marks)]
    begin = len(shared_start(text, other))
    return [(begin, len(text) - len(shared_start(text[begin:][::-1], other[begin:][::-1])))]
