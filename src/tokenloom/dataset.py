"""A finite recipe's rows by index."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, SupportsIndex

import numpy as np

from .errors import RecipeError
from .loader.computed_rows import ComputedRows
from .loader.copied_rows import CopiedRows
from .loader.single_rows import stack_rows
from .loader.stepper import Stepper
from .recipe.files import RecipeLike, override_recipe
from .recipe.layouts import varies_in_width
from .recipe.recipe import make_recipe

Row = dict[str, Any]

_TOKENS_PER_STEP = 1 << 17


class _BoundedRow(Row):
    """Tells `collate` of the recipe's max_segments, without a key that would reach the model."""

    max_segments: int


class Dataset:
    """The same rows in every process, whatever its rank, so it suits any sampler.

    In the streaming order, building it runs the recipe once into a file. The indexed order keeps no copy.
    """

    def __init__(
        self, sources: Any = None, tokenizer: Any = None, seq_len: int | None = None, **keys: Any
    ) -> None:
        recipe = make_recipe(sources, tokenizer, seq_len, keys)
        if recipe.is_endless:
            raise RecipeError(f"a Dataset needs a finite recipe: set {recipe.keys_that_end}")
        if varies_in_width(recipe.layout):
            raise RecipeError("a Dataset's rows have one width: remove `width: longest`, or use tl.Loader")
        start = Stepper.for_all_rows(recipe, max(1, _TOKENS_PER_STEP // recipe.seq_len))
        self._max_segments = recipe.max_segments
        self._rows = ComputedRows(start.plan) if recipe.is_indexed else CopiedRows(start)

    @classmethod
    def from_recipe(cls, recipe: RecipeLike, /, **overrides: Any) -> Dataset:
        """From a YAML or JSON file, or a dict. Keywords override its keys."""
        return cls(**override_recipe(recipe, overrides))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: SupportsIndex) -> Row:
        position = operator.index(index)
        if not -len(self) <= position < len(self):
            raise IndexError(f"row {position} is out of range: the data set has {len(self)}")
        row = self._rows.row(position % len(self))
        if self._max_segments:
            row = _BoundedRow(row)
            row.max_segments = self._max_segments
        return row

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    def stats(self) -> dict[str, Any]:
        """As `Loader.stats()` after the whole run. The indexed order has only rows, shares and passes."""
        return self._rows.stats()

    @staticmethod
    def collate(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Stacks rows into the batch that a loader would give, with the keys that `boundaries` adds to it."""
        batch = stack_rows(rows)
        if "position_ids" in batch:
            positions = batch["position_ids"].ravel()
            edges = np.append(np.flatnonzero(positions == 0), positions.size).astype(np.int32)
            longest = int(np.diff(edges).max())
            if isinstance(rows[0], _BoundedRow):
                edges = np.pad(edges, (0, len(rows) * (rows[0].max_segments + 1) + 1 - len(edges)), "edge")
                longest = batch["position_ids"].shape[1]
            batch |= {"cu_seq_lens_q": edges, "cu_seq_lens_k": edges.copy()}
            batch |= {"max_length_q": longest, "max_length_k": longest, "use_cache": False}
        return batch
