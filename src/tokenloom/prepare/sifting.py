"""`--exclude` and `--dedup`: between tokenizing and writing, finds the documents to leave out."""

from __future__ import annotations

import collections

from .. import _core
from ..errors import DataError
from .inputs import Inputs
from .mixing import Pool
from .settings import Progress
from .tokenized import Tokenized

_DOCUMENTS_AT_ONCE = 1 << 16


def sift(tokenized: Tokenized, reader: _core.BatchReader, inputs: Inputs, progress: Progress) -> Tokenized:
    """The shards stay as they are. The result's pools count only the documents that it keeps."""
    settings = inputs.settings
    total = sum(pool.documents for pool in tokenized.pools)
    try:
        sieve = _core.Sieve(reader, inputs.excluded, settings.dedup)
    except MemoryError:
        raise DataError(
            f"--dedup needs {16 * total / 2**30:,.1f} GiB of memory for {total:,} documents. Run the same "
            "command on a larger machine, or without --dedup: the shards that are finished are kept."
        ) from None
    pools: list[Pool] = []
    counts: collections.Counter[str] = collections.Counter()
    for number, pool in enumerate(tokenized.pools):
        before = counts.copy()
        for done in range(0, pool.documents, _DOCUMENTS_AT_ONCE):
            progress("sifting", (pool.first + done) / total, counts["documents"], counts["tokens"])
            found = sieve.sift(min(_DOCUMENTS_AT_ONCE, pool.documents - done))
            counts.update(documents=found.documents, tokens=found.tokens)
            counts.update(excluded=found.excluded, duplicates=found.duplicates)
            # Those of a store were counted when it was made.
            counts["empty"] += found.empty if number in inputs.texts else 0
        own = counts - before
        pools.append(Pool(pool.label, before["documents"], own["documents"], own["tokens"]))
    if not counts["documents"]:
        raise DataError(f"{', '.join(inputs.labels)}: nothing to write: all {total:,} documents are excluded")
    asked = ["excluded"] * bool(settings.exclude) + ["duplicates"] * settings.dedup
    changed = {name: counts[name] for name in asked} | {"empty": tokenized.counts["empty"] - counts["empty"]}
    kept = sieve.kept if counts["documents"] < total else b""
    return tokenized._replace(pools=pools, counts=tokenized.counts | changed, kept=kept)
