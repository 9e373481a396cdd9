"""Marks that pass through a chat template, to be found in what it renders.

A code is a run of digits, which no filter escapes, trims or changes the case of. It stands for one character
that a user typed, or for the edge of a generation block.
"""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Callable, Container, Iterable
from typing import Any

# No end of it is also its start, so the digits around a code cannot shift where it is found.
_LEAD = "90817263544536271"
_CODE = re.compile(_LEAD.encode() + rb"(\d{7})")
_FIRST_EDGE = 0x110000

GENERATION_BEGIN = f"{_LEAD}{_FIRST_EDGE}"
GENERATION_END = f"{_LEAD}{_FIRST_EDGE + 1}"


def any_of(spellings: Iterable[str]) -> str:
    """A pattern that prefers the longest."""
    return "|".join(map(re.escape, sorted(spellings, key=lambda text: (-len(text), text)))) or "(?!)"


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): _map_strings(item, change) for key, item in value.items()}
    return [_map_strings(item, change) for item in value] if isinstance(value, list) else value


class Disguise:
    """Hides markers that users typed, by putting a code in place of each one's first character."""

    def __init__(self, markers: Iterable[str]) -> None:
        self._pattern = re.compile(any_of({*markers, _LEAD}))

    def find(self, value: Any) -> list[str]:
        """Those in a JSON value, in the order in which `apply` numbers them."""
        if isinstance(value, str):
            return [found[0] for found in self._matches(value)]
        if isinstance(value, dict):
            value = [part for pair in value.items() for part in pair]
        return [marker for item in value for marker in self.find(item)] if isinstance(value, list) else []

    def apply(self, value: Any, chosen: Container[int]) -> Any:
        """Hides those whose numbers are chosen, and always what could be taken for a code."""
        numbers = itertools.count()

        def hide(text: str) -> str:
            parts, done = [], 0
            for found in self._matches(text):
                if next(numbers) in chosen or found[0] == _LEAD:
                    parts += [text[done : found.start()], code_for(found[0][0])]
                    done = found.start() + 1
            return "".join(parts) + text[done:]

        return _map_strings(value, hide)

    def _matches(self, text: str) -> list[re.Match[str]]:
        """They may overlap."""
        matches: list[re.Match[str]] = []
        while found := self._pattern.search(text, matches[-1].start() + 1 if matches else 0):
            matches.append(found)
        return matches


def code_for(character: str) -> str:
    return f"{_LEAD}{ord(character):07d}"


class Decoded:
    """Rendered UTF-8 without its codes."""

    def __init__(self, coded: bytes) -> None:
        self.typed: list[list[int]] = []  # Where the characters that were hidden lie.
        self._code_ends = [0]
        self._removed = [0]
        self.text = _CODE.sub(self._restore, coded)

    def _restore(self, found: re.Match[bytes]) -> bytes:
        number = int(found[1])
        character = chr(number).encode(errors="replace") if number < _FIRST_EDGE else b""
        at = found.start() - self._removed[-1]
        if character:
            self.typed.append([at, at + len(character)])
        self._code_ends.append(found.end())
        self._removed.append(self._removed[-1] + len(found[0]) - len(character))
        return character

    def locate(self, offset: int) -> int:
        """Where an offset in the coded text lies in `text`."""
        passed = bisect.bisect_right(self._code_ends, offset) - 1
        return offset - self._removed[passed]
