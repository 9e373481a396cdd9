"""Serves the rows of an Arrow table or a datasets.Dataset."""

from __future__ import annotations

from typing import Any

from .. import _core
from ..catalog import Fields
from ..catalog.memory import MemoryTable
from .columns import ANSWER_BYTES, Selection, TableRows


def open_memory_table(
    data: MemoryTable, label: str, call: _core.SourceCall, fields: Fields, max_record_bytes: int
) -> TableRows:
    begin, end, skip = call.begin, call.end, call.skip
    selection = Selection(data.table[:0].schema, fields)
    row_bytes = data.size // max(data.rows, 1) + 1
    step = ANSWER_BYTES // row_bytes + 1
    portions = (
        (batch, row_bytes * batch.num_rows)
        for start in range(begin + skip, end, step)
        for batch in _batches(data.table[start : min(start + step, end)], selection.top_names)
    )
    return TableRows(label, selection, portions, begin, skip, max_record_bytes)


def _batches(table: Any, columns: list[str]) -> Any:
    # A slice of a shuffled dataset has a chunk for each row.
    if columns and table.column(0).num_chunks > 8:
        table = table.select(columns).combine_chunks()
    return table.to_batches()
