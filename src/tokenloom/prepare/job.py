"""Runs a job from its settings to a published output."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
from collections.abc import Sequence
from typing import Any, TypeVar

from .. import __version__, _core
from .._log import warn
from .._threads import usable_cores
from ..errors import DataError
from ..recipe.checks import complete
from ..store.manifest import (
    EXPORT_NAME,
    MANIFEST_NAME,
    TOKENIZER_FOLDER,
    Manifest,
    TokenizerEntry,
    list_tokenizer_files,
)
from ..tokenizer import details
from . import formats, tokenizing
from .bucket import BucketOutput
from .files import digest, encode_json, read_receipt, sync, write_file
from .folder import OutputFolder
from .inputs import Inputs
from .mixing import count_draws
from .rewriting import Checking, PlacedShard, Rewriting, open_reader
from .settings import Done, Progress, Report, Runner, Settings, Step, Task
from .sifting import sift
from .tokenized import Tokenized, collect

_Weighted = TypeVar("_Weighted", tokenizing.Group, formats.Stretch, PlacedShard)


class _LocalRunner:
    def __init__(self, threads: int) -> None:
        self._threads = threads

    def run(self, step: Step[Task], tasks: Sequence[Task], report: Report) -> None:
        step.run(tasks, self._threads, report)

    def close(self) -> None:
        pass


def prepare(settings: Settings, progress: Progress = lambda *_: None) -> dict[str, Any]:
    """Returns the summary that `--json` prints."""
    out = settings.out.removeprefix("file://")
    folder = BucketOutput(out) if "://" in out else OutputFolder(out)
    job = _Job(Inputs(settings), folder, progress)
    key = job.key
    with folder:
        summary = folder.recover(key)
        if summary is None:
            folder.begin(job.identity, settings.overwrite)
            with contextlib.closing(job):
                files, summary = job.run()
            del job  # Freeing a tokenizer takes a while, and nothing slow may follow the publication.
            folder.publish(key, files, summary)
    return summary


class _Job:
    def __init__(self, inputs: Inputs, folder: OutputFolder, progress: Progress) -> None:
        self._inputs, self._folder, self._progress = inputs, folder, progress
        self._settings = settings = inputs.settings
        tokenizer = inputs.tokenizer
        self._runner: Runner | None = None
        self._framing = formats.choose_framing(settings.format, tokenizer, inputs.version)
        self._tokenizer_entry = TokenizerEntry(
            details(tokenizer).fingerprint,
            tokenizer.vocab_size,
            tokenizer.bos_id,
            tokenizer.eos_id,
            tokenizer.pad_id,
            inputs.special_text,
        )
        # These two formats hold exactly the reference's ids.
        added = (
            ([], []) if settings.format in ("store", "hf") else (self._framing.prefix, self._framing.suffix)
        )
        self._tokenizing = tokenizing.Tokenizing(
            texts=inputs.texts,
            tokenizer=inputs.text_tokenizer(added),
            id_bytes=self._framing.id_bytes
            if inputs.is_masked
            else formats.id_bytes_for(tokenizer.vocab_size),
            version=self._framing.version,
            on_error=settings.on_error,
            max_record_bytes=settings.max_record_bytes,
            shard_bytes=tokenizing.SHARD_BYTES,
        )
        # What every shard depends on, named as a refusal will name it.
        self.identity: dict[str, Any] = {
            "tokenloom's version": __version__,
            "the inputs": inputs.identity,
            "--tokenizer": details(tokenizer).fingerprint,
            "--field": settings.field,
            "--special-text": inputs.special_text,
            "--template": None,
            **{f"--{key}": value for key, value in settings.selection.items()},
        }
        self._templates = inputs.describe_templates(self._tokenizing.tokenizer)
        if settings.template:
            marks = [tokenizer.bos_id, tokenizer.eos_id] if inputs.is_masked else None
            self.identity["--template"] = digest([complete(settings.template), self._templates, marks])
        self._groups = inputs.cut_into_groups(folder.work, self.identity)
        weighted = settings.weights is not None
        self._order = {
            "shuffle": settings.shuffle,
            "seed": settings.seed if settings.shuffle or weighted else None,
            "weights": settings.weights,
            "mix_by": settings.mix_by if weighted else None,
            "stop": settings.stop if weighted else None,
        }
        sources = [
            [os.path.basename(g.folder) for g in self._groups],
            [s.fingerprint for s in inputs.stores.values()],
        ]
        rule: list[object] = [settings.on_error, settings.max_record_bytes]
        if settings.exclude or settings.dedup:
            rule += [inputs.excluded.digest if inputs.excluded else None, settings.dedup]
        self.key = digest([sources, rule, self._tokenizer_entry, self._order, settings.format, self._framing])

    def close(self) -> None:
        if self._runner is not None:
            self._runner.close()

    def run(self) -> tuple[dict[str, str], dict[str, Any]]:
        """Returns the output's files, by name, and the summary."""
        settings = self._settings
        given = [PlacedShard(s.folder, e) for s in self._inputs.stores.values() for e in s.manifest.shards]
        self._run_step("verifying", Checking(self._tokenizing.id_bytes, self._framing.version), given, given)
        tokenized, reused = self._tokenize()
        if settings.exclude or settings.dedup:
            tokenized = sift(tokenized, self._open_reader(tokenized), self._inputs, self._progress)
        stored = draws = [pool.documents for pool in tokenized.pools]
        if settings.format == "store" and not (
            settings.shuffle or settings.weights or self._inputs.stores or tokenized.kept
        ):
            shards = tokenized.shards
            files = {shard.entry.name: os.path.join(shard.folder, shard.entry.name) for shard in shards}
            content = ""
        else:
            draws = count_draws(tokenized.pools, settings, self._open_reader(tokenized), self._framing.tokens)
            shards, files, content = self._rewrite(tokenized, draws)
        self._inputs.check_unchanged()

        mixing = {
            "repeated": sum(max(0, drawn - size) for drawn, size in zip(draws, stored, strict=True)),
            "unused": sum(max(0, size - drawn) for drawn, size in zip(draws, stored, strict=True)),
        }
        documents = sum(shard.entry.documents for shard in shards)
        tokens = sum(shard.entry.tokens for shard in shards)
        unsigned = self._framing.id_bytes == 2 or settings.format not in ("hf", "megatron")
        totals = {
            "format": settings.format,
            "dtype": f"{'u' if unsigned else ''}int{8 * self._framing.id_bytes}",
            "documents": documents,
            "tokens": tokens,
            "written_tokens": tokens + documents * self._framing.tokens,
            "bytes": sum(shard.entry.text_bytes for shard in shards),
            **tokenized.counts,
            **mixing,
            "inputs": [
                {"documents": size, "written": drawn} for size, drawn in zip(stored, draws, strict=True)
            ],
        }
        if settings.format == "store":
            self._describe_store(files, tokenized, shards, mixing)
        else:
            self._describe_export(files, totals, content)
        return files, {**totals, "reused_shards": reused}

    def _open_reader(self, tokenized: Tokenized) -> _core.BatchReader:
        return open_reader(tokenized.shards, self._tokenizing.id_bytes, self._framing.version, tokenized.kept)

    def _run_step(
        self, name: str, step: Step[_Weighted], tasks: list[_Weighted], pending: list[_Weighted]
    ) -> None:
        if not pending:
            return
        settings = self._settings
        if self._runner is None and settings.ray is not None:
            from .cluster import RayRunner

            self._runner = RayRunner(settings.ray, settings.threads, self._folder.work)
        self._runner = self._runner or _LocalRunner(settings.threads or usable_cores())
        total = sum(task.weight for task in tasks)
        earlier = total - sum(task.weight for task in pending)

        def report(done: Done) -> None:
            self._progress(
                name, min(1.0, (earlier + done.weight) / max(1, total)), done.documents, done.tokens
            )

        self._runner.run(step, pending, report)
        self._folder.refresh()

    def _tokenize(self) -> tuple[Tokenized, int]:
        step, groups = self._tokenizing, self._groups
        self._folder.keep_only("input-", {os.path.basename(group.folder) for group in groups})
        earlier = [step.finished(group) for group in groups]
        pending = [
            group for group, done in zip(groups, earlier, strict=True) if not tokenizing.is_complete(done)
        ]
        self._run_step("tokenizing", step, groups, pending)

        tokenized = collect(self._inputs, step, groups)
        if not tokenized.shards:
            skipped = tokenized.counts["skipped"]
            cause = f"all {skipped:,} records are bad" if skipped else "there is no record"
            if filtered := tokenized.counts.get("filtered"):
                cause = f"--where holds for none of the {filtered + skipped:,} records"
            raise DataError(f"{', '.join(self._inputs.labels)}: nothing to write: {cause}")
        if spelled := tokenized.counts["special_text"]:
            warn(
                f"{spelled:,} documents spell a special token, which was kept as plain text. "
                "--special-text match would turn such spellings into the tokens."
            )
        return tokenized, sum(len(receipt["files"]) for receipts in earlier for receipt in receipts)

    def _rewrite(
        self, tokenized: Tokenized, draws: list[int]
    ) -> tuple[list[PlacedShard], dict[str, str], str]:
        """Returns each stretch's totals in the form of a shard, the files, and a digest of their content."""
        settings, framing, pools = self._settings, self._framing, tokenized.pools
        sources = [(pool.first, pool.documents, drawn) for pool, drawn in zip(pools, draws, strict=True)]
        if settings.weights is None:
            sources = [(0, sum(draws), sum(draws))]
        step = Rewriting(
            tokenized.shards,
            self._tokenizing.id_bytes,
            sources,
            settings.shuffle,
            settings.seed if settings.shuffle or settings.weights else 0,
            settings.format,
            framing,
            tokenized.kept,
        )
        read = [(shard.entry.checksum, shard.first_origin) for shard in step.shards]
        if step.kept:
            read.append((hashlib.sha256(step.kept).hexdigest(), 0))
        content = digest([read, (*step[1:-2], (framing.id_bytes, framing.prefix, framing.suffix))])
        name = "output-" + digest([content, __version__])  # Another release may cut other stretches.
        self._folder.keep_only("output-", {name})
        home = os.path.join(self._folder.work, name)
        os.makedirs(home, exist_ok=True)

        tokens = sum(
            pool.tokens * drawn // pool.documents for pool, drawn in zip(pools, draws, strict=True) if drawn
        )
        stretches = formats.cut_into_stretches(settings.format, home, sum(draws), tokens * framing.id_bytes)
        self._run_step(
            "writing",
            step,
            stretches,
            [stretch for stretch in stretches if read_receipt(stretch.path) is None],
        )
        shards, files = [], {}
        for stretch in stretches:
            receipt = read_receipt(stretch.path)
            if receipt is None:
                raise DataError(f"{stretch.path} went missing during the job. Run the same command again.")
            shards.append(PlacedShard.from_receipt(stretch.path, receipt))
            files.update({name: os.path.join(home, name) for name in receipt["files"]})
        return shards, files, content

    def _add_file(self, files: dict[str, str], name: str, data: bytes) -> None:
        files[name] = os.path.join(self._folder.work, f"new-{name}")
        write_file(files[name], data)

    def _describe_store(
        self, files: dict[str, str], tokenized: Tokenized, shards: list[PlacedShard], mixing: dict[str, int]
    ) -> None:
        home = os.path.join(self._folder.work, TOKENIZER_FOLDER)
        shutil.rmtree(home, ignore_errors=True)
        os.mkdir(home)
        details(self._inputs.tokenizer).save(home)
        counts = {**tokenized.counts, **mixing}
        for store in self._inputs.stores.values():
            counts = {name: count + store.manifest.counts.get(name, 0) for name, count in counts.items()}
        via = details(self._inputs.tokenizer).via
        manifest = Manifest(
            id_bytes=self._framing.id_bytes,
            tokenizer=self._tokenizer_entry,
            settings={
                "field": self._settings.field,
                **self._settings.selection,
                **self._order,
                **({} if via == "file" else {"tokenizer_via": via}),
            },
            counts=counts,
            tokenizer_files=list_tokenizer_files(self._folder.work),
            files=tokenized.files,
            origins=tokenized.origins,
            shards=[shard.entry for shard in shards],
            templates=self._templates,
        )
        for file in manifest.tokenizer_files:
            name = f"{TOKENIZER_FOLDER}/{file.name}"
            files[name] = os.path.join(self._folder.work, name)
            sync(files[name])
        self._add_file(files, MANIFEST_NAME, manifest.encode())

    def _describe_export(self, files: dict[str, str], totals: dict[str, Any], content: str) -> None:
        if self._settings.format == "hf":
            for name, value in formats.describe_hf(list(files), content).items():
                self._add_file(files, name, encode_json(value))
        record = {**totals, "tokenizer": self._tokenizer_entry._asdict(), "files": list(files)}
        self._add_file(files, EXPORT_NAME, encode_json(record))
