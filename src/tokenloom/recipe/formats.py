"""Formats such as "{title}\\n\\n{body}", which make one text of a record's fields."""

from __future__ import annotations

import re
import string

from .._log import warn
from ..errors import RecipeError
from .checks import check_text

# Not the start of a word, as in LaTeX's \nabla.
_SPELLED_NEWLINE = re.compile(r"\\n(?![a-z])")


def check_format(text: str, setting: str) -> None:
    """In YAML, a format with no quotes is a mapping, and one in single quotes has no escapes."""
    if isinstance(text, dict):
        raise RecipeError(
            f'{setting} must be a string, not {text!r}: in YAML, put quotes around it: "{{title}}"'
        )
    split_format(text, setting)
    if _SPELLED_NEWLINE.search(text) and "\n" not in text:
        warn(
            f"{setting} holds a backslash and an n, which go into every document as they are. For a line "
            "break in YAML, use double quotes"
        )


def split_format(text: str, setting: str) -> tuple[list[str], list[str]]:
    """Its literal texts, and the name of the field between each two."""
    check_text(text, setting)
    advice = "name fields as in '{instruction} {input}', and write a brace itself twice"
    try:
        parts = list(string.Formatter().parse(text))
    except ValueError as error:
        raise RecipeError(f"{setting} is not a valid format ({error}): {advice}") from None
    literals, names = [""], []
    for literal, name, layout, conversion in parts:
        literals[-1] += literal
        if name == "" or layout or conversion:
            raise RecipeError(f"{setting} may hold only a field's name between braces: {advice}")
        if name is not None:
            names.append(name)
            literals.append("")
    if not names:
        raise RecipeError(f"{setting} is {text!r}, which puts in no field: {advice}")
    return literals, names
