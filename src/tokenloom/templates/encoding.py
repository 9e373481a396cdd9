"""What the loader needs to know of a template."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from .. import _core
from ..errors import RecipeError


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
    # Further fields that it reads, each with whether it matters in a record.
    doubtful_fields: Mapping[str, Callable[[dict[str, Any]], bool]] = field(default_factory=dict)
    # For a conversation's record, where its messages are among its tokens: see ChatEncoder::trace.
    trace: Callable[[bytes], str] | None = None
    # The record's fields that go to the batch as they are.
    keep: tuple[str, ...] = ()


def field_names(given: str | None, *usual: str) -> list[str]:
    return [given] if given else list(usual)


def main_field(of_source: str | None, of_template: str | None) -> str | None:
    if of_source and of_template and of_source != of_template:
        raise RecipeError(
            f"a source's field is {of_source!r} but its template's is {of_template!r}: give one"
        )
    return of_source or of_template
