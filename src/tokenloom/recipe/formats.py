"""Formats such as "{title}\\n\\n{body}", which make one text of a record's fields."""

from __future__ import annotations

import string

from ..errors import RecipeError
from .checks import check_text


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
