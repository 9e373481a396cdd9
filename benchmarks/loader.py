"""The whole loader against its peers: from compressed text, from a store, resuming, and over time."""

import argparse
import collections
import itertools
import json
import logging
import random
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tokenloom as tl
from tests.support.data import write_jsonl
from tokenloom.loader.engine import Share
from tokenloom.loader.loader import stepper_of

from . import loader_runs as runs
from .common import CORPUS, print_table, read_texts, run_process


def measure(run: str, *arguments: object, repeats: int = 1) -> dict[str, Any]:
    """Each run has its own process, so every cache of ours starts cold. Gives the median of each figure."""
    results = []
    for _ in range(repeats):
        finished = run_process([sys.executable, "-m", "benchmarks.loader_runs", run, *arguments])
        results.append({**json.loads(finished.stdout.splitlines()[-1]), "peak_mb": finished.peak_mb})
    return {key: statistics.median(result[key] for result in results) for key in results[0]}


def text(scratch: Path) -> None:
    measure("check_text")

    def rows() -> Iterator[list[str]]:
        for company in ("alone", "busy"):
            peer = measure("datasets_text", company)
            ours = measure("our_text", company, repeats=5)
            beside = ", beside a busy Python thread" if company == "busy" else ""
            others = {"Zephon": measure("zephon_text", str(scratch))} if company == "alone" else {}
            for name, result in {"datasets + tokenizers": peer, **others, "tokenloom": ours}.items():
                yield [
                    name + beside,
                    f"{result['rate'] / 1e6:.1f}",
                    f"{result['rate'] / peer['rate']:.2g}",
                    f"{result['first']:.2f}",
                    f"{result['peak_mb']:.0f}",
                ]

    print_table(["Text to rows of 2,048", "M tokens/s", "Ratio", "First batch, s", "Peak MB"], rows())


def zstd(_: Path) -> None:
    result = measure("against_zstd", repeats=7)
    speeds = (f"{result[key] / 1e6:,.0f}" for key in ("bare", "ours"))
    print_table(
        ["Bare zstd on one core, MB/s", "To batches, MB/s", "Ratio"], [[*speeds, f"{result['ratio']:.2f}"]]
    )


def stages(_: Path) -> None:
    result = measure("stages", repeats=3)
    names = {
        "read": ("Read, decode, find records, shuffle", "bare zstd decoding"),
        "encode": ("Parse JSON and tokenize", ""),
        "mix": ("Mix, pack and fill batches", "NumPy widening the ids into three int64 arrays"),
        "python": ("Hand batches to Python", ""),
    }
    total = sum(result[stage] for stage in names)

    def milliseconds(key: str) -> str:
        return f"{result[key] * 1e3:.0f}" if key in result else ""

    print_table(
        ["Stage", "CPU ms", "Share", "Its limit", "Limit, ms"],
        (
            [name, milliseconds(key), f"{result[key] / total:.0%}", limit, milliseconds(f"{key}_limit")]
            for key, (name, limit) in names.items()
        ),
    )


def store(scratch: Path) -> None:
    folders = [CORPUS / language for language in runs.WEIGHTS]
    command = ["tokenize", *folders, "--tokenizer", runs.TOKENIZER, "--out", scratch / "store"]
    run_process([sys.executable, "-m", "tokenloom", *command])
    measure("write_peer_stores", scratch)
    rates = {
        "LitData, no workers": measure("litdata_store", scratch, 0)["rate"],
        "LitData, 2 workers": measure("litdata_store", scratch, 2)["rate"],
        "Grain, no threads": measure("grain_store", scratch, 0)["rate"],
        "Grain, 2 threads": measure("grain_store", scratch, 2)["rate"],
    }
    best = max(rates.values())
    rates["tokenloom"] = measure("our_store", scratch, repeats=5)["rate"]
    print_table(
        ["Shuffled rows of 2,048 from a store", "M tokens/s", "Ratio to the best peer"],
        ([name, f"{rate / 1e6:.0f}", f"{rate / best:.2f}"] for name, rate in rates.items()),
    )


def resume(scratch: Path) -> None:
    result = measure("resume", scratch)
    print_table(
        ["Resuming at", "To the first batch, ms", "MB read", "State, bytes"],
        (
            [
                f"{at}%",
                f"{result[f'seconds {at}'] * 1e3:.0f}",
                f"{result[f'mb {at}']:.1f}",
                result[f"state {at}"],
            ]
            for at in (10, 50, 90)
        ),
    )


def lanes(scratch: Path) -> None:
    """What one epoch's worth of rows holds of corpus/en, cut into files in three ways."""
    texts, rng = read_texts(CORPUS / "en"), random.Random(0)

    def coverage(folder: Path, count: int, version: int, rows: int) -> str:
        keys = {"lanes": count, "epochs": None, "max_rows": rows, "order": tl.Streaming(version=version)}
        loader = tl.Loader(folder, runs.TOKENIZER, 512, **keys, shuffle={"documents": 500})
        stepper = stepper_of(loader).fork(Share(0, 1, 1024, False, keep_rows=True))
        pieces = (piece for step in iter(stepper.step, None) for row in step.rows() for piece in row)
        begun = collections.Counter(stepper.engine.core.locate(piece) for piece in pieces if piece.first)
        repeats = stepper.stats()["documents_repeated"], begun.total() - len(begun)
        assert version == 1 or abs(repeats[0] - repeats[1]) <= count, (
            repeats
        )  # A lane may have read one more.
        return f"{len(begun) / len(texts):.1%}"

    def rows() -> Iterator[list[object]]:
        for name, files, spread in (("100 equal", 100, 0), ("64 uneven", 64, 0.9), ("8 uneven", 8, 0.9)):
            sizes = itertools.accumulate(rng.uniform(1 - spread, 1 + spread) for _ in range(files))
            edges = [0, *sizes]
            edges = [round(edge / edges[-1] * len(texts)) for edge in edges]
            for suffix in (".jsonl", ".jsonl.zst"):
                folder = scratch / (name + suffix)
                for number, (begin, end) in enumerate(itertools.pairwise(edges)):
                    write_jsonl(folder / f"{number:03}{suffix}", texts[begin:end])
                epoch = tl.Loader(folder, runs.TOKENIZER, 512).count_steps()
                yield [
                    name,
                    suffix,
                    *(coverage(folder, n, version, epoch) for version in (2, 1) for n in (8, 64)),
                ]

    logging.disable()
    print_table(["Files", "Format", "8 lanes", "64 lanes", "Version 1: 8 lanes", "64 lanes"], rows())


def main(argv: list[str]) -> None:
    parts = {part.__name__: part for part in (text, zstd, stages, store, resume, lanes)}
    parser = argparse.ArgumentParser("python -m benchmarks loader", description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--endure", type=float, metavar="MINUTES", help="instead, watch an endless run")
    arguments = parser.parse_args(argv)
    if arguments.endure:
        print_table(
            ["Minutes", "G tokens", "Resident MB", "Most open files", "Threads"],
            runs.endure(arguments.endure),
        )
        return
    for name in arguments.only or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
