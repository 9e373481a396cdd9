"""Token stores: documents that were tokenized once, with random access."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, SupportsIndex

from .._threads import usable_cores
from ..errors import DataError
from .documents import Documents, StoreDocuments, open_documents
from .manifest import check_tokenizer_file, read_manifest

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ..tokenizer import Tokenizer

__all__ = ["Documents", "Store", "open_documents"]

_DAMAGE_SHOWN = 10


class Store:
    """A finished token store. `store[i]` is a copy of document i's bare ids: no BOS, no EOS."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._documents = StoreDocuments(os.path.expanduser(path))

    def __len__(self) -> int:
        return len(self._documents.core)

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
        return map(self._documents.core.ids, range(len(self)))

    @property
    def num_tokens(self) -> int:
        """The sum of the documents' lengths."""
        return self._documents.core.token_count

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer that made the store."""
        return self._documents.load_tokenizer()

    def verify(self) -> None:
        """Reads every byte, and raises DataError naming the files whose checksums are wrong."""
        verify(self._documents.folder, usable_cores())

    def close(self) -> None:
        """Releases the shards' mappings. Reading on maps them again."""
        self._documents.core.release()

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._documents.folder, self._documents.fingerprint)

    def __repr__(self) -> str:
        return f"<Store {self._documents.folder!r}: {len(self):,} documents, {self.num_tokens:,} tokens>"


def _reopen(folder: str, fingerprint: str) -> Store:
    store = Store(folder)
    if store._documents.fingerprint != fingerprint:
        raise DataError(f"{folder}: the store was replaced after it was pickled. Open it again.")
    return store


def verify(folder: str, threads: int, report: Callable[[float], None] = lambda share: None) -> dict[str, int]:
    """Checks every file, going on past damaged ones. `report` hears what share of them is done."""
    from concurrent.futures import ThreadPoolExecutor

    folder = os.path.expanduser(folder)
    manifest, _ = read_manifest(folder)
    checks: list[Callable[[], None]] = [
        partial(check_tokenizer_file, folder, f) for f in manifest.tokenizer_files
    ]
    checks += [
        shard.open(folder, manifest.id_bytes, version=manifest.version).verify for shard in manifest.shards
    ]
    damage = []
    pool = ThreadPoolExecutor(threads)
    try:
        for done, check in enumerate([pool.submit(check) for check in checks], 1):
            try:
                check.result()
            except DataError as error:
                damage.append(str(error))
            report(done / len(checks))
    finally:
        pool.shutdown(cancel_futures=True)
    if len(damage) > _DAMAGE_SHOWN:
        damage[_DAMAGE_SHOWN:] = [f"{len(damage) - _DAMAGE_SHOWN} more files are damaged."]
    if damage:
        raise DataError("\n".join(damage))
    return {
        "documents": sum(shard.documents for shard in manifest.shards),
        "tokens": sum(shard.tokens for shard in manifest.shards),
        "shards": len(manifest.shards),
    }
