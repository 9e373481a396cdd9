"""Serves the items of a user's iterable."""

from __future__ import annotations

import time
from collections.abc import Iterator

from .. import _core
from ..catalog import Fields
from ..catalog.local import names_data_file
from ..catalog.memory import MemoryItems, as_record, names_files_message
from ..errors import DataError

_ANSWER_BYTES = 1 << 20
_ANSWER_SECONDS = 0.05


def _used_up(label: str) -> DataError:
    return DataError(
        f"{label} can be read only once, but another pass or a resume needs it from its start. "
        "Give a list, or an object whose __iter__ starts afresh"
    )


class Items:
    """One pass over an iterable."""

    def __init__(
        self, source: MemoryItems, label: str, skip: int, fields: Fields, max_record_bytes: int
    ) -> None:
        if source.started and isinstance(source.items, Iterator):
            raise _used_up(label)
        source.started = True
        self._source = source
        self._label = label
        self._items = iter(source.items)
        self._skip = skip
        self._drawn = 0
        self._fields = fields
        self._max_record_bytes = max_record_bytes
        self._failure: DataError | None = None

    def serve(self, channel: _core.SourceChannel, call: _core.SourceCall) -> None:
        records: list[tuple[_core.RecordKind, bytes]] = []
        is_last = False
        try:
            is_last = self._failure is None and self._draw(records)
        except Exception as error:  # The user's own code.
            place = f"{self._label}:{self._drawn + 1}"
            self._failure = DataError(f"{place}: the iterable raised {type(error).__name__}: {error}")
            self._failure.__cause__ = error
        if self._failure is not None and not records:
            raise self._failure
        if is_last and self._drawn == 0 and self._source.had_items:
            raise _used_up(self._label)
        if is_last and self._drawn < self._skip:
            raise DataError(f"{self._label} ends before the saved position, so it has changed")
        self._source.had_items |= self._drawn > 0
        channel.answer_records(call, records, self._max_record_bytes, is_last)

    def _draw(self, records: list[tuple[_core.RecordKind, bytes]]) -> bool:
        """Returns whether the iterable has ended. A slow one is answered for in good time."""
        deadline = time.monotonic() + _ANSWER_SECONDS
        size = 0
        for item in self._items:
            if self._drawn == 0 and names_data_file(item):
                self._failure = DataError(names_files_message(self._label, item))
                return False
            if self._drawn >= self._skip:
                records.append(as_record(item, self._fields))
                size += len(records[-1][1]) + 64
            self._drawn += 1
            if size >= _ANSWER_BYTES or time.monotonic() > deadline:
                return False
        return True

    def close(self) -> None:
        self._items = iter(())
