"""A finite recipe's rows by index."""

from __future__ import annotations

import mmap
import operator
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from multiprocessing import context, reduction
from typing import IO, Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from ._cache import cache_folder
from .errors import DataError, RecipeError
from .loader.stepper import Stepper
from .recipe.files import RecipeLike, read_recipe
from .recipe.recipe import make_recipe

Row = dict[str, NDArray[np.int64]]

_TOKENS_PER_STEP = 1 << 17


class Dataset:
    """The same rows in every process, whatever its rank, so it suits any sampler.

    Building it runs the recipe once, into a file in the cache folder that goes when the last user of it does.
    """

    def __init__(
        self, sources: Any = None, tokenizer: Any = None, seq_len: int | None = None, **keys: Any
    ) -> None:
        recipe = make_recipe(sources, tokenizer, seq_len, keys)
        if recipe.epochs is None and recipe.max_rows is None:
            raise RecipeError("a Dataset needs a finite recipe: set epochs or max_rows")
        self._build(Stepper.for_all_rows(recipe, max(1, _TOKENS_PER_STEP // recipe.seq_len)))

    @classmethod
    def from_recipe(cls, recipe: RecipeLike, /, **overrides: Any) -> Dataset:
        """From a YAML or JSON file, or a dict. Keywords override its keys."""
        return cls(**{**read_recipe(recipe), **overrides})

    def _build(self, start: Stepper) -> None:
        """`start` stays at row 0. It pickles with the files that it listed, and refuses other data."""
        self._start = start
        stepper = Stepper(start.plan, start.share)
        folder = cache_folder()
        try:
            os.makedirs(folder, exist_ok=True)
            with tempfile.TemporaryFile(dir=folder) as file:
                row_type = _write_rows(stepper, file)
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

    def __getitem__(self, index: SupportsIndex) -> Row:
        position = operator.index(index)
        if not -len(self) <= position < len(self):
            raise IndexError(f"row {position} is out of range: the data set has {len(self)}")
        row = self._rows[position]
        return {name: row[name].astype(np.int64) for name in row.dtype.names}

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    def stats(self) -> dict[str, Any]:
        """As `Loader.stats()` after the whole run."""
        return self._stats

    @staticmethod
    def collate(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Stacks rows into the batch that a loader would give, with the keys that `boundaries` adds to it."""
        batch: dict[str, Any] = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
        if "position_ids" in batch:
            positions = batch["position_ids"].ravel()
            edges = np.append(np.flatnonzero(positions == 0), positions.size).astype(np.int32)
            longest = int(np.diff(edges).max())
            batch |= {"cu_seq_lens_q": edges, "cu_seq_lens_k": edges.copy()}
            batch |= {"max_length_q": longest, "max_length_k": longest, "use_cache": False}
        return batch

    def __getstate__(self) -> dict[str, Any]:
        # A worker that is being spawned shares the file. Anywhere else, the rows are made again.
        if context.get_spawning_popen() is None:
            return {"start": self._start}
        shared = (reduction.DupFd(self._descriptor), self._rows.dtype, self._stats)
        return {"start": self._start, "shared": shared}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        if "shared" not in pickled:
            return self._build(pickled["start"])
        descriptor, row_type, self._stats = pickled["shared"]
        self._start = pickled["start"]
        self._map(descriptor.detach(), row_type)

    def __del__(self, close: Any = os.close) -> None:
        if hasattr(self, "_descriptor"):
            close(self._descriptor)


def _write_rows(stepper: Stepper, file: IO[bytes]) -> np.dtype[Any]:
    row_type = np.dtype([("input_ids", np.int32)])
    written = 0
    while (step := stepper.step()) is not None:
        arrays = {name: value for name, value in step.batch().items() if np.ndim(value) == 2}
        row_type = np.dtype(
            [
                (name, np.int8 if name.endswith("mask") else np.int32, array.shape[1:])
                for name, array in arrays.items()
            ]
        )
        rows = np.empty(step.position.row - written, row_type)
        for name, array in arrays.items():
            if array.max() >= 2**31:
                raise RecipeError(f"a Dataset holds ids below 2^31, and this recipe gives {array.max()}")
            rows[name] = array[: len(rows)]
        file.write(rows.data)
        written += len(rows)
    return row_type
