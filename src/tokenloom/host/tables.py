"""Parquet and Arrow files, read in bounded memory however large their row groups are."""

from __future__ import annotations

import contextlib
import importlib
import threading
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from .. import _core
from .._hub import LFS_POINTER
from ..catalog import Fields, File
from ..catalog.local import file_size
from ..errors import DataError
from ..transport.ranges import RangeReader
from ..transport.remote_file import RemoteFile
from .columns import ANSWER_ROWS, READ_ERRORS, Selection, TableRows, in_portions

_LOCAL_READ_BYTES = 64 << 10  # Larger pages bypass the buffer, which saves a copy.
_REMOTE_READ_BYTES = 1 << 20
_TAIL_BYTES = 64 << 10
_BATCH_BYTES = 2 << 20
_FIRST_BATCH_ROWS = 256
_FEW_ROWS = 4


def open_table(
    file: File, call: _core.SourceCall, fields: Fields, max_record_bytes: int, stop: threading.Event
) -> TableRows:
    source = _open(file, stop)
    try:
        try:
            selection, batches, first_row, skip = (
                _read_parquet(source, file, call, fields, max_record_bytes)
                if file.format == "parquet"
                else _read_arrow(source, file, call, fields)
            )
        except READ_ERRORS as error:
            raise DataError(_explain(source, file, error)) from None
    except DataError as error:
        source.close()
        raise DataError(f"{file.label}: {error}") from None
    portions = in_portions(batches, skip)
    return TableRows(file.label, selection, portions, first_row, call.skip, max_record_bytes, source.close)


def _open(file: File, stop: threading.Event) -> Any:
    if file.is_remote:
        return RemoteFile(RangeReader(file.path, file.size, file.version, stop))
    if (size := file_size(file.path)) != file.size:
        raise DataError(
            f"{file.label}: the file has changed from {file.size} to {size} bytes since it was listed"
        )
    try:
        return pa.OSFile(file.path.encode(errors="surrogateescape"))
    except OSError as error:
        raise DataError(f"{file.label}: the file cannot be read: {error}") from None


def _explain(source: Any, file: File, error: Exception) -> str:
    source.seek(0)
    head = bytes(source.read(64))
    if head.startswith(LFS_POINTER):
        return "the file is a Git LFS pointer, not the data; run `git lfs pull`"
    if head.startswith((b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"BZh", b"\xfd7zXZ")):
        return f"a {file.format.title()} file cannot be read while it is compressed as a whole; unpack it"
    return f"the file is truncated, corrupt or not {file.format.title()} ({str(error).strip()})"


def _parquet_module() -> Any:
    # The public module imports every file system that pyarrow has, which takes longer than most files do.
    with contextlib.suppress(ImportError):
        if hasattr(module := importlib.import_module("pyarrow._parquet"), "ParquetReader"):
            return module
    return importlib.import_module("pyarrow.parquet")


def _read_tail(source: Any, size: int) -> bytes:
    """The footer, its size and the closing mark; or, of a damaged file, enough for pyarrow to refuse."""
    source.seek(max(size - _TAIL_BYTES, 0))
    tail = bytes(source.read(_TAIL_BYTES))
    wanted = int.from_bytes(tail[-8:-4], "little") + 8
    if not tail.endswith(b"PAR1") or wanted > size:
        return tail
    if wanted - 8 > _core.LARGEST_PARQUET_FOOTER:
        raise DataError(
            f"the Parquet footer is larger than the limit of {_core.LARGEST_PARQUET_FOOTER >> 20} MiB; write "
            "the file again with fewer, larger row groups"
        )
    if wanted > len(tail):
        source.seek(size - wanted)
        tail = bytes(source.read(wanted - len(tail))) + tail
    return tail[-wanted:]


def _check_pages(source: Any, chunks: list[tuple[int, int, int]], max_record_bytes: int) -> None:
    """pyarrow holds a page whole, however large. Only a chunk that expands too far is looked into."""
    for offset, stored_size, size in chunks:
        if min(offset, stored_size, size) >= 0 and _core.expands_too_far(stored_size, size):
            source.seek(offset)
            page = _core.largest_parquet_page(bytes(source.read(stored_size)))
            if page > 2 * max_record_bytes and _core.expands_too_far(stored_size, page):
                raise DataError(
                    f"a Parquet page expands from at most {stored_size:,} to {page:,} bytes, which is past "
                    "the limit; write the file again with smaller pages, or raise max_record_bytes"
                )


def _read_parquet(
    source: Any, file: File, call: _core.SourceCall, fields: Fields, max_record_bytes: int
) -> tuple[Selection, Iterator[Any], int, int]:
    tail = _read_tail(source, file.size)
    described = _parquet_module().ParquetReader()
    described.open(pa.BufferReader(tail))
    selection = Selection(described.schema_arrow, fields)
    wanted = selection.paths.values()
    leaves = [
        index
        for index, leaf in enumerate(described.column_paths)
        if any(leaf[: len(path)] == path for path in wanted)
    ]
    # pyarrow's own view of a row group's columns aborts the process if the footer is damaged.
    owned, first_row, skip = _core.find_parquet_split(tail, file.size, call.begin, call.end, call.skip)
    groups = [index for index, _, _ in owned]

    most_rows = ANSWER_ROWS
    ranges = []
    for _, group_rows, all_chunks in owned:
        chunks = [all_chunks[leaf] for leaf in leaves]
        _check_pages(source, chunks, max_record_bytes)
        ranges += [(offset, offset + stored_size) for offset, stored_size, _ in chunks]
        if size := sum(size for _, _, size in chunks):
            most_rows = min(most_rows, _BATCH_BYTES * group_rows // max(size, _BATCH_BYTES // 64) + 1)
    if file.is_remote:
        source.expect(ranges)
    # pyarrow's own pool keeps giving pages back to the kernel, which must then clear them again. That pays
    # only for rows of megabytes, which would leave holes in malloc's heaps.
    pool = pa.default_memory_pool() if most_rows <= _FEW_ROWS else pa.system_memory_pool()
    reader = _parquet_module().ParquetReader(memory_pool=pool)
    reader.open(
        source,
        metadata=described.metadata,
        buffer_size=_REMOTE_READ_BYTES if file.is_remote else _LOCAL_READ_BYTES,
        pre_buffer=False,
        page_checksum_verification=True,
    )

    def batches() -> Iterator[Any]:
        # The footer does not show how far dictionaries expand, so batches grow only as they prove small.
        rows = min(most_rows, _FIRST_BATCH_ROWS)
        rows_left = sum(group_rows for _, group_rows, _ in owned)
        for batch in reader.iter_batches(rows, groups, leaves, use_threads=False) if groups else ():
            fitting = _BATCH_BYTES * batch.num_rows // (batch.get_total_buffer_size() + 1) + 1
            rows = min(most_rows, 16 * rows, fitting)
            reader.set_batch_size(rows)
            rows_left -= batch.num_rows
            yield batch
        if rows_left:
            raise DataError("the file is corrupt: its rows are not as many as its footer states")

    return selection, batches(), first_row, skip


def _read_arrow(
    source: Any, file: File, call: _core.SourceCall, fields: Fields
) -> tuple[Selection, Iterator[Any], int, int]:
    has_footer = source.read(6) == b"ARROW1"
    if file.is_remote:
        source.expect([(0, file.size)])

    def open_reader(columns: list[int] | None) -> Any:
        source.seek(0)
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=columns)
        return (pa.ipc.open_file if has_footer else pa.ipc.open_stream)(source, options=options)

    schema = open_reader(None).schema
    selection = Selection(schema, fields)
    reader = open_reader([index for index, name in enumerate(schema.names) if name in selection.top_names])

    def batches() -> Iterator[Any]:
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if has_footer else reader:
            batch.validate(full=True)  # The engine trusts the offsets.
            yield batch

    return selection, batches(), 0, call.skip
