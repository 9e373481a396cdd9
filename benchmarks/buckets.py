"""Stores at scale: the first batch of a huge one, of many, and one rank's reading from a slow server."""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tests.support.servers import serve_files
from tests.support.stores import tokenize, write_sparse_store

from .common import CORPUS, TOKENIZERS, print_table, run_process

SEQ_LEN = 4096
RANKS = 512
ROWS = 400
DELAY_SECONDS = 0.03

# Prints the seconds and CPU seconds from building the loader to its last row, and a hash of the rows.
READ = """
import itertools, json, sys, time, zlib
from tokenloom import Loader
recipe, count = json.load(open(sys.argv[1])), int(sys.argv[2])
start, cpu, digest = time.perf_counter(), time.process_time(), 0
with Loader(**recipe) as loader:
    for batch in itertools.islice(loader, count):
        digest = zlib.crc32(batch["input_ids"].tobytes(), digest)
    print(json.dumps([time.perf_counter() - start, time.process_time() - cpu, digest]))
    time.sleep(2 if count > 1 else 0)  # A pause lets it fetch as far ahead as it will.
"""


def reading(scratch: Path, sources: list[object], rows: int) -> list[object]:
    recipe = {"seq_len": SEQ_LEN, "order": "indexed", "epochs": None, "dp_rank": 3, "dp_size": RANKS}
    (scratch / "recipe.json").write_text(json.dumps({"sources": list(map(str, sources)), **recipe}))
    return [sys.executable, "-c", READ, scratch / "recipe.json", rows]


def first_batches(scratch: Path) -> Iterator[list[str]]:
    huge = write_sparse_store(scratch / "huge", shards=4000, documents=250, length=1_000_000)
    small = write_sparse_store(scratch / "small", shards=4, documents=100, length=1000)
    for number in range(1000):
        (scratch / f"link-{number}").symlink_to(small)
    for name, sources in {
        "One store of 10^12 tokens in 4,000 shards": [huge],
        "1,000 sources, each a store of 4 shards": sorted(scratch.glob("link-*")),
    }.items():
        runs = [run_process(reading(scratch, sources, 1)) for _ in range(3)]
        yield [name, f"{min(run.seconds for run in runs):.2f}", f"{max(run.peak_mb for run in runs):.0f}"]


def remote_reads(scratch: Path) -> Iterator[list[str]]:
    tokenize(CORPUS / "en", out=scratch / "corpus", tokenizer=TOKENIZERS / "gpt2")
    # Lengths like the web's. With equal ones, the first guess in the index would always be right.
    lengths = np.random.default_rng(0).lognormal(6.2, 1.1, 125_000).astype(np.uint64) + 1
    write_sparse_store(scratch / "few", shards=8, documents=len(lengths), length=lengths)
    write_sparse_store(scratch / "many", shards=1, documents=len(lengths), length=lengths, links=2000)
    stores = {"corpus": "The English corpus", "few": "8 shards", "many": "2,000 shards"}
    for folder, name in stores.items():
        local = json.loads(run_process(reading(scratch, [scratch / folder], ROWS)).stdout)
        with serve_files(scratch) as server:
            server.fault = lambda request: time.sleep(DELAY_SECONDS)
            finished = run_process(reading(scratch, [f"{server.url}/{folder}"], ROWS))
            sent, requests = sum(request.sent for request in server.requests), len(server.requests)
        seconds, cpu, digest = json.loads(finished.stdout)
        if digest != local[2]:
            raise SystemExit(f"{name}: the remote rows differ from the local ones")
        yield [
            name,
            f"{ROWS * SEQ_LEN / seconds / 1e6:.2f}",
            f"{sent / (ROWS * SEQ_LEN * 2):.1f}",
            f"{requests / ROWS:.1f}",
            f"{sent / ROWS / 1e3:.1f}",
            f"{cpu / ROWS * 1e3:.1f}",
            f"{finished.peak_mb:.0f}",
        ]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["local", "remote"])
    only = parser.parse_args(argv).only
    with tempfile.TemporaryDirectory() as scratch:
        if only != "remote":
            print_table(["First batch of", "Seconds", "Peak MB"], first_batches(Path(scratch)))
        if only != "local":
            header = [
                "Store",
                "M tokens/s",
                "Bytes fetched / bytes of the rows",
                "Requests a row",
                "kB a row",
            ]
            print_table([*header, "CPU ms a row", "Peak MB"], remote_reads(Path(scratch)))
