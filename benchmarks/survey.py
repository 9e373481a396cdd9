"""`plan` for 10T tokens, and `find` beside datatrove's decontamination."""

import argparse
import json
import os
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.data import write_jsonl
from tests.support.stores import write_sparse_store

from . import loader_runs as runs
from .common import CORPUS, Finished, print_table, read_texts, run_process

WORDS = 13
BENCHMARK_RECORDS, LEAKS = 10_000, 50
PEER_BYTES = 2_000_000


def tokenloom(command: str, recipe: Path, *arguments: object) -> tuple[Finished, Any]:
    """The quickest of three whole processes."""
    line = [sys.executable, "-m", "tokenloom", command, recipe, *arguments, "--json"]
    finished = min((run_process(line) for _ in range(3)), key=lambda one: one.seconds)
    return finished, json.loads(finished.stdout)


def write_recipe(path: Path, **keys: Any) -> Path:
    path.write_text(json.dumps({"seq_len": 4096, **keys}, default=str))
    return path


def plans(scratch: Path) -> Iterator[list[str]]:
    lengths = 1 + np.random.default_rng(0).geometric(1 / 1000, 1_000_000)
    groups = ["web"] * 25 + ["code"] * 17 + ["maths"] * 8
    sources: list[dict[str, Any]] = []
    for number, group in enumerate(groups):
        if number % 25 == 0:
            store = write_sparse_store(
                scratch / f"store-{number}", 1, len(lengths), lengths, links=200 - 6 * number
            )
        cap = 4 if group == "maths" else None
        sources.append({"name": f"{group}-{number}", "path": store, "group": group, "max_epochs": cap})
    shares = {"8T": (85, 12, 3), "9T": (75, 15, 10), "10T": (60, 25, 15)}
    phases = [
        {"until": until, "mix": dict(zip(("web", "code", "maths"), own, strict=True))}
        for until, own in shares.items()
    ]
    (scratch / "ids.txt").write_text("".join(f"{n:016x}\n" for n in range(1, 10_000)))
    for name, keys in {
        "indexed": {"order": "indexed"},
        "indexed, with `exclude`": {"order": "indexed", "exclude": "ids.txt"},
        "streaming": {},
        "streaming, `best_fit`": {"layout": "best_fit"},
    }.items():
        finished, plan = tokenloom(
            "plan", write_recipe(scratch / "run.json", sources=sources, phases=phases, **keys)
        )
        assert abs(plan["drawn"] / 1e13 - 1) < 0.02
        held = sum(own["tokens"] for own in plan["sources"].values())
        yield [name, f"{held / 1e12:.1f}T", f"{finished.seconds:.2f} s", f"{finished.peak_mb:.0f} MB"]


def write_benchmark(path: Path, texts: list[str], peer_texts: list[str]) -> list[str]:
    """Questions of shuffled words, which match nothing, and a few passages of the corpus."""
    rng = random.Random(0)
    words = [word for text in rng.sample(texts, 200) for word in text.split() if word.isalpha()]
    questions = [" ".join(rng.choices(words, k=50)) for _ in range(BENCHMARK_RECORDS - LEAKS)]
    long_texts = [own for text in peer_texts if len(own := text.split()) > 200]
    questions += [" ".join(rng.choice(long_texts)[100:150]).upper() for _ in range(LEAKS)]
    write_jsonl(path, [{"question": question} for question in questions])
    return questions


def datatrove(scratch: Path, questions: list[str], texts: list[str]) -> tuple[float, set[int]]:
    """Its filter alone, on texts in memory: MB for each second of CPU, and the texts that it removes."""
    from datatrove.data import Document
    from datatrove.pipeline.decont.n_grams import NGramsDecontConfig, NGramsDecontFilter, NGramsDecontIndexer

    NGramsDecontIndexer._requires_dependencies = []  # lighteval, which only fetches benchmarks.
    config = NGramsDecontConfig(n_grams=WORDS)
    indexer = NGramsDecontIndexer(str(scratch / "index"), config=config)
    hashes = {hash for question in questions for hash in indexer.compute_hashes(question)}
    (scratch / "index").mkdir(exist_ok=True)
    np.array(list(hashes), config.hash_config.np_descr).tofile(scratch / "index" / "questions.index.hashes")
    decontaminate = NGramsDecontFilter(str(scratch / "index"), config)
    decontaminate.load_index_hashes()
    start = time.process_time()
    removed = {n for n, text in enumerate(texts) if decontaminate.filter(Document(text, str(n))) is not True}
    return sum(len(text.encode()) for text in texts) / 1e6 / (time.process_time() - start), removed


def searches(scratch: Path) -> Iterator[list[str]]:
    texts = read_texts(CORPUS / "en")
    peer_texts = texts[: int(np.searchsorted(np.cumsum([len(text) for text in texts]), PEER_BYTES))]
    corpus, benchmark = write_jsonl(scratch / "en.jsonl", texts), scratch / "benchmark.jsonl"
    questions = write_benchmark(benchmark, texts, peer_texts)
    store = scratch / "en"
    run_process(
        [sys.executable, "-m", "tokenloom", "tokenize", corpus, "--tokenizer", runs.TOKENIZER, "--out", store]
    )
    peer_rate, removed = datatrove(scratch, questions, peer_texts)
    yield ["datatrove's `NGramsDecontFilter`, alone", "1", f"{peer_rate:.2f}", "1", "", ""]
    differing: set[int] = set()
    sentence = " ".join(peer_texts[-1].split(" ")[3:9])
    for name, source, arguments in (
        ("`--overlap`, JSON Lines", corpus, ["--overlap", benchmark]),
        ("`--overlap`, store", store, ["--overlap", benchmark]),
        ("`--text`, store, indexed order", store, ["--text", sentence]),
    ):
        for threads in sorted({1, os.cpu_count() or 1}):
            keys = {"tokenizer": runs.TOKENIZER, "order": "indexed" if source == store else "streaming"}
            recipe = write_recipe(scratch / "en.json", sources=[source], threads=threads, **keys)
            finished, found = tokenloom("find", recipe, *arguments)
            lines = {match["line"] - 1 for match in found["matches"]}
            if "--overlap" in arguments:
                differing |= {line for line in lines if line < len(peer_texts)} ^ removed
            assert lines
            rate = found["bytes_searched"] / 1e6 / finished.seconds
            ratio = f"{rate / peer_rate:,.0f}" if "--overlap" in arguments and threads == 1 else ""
            yield [
                name,
                str(threads),
                f"{rate:.0f}",
                ratio,
                f"{finished.seconds:.2f} s",
                f"{finished.peak_mb:.0f} MB",
            ]
    print(f"\nOf {found['bytes_searched'] / 1e6:.0f} MB, datatrove read {PEER_BYTES / 1e6:.0f}.", end=" ")
    print(f"It removes {len(removed)} documents there, and the two tools differ in {len(differing)}.")
    assert removed and not differing


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks survey", description=__doc__)
    parser.add_argument("--only", choices=("plan", "find"))
    only = parser.parse_args(argv).only
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TOKENLOOM_CACHE"] = scratch
        if only != "find":
            print_table(["Order", "Tokens in the stores", "Time", "Peak memory"], plans(Path(scratch)))
        if only != "plan":
            print_table(
                ["Search", "Threads", "MB/s", "Ratio", "Time", "Peak memory"], searches(Path(scratch))
            )
