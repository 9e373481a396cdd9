"""Reading each input format, alone and beside a busy Python thread, and tokenizing from it."""

import argparse
import bz2
import contextlib
import csv
import functools
import gzip
import io
import json
import lzma
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import tokenloom as tl
from tests.support.data import zstd
from tokenloom.catalog import resolve
from tokenloom.host import Host

from .common import CORPUS, TOKENIZERS, print_table, read_texts, run_process

FIELDS = [["text"]]
REMOTE = [
    "http:snappy.parquet",
    "http:zstd.parquet",
    "http:jsonl.gz",
    "https:snappy.parquet",
    "https:jsonl.gz",
]

# Prints the addresses of two servers for a folder, and ends with its input.
SERVE = """
import pathlib, sys
from tests.support.servers import self_signed, serve_files
folder, scratch = map(pathlib.Path, sys.argv[1:])
with serve_files(folder) as plain, serve_files(folder, tls=self_signed(scratch)) as secure:
    print(plain.url, secure.url, flush=True)
    sys.stdin.read()
"""


def _lines(texts: list[str], ascii_only: bool = False) -> bytes:
    return "".join(json.dumps({"text": text}, ensure_ascii=ascii_only) + "\n" for text in texts).encode()


def _csv(texts: list[str]) -> bytes:
    out = io.StringIO()
    csv.writer(out).writerows([("id", "text"), *enumerate(texts)])
    return out.getvalue().encode()


def _parquet(texts: list[str], codec: str) -> bytes:
    out = io.BytesIO()
    pq.write_table(pa.table({"text": texts}), out, compression=codec, row_group_size=1000)
    return out.getvalue()


def _arrow(texts: list[str]) -> bytes:
    out, table = io.BytesIO(), pa.table({"text": texts})
    with pa.ipc.new_stream(out, table.schema) as writer:
        writer.write_table(table, max_chunksize=1000)
    return out.getvalue()


WRITERS: dict[str, Callable[[list[str]], bytes]] = {
    "jsonl.zst": lambda texts: zstd.compress(_lines(texts)),
    "jsonl": _lines,
    "escaped.jsonl": lambda texts: _lines(texts, ascii_only=True),
    "json": lambda texts: json.dumps([{"text": text} for text in texts], ensure_ascii=False).encode(),
    "csv": _csv,
    "jsonl.gz": lambda texts: gzip.compress(_lines(texts), 6),
    "jsonl.bz2": lambda texts: bz2.compress(_lines(texts)),
    "jsonl.xz": lambda texts: lzma.compress(_lines(texts), preset=1),
    "snappy.parquet": lambda texts: _parquet(texts, "snappy"),
    "zstd.parquet": lambda texts: _parquet(texts, "zstd"),
    "lz4.parquet": lambda texts: _parquet(texts, "lz4"),
    "arrow": _arrow,
}


@contextlib.contextmanager
def _busy_python() -> Iterator[None]:
    """A thread that never lets go of the GIL by itself, which is the worst that a training loop can do."""
    stop: list[bool] = []

    def spin() -> None:
        while not stop:
            pass

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        yield
    finally:
        stop.append(True)
        thread.join()


@contextlib.contextmanager
def _busy_process() -> Iterator[None]:
    """It takes a core as the busy thread does, but not this process's GIL."""
    command = [sys.executable, "-S", "-c", "print(flush=True)\nwhile True: pass"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield
        finally:
            process.kill()


@contextlib.contextmanager
def _servers(folder: Path, scratch: str) -> Iterator[dict[str, str]]:
    """On loopback, in another process. Yields their addresses by scheme."""
    command = [sys.executable, "-c", SERVE, folder, scratch]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        urls = process.stdout.readline().split()
        os.environ["REQUESTS_CA_BUNDLE"] = os.path.join(scratch, "server.pem")
        yield dict(zip(("http", "https"), urls, strict=True))


def _in_each_company(seconds: Callable[[], float], runs: int) -> list[float]:
    """The median time alone, beside the busy process and beside the busy thread, which take turns."""

    def beside(company: Callable[[], contextlib.AbstractContextManager[None]]) -> float:
        with company():
            return seconds()

    times = [list(map(beside, (contextlib.nullcontext, _busy_process, _busy_python))) for _ in range(runs)]
    return [statistics.median(own) for own in zip(*times, strict=True)]


def _load_seconds(path: Path | str, tokens: set[int]) -> float:
    with tl.Loader(path, TOKENIZERS / "gpt2", 2048, batch_size=32) as loader:
        start = time.perf_counter()
        for _ in loader:
            pass
        seconds = time.perf_counter() - start
        tokens.add(loader.stats()["tokens"])
    assert len(tokens) == 1, (path, tokens)
    return seconds


def _read_seconds(path: Path | str, expected: tuple[int, int]) -> float:
    host = Host(threads=1)
    source = host.open(resolve(path), FIELDS)
    start = time.perf_counter()
    found = source.scan(FIELDS)
    seconds = time.perf_counter() - start
    host.close()
    assert found == expected, (path, found, expected)
    return seconds


def _tokenize(path: Path, copies: int, scratch: str) -> tuple[float, float, int]:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for copy in range(copies):
        (folder / f"{copy}-{path.name}").symlink_to(path.resolve())
    options = ["--tokenizer", TOKENIZERS / "gpt2", "--out", Path(scratch, "out"), "--overwrite", "--json"]
    finished = run_process([sys.executable, "-m", "tokenloom", "tokenize", folder, *options])
    return finished.seconds, finished.peak_mb, json.loads(finished.stdout)["tokens"]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks formats", description=__doc__)
    parser.add_argument("formats", nargs="*", help=f"of {', '.join(WRITERS)}; perhaps after http: or https:")
    parser.add_argument("--batches", action="store_true", help="time a loader, not the reading alone")
    parser.add_argument("--corpus", default="en", help="a folder of the test corpus")
    parser.add_argument("--tokenize", action="store_true", help="time the whole `tokenize` process instead")
    parser.add_argument("--copies", type=int, default=1, help="how many times `tokenize` gets each file")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the files between runs")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args(argv)
    texts = read_texts(CORPUS / arguments.corpus)
    expected = len(texts), sum(len(text.encode()) for text in texts)
    runs = range(arguments.runs)

    names = dict.fromkeys(
        ["jsonl.zst", *(arguments.formats or [*WRITERS, *REMOTE * (not arguments.tokenize)])]
    )

    with tempfile.TemporaryDirectory() as scratch, _servers(arguments.keep or scratch, scratch) as urls:
        paths = {}
        for name in names:
            scheme, _, suffix = name.rpartition(":")
            path = Path(arguments.keep or scratch, f"{arguments.corpus}.{suffix}")
            if not path.exists():
                path.write_bytes(WRITERS[suffix](texts))
            paths[name] = f"{urls[scheme]}/{path.name}" if scheme else path

        def reading_rows() -> Iterator[list[object]]:
            seconds, check = (_load_seconds, set()) if arguments.batches else (_read_seconds, expected)
            for name, path in paths.items():
                times = _in_each_company(functools.partial(seconds, path, check), arguments.runs)
                yield [
                    name,
                    *(f"{expected[1] / one / 1e6:,.0f}" for one in times),
                    f"{times[1] / times[2]:.0%}",
                ]

        def tokenizing_rows() -> Iterator[list[object]]:
            baseline = None
            for name, path in paths.items():
                seconds, peak, tokens = best = min(_tokenize(path, arguments.copies, scratch) for _ in runs)
                baseline = baseline or best
                assert tokens == baseline[2], (name, tokens)
                yield [name, f"{baseline[0] / seconds:.0%}", f"{seconds:.2f}", f"{peak:.0f}"]

        if arguments.tokenize:
            print_table(["Format", "Speed against jsonl.zst", "Seconds", "Peak MB"], tokenizing_rows())
        else:
            header = [
                "Format",
                "MB of text a second",
                "Beside a busy process",
                "Beside a busy thread",
                "Kept",
            ]
            print_table(header, reading_rows())
