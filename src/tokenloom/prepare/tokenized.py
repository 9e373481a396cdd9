"""What the first step leaves, with the inputs that were stores already: one sequence of shards."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterable
from typing import Any, NamedTuple

from .._log import warn
from ..errors import DataError
from ..store.manifest import InputFile, Origin
from .inputs import Inputs
from .mixing import Pool
from .rewriting import PlacedShard
from .tokenizing import Group, Tokenizing, is_complete

_SKIPPED_SHOWN = 5
_WARNINGS_SHOWN = 32


class Tokenized(NamedTuple):
    shards: list[PlacedShard]
    pools: list[Pool]  # One per input.
    files: list[InputFile]
    origins: list[Origin]
    counts: dict[str, int]
    kept: bytes = b""  # If the output leaves some out: a bit for each document. Pools count the others.


def collect(inputs: Inputs, step: Tokenizing, groups: list[Group]) -> Tokenized:
    result = Tokenized([], [], [], [], dict.fromkeys(step.counts, 0))
    groups_of = collections.defaultdict(list)
    for group in groups:
        groups_of[group.input].append(group)
    first_document = 0
    for number, label in enumerate(inputs.labels):
        first_file, first_origin = len(result.files), len(result.origins)
        if number in inputs.stores:
            store = inputs.stores[number]
            shards = [PlacedShard(store.folder, entry, first_origin) for entry in store.manifest.shards]
            files = [file._replace(input=number) for file in store.manifest.files]
            origins = store.manifest.origins
        else:
            receipts = _read_receipts(step, groups_of[number])
            shards = [
                PlacedShard.from_receipt(path, receipt)
                for path, receipt in receipts.items()
                if receipt["files"]
            ]
            files = [InputFile(number, file.name, file.size) for file in inputs.listings[number].files]
            origins = _find_origins(
                [split.file for split in inputs.listings[number].splits], list(receipts.values())
            )
            skipped = [record for receipt in receipts.values() for record in receipt["first_skipped"]]
            _report(step, number, skipped[: max(0, _SKIPPED_SHOWN - result.counts["skipped"])], "skipped ")
            _report(step, number, _first_warnings(receipts.values()))
            for name in step.counts:
                result.counts[name] += sum(receipt[name] for receipt in receipts.values())
        documents = sum(shard.entry.documents for shard in shards)
        result.pools.append(
            Pool(label, first_document, documents, sum(shard.entry.tokens for shard in shards))
        )
        first_document += documents
        result.shards.extend(shards)
        result.files.extend(files)
        result.origins.extend(Origin(first_file + origin.file, origin.first_line) for origin in origins)
    return result


def _read_receipts(step: Tokenizing, groups: list[Group]) -> dict[str, dict[str, Any]]:
    receipts = {}
    for group in groups:
        finished = step.finished(group)
        if not is_complete(finished):
            raise DataError(
                f"{group.path(len(finished))} went missing during the job. Run the same command again."
            )
        receipts.update({group.path(part): receipt for part, receipt in enumerate(finished)})
    return receipts


def _find_origins(split_files: list[int], receipts: list[dict[str, Any]]) -> list[Origin]:
    """Lines are counted within a split, so a split's first line is known once those before it are read."""
    lines = dict(pair for receipt in receipts for pair in receipt["split_lines"])
    lines_before: collections.Counter[int] = collections.Counter()
    origins = []
    for split, file in enumerate(split_files):
        origins.append(Origin(file, lines_before[file]))
        lines_before[file] += lines[split]
    return origins


def _first_warnings(receipts: Iterable[dict[str, Any]]) -> list[tuple[int, int, str]]:
    first: dict[str, tuple[int, int, str]] = {}
    for receipt in receipts:
        for split, line, text in receipt.get("warnings", ()):
            first.setdefault(text, (split, line, text))
    return list(first.values())[:_WARNINGS_SHOWN]


def _report(step: Tokenizing, number: int, records: list[tuple[int, int, str]], verb: str = "") -> None:
    if records:
        with contextlib.closing(step.start_services(threads=1)) as services:
            opened, _ = step.open_input(number, services)
            for split, line, text in records:
                warn(f"{verb}{opened.locate(split, line)}: {text}")
