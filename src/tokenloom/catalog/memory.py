"""Sources that are Python objects: Arrow tables, datasets and iterables."""

from __future__ import annotations

import io
import itertools
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .. import _core
from ..errors import DataError, RecipeError
from .layout import choose
from .listing import Fields, Listing, MemoryData, Split
from .local import names_data_file
from .names import format_of

# The cut is part of the order of rows, so it can never change.
_SPLIT_ROWS = 8192
_SAMPLE_ROWS = 16
_Kind = _core.RecordKind


def list_memory(data: Any, split: str | None) -> Listing:
    kinds = {f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(data).__mro__}
    if kinds & {"datasets.DatasetDict", "datasets.IterableDatasetDict"}:
        return list_memory(
            data[choose("split", split, list(map(str, data)), "train", "the DatasetDict")], None
        )
    label = f"<{type(data).__name__}>"
    if split:
        choose(
            "split",
            split,
            [str(data.split or "train") if "datasets.Dataset" in kinds else "train"],
            "train",
            label,
        )
    memory: MemoryData
    # A dataset's own transform shows only in its rows.
    if "datasets.Dataset" in kinds and data.format["type"] != "custom":
        memory = MemoryTable(data.with_format("arrow"))
    elif (
        any(hasattr(data, method) for method in ("__arrow_c_stream__", "__arrow_c_array__"))
        or "pandas.DataFrame" in kinds
    ):
        try:
            table = _as_table(data, label)
        except DataError:
            if "pandas.DataFrame" not in kinds:
                raise
            # Arrow refuses a column of mixed types, even one that is never read.
            return list_memory(data.to_dict("records"), None)
        if table.column_names == ["text"] and len(table) and names_data_file(first := table[0][0].as_py()):
            raise DataError(names_files_message(label, first))
        memory = MemoryTable(table)
    elif isinstance(data, io.IOBase) and format_of(str(getattr(data, "name", ""))) not in (None, "text"):
        raise RecipeError("an open file would give its raw lines as texts; give its path")
    elif isinstance(data, Mapping | bytes | bytearray) or not (
        isinstance(data, Iterable) or hasattr(data, "__getitem__")
    ):
        raise RecipeError(
            f"a {type(data).__name__} cannot be a source; give a path, a list of paths, a datasets.Dataset, "
            "an Arrow table, or an iterable of strings or dicts"
        )
    elif isinstance(data, set | frozenset):
        raise RecipeError("a set has another order in every process, so it cannot be a source; use sorted()")
    else:
        memory = MemoryItems(data)
    return Listing(label, "", memory=memory, splits=memory.splits())


def names_files_message(label: str, item: object) -> str:
    return (
        f"{label} gives the names of files, such as {item}, and not their texts; "
        "to read the files, give a list, as from sorted()"
    )


def _as_table(data: Any, label: str) -> Any:
    import pyarrow as pa

    try:
        if hasattr(data, "iloc") and hasattr(data, "columns"):
            return pa.Table.from_pandas(data, preserve_index=False, nthreads=1)
        if hasattr(data, "columns") or hasattr(data, "schema"):
            return pa.table(data)
        column = pa.chunked_array(data if hasattr(data, "__arrow_c_stream__") else [pa.array(data)])
        return (
            pa.Table.from_struct_array(column)
            if pa.types.is_struct(column.type)
            else pa.table({"text": column})
        )
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise DataError(f"{label} cannot be turned into an Arrow table: {error}") from None


def _sample_rows(count: int) -> list[int]:
    return sorted({(count - 1) * step // (_SAMPLE_ROWS - 1) for step in range(_SAMPLE_ROWS)}) if count else []


def _plain(value: Any) -> Any:
    """For values that JSON lacks."""
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="surrogateescape")
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    # The default spelling holds an address, which differs from run to run.
    return re.sub(r" at 0x[0-9a-f]+>", ">", str(value))


def _to_json(value: Any) -> bytes:
    return json.dumps(value, default=_plain, skipkeys=True).encode()


class MemoryTable:
    """An Arrow table, or a datasets.Dataset whose slices are such tables."""

    def __init__(self, table: Any) -> None:
        self.table = table
        self.rows = len(table)
        stored = getattr(table, "data", table)  # A dataset may be a selection of its table's rows.
        try:
            stored_bytes = stored.nbytes
        except TypeError:  # Older versions of pyarrow cannot measure string views.
            stored_bytes = stored.get_total_buffer_size()
        self.size: int = stored_bytes * self.rows // max(len(stored), 1)

    def splits(self) -> tuple[Split, ...]:
        rows = max(self.rows, 1)
        bounds = [*range(0, rows, _SPLIT_ROWS), self.rows]
        return tuple(
            Split(0, a, b, self.size * b // rows - self.size * a // rows)
            for a, b in itertools.pairwise(bounds)
        )

    def describe(self) -> bytes:
        return _to_json(
            [self.rows, *(self.table[row : row + 1].to_pylist() for row in _sample_rows(self.rows))]
        )


class MemoryItems:
    def __init__(self, items: Any) -> None:
        self.items = items
        self.had_items = False
        self.started = False
        # Looking into anything else might use it up, or start a download.
        self._sample = []
        if isinstance(items, Sequence):
            self._sample = [
                b"%d" % len(items),
                *(as_record(items[row], None)[1] for row in _sample_rows(len(items))),
            ]
        sampled = self._sample[1:]
        self.size = sum(map(len, sampled)) * len(items) // len(sampled) if sampled else 0

    def splits(self) -> tuple[Split, ...]:
        return (Split(0, 0, 0, self.size),)

    def describe(self) -> bytes:
        return b"\n".join(self._sample)


def as_record(item: Any, fields: Fields) -> tuple[_core.RecordKind, bytes]:
    if isinstance(item, bytes):
        return _Kind.text, item
    if isinstance(item, str):
        try:
            return _Kind.text, item.encode()
        except UnicodeEncodeError:  # As an escape, a lone surrogate is replaced and counted.
            return _Kind.json, _to_json({fields[0][0] if fields else "text": item})
    if not isinstance(item, Mapping):
        return _Kind.bad, f"the record is a {type(item).__name__}, not a string or a dict".encode()
    if fields is not None:
        if len(fields) == 1 and isinstance(text := item.get(fields[0][0]), str):
            return as_record(text, fields)
        wanted = {key for names in fields for name in names for key in (name, name.partition(".")[0])}
        item = {key: value if key in wanted else None for key, value in item.items()}
    try:
        return _Kind.json, _to_json(item)
    except (ValueError, RecursionError) as error:
        return _Kind.bad, f"the record cannot be turned into JSON: {error}".encode()
