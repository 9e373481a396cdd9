"""Records what the installed tokenloom does. In tests/, run `RELEASE_PYTHON -m compat.record`.

It writes only what is missing, since a record is never made again.
"""

import bz2
import contextlib
import gzip
import inspect
import io
import json
import lzma
import os
import shutil
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet

import tokenloom as tl
import tokenloom.tokenizer

from . import cases, inputs, observe
from .inputs import RELEASE, json_lines, texts, zstd
from .observe import Job

COMMAND_NAMES = ["tokenize", "preprocess", "peek", "stats", "verify"]
SPECIAL_METHODS = ["__enter__", "__exit__", "__getitem__", "__iter__", "__len__"]


def _parquet(columns, **options):
    written = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns), written, **options)
    return written.getvalue()


def _binary_files():
    for number, size in enumerate([90, 30, 60]):
        yield f"zstd/{number}.jsonl.zst", zstd.compress(json_lines(texts(f"z{number}.", size)))
        yield f"gzip/{number}.jsonl.gz", gzip.compress(json_lines(texts(f"g{number}.", size)), mtime=0)
        columns, codec = {"text": texts(f"q{number}.", size)}, ["snappy", "zstd", "gzip"][number]
        yield f"parquet/{number}.parquet", _parquet(columns, row_group_size=25, compression=codec)
    yield "text.jsonl.bz2", bz2.compress(json_lines(texts("bz", 100)))
    yield "text.jsonl.xz", lzma.compress(json_lines(texts("xz", 100)))
    nested = {"id": range(100), "meta": [{"body": text} for text in texts("np", 100)]}
    yield "nested.parquet", _parquet(nested, row_group_size=40)
    written = io.BytesIO()
    pyarrow.feather.write_feather(pa.table({"text": texts("f", 100)}), written, chunksize=30)
    yield "table.arrow", written.getvalue()

    large = texts("s", 200)
    filler = [" " * (350_000 + i * 977 % 20_000) for i in range(len(large))]
    records = ({"text": text, "filler": spaces * 2} for text, spaces in zip(large, filler, strict=True))
    lines = "".join(f"{text}\n{spaces}\n" for text, spaces in zip(large, filler, strict=True))
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    yield "large/text.jsonl.zst", zstd.compress(json_lines(records), 12)
    yield "large/lines.txt.zst", zstd.compress(lines.encode(), 12)
    table = _parquet({"text": large, "filler": filler}, row_group_size=15, **plain)
    yield "large/text.parquet.zst", zstd.compress(table, 12)


def write_kept(folder):
    for name, content in _binary_files():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    shutil.copytree(RELEASE.parents[2] / "examples/sample/tokenizer", folder / "tokenizer")
    added = [word for marker in cases.MARKERS for word in ("--add-token", marker)]
    for form in ("store", "megatron", "hf"):
        files = [Path(f"{form}{number}.jsonl") for number in range(2)]
        for file, size in zip(files, [130, 50], strict=True):
            file.write_bytes(json_lines([*texts(f"{file.stem}.", size), ""]))
        settings = ["--tokenizer", str(folder / "tokenizer"), *added, "--extra-ids", "60", "--format", form]
        observe.run_command("tokenize", *map(str, files), *settings, "--out", str(folder / form))


def record_run(recipe):
    """The whole run, and states from two ranks at its start, early and late."""
    rows, whole = observe.run_to_end(Job(recipe))
    job, stops = Job(recipe, ranks=2, batch_size=2), []
    start = job.state()
    for share in (0.2, 0.7):
        job.take(int(share * len(rows) - job.row) // (4 if job.has_batches else 2))
        resumed = Job(recipe, state=job.state())
        stats = resumed.stats()
        rest, seen = observe.run_to_end(resumed)
        assert rest == rows[job.row :] != []
        stops.append({"state": job.state(), "stats": stats, "rest": seen})
    return {"start": start, "whole": whole, "stops": stops}


def record_changes(recipes):
    """For each change: the state before it, the rows after it, and a state from among those."""
    job, changes = Job(recipes[0], ranks=2), []
    job.take(7)
    for recipe in recipes[1:]:
        before = job.state()
        _, seen = observe.run_to_end(Job(recipe, state=before, allow_changes=True), "share")
        job = Job(recipe, ranks=2, state=before, allow_changes=True)
        job.take(9)
        changes.append({"before": before, "rest": seen, "after": job.state()})
    return changes


def record_surface():
    found = {f"tokenloom.{name}": getattr(tl, name) for name in tl.__all__}
    found |= {f"tokenloom.torch.{name}": getattr(tl.torch, name) for name in tl.torch.__all__}
    found["tokenloom.tokenizer.EncodedBatch"] = tokenloom.tokenizer.EncodedBatch
    for name, value in list(found.items()):
        owners = value.__mro__ if inspect.isclass(value) else []
        for owner in (owner for owner in owners if owner.__module__.startswith("tokenloom")):
            for member in vars(owner):
                if not member.startswith("_") or member in SPECIAL_METHODS:
                    found[f"{name}.{member}"] = getattr(value, member)
    names = dict.fromkeys(found)
    for name, value in found.items():
        # Users get these two from functions, and never construct them.
        if not name.endswith((".Tokenizer", ".EncodedBatch")):
            with contextlib.suppress(TypeError, ValueError):  # No function, or one of Python's own.
                names[name] = observe.parameters(value)
    return {"names": names, "commands": {name: observe.flags(name) for name in COMMAND_NAMES}}


def record_runs():
    return {name: record_run(recipe) for name, recipe in (cases.LOADERS | cases.RECORDS).items()}


def record_outputs():
    outputs = {line: observe.command_output(line, f"out-{n}") for n, line in enumerate(cases.COMMANDS)}
    return {"commands": outputs, "kept store": observe.store_contents("store")}


def main():
    if tl.__version__ != RELEASE.name:
        raise SystemExit(f"this records tokenloom {RELEASE.name}, and {tl.__version__} is installed")
    records = {
        "runs.json.gz": record_runs,
        "changes.json.gz": lambda: {name: record_changes(steps) for name, steps in cases.CHANGES.items()},
        "outputs.json.gz": record_outputs,
        "surface.json.gz": record_surface,
    }
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        if not (RELEASE / "kept").exists():
            write_kept(RELEASE / "kept")
        inputs.write_all(Path(scratch))
        for name, record in records.items():
            if not (RELEASE / name).exists():
                (RELEASE / name).write_bytes(gzip.compress(json.dumps(record(), indent=1).encode(), mtime=0))


if __name__ == "__main__":
    main()
