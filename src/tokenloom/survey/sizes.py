"""How many tokens each source has: counted where that is quick, and else sampled."""

from __future__ import annotations

import bisect
import dataclasses
import itertools
import math
import os
import random
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from .. import _core
from ..catalog import Listing
from ..catalog.listing import Split
from ..loader.plan import PlannedSource
from ..recipe.layouts import Concat
from ..store import Documents
from .session import Session

# What all sources together may take, and one at least.
_TEXT_BYTES, _LEAST_TEXT_BYTES = 256 << 20, 4 << 20
_INDEX_ENTRIES, _LEAST_INDEX_ENTRIES = 1 << 22, 1 << 13

_NO_LIMIT = 1 << 62
_LINE_PARTS = 256
_LEAST_PARTS, _MOST_PARTS = 8, 1024
_WHOLE_PART_BYTES = 8 << 20  # Small enough to keep all cores busy.
_LEAST_HEAD_BYTES = 1 << 20
_MOST_UNSEEN = 6  # A sample that should meet this many of a kind all but surely meets one.
_AMOUNTS = ("tokens", "used_tokens", "used_documents")
_ERROR_OF_HEADS = 0.05  # Files' heads, or a few parts, say nothing sure of the rest.


class Size(NamedTuple):
    tokens: float
    error: float  # Of `tokens`, as a share. It is 0 if they were counted.
    used: _core.PassSize


class _Sample(NamedTuple):
    """How a source is to be measured."""

    limit: int  # As `_core.sample_sources` takes it.
    splits: tuple[Split, ...] = ()
    draws: tuple[int, ...] = ()  # If the splits are not all: how often each was drawn.


def measure_sources(session: Session, exact: bool) -> list[Size]:
    planned = session.plan.sources
    text_bytes = _fair_share([one.stored_bytes for one in planned if not one.documents], _TEXT_BYTES)
    entries = _fair_share([one.documents.size for one in planned if one.documents], _INDEX_ENTRIES)
    sources, samples = session.open_sources(), []
    for source, one in zip(sources, planned, strict=True):
        if one.encoding:
            budget = _NO_LIMIT if exact else max(text_bytes, _LEAST_TEXT_BYTES)
            samples.append(_choose_splits(session, one.listing, budget))
            cut = dataclasses.replace(
                one, listing=dataclasses.replace(one.listing, splits=samples[-1].splits)
            )
            source.read_records(*cut.open(one.encoding, session.services, hashed=True))
        elif isinstance(session.plan.layout, Concat) and not _leaves_some_out(session, one):
            samples.append(_Sample(_LEAST_INDEX_ENTRIES))  # Its totals say all but its documents' lengths.
        else:
            samples.append(_Sample(_NO_LIMIT if exact else max(entries, _LEAST_INDEX_ENTRIES)))
    job = _core.sample_sources(session.options(sources), [sample.limit for sample in samples])
    sizes = []
    for source, one, sample, measured in zip(
        sources, planned, samples, session.follow(job, "measuring"), strict=True
    ):
        if one.documents:
            marks = (source.bos is not None) + (source.eos is not None)
            sizes.append(_size_of_store(one.documents, marks, _leaves_some_out(session, one), measured))
        else:
            sizes.append(_size_of_text(one.stored_bytes, sample.draws, measured))
    return sizes


def _fair_share(sizes: list[int], budget: int) -> int:
    """The most that one may take. The small leave what they do not need to the others."""
    for taken, size in enumerate(sorted(sizes)):
        if size > (share := budget // (len(sizes) - taken)):
            return share
        budget -= size
    return _NO_LIMIT


def _leaves_some_out(session: Session, store: PlannedSource) -> bool:
    documents = store.documents
    is_uneven = documents and (documents.has_empty or documents.template_kinds)
    return bool(is_uneven or store.source.holdout or session.plan.excluded)


def _choose_splits(session: Session, listing: Listing, budget: int) -> _Sample:
    """Draws bytes evenly from all over the files, and takes the smallest readable part around each."""
    if not listing.files:
        return _Sample(_NO_LIMIT, listing.splits)
    has_lines = _has_lines(session, listing)

    def parts_of(number: int, part_bytes: int) -> int:
        file = listing.files[number]
        is_plain = not _core.has_compression_suffix(os.fsencode(file.label))
        if file.format == "parquet":  # Its row groups are read whole, and they are large.
            part_bytes = _core.SPLIT_BYTES
        elif not (has_lines and is_plain and file.format in ("json", "lines")):
            return 1
        return max(1, -(-file.size // part_bytes))

    def part(number: int, index: int, count: int) -> Split:
        size = listing.files[number].size
        begin, end = size * index // count, size * (index + 1) // count
        return Split(number, begin, end, end - begin)

    if listing.stored_bytes <= budget:
        counts = (parts_of(number, _WHOLE_PART_BYTES) for number in range(len(listing.files)))
        return _Sample(
            _NO_LIMIT, tuple(part(n, i, count) for n, count in enumerate(counts) for i in range(count))
        )
    ends = list(itertools.accumulate(file.size for file in listing.files))
    rng = random.Random(0)

    def draw(count: int) -> list[Split]:
        splits = []
        for stratum in range(count):
            offset = min(ends[-1] - 1, int((stratum + rng.random()) * ends[-1] / count))
            number = bisect.bisect_right(ends, offset)
            size, parts = listing.files[number].size, parts_of(number, budget // _LINE_PARTS)
            splits.append(part(number, (offset - ends[number] + size) * parts // size, parts))
        return splits

    usual_bytes = sum(split.stored_bytes for split in draw(_LINE_PARTS)) // _LINE_PARTS
    drawn = Counter(draw(min(_MOST_PARTS, max(_LEAST_PARTS, budget // usual_bytes))))
    limit = max(budget // min(len(drawn), _LEAST_PARTS), _LEAST_HEAD_BYTES)
    return _Sample(limit, tuple(drawn), tuple(drawn.values()))


def _has_lines(session: Session, listing: Listing) -> bool:
    """Whether a reader can start in the middle of a file. If not, the split of its first byte has it all."""
    number, file = max(enumerate(listing.files), key=lambda numbered: numbered[1].size)
    if file.format not in ("json", "lines") or _core.has_compression_suffix(os.fsencode(file.label)):
        return file.format in ("json", "lines")
    first_byte = dataclasses.replace(listing, splits=(Split(number, 0, 1, 1),))
    reader = session.services.host.open(first_byte, None, session.services.max_record_bytes).open(0)
    return len(reader.read() + reader.read()) <= 1


def _counted(measured: _core.SourceSample) -> Size:
    tokens, used, documents = (sum(map(attrgetter(name), measured.parts)) for name in _AMOUNTS)
    return Size(tokens, 0.0, _core.PassSize(documents, used, measured.lengths))


def _size_of_store(store: Documents, marks: int, leaves_some_out: bool, measured: _core.SourceSample) -> Size:
    """Takes shares of the totals that the index knows, which are thus exact if nothing is left out."""
    parts = measured.parts
    records = [part.records for part in parts]
    if sum(records) == store.size:
        return _counted(measured)
    ids, all_ids = (
        [part.extent + marks * part.records for part in parts],
        store.token_count + marks * store.size,
    )
    tokens, error = _scale_up([part.tokens for part in parts], ids, all_ids)
    used, _ = _scale_up([part.used_tokens for part in parts], ids, all_ids)
    documents, _ = _scale_up([part.used_documents for part in parts], records, store.size)
    if leaves_some_out:  # So few that the sample may have met none.
        error = max(error, _MOST_UNSEEN / sum(records))
    return Size(tokens, error, _core.PassSize(documents, used, measured.lengths))


def _size_of_text(stored_bytes: int, draws: tuple[int, ...], measured: _core.SourceSample) -> Size:
    """A part was drawn as often as its bytes were, so each draw tells of one byte."""
    if not draws:
        return _counted(measured)
    parts = measured.parts
    drawn = [part for part, count in zip(parts, draws, strict=True) for _ in range(count)]
    (tokens, error), (used, used_error), (documents, _) = (
        _scale_up([getattr(part, name) / part.extent for part in drawn], [1] * len(drawn), stored_bytes)
        for name in _AMOUNTS
    )
    if len(parts) < _LEAST_PARTS or not all(part.is_whole for part in parts):
        unread = 1 - sum(part.extent for part in parts) / stored_bytes
        error = max(error, min(unread, _ERROR_OF_HEADS))
    return Size(tokens, max(error, used_error), _core.PassSize(documents, used, measured.lengths))


def _scale_up(values: Sequence[float], bases: Sequence[float], total: int) -> tuple[float, float]:
    """The values' sum if the bases' were `total`, and its error: three standard ones, more for few parts."""
    if not (found := sum(values)):
        return 0.0, 1.0
    ratio, count = found / sum(bases), len(values)
    spread = sum((value - ratio * base) ** 2 for value, base in zip(values, bases, strict=True))
    return ratio * total, 3 * (1 + 4 / (count - 1)) * math.sqrt(spread * count / (count - 1)) / found
