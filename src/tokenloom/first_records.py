"""Looks at a source's first records: for the fields that a recipe names, and the columns worth reading."""

from __future__ import annotations

import contextlib
import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

from . import _core
from ._log import printable, warn
from .catalog import Fields, Listing
from .catalog.memory import MemoryItems
from .errors import DataError, RecipeError
from .host import Host
from .recipe.templates import Preference
from .templates import Encoding, NamedField

_FIRST_RECORDS = 1000
_FEW_RECORDS = 100
_MOST_LISTED = 24
_PROMPT_LIKE = ("question", "instruction", "input", "query", "context")


def check_named_fields(
    source_name: str, listing: Listing, named: Sequence[NamedField], reads_whole: bool = False
) -> None:
    """A CSV column that is asked for may differ in case. With `reads_whole` none is asked for."""
    if not named or not can_look_into(listing):
        return
    if not reads_whole and _has_columns(listing, [field.name for field in named]):
        return
    unseen = list(named)
    present: dict[str, None] = {}
    with _first_records(listing, None) as records:
        for record in records:
            present |= dict.fromkeys(record)
            if not (unseen := [field for field in unseen if not _values(record, field.name)]):
                return
    for field in unseen if present else ():
        message = (
            f"source {source_name!r}: {field.setting} names the field {field.name!r}, which none of its "
            f"first records has. Their fields are {', '.join(map(repr, list(present)[:_MOST_LISTED]))}"
        )
        if field.is_required:
            raise RecipeError(printable(message))
        warn(message)


def has_field(listing: Listing, name: str) -> bool:
    """For a field that nearly every record would have, if any."""
    if not can_look_into(listing):
        return False
    with _first_records(listing, None) as records:
        return any(name in record for record in itertools.islice(records, _FEW_RECORDS))


def check_implicit_prompt(source_name: str, listing: Listing, template: Preference) -> None:
    """Pairs with no `prompt` are taken for whole texts, so a prompt under another name would be lost."""
    if not template.is_paired or template.prompt or template.prompt_field or not can_look_into(listing):
        return
    with _first_records(listing, None) as records:
        record = next(filter(None, records), {})
    if "prompt" in record:
        return
    chosen = json.dumps(_values(record, template.chosen_field or "chosen"))
    for name in _PROMPT_LIKE:
        if isinstance(text := record.get(name), str) and json.dumps(text.strip())[1:-1] not in chosen:
            warn(
                f"source {source_name!r} has no field 'prompt', and its answers do not repeat its field "
                f"{name!r}, which is not read. If that is the prompt, set `prompt_field: {name}`"
            )


def first_values(listing: Listing, name: str) -> list[Any]:
    """Of the first records that have this field."""
    if not can_look_into(listing):
        return []
    with _first_records(listing, None) as records:
        return [value for record in records for value in _values(record, name)]


def fields_to_read(listing: Listing, encoding: Encoding) -> list[list[str]]:
    """A table's record is made of the columns that are read, and the order of rows depends on its size.

    So a column that the first release did not read is read only where it matters.
    """
    names = list(encoding.doubtful_fields)
    is_table = listing.memory is not None or any(file.format != "json" for file in listing.files)
    if names and is_table and can_look_into(listing):
        with _first_records(listing, encoding.fields + [[name] for name in names]) as records:
            first = list(records)
        names = [name for name, matters in encoding.doubtful_fields.items() if any(map(matters, first))]
    return encoding.fields + [[name] for name in names]


def _has_columns(listing: Listing, names: list[str]) -> bool:
    """Reads no other column of a table. A lone column of strings comes as plain text."""
    if not listing.files or any(
        file.format not in ("parquet", "arrow", "csv", "tsv") for file in listing.files
    ):
        return False
    with _first_records(listing, [[name] for name in dict.fromkeys(names)], names[0]) as records:
        first = next(filter(None, records), {})
    return all(_values(first, name) for name in names)


def can_look_into(listing: Listing) -> bool:
    """Looking into an iterable that is no sequence might use it up."""
    return not isinstance(listing.memory, MemoryItems) or isinstance(listing.memory.items, Sequence)


@contextlib.contextmanager
def _first_records(
    listing: Listing, fields: Fields, of_text: str = "text"
) -> Iterator[Iterator[dict[str, Any]]]:
    with contextlib.closing(Host(1)) as host:
        yield itertools.islice(_records(host.open(listing, fields), of_text), _FIRST_RECORDS)


def _records(records: _core.RecordInput, of_text: str) -> Iterator[dict[str, Any]]:
    """What cannot be read is passed over: the run itself reports it, with its place."""
    with contextlib.suppress(DataError):
        for split in range(records.split_count):
            for block in iter(records.open(split, buffer_bytes=256 << 10).read, []):
                for kind, content, _, _ in block:
                    with contextlib.suppress(ValueError, RecursionError):
                        record = json.loads(content) if kind == _core.RecordKind.json else {of_text: None}
                        yield record if isinstance(record, dict) and kind != _core.RecordKind.bad else {}


def _values(record: Any, name: str) -> list[Any]:
    """The field's value, or nothing. Dots reach into nested objects."""
    if not isinstance(record, dict):
        return []
    first, dot, rest = name.partition(".")
    return [record[name]] if name in record else _values(record.get(first), rest) if dot else []
