"""The whole loader against its peers: from compressed text, from a store, resuming, and over time."""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import loader_runs as runs
from .common import CORPUS, print_table, run_process


def measure(run: str, *arguments: object, repeats: int = 1) -> dict[str, Any]:
    """Each run has its own process, so every cache of ours starts cold. Gives the median of each figure."""
    results = []
    for _ in range(repeats):
        finished = run_process([sys.executable, "-m", "benchmarks.loader_runs", run, *arguments])
        results.append({**json.loads(finished.stdout.splitlines()[-1]), "peak_mb": finished.peak_mb})
    return {key: statistics.median(result[key] for result in results) for key in results[0]}


def text(_: Path) -> None:
    measure("check_text")

    def rows() -> Iterator[list[str]]:
        for company in ("alone", "busy"):
            peer = measure("datasets_text", company)
            ours = measure("our_text", company, repeats=5)
            beside = ", beside a busy Python thread" if company == "busy" else ""
            for name, result in (("datasets + tokenizers", peer), ("tokenloom", ours)):
                yield [
                    name + beside,
                    f"{result['rate'] / 1e6:.1f}",
                    f"{result['rate'] / peer['rate']:.0f}",
                    f"{result['first']:.2f}",
                    f"{result['peak_mb']:.0f}",
                ]

    print_table(["Text to rows of 2,048", "M tokens/s", "Ratio", "First batch, s", "Peak MB"], rows())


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


def main(argv: list[str]) -> None:
    parts = {part.__name__: part for part in (text, stages, store, resume)}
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
