"""The first step: records to shards, in input order."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _core
from ..inputs import Services
from ..store.manifest import MASKED_VERSION, WITHOUT_BOS, WITHOUT_EOS
from .files import read_receipt, remove, write_receipt
from .settings import Done, Report
from .texts import TextInput

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer

SHARD_BYTES = 256 << 20
_COUNTS = ("skipped", "empty", "special_text", "lone_surrogates")
_TEMPLATE_COUNTS = ("messages_omitted", "reasoning_omitted", "tool_calls_omitted", "tools_omitted")


class Group(NamedTuple):
    """Consecutive splits of one input: the work of one task."""

    number: int
    input: int
    first_split: int
    end_split: int
    first_origin: int  # That of the input's split 0.
    weight: int  # Bytes on disk.
    folder: str  # Named for all that decides its shards, so that no other job's can be mistaken for them.

    @property
    def prefix(self) -> str:
        return os.path.join(self.folder, f"shard-{self.number:06d}")

    def path(self, part: int) -> str:
        return f"{self.prefix}-{part:04d}.tokens"


class Tokenizing(NamedTuple):
    texts: dict[int, TextInput]
    tokenizer: Tokenizer
    id_bytes: int
    version: int  # Of the store format.
    on_error: str
    max_record_bytes: int
    shard_bytes: int

    @property
    def counts(self) -> tuple[str, ...]:
        filtered = ("filtered",) if any(text.source.where for text in self.texts.values()) else ()
        return _COUNTS + filtered + (_TEMPLATE_COUNTS if self.version >= MASKED_VERSION else ())

    def finished(self, group: Group) -> list[dict[str, Any]]:
        """The receipts of the group's shards, up to the first that is still to do."""
        receipts: list[dict[str, Any]] = []
        while not is_complete(receipts):
            receipt = read_receipt(group.path(len(receipts)))
            # The rule for bad records matters only where there were some, so other shards outlast it.
            if receipt is None or (receipt["skipped"] and receipt["skip_rule"] != self._skip_rule):
                break
            if receipts and receipt["start"] != receipts[-1]["next"]:
                break
            receipts.append(receipt)
        return receipts

    @property
    def _skip_rule(self) -> list[Any]:
        return [self.on_error, self.max_record_bytes]

    def start_services(self, threads: int) -> Services:
        return Services(lambda: self.tokenizer, threads, self.max_record_bytes)

    def open_input(self, number: int, services: Services) -> tuple[_core.RecordInput, _core.RecordEncoder]:
        return self.texts[number].open_for(self.tokenizer, services)

    def run(self, tasks: Sequence[Group], threads: int, report: Report) -> Done:
        pending = [(group, r) for group in tasks if not is_complete(r := self.finished(group))]
        groups = [group for group, _ in pending]
        starts = [
            receipts[-1]["next"] if receipts else [group.first_split, 0, 0] for group, receipts in pending
        ]
        with contextlib.ExitStack() as joined, contextlib.ExitStack() as served:
            services = served.enter_context(contextlib.closing(self.start_services(threads)))
            opened = {
                number: self.open_input(number, services) for number in {group.input for group in groups}
            }
            shard_tasks = []
            for (group, receipts), start in zip(pending, starts, strict=True):
                os.makedirs(group.folder, exist_ok=True)
                shard_tasks.append(
                    _core.ShardTask(
                        *opened[group.input],
                        start=(start[0], start[1], start[2]),
                        end_split=group.end_split,
                        first_origin=group.first_origin,
                        path_prefix=os.fsencode(group.prefix),
                        first_part=len(receipts),
                        lacks_bos=self.texts[group.input].template.kind in WITHOUT_BOS,
                        lacks_eos=self.texts[group.input].template.kind in WITHOUT_EOS,
                    )
                )
            job = _core.TokenizeJob(
                tasks=shard_tasks,
                id_bytes=self.id_bytes,
                version=self.version,
                skip_bad_records=self.on_error == "skip",
                shard_bytes=self.shard_bytes,
                threads=threads,
            )
            # The job's threads may be waiting for the inputs or the tokenizer, so those close first.
            joined.callback(job.close)
            served.callback(job.cancel)
            while not job.done:
                if (shard := job.take()) is not None:
                    self._publish(groups[shard.task], shard, starts[shard.task])
                    starts[shard.task] = list(shard.next)
                report(Done(*job.progress))
            return Done(*job.progress)

    def _publish(self, group: Group, shard: _core.WrittenShard, start: list[int]) -> None:
        path, footer = group.path(shard.part), shard.footer
        receipt = {
            "files": {os.path.basename(path): footer.file_size} if footer.documents else {},
            "documents": footer.documents,
            "tokens": footer.tokens,
            "text_bytes": shard.text_bytes,
            "checksum": f"{footer.checksum:016x}",
            "start": start,
            "next": None if shard.last else shard.next,
            "split_lines": list(shard.split_lines.items()),
            "skip_rule": self._skip_rule,
            "first_skipped": _decoded(shard.first_skipped),
            "warnings": _decoded(shard.warnings),
            **{name: getattr(shard, name) for name in self.counts},
        }
        # The receipt goes first, so a shard that has its name is never made again.
        remove(path)
        write_receipt(path, receipt)
        shard.publish()


def _decoded(notes: list[tuple[int, int, bytes]]) -> list[tuple[int, int, str]]:
    return [(split, line, text.decode(errors="backslashreplace")) for split, line, text in notes]


def is_complete(receipts: list[dict[str, Any]]) -> bool:
    return bool(receipts) and receipts[-1]["next"] is None
