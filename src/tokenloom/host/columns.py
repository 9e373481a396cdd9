"""Picks the wanted columns out of Arrow batches and hands them to the engine."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from typing import Any

import pyarrow as pa

from .. import _core
from ..catalog import Fields
from ..errors import DataError, TokenloomError

ANSWER_BYTES = 8 << 20
ANSWER_ROWS = 1 << 16
_MAX_PLACEHOLDERS = 32
# What a damaged file can raise. The last two come from its names and numbers of columns.
READ_ERRORS = (pa.ArrowException, OSError, UnicodeDecodeError, IndexError)


def _path_to(name: str, schema: Any) -> list[str] | None:
    if name in schema.names:
        return [name]
    members = list(schema)
    for key in name.split("."):
        member = next((member for member in members if member.name == key), None)
        if member is None:
            return None
        members = list(member.type) if pa.types.is_struct(member.type) else []
    return name.split(".")


def _plain_type(type_: Any) -> Any:
    """The same, with times and decimals as strings."""
    kinds = pa.types
    if kinds.is_temporal(type_) or kinds.is_decimal(type_):
        return pa.large_string()
    if kinds.is_float16(type_):
        return pa.float32()
    if kinds.is_dictionary(type_):
        plain = _plain_type(type_.value_type)
        return type_ if plain == type_.value_type else plain
    members = [type_.field(index) for index in range(type_.num_fields)]
    plain = [member.with_type(_plain_type(member.type)) for member in members]
    if all(new.type == old.type for new, old in zip(plain, members, strict=True)):
        return type_
    if kinds.is_map(type_):
        return pa.map_(*plain[0].type)
    return pa.struct(plain) if kinds.is_struct(type_) else pa.large_list(plain[0])


class Selection:
    """The columns of one schema that hold the wanted fields."""

    def __init__(self, schema: Any, fields: Fields) -> None:
        self.paths: dict[str, list[str]] = {}
        absent = False
        for names in fields if fields is not None else [[name] for name in schema.names]:
            found = ((name, path) for name in names if (path := _path_to(name, schema)))
            if first := next(found, None):
                self.paths[first[0]] = first[1]
            absent |= first is None
        self.as_text = fields is not None and len(fields) == 1 and not absent
        # Unread columns stand in as nulls, so that the error for an absent field can list them.
        others = [
            name
            for field in schema
            for name in (
                [f"{field.name}.{member.name}" for member in field.type]
                if pa.types.is_struct(field.type)
                else [field.name]
            )
            if name not in self.paths and field.name not in self.paths
        ]
        self._placeholders = others[:_MAX_PLACEHOLDERS] if absent else []

    @property
    def top_names(self) -> list[str]:
        return list(dict.fromkeys(path[0] for path in self.paths.values()))

    def apply(self, batch: Any) -> Any:
        """Nested fields come out as columns with dotted names."""
        names = batch.schema.names
        arrays = []
        for path in self.paths.values():
            # Of a name given twice, the last wins, as in JSON.
            array = batch.column(len(names) - 1 - names[::-1].index(path[0]))
            for key in path[1:]:
                array = array.flatten()[[member.name for member in array.type].index(key)]
            plain = _plain_type(array.type)
            arrays.append(array if plain == array.type else array.cast(plain))
        if self._placeholders:
            arrays += [pa.nulls(batch.num_rows)] * len(self._placeholders)
        if not arrays:
            return batch.select([])
        return pa.RecordBatch.from_arrays(arrays, names=[*self.paths, *self._placeholders])


def in_portions(batches: Iterable[Any], skip: int = 0) -> Generator[tuple[Any, int], None, None]:
    """Drops the first `skip` rows and cuts large batches. Yields each portion with its rough size."""
    for batch in batches:
        rows = batch.num_rows
        if skip < rows:
            row_bytes = batch.get_total_buffer_size() // rows + 1
            step = min(ANSWER_BYTES // row_bytes + 1, ANSWER_ROWS)
            for start in range(skip, rows, step):
                yield batch.slice(start, step), row_bytes * min(step, rows - start)
        skip = max(0, skip - rows)


class TableRows:
    """Serves one split of a table."""

    def __init__(
        self,
        label: str,
        selection: Selection,
        portions: Generator[tuple[Any, int], None, None],
        first_row: int,
        skipped: int,
        max_record_bytes: int,
        on_close: Callable[[], None] = lambda: None,
    ) -> None:
        self._label = label
        self._selection = selection
        self._portions = portions
        self._first_row = first_row
        self._next_row = first_row + skipped
        self._max_record_bytes = max_record_bytes
        self._on_close = on_close
        self._failure: str | None = None

    def serve(self, channel: _core.SourceChannel, call: _core.SourceCall) -> None:
        exported, is_last = self._gather() if self._failure is None else ([], False)
        if self._failure is not None and not exported:
            raise DataError(f"{self._label}:{self._next_row + 1}: {self._failure}")
        try:
            channel.answer_batches(
                call, exported, self._selection.as_text, self._max_record_bytes, self._first_row, is_last
            )
        except DataError as error:
            raise DataError(f"{self._label}: {error}") from None

    def _gather(self) -> tuple[list[Any], bool]:
        exported = []
        size, start = 0, self._next_row
        try:
            for batch, batch_bytes in self._portions:
                exported.append(self._selection.apply(batch).__arrow_c_array__())
                size += batch_bytes
                self._next_row += batch.num_rows
                if size >= ANSWER_BYTES // 2 or self._next_row - start >= ANSWER_ROWS:
                    return exported, False
        except TokenloomError as error:
            self._failure = str(error)
        except READ_ERRORS as error:
            self._failure = f"the rows from here on cannot be read ({str(error).strip()})"
        return exported, self._failure is None

    def close(self) -> None:
        self._portions.close()
        self._on_close()
