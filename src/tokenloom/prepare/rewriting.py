"""The second step: shards to the output's order and format."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .. import _core
from ..store.manifest import ShardEntry
from .files import read_receipt, write_receipt
from .formats import WRITERS, Framing, Stretch
from .settings import Done, Report


class PlacedShard(NamedTuple):
    folder: str
    entry: ShardEntry
    first_origin: int = 0

    @property
    def weight(self) -> int:
        return self.entry.tokens

    @classmethod
    def from_receipt(cls, path: str, receipt: dict[str, Any]) -> PlacedShard:
        folder, name = os.path.split(path)
        return cls(folder, ShardEntry(name, *(receipt[key] for key in ShardEntry._fields[1:])))


def open_reader(
    shards: list[PlacedShard], id_bytes: int, version: int, kept: bytes = b""
) -> _core.BatchReader:
    return _core.BatchReader(
        id_bytes, [s.entry.open(s.folder, id_bytes, s.first_origin, version) for s in shards], kept
    )


class Checking(NamedTuple):
    """Copying a damaged shard would give its wrong ids a right checksum, so stores are checked first."""

    id_bytes: int
    version: int

    def run(self, tasks: Sequence[PlacedShard], threads: int, report: Report) -> Done:
        from concurrent.futures import ThreadPoolExecutor

        def check(shard: PlacedShard) -> Done:
            shard.entry.open(shard.folder, self.id_bytes, version=self.version).verify()
            return Done(shard.weight, shard.entry.documents, shard.entry.tokens)

        total = Done(0, 0, 0)
        pool = ThreadPoolExecutor(threads)
        try:
            for done in pool.map(check, tasks):
                total = total.plus(done)
                report(total)
        finally:
            pool.shutdown(cancel_futures=True)
        return total


class Rewriting(NamedTuple):
    shards: list[PlacedShard]
    id_bytes: int
    # Each source's first document, its size, and how many are drawn from it.
    draws: list[tuple[int, int, int]]
    shuffle: bool
    seed: int
    format: str
    framing: Framing
    kept: bytes  # As in Tokenized.

    def run(self, tasks: Sequence[Stretch], threads: int, report: Report) -> Done:
        reader = open_reader(self.shards, self.id_bytes, self.framing.version, self.kept)
        order = _core.DocumentOrder(self.draws, self.shuffle, self.seed)
        id_bytes, prefix, suffix, _ = self.framing
        documents = tokens = text_bytes = 0

        def batches(stretch: Stretch) -> Iterator[_core.DocumentBatch]:
            nonlocal documents, tokens, text_bytes
            stream = _core.BatchStream(
                reader, order, stretch.begin, stretch.end, id_bytes, prefix, suffix, threads
            )
            with contextlib.closing(stream):
                while not stream.done:
                    if (batch := stream.take()) is not None:
                        documents += len(batch)
                        tokens += batch.tokens - self.framing.tokens * len(batch)
                        text_bytes += batch.text_bytes
                        yield batch
                    report(Done(documents, documents, tokens))

        for stretch in tasks:
            if read_receipt(stretch.path) is not None:
                continue
            tokens_before, text_bytes_before = tokens, text_bytes
            written = WRITERS[self.format](stretch, batches(stretch), self.framing)
            receipt = {
                "files": {os.path.basename(path): os.path.getsize(path) for path in written.paths},
                "documents": stretch.end - stretch.begin,
                "tokens": tokens - tokens_before,
                "text_bytes": text_bytes - text_bytes_before,
                "checksum": f"{written.checksum:016x}",
            }
            write_receipt(stretch.path, receipt)
        return Done(documents, documents, tokens)
