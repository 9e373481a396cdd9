"""A finite run's rows, made once and kept in a file."""

from __future__ import annotations

import copy
import mmap
import os
import tempfile
from multiprocessing import context, reduction
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .._cache import cache_folder
from ..errors import DataError, RecipeError
from .single_rows import by_row
from .stepper import Stepper


class CopiedRows:
    """The file lies in the cache folder, and goes when its last user does. Kept fields stay in memory."""

    def __init__(self, start: Stepper) -> None:
        self._build(start)

    def _build(self, start: Stepper) -> None:
        """`start` stays at row 0. It pickles with the files that it listed, and refuses other data."""
        self._start = start
        stepper = Stepper(start.plan, start.share)
        folder = cache_folder()
        try:
            os.makedirs(folder, exist_ok=True)
            with tempfile.TemporaryFile(dir=folder) as file:
                row_type, self._kept = _write_rows(stepper, file)
                file.flush()
                self._map(os.dup(file.fileno()), row_type)
        except OSError as error:
            raise DataError(
                f"{folder}: cannot cache the data set's rows: {error.strerror}. "
                "Set TOKENLOOM_CACHE to another folder"
            ) from None
        finally:
            stepper.close()
        self._stats = stepper.stats() | {"rows_filled": 0}

    def _map(self, descriptor: int, row_type: np.dtype[Any]) -> None:
        self._descriptor = descriptor
        size = os.fstat(descriptor).st_size
        self._rows = np.frombuffer(
            mmap.mmap(descriptor, size, access=mmap.ACCESS_READ) if size else b"", row_type
        )

    def __len__(self) -> int:
        return len(self._rows)

    def row(self, number: int) -> dict[str, Any]:
        row = self._rows[number]
        arrays = {name: _widened(row[name]) for name in row.dtype.names}
        return arrays | {name: copy.deepcopy(values[number]) for name, values in self._kept.items()}

    def stats(self) -> dict[str, Any]:
        return self._stats

    def __getstate__(self) -> dict[str, Any]:
        # A worker that is being spawned shares the file. Anywhere else, the rows are made again.
        if context.get_spawning_popen() is None:
            return {"start": self._start}
        shared = (reduction.DupFd(self._descriptor), self._rows.dtype, self._stats, self._kept)
        return {"start": self._start, "shared": shared}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        if "shared" not in pickled:
            return self._build(pickled["start"])
        descriptor, row_type, self._stats, self._kept = pickled["shared"]
        self._start = pickled["start"]
        self._map(descriptor.detach(), row_type)

    def __del__(self, close: Any = os.close) -> None:
        if hasattr(self, "_descriptor"):
            close(self._descriptor)


def _narrow_type(name: str, array: NDArray[Any]) -> Any:
    if array.dtype != np.int64 or name == "document_ids":
        return array.dtype
    return np.int8 if name.endswith("mask") else np.int32


def _widened(value: Any) -> Any:
    return value.astype(np.int64) if value.dtype.kind == "i" else value


def _write_rows(stepper: Stepper, file: IO[bytes]) -> tuple[np.dtype[Any], dict[str, list[Any]]]:
    """Returns the type of a row in the file, and each kept field's values."""
    all_kept: dict[str, list[Any]] = {}
    row_type = np.dtype([("input_ids", np.int32)])
    written = 0
    while (step := stepper.step()) is not None:
        arrays, kept = by_row(step.batch(), stepper.plan)
        row_type = np.dtype(
            [(name, _narrow_type(name, array), array.shape[1:]) for name, array in arrays.items()]
        )
        rows = np.empty(step.position.row - written, row_type)
        for name, array in arrays.items():
            if row_type[name].base == np.int32 and array.max() >= 2**31:
                raise RecipeError(f"a Dataset holds ids below 2^31, and this recipe gives {array.max()}")
            rows[name] = array[: len(rows)]
        file.write(rows.data)
        for name, values in kept.items():
            all_kept.setdefault(name, []).extend(values[: len(rows)])
        written += len(rows)
    return row_type, all_kept
