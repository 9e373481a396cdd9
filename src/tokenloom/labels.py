"""Settles what a text template's labels are: the numbers of classes, their names, or scores."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import re
from collections.abc import Sequence

from . import _core
from ._log import logger, printable
from .errors import RecipeError
from .first_records import can_look_into, first_values
from .host import Host
from .inputs import Input
from .recipe.templates import Text
from .templates import text_fields

_MOST_NAMES = 10_000
_MOST_BYTES_READ = 4 << 30
_MOST_LISTED = 12
_INTEGER = re.compile(r" *[-+]?(0|[1-9][0-9]*) *|true|false")
_FRACTION = re.compile(r" *[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)? *")


def settle_labels(inputs: Sequence[Input]) -> None:
    """Gives every template that leaves them open the same `classes` and `regression`.

    Names are numbered in sorted order, so neither the order of reading nor a holdout moves one.
    """
    unsettled = [
        (one, one.template)
        for one in inputs
        if isinstance(one.template, Text) and one.template.label_field and not one.template.classes
    ]
    spellings = {
        str(value).lower() if isinstance(value, bool) else str(value)
        for one, template in unsettled
        for value in first_values(one.listing, template.label_field or "")
        if isinstance(value, int | float | str) and value == value and value != ""  # NaN is a missing value.
    }
    others = sorted(text for text in spellings if not _INTEGER.fullmatch(text))
    fractions = [text for text in others if _FRACTION.fullmatch(text)]
    names = [text for text in others if not _FRACTION.fullmatch(text)]
    if names and fractions and any(template.regression is None for _, template in unsettled):
        message = (
            f"the labels hold both scores, such as {fractions[0]}, and names, such as {names[0]!r}. Give the "
            "template `regression: true` for scores, where a name is a bad record, or `regression: false`"
        )
        raise RecipeError(printable(message))
    named = [(one, template) for one, template in unsettled if names and not template.regression]
    classes = sorted({name for one, template in named for name in _names_in(one, template)})
    for one, template in unsettled:
        if names and not template.regression:
            one.template = dataclasses.replace(template, classes=classes)
        elif template.regression is None:
            one.template = dataclasses.replace(template, regression=bool(fractions))
    if classes:
        listed = ", ".join(map(repr, classes[:_MOST_LISTED])) + ", ..." * (len(classes) > _MOST_LISTED)
        message = (
            f"the labels are names, numbered from 0 in sorted order: {listed}. Give the template `classes` "
            "if other data, such as a validation set, may lack one of them"
        )
        logger.warning("%s", printable(message))


def _names_in(source: Input, template: Text) -> set[str]:
    field, fix = template.label_field or "", "list them in the template's `classes`"
    if not can_look_into(source.listing) or source.stored_bytes > _MOST_BYTES_READ:
        raise RecipeError(
            f"source {source.name!r} cannot be read through for the names of its classes: {fix}"
        )
    with contextlib.closing(Host(1)) as host:
        fields = [text_fields(source.source.field, template), [field]]
        checker = _core.record_checker([], _core.Holdout(0, False), False)
        records, sieve = source.selection.open(functools.partial(host.open, source.listing), fields, checker)
        names = _core.label_spellings(records, sieve, [field], _MOST_NAMES)
    if len(names) > _MOST_NAMES:
        raise RecipeError(
            f"source {source.name!r} has over {_MOST_NAMES:,} different labels in its field {field!r}. If "
            f"they are the names of classes, {fix}"
        )
    return names
