"""Parsers for the values of flags."""

from __future__ import annotations

import json
import math
import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping

from ..errors import RecipeError

MAX_THREADS = 4096


def whole_number(least: int, most: int = (1 << 63) - 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"-?[0-9]{1,20}", text) or not least <= int(text) <= most:
            raise ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return parse


def byte_count(text: str) -> int:
    match = re.fullmatch(r"([1-9][0-9]{0,9})(?:([KMG])(?:i?B)?)?", text, re.IGNORECASE)
    if not match:
        raise ArgumentTypeError(f"{text!r} is not a size such as 500000, 64M or 1G")
    return int(match[1]) << 10 * " KMG".index((match[2] or " ").upper())


def weights(text: str) -> list[float]:
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        values = [math.nan]
    if not all(0 <= value < math.inf for value in values):
        raise ArgumentTypeError(f"{text!r} is not a list of numbers that are 0 or more, such as 0.4,0.3,0.3")
    return values


def json_value(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ArgumentTypeError(f"{text[:60]!r} is not JSON: {error}") from None


def not_empty(text: str) -> str:
    """An unset shell variable gives an empty value, which must not pass for a choice."""
    if not text:
        raise ArgumentTypeError("the value is empty")
    return text


def token(text: str) -> str | int:
    return int(text) if re.fullmatch(r"[0-9]+", text) else text


def check_output_file(flag: str, path: str, inputs: Mapping[str, str]) -> None:
    """Before the work, which may be long. `inputs` has what to call each path that must not be lost."""
    if os.path.isdir(path or ".") or not os.path.isdir(os.path.dirname(path) or "."):
        raise RecipeError(f"{flag} {path}: give the name of a file in a folder that exists")
    for kept, what in inputs.items():
        if os.path.realpath(path) == os.path.realpath(kept):
            raise RecipeError(f"{flag} {path} would overwrite {what}: give another name")
