"""Flat files of ids as a source: what nanoGPT, llm.c, OLMo and datatrove write."""

from __future__ import annotations

import json
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

from .. import _core
from .._log import warn
from .._threads import usable_cores
from ..catalog import Listing
from ..errors import DataError
from .documents import Documents
from .flat_edges import Edges, Rule, blocks, find_edges
from .flat_headers import describe
from .manifest import checksum

_MOST_PASSES_AT_ONCE = 8


class FlatDocuments(Documents):
    """Its documents, and so its `core` and fingerprint, are known only once `limit_ids` has named the EOS."""

    holds_eos = True
    needs_eos = True

    def __init__(self, listing: Listing, dtype: str | None, *, shuffled: bool = False) -> None:
        self._label, self._shuffled = listing.label, shuffled
        self._leads = listing.files[0].format == "llmc"
        self._files = [flat for file in listing.files if file.size and (flat := describe(file, dtype)).tokens]
        if not self._files:
            raise DataError(f"{listing.label} holds no ids")
        first = self._files[0]
        for file in self._files:
            if file.dtype.itemsize != first.dtype.itemsize:
                raise DataError(
                    f"{file.label} and {first.label} hold ids of different widths. Give them as separate "
                    "sources."
                )
        self.stored_bytes = listing.stored_bytes

    def limit_ids(self, vocab_size: int, bos: int | None, eos: int | None, pad: int | None) -> None:
        marks = tuple(mark for mark in (bos, eos, pad) if mark is not None)
        rule = Rule(self._choose_delimiter(bos, eos), self._leads, vocab_size, marks)
        edges = self._find_edges(rule)
        if rule.delimiter is not None and not any(one.delimiters for one in edges):
            warn(
                f"{self._label} never holds the EOS, id {rule.delimiter}, so its documents cannot be told "
                "apart. If another token parts them, give that as the tokenizer's `eos`"
            )
        listed: list[tuple[bytes, int, int, bytes, int, bool]] = []
        for file, one in zip(self._files, edges, strict=True):
            # llm.c fills each file to its last token, and goes on with the same document in the next.
            continues = self._leads and bool(listed) and one.first_id != rule.delimiter
            path, edges_path = os.fsencode(file.path), os.fsencode(one.path)
            listed.append((path, file.header_bytes, file.tokens, edges_path, one.starts, continues))
        width = self._files[0].dtype.itemsize
        self._opened = _core.open_flat_files(listed, width, self._shuffled, _core.ValidIds(vocab_size, marks))
        self.has_empty = any(one.has_empty for one in edges)
        described = [width, rule.delimiter, rule.leads, [one.content for one in edges]]
        self.fingerprint = checksum(json.dumps(described).encode())

    def _choose_delimiter(self, bos: int | None, eos: int | None) -> int | None:
        """For Llama 3, llm.c starts each document with the BOS."""
        if not self._leads or bos is None:
            return eos
        ids = next(blocks(self._files[0]))
        return bos if (ids == bos).sum() > (ids == eos).sum() else eos

    def _find_edges(self, rule: Rule) -> list[Edges]:
        stop = threading.Event()
        # Each rank takes the files in an order of its own, so that ranks share the work.
        numbers = random.Random().sample(range(len(self._files)), len(self._files))
        with ThreadPoolExecutor(min(usable_cores(), _MOST_PASSES_AT_ONCE)) as pool:
            try:
                passes = {n: pool.submit(find_edges, self._files[n], rule, stop) for n in numbers}
                return [passes[number].result() for number in sorted(numbers)]
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)
