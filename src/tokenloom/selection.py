"""A source's `where` and `text`: the columns that they read, and their place before its template."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable

from . import _core
from ._log import printable
from .catalog import Fields, Listing
from .errors import RecipeError
from .recipe.source import Source
from .recipe.templates import Template, Text
from .templates import NamedField
from .templates.fields import format_of, formatted_fields

# Opens the source's records, with these fields.
OpenRecords = Callable[[Fields], _core.RecordInput]


class Selection:
    """Raises RecipeError if the source cannot have its `where` or `text`."""

    def __init__(self, source: Source, name: str, listing: Listing, template: Template) -> None:
        self._where, self._text, self._listing = source.where, source.text, listing
        for key, value in (("where", source.where), ("text", source.text)):
            if value and re.search("[\ud800-\udfff]", value):
                raise RecipeError(f"source {name!r}: `{key}` is not valid UTF-8")
            if value and listing.kind != "records":
                raise RecipeError(
                    printable(
                        f"source {name!r} is already tokenized and has no fields, so it takes no `{key}`. "
                        f"Apply that to its records: tokenloom tokenize FILES --{key} "
                        f"{shlex.quote(value)} --tokenizer T --out DIR"
                    )
                )
        if source.text and not isinstance(template, Text):
            raise RecipeError(
                f"source {name!r}: `text` makes one plain text, which template {template.kind!r} does not "
                "read. For a prompt and a reply, give template chat or completion the formats `prompt` and "
                "`completion`"
            )
        if source.text and (source.field or getattr(template, "field", None)):
            raise RecipeError(f"source {name!r}: `text` takes the place of `field`: give one of them")
        self._formatted = list(dict.fromkeys(field for [field] in formatted_fields(source.text)))
        try:
            self._tested = _core.Condition(source.where).fields if source.where else []
        except RecipeError as error:
            raise RecipeError(f"source {name!r}: {error}") from None

    @property
    def named_fields(self) -> list[NamedField]:
        return [NamedField(field, "`where`", True) for field in self._tested] + [
            NamedField(field, "the format `text`", True) for field in self._formatted
        ]

    def open(
        self, open_records: OpenRecords, fields: list[list[str]] | None, encoder: _core.RecordEncoder
    ) -> tuple[_core.RecordInput, _core.RecordEncoder]:
        """`fields` are those that `encoder` reads, with its text's first. None is for whole records."""
        if not self._where and not self._text:
            return open_records(fields), encoder
        options = _core.SelectorOptions()
        options.where = _core.Condition(self._where) if self._where else None
        options.format = format_of(self._text)
        formats = {file.format for file in self._listing.files}
        options.reads_cells = bool(formats & {"csv", "tsv"})
        if fields is None:
            options.rewrites_records = bool(self._text)
            return open_records(None), _core.select_records(encoder, options)

        options.gives_text = len(fields) == 1
        if self._text:
            fields = [[field] for field in self._formatted] + fields[1:]
        elif options.gives_text:
            options.text_field = fields[0]
        further = [[field] for field in self._tested if not any(names[:1] == [field] for names in fields)]
        if further and len(fields) == 1 and formats and formats <= {"parquet", "arrow"}:
            options.fields_beside = [field for [field] in further]
            records = _core.join_columns(open_records(fields), open_records(further))
        else:
            records = open_records(fields + further)
        return records, _core.select_records(encoder, options)
