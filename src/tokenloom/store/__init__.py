"""Token stores: documents that were tokenized once, with random access."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsIndex

from .._threads import usable_cores
from ..errors import DataError
from .documents import Documents, StoreDocuments
from .folder import Paths, find_stores
from .opening import open_documents
from .verifying import verify

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ..tokenizer import Tokenizer

__all__ = ["Documents", "Store", "open_documents", "verify"]


class Store:
    """A finished token store, or several as one. `store[i]` is a copy of document i's bare ids."""

    def __init__(self, path: Paths) -> None:
        self._documents = StoreDocuments(*find_stores(path))
        self._folders = [store.path for store in self._documents.stores]

    def __len__(self) -> int:
        return self._documents.size

    def __getitem__(self, index: SupportsIndex) -> NDArray[np.int32]:
        return self._documents.core.ids(self._position(index))

    def loss_mask(self, index: SupportsIndex) -> NDArray[np.bool_]:
        """Beside `store[index]`: true where the id is trained on. In plain text all are."""
        import numpy as np

        return np.frombuffer(self._documents.core.loss(self._position(index)), np.uint8).astype(np.bool_)

    def _position(self, index: SupportsIndex) -> int:
        position, size = operator.index(index), len(self)
        if not -size <= position < size:
            raise IndexError(f"document {position} is out of range: the store has {size}")
        return position % size

    def __iter__(self) -> Iterator[NDArray[np.int32]]:
        fetched = 0
        for index in range(len(self)):
            core = self._documents.core
            if index == fetched:
                fetched = core.fetch_from(index)
            yield core.ids(index)

    @property
    def num_tokens(self) -> int:
        """The sum of the documents' lengths."""
        return self._documents.token_count

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer that made the store."""
        return self._documents.load_tokenizer()

    def verify(self) -> None:
        """Reads every byte, and raises DataError naming the files whose checksums are wrong."""
        verify(self._folders, usable_cores())

    def close(self) -> None:
        """Releases the shards' mappings, or a remote store's threads. Reading on takes them again."""
        self._documents.close()

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._folders, self._documents.fingerprint)

    def __repr__(self) -> str:
        documents = self._documents
        name = documents.label if documents.is_remote or len(self._folders) > 1 else documents.folder
        return f"<Store {name!r}: {len(self):,} documents, {self.num_tokens:,} tokens>"


def _reopen(path: Paths, fingerprint: str) -> Store:
    store = Store(path)
    if store._documents.fingerprint != fingerprint:
        raise DataError(
            f"{store._documents.label}: the store was replaced after it was pickled. Open it again."
        )
    return store
