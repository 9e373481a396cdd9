"""Gives each template its encoder in the engine."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .. import _core
from ..errors import RecipeError
from ..recipe.templates import Template

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer

TEXT_FIELDS = ["text", "content"]


@dataclass(frozen=True)
class Encoding:
    """A template, checked against a tokenizer."""

    # The record's fields that it reads, each as its alternative names.
    fields: list[list[str]]
    # What the engine puts around each document's ids.
    bos: int | None
    eos: int | None
    # Makes the encoder for one run, and leaves on the stack whatever must be closed after it.
    open: Callable[[_core.Tokenizer, _core.Holdout, ExitStack], _core.RecordEncoder]
    runs_python: bool = False
    # What else decides its documents, for a state to compare.
    fingerprint: str | None = None


def plan_encoding(template: Template, field: str | None, tokenizer: Tokenizer, crop_chars: int) -> Encoding:
    if field and template.field and field != template.field:
        raise RecipeError(f"a source's field is {field!r} but its template's is {template.field!r}: give one")
    names = [name] if (name := field or template.field) else TEXT_FIELDS
    match_special = tokenizer._special_text == "match"
    return Encoding(
        [names],
        tokenizer.bos_id,
        tokenizer._require_eos(),
        lambda core, holdout, _: _core.text_encoder(core, names, match_special, holdout, crop_chars),
    )
