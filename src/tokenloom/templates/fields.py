"""Formats of a record's fields, and the fields that a template would pass over."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .. import _core
from ..recipe.formats import split_format
from ..recipe.templates import Preference, Template, Text

Record = dict[str, Any]

# Where one is false, KTO's formats mean a reply that is not to be imitated.
LABEL_FIELDS = ["label", "kto_tag"]
# A record may lack these. Where it lacks any other that is named, it is a bad record.
_SPARSE_FIELDS = (
    "input_field",
    "system_field",
    "tools_field",
    "labels_field",
    "attention_mask_field",
    "loss_mask_field",
)
_PREFERENCE_FIELDS = (
    "prompt_field",
    "chosen_field",
    "rejected_field",
    "margin_field",
    "completion_field",
    "label_field",
)


class NamedField(NamedTuple):
    name: str
    setting: str  # The one that names it.
    is_required: bool  # That no record has it is an error, and not only a warning.


def named_fields(template: Template) -> list[NamedField]:
    """Those whose absence no record would show."""
    is_required = isinstance(template, Preference | Text)
    keys = (*_SPARSE_FIELDS, *_PREFERENCE_FIELDS, "pair_field") if is_required else _SPARSE_FIELDS
    sparse = [NamedField(name, key, is_required) for key in keys if (name := getattr(template, key, None))]
    return sparse + [
        NamedField(name, f"the format `{key}`", True)
        for key in ("prompt", "completion")
        for [name] in formatted_fields(getattr(template, key, None))
    ]


def format_of(text: str | None) -> _core.FieldFormat:
    return _core.FieldFormat(*split_format(text, "a format")) if text else _core.FieldFormat()


def formatted_fields(*formats: str | None) -> list[list[str]]:
    return [[name] for text in formats if text for name in split_format(text, "a format")[1]]


def ignored_fields(names: Iterable[str], read: list[list[str]], fix: str) -> dict[str, str]:
    """A warning for each of `names` that is not among the fields that are read."""
    return {
        name: f"a record's field {name!r} is not empty, but the template does not read it: {fix}"
        for name in names
        if not any(name in alternatives for alternatives in read)
    }


def doubtful_fields(
    ignored: Iterable[str], applies: Callable[[Record], bool] = bool
) -> dict[str, Callable[[Record], bool]]:
    """For an Encoding: the label, and the ignored fields of the records for which `applies` holds."""

    def matters(name: str) -> Callable[[Record], bool]:
        if name in LABEL_FIELDS:
            return lambda record: isinstance(record.get(name), bool)
        return lambda record: bool(record.get(name)) and applies(record)

    return {name: matters(name) for name in (*LABEL_FIELDS, *ignored)}
