"""The indexed order: a rank's cost as ranks and sources grow, seeking, and blended data sets of peers."""

import argparse
import itertools
import json
import logging
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import tokenloom as tl

from . import loader_runs as runs
from .common import CORPUS, print_table, read_texts, run_process

SEQ_LEN, BATCH_SIZE, WEIGHTS = runs.SEQ_LEN, runs.BATCH_SIZE, runs.WEIGHTS
STEPS = 4000
# Peers that build index arrays are asked for a run of this many rows: 20 billion tokens.
RUN_ROWS = 10**7
PEER_STEPS = 100


def tokenize(*arguments: object) -> None:
    run_process([sys.executable, "-m", "tokenloom", "tokenize", *arguments])


def cpu_rate(steps: int = STEPS, **keys: Any) -> float:
    """This rank's tokens for each second of all the process's threads, after its first batch."""
    with tl.Loader(seq_len=SEQ_LEN, batch_size=BATCH_SIZE, epochs=None, **keys) as loader:
        batches = iter(loader)
        next(batches)
        start = time.process_time()
        taken = sum(1 for _ in itertools.islice(batches, steps))
        return taken * SEQ_LEN * BATCH_SIZE / (time.process_time() - start)


def ranks(scratch: Path) -> None:
    from tests.support.data import write_jsonl
    from tests.support.stores import run

    whole = [scratch / "store"]
    tokenize(*(CORPUS / name for name in WEIGHTS), "--tokenizer", runs.TOKENIZER, "--out", whole[0])
    texts = [text for name in WEIGHTS for text in read_texts(CORPUS / name)]
    # Ten copies of each of a hundred stores, so that no two sources share a mapping.
    for part in range(100):
        file = write_jsonl(scratch / f"{part}.jsonl", texts[part::100])
        run("tokenize", file, "--tokenizer", runs.TOKENIZER, "--out", scratch / f"part-{part}")
        for copy in range(part + 100, 1000, 100):
            shutil.copytree(scratch / f"part-{part}", scratch / f"part-{copy}", copy_function=os.link)
    many = [tl.Source(scratch / f"part-{i}", weight=1 + i % 7) for i in range(1000)]

    def tokens(order: str) -> Any:
        batches = tl.Loader(whole, seq_len=SEQ_LEN, batch_size=BATCH_SIZE, order=order)
        return sum(np.bincount(b["input_ids"][b["labels"] >= 0], minlength=runs.EOS + 1) for b in batches)

    assert np.array_equal(tokens("indexed"), tokens("streaming"))
    english = [scratch / "english"]
    tokenize(CORPUS / "en", "--tokenizer", runs.TOKENIZER, "--out", english[0])
    far = {"dp_rank": 1234, "dp_size": 4096}
    jobs = {
        "streaming, one rank": {"sources": whole},
        "streaming, one rank of 4,096": {"sources": whole, "steps": 8, **far},
        "indexed, one rank": {"sources": whole, "order": "indexed"},
        "indexed, one rank of 4,096": {"sources": whole, "order": "indexed", **far},
        "indexed, 1,000 sources": {"sources": many, "order": "indexed"},
        "indexed, 1,000 sources, one rank of 4,096": {"sources": many, "order": "indexed", **far},
        "streaming, English alone": {"sources": english},
        "indexed, English alone": {"sources": english, "order": "indexed"},
        "streaming, best_fit": {"sources": whole, "layout": "best_fit", "steps": 500},
        "indexed, best_fit": {"sources": whole, "layout": "best_fit", "order": "indexed", "steps": 500},
    }
    turns = [[cpu_rate(**keys) for keys in jobs.values()] for _ in range(5)]
    rates = [statistics.median(column) for column in zip(*turns, strict=True)]
    print_table(
        ["Rows of 2,048", "Own M tokens a CPU second", "Ratio"],
        (
            [name, f"{rate / 1e6:.1f}", f"{rate / rates[0]:.3f}"]
            for name, rate in zip(jobs, rates, strict=True)
        ),
    )

    def seek(sources: list[Any]) -> list[str]:
        loader = tl.Loader(sources, seq_len=SEQ_LEN, order="indexed", epochs=None)
        start = time.perf_counter()
        loader.skip(10**9)
        skipped = time.perf_counter()
        next(iter(loader))
        seconds = skipped - start, time.perf_counter() - start
        return [
            f"{len(sources):,}",
            *(f"{s * 1e3:.1f}" for s in seconds),
            f"{len(json.dumps(loader.state_dict())):,}",
        ]

    print_table(
        ["Sources", "Skipping 10^9 rows, ms", "With the next batch, ms", "State, bytes"],
        map(seek, [whole, many]),
    )


def ours(scratch: str) -> Callable[[], Iterator[Any]]:
    sources = [tl.Source(f"{scratch}/{name}/store", weight=weight) for name, weight in WEIGHTS.items()]
    return lambda: iter(
        tl.Loader(
            sources, seq_len=SEQ_LEN, batch_size=BATCH_SIZE, order="indexed", epochs=None, max_rows=RUN_ROWS
        )
    )


def megatron(scratch: str) -> Callable[[], Iterator[Any]]:
    import torch
    from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
    from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig

    class Tokenizer:
        eod, vocab_size, unique_identifiers = runs.EOS, runs.EOS + 1, "gpt2"

    def batches() -> Iterator[Any]:
        config = GPTDatasetConfig(
            random_seed=0,
            sequence_length=SEQ_LEN,
            blend=([f"{scratch}/{name}/megatron/data" for name in WEIGHTS], list(WEIGHTS.values())),
            split="1,0,0",
            tokenizer=Tokenizer(),
            reset_position_ids=False,
            reset_attention_mask=False,
            eod_mask_loss=False,
            create_attention_mask=False,
        )
        rows = BlendedMegatronDatasetBuilder(GPTDataset, [RUN_ROWS, 0, 0], lambda: True, config).build()[0]
        return iter(torch.utils.data.DataLoader(rows, batch_size=BATCH_SIZE))

    return batches


def litdata(scratch: str) -> Callable[[], Iterator[Any]]:
    import litdata

    def batches() -> Iterator[Any]:
        parts = [
            litdata.StreamingDataset(
                f"{scratch}/{name}/litdata", item_loader=litdata.TokensLoader(SEQ_LEN), shuffle=True
            )
            for name in WEIGHTS
        ]
        rows = litdata.CombinedStreamingDataset(parts, weights=list(WEIGHTS.values()), iterate_over_all=False)
        return (batch.long() for batch in litdata.StreamingDataLoader(rows, batch_size=BATCH_SIZE))

    return batches


def grain(scratch: str) -> Callable[[], Iterator[Any]]:
    import grain

    def batches() -> Iterator[Any]:
        flats = [np.asarray(np.memmap(f"{scratch}/{name}/flat.bin", np.uint16, "r")) for name in WEIGHTS]
        parts = [flat[: len(flat) // SEQ_LEN * SEQ_LEN].reshape(-1, SEQ_LEN) for flat in flats]
        shuffled = [grain.MapDataset.source(part).shuffle(0).repeat() for part in parts]
        rows = grain.MapDataset.mix(shuffled, list(WEIGHTS.values()))
        options = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
        return iter(rows.batch(BATCH_SIZE).map(lambda ids: ids.astype(np.int64)).to_iter_dataset(options))

    return batches


def time_peer(name: str, scratch: str) -> None:
    """Imports are left out of the time to the first batch."""
    build = globals()[name](scratch)
    start = time.perf_counter()
    batches = build()
    next(batches)
    first = time.perf_counter()
    steps = sum(1 for _ in itertools.islice(batches, STEPS if name == "ours" else PEER_STEPS))
    print(first - start, steps * SEQ_LEN * BATCH_SIZE / (time.perf_counter() - first))


def peers(scratch: Path) -> None:
    for name in WEIGHTS:
        tokenize(CORPUS / name, "--tokenizer", runs.TOKENIZER, "--out", scratch / name / "store")
        tokenize(scratch / name / "store", "--format", "megatron", "--out", scratch / name / "megatron")
        runs.write_peer_stores(str(scratch / name))
    names = {"ours": "tokenloom", "megatron": "Megatron-Core", "litdata": "LitData", "grain": "Grain"}
    results = {}
    for name in names:
        code = f"from benchmarks.indexed import time_peer; time_peer({name!r}, {str(scratch)!r})"
        results[name] = [
            float(word) for word in run_process([sys.executable, "-c", code]).stdout.split()[-2:]
        ]
    print_table(
        ["Three sources, blended", "First batch, ms", "M tokens/s", "tokenloom's lead"],
        (
            [names[name], f"{first * 1e3:,.0f}", f"{rate / 1e6:,.0f}", f"{results['ours'][1] / rate:.1f}"]
            for name, (first, rate) in results.items()
        ),
    )


def main(argv: list[str]) -> None:
    parts = {part.__name__: part for part in (ranks, peers)}
    parser = argparse.ArgumentParser("python -m benchmarks indexed", description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    logging.disable()
    for name in parser.parse_args(argv).only or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
