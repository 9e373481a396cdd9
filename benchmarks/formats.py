"""Reading each input format, alone and beside a busy Python thread, and tokenizing from it."""

import argparse
import bz2
import contextlib
import csv
import gzip
import io
import json
import lzma
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.data import zstd
from tokenloom.catalog import resolve
from tokenloom.host import Host

from .common import CORPUS, TOKENIZERS, print_table, read_texts, run_process

FIELDS = [["text"]]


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


def _read_seconds(path: Path, expected: tuple[int, int]) -> float:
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
    parser.add_argument("formats", nargs="*", default=list(WRITERS), help=f"of {', '.join(WRITERS)}")
    parser.add_argument("--corpus", default="en", help="a folder of the test corpus")
    parser.add_argument("--tokenize", action="store_true", help="time the whole `tokenize` process instead")
    parser.add_argument("--copies", type=int, default=1, help="how many times `tokenize` gets each file")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the files between runs")
    parser.add_argument("--runs", type=int, default=3, help="the best is shown")
    arguments = parser.parse_args(argv)
    texts = read_texts(CORPUS / arguments.corpus)
    expected = len(texts), sum(len(text.encode()) for text in texts)
    runs = range(arguments.runs)

    with tempfile.TemporaryDirectory() as scratch:
        paths = {}
        for name in dict.fromkeys(["jsonl.zst", *arguments.formats]):
            paths[name] = Path(arguments.keep or scratch, f"{arguments.corpus}.{name}")
            if not paths[name].exists():
                paths[name].write_bytes(WRITERS[name](texts))

        def reading_rows() -> Iterator[list[object]]:
            baseline = None
            for name, path in paths.items():
                alone = min(_read_seconds(path, expected) for _ in runs)
                with _busy_python():
                    beside = min(_read_seconds(path, expected) for _ in runs)
                baseline = baseline or alone
                speeds = (f"{expected[1] / seconds / 1e6:,.0f}" for seconds in (alone, beside))
                yield [name, f"{baseline / alone:.0%}", *speeds]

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
            header = ["Format", "Speed against jsonl.zst", "MB of text a second", "Beside a busy thread"]
            print_table(header, reading_rows())
