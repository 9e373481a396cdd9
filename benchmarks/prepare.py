"""`tokenloom tokenize` and `preprocess` as whole processes, beside `datasets`."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.support.stores import write_sparse_store

from .common import CORPUS, TOKENIZERS, Finished, print_table, run_process

GPT2 = TOKENIZERS / "gpt2" / "tokenizer.json"
TOKENLOOM = [sys.executable, "-m", "tokenloom"]

# The usual script: load, map with one tokenizer thread to a core, save. With "shuffle" it does what
# `preprocess` does.
DATASETS = """
import glob, sys
import datasets, tokenizers
corpus, vocabulary, out, mode = sys.argv[1:]
tokenizer = tokenizers.Tokenizer.from_file(vocabulary)
def encode(batch):
    columns = {"input_ids": [row.ids for row in tokenizer.encode_batch(batch["text"])]}
    if mode == "shuffle":
        pairs = zip(batch["text"], columns["input_ids"])
        columns["bits_per_token"] = [8 * len(text.encode()) / max(1, len(ids)) for text, ids in pairs]
    return columns
files = sorted(glob.glob(corpus + "/*"))
data = datasets.load_dataset("json", data_files=files, split="train", cache_dir=out + "-cache")
data = data.shuffle(seed=42) if mode == "shuffle" else data
data.map(encode, batched=True, remove_columns=data.column_names).save_to_disk(out)
"""

FIRST_BATCH = """
import sys
import tokenloom as tl
with tl.Loader(sources=[sys.argv[1]], seq_len=1024, batch_size=32) as loader:
    assert next(iter(loader))["input_ids"].shape == (32, 1024)
"""


def median_run(command: list[object], out: Path, runs: int) -> Finished:
    """The median time and the highest peak."""
    finished = []
    for _ in range(runs):
        shutil.rmtree(out, ignore_errors=True)
        finished.append(run_process(command))
    seconds = statistics.median(run.seconds for run in finished)
    return Finished(seconds, max(run.peak_mb for run in finished), finished[0].stdout)


def our_command(job: str, corpus: Path, out: Path) -> list[object]:
    name, *flags = job.split()
    if name == "preprocess":
        flags += ["--dataset", "json", "--data_files", f"{corpus}/*", "--path", str(out)]
    else:
        flags += [str(corpus), "--out", str(out)]
    return [*TOKENLOOM, name, *flags, "--tokenizer", GPT2, "--json"]


def check_rows(job: str, ours: Path, theirs: Path) -> None:
    import datasets

    import tokenloom as tl

    expected = datasets.load_from_disk(theirs).with_format("numpy")
    if job == "tokenize":
        found = [ids.tolist() for ids in tl.Store(ours)]
        same = found == [row["input_ids"].tolist() for row in expected]
    else:
        rows = (datasets.load_from_disk(ours).with_format("numpy"), expected)
        first, second = (
            sorted((r["input_ids"].tobytes(), r["bits_per_token"]) for r in data) for data in rows
        )
        same = first == second
    if not same:
        raise SystemExit(f"{job}: the rows differ from those of datasets")


def compare(scratch: Path, job: str, runs: int) -> list[str]:
    ours, theirs = scratch / "ours", scratch / f"theirs-{job}"
    mode = "shuffle" if job == "preprocess" else "plain"
    command = [sys.executable, "-c", DATASETS, CORPUS / "en", GPT2, theirs, mode]
    peer = run_process(command, {"HF_HUB_OFFLINE": "1", "TOKENIZERS_PARALLELISM": "true"})
    own = median_run(our_command(job, CORPUS / "en", ours), ours, runs)
    check_rows(job, ours, theirs)
    figures = [f"{own.seconds:.2f}", f"{own.peak_mb:.0f}", f"{peer.seconds:.1f}", f"{peer.peak_mb:.0f}"]
    return [f"`{job}`", *figures, f"{peer.seconds / own.seconds:.0f}"]


def scale(scratch: Path, runs: int) -> Iterator[list[str]]:
    tenfold = scratch / "tenfold"
    tenfold.mkdir()
    for copy in range(10):
        for file in (CORPUS / "en").iterdir():
            (tenfold / f"{copy}-{file.name}").symlink_to(file)
    out = scratch / "ours"
    for job in ("tokenize", "tokenize --shuffle", "tokenize --format megatron", "preprocess"):
        small, large = (
            median_run(our_command(job, corpus, out), out, runs) for corpus in (CORPUS / "en", tenfold)
        )
        assert json.loads(large.stdout)["tokens"] == 10 * json.loads(small.stdout)["tokens"]
        yield [
            f"`{job}`",
            *(text for run in (small, large) for text in (f"{run.seconds:.2f}", f"{run.peak_mb:.0f}")),
        ]


def first_batch(scratch: Path, runs: int) -> Iterator[list[str]]:
    for shards, documents in ((100, 100_000), (5000, 2000)):
        store = write_sparse_store(scratch / f"sparse-{shards}", shards, documents, length=1000)
        run = median_run([sys.executable, "-c", FIRST_BATCH, store], scratch / "ours", runs)
        yield [f"{shards:,}", f"{run.seconds:.2f}", f"{run.peak_mb:.0f}"]
        shutil.rmtree(store)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks prepare", description=__doc__)
    parts = ["tokenize", "preprocess", "scale", "sparse"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--runs", type=int, default=3, help="of tokenloom; datasets runs once")
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if jobs := [job for job in parts[:2] if job in args.only]:
            header = ["Job", "tokenloom s", "MB", "datasets s", "MB", "Times as fast"]
            print_table(header, (compare(scratch, job, args.runs) for job in jobs))
        if "scale" in args.only:
            print_table(["Job", "Once: s", "MB", "Tenfold: s", "MB"], scale(scratch, args.runs))
        if "sparse" in args.only:
            print_table(
                ["Shards of 10^10 tokens", "First shuffled batch, s", "MB"], first_batch(scratch, args.runs)
            )
