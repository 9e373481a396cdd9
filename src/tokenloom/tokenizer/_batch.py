"""The ids of several texts, in one array."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, overload

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class EncodedBatch:
    """`batch[i]` is `ids[offsets[i] : offsets[i + 1]]`, the ids of text i."""

    def __init__(self, ids: NDArray[np.int32], offsets: NDArray[np.int64]) -> None:
        self.ids = ids
        self.offsets = offsets.view("int64")  # The engine's are np.longlong.

    @classmethod
    def _from_rows(cls, rows: Sequence[Sequence[int]]) -> EncodedBatch:
        import numpy as np

        offsets = np.fromiter(itertools.accumulate(map(len, rows), initial=0), np.int64)
        return cls(np.fromiter(itertools.chain.from_iterable(rows), np.int32), offsets)

    def _wrapped(self, before: Sequence[int], after: Sequence[int]) -> EncodedBatch:
        """With these ids around each text's."""
        import numpy as np

        places = np.repeat(np.stack([self.offsets[:-1], self.offsets[1:]], 1), [len(before), len(after)], 1)
        ids = np.insert(self.ids, places.ravel(), np.tile(np.array([*before, *after], np.int32), len(self)))
        return EncodedBatch(ids, self.offsets + np.arange(len(self.offsets)) * (len(before) + len(after)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, index: int) -> NDArray[np.int32]: ...
    @overload
    def __getitem__(self, index: slice) -> list[NDArray[np.int32]]: ...
    def __getitem__(self, index: int | slice) -> NDArray[np.int32] | list[NDArray[np.int32]]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no text {index} in a batch of {len(self)}")
        row = index % len(self)
        return self.ids[self.offsets[row] : self.offsets[row + 1]]

    def __iter__(self) -> Iterator[NDArray[np.int32]]:
        return (self.ids[begin:end] for begin, end in itertools.pairwise(self.offsets.tolist()))

    def __repr__(self) -> str:
        return f"EncodedBatch(texts={len(self)}, tokens={len(self.ids)})"
