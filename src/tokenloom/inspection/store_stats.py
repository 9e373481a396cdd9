"""Measures a token store from its index, without reading its ids."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from ..store.documents import StoreDocuments
from .lengths import Lengths
from .run_stats import bits_per_token
from .seeking import Report
from .spans import SpanDecoder

DEFAULT_DOCUMENTS = 10_000_000
_DOCUMENTS_AT_ONCE = 1 << 18


def measure_store(store: StoreDocuments, most_documents: int, report: Report) -> dict[str, Any]:
    """The totals are exact. Lengths come from evenly spaced documents if there are too many."""
    manifest, size = store.manifest, len(store.core)
    count = min(size, most_documents)
    lengths = Lengths()
    for first in range(0, count, _DOCUMENTS_AT_ONCE):
        numbers = np.arange(first, min(first + _DOCUMENTS_AT_ONCE, count))
        lengths.add(_core.document_lengths(store.core, (numbers * (size / count)).astype(np.int64)))
        report((first + len(numbers)) / count)
    text_bytes = sum(shard.text_bytes for shard in manifest.shards)
    return {
        "kind": "store",
        "complete": count == size,
        **manifest.counts,
        "documents": size,
        "tokens": store.core.token_count,
        "bytes": text_bytes,
        "bits_per_token": bits_per_token(text_bytes, store.core.token_count),
        "vocab_size": manifest.tokenizer.vocab_size,
        "shards": len(manifest.shards),
        **({"templates": manifest.templates} if manifest.templates else {}),
        "files": len(manifest.files),
        "lengths": lengths.summary(),
    }


def first_documents(store: StoreDocuments, count: int, most_tokens: int) -> list[dict[str, Any]]:
    decoder = SpanDecoder(store.load_tokenizer())
    documents = []
    for index in range(min(count, len(store.core))):
        ids = store.core.ids(index)
        shown = ids[:most_tokens].tolist()
        spans = decoder.decode(shown, [bool(byte) for byte in store.core.loss(index)[:most_tokens]])
        documents.append({"origin": store.core.locate(index), "length": len(ids), "spans": spans})
    return documents
