"""What `where`, `exclude` and `--dedup` cost, and `where` beside the `filter` of `datasets`."""

import argparse
import hashlib
import json
import os
import random
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tokenloom as tl
from tests.support.data import write_jsonl

from .common import CORPUS, TOKENIZERS, print_table, read_texts, run_process

TOKENIZER = TOKENIZERS / "gpt2" / "tokenizer.json"
LANGUAGES = ("en", "ja", "zh", "code")
KEEPS_ALL = f"score >= 0 and lang in {LANGUAGES} and len(text) >= 0"
KEEPS_SOME = 'score >= 3 and lang in ("en", "ja") and len(text) > 200'
FORMATS = ("jsonl", "parquet")


def keeps_some(score: float, lang: str, text: str) -> bool:
    return score >= 3 and lang in ("en", "ja") and len(text) > 200


def write_inputs(folder: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng = random.Random(0)
    records = [
        {
            "text": text,
            "lang": lang,
            "score": round(5 * rng.random(), 3),
            "url": f"https://{lang}.example/{n}",
        }
        for lang in LANGUAGES
        for n, text in enumerate(read_texts(CORPUS / lang))
    ]
    write_jsonl(folder / "all.jsonl", records)
    pq.write_table(pa.Table.from_pylist(records), folder / "all.parquet", row_group_size=1000)
    (folder / "ids.txt").write_text("".join(f"{rng.getrandbits(64):016x}\n" for _ in range(10**5)))


def load(source: dict[str, Any], keys: dict[str, Any], imports: list[str]) -> dict[str, Any]:
    """One epoch of a loader, from building it to its last batch."""
    for module in ["tokenloom.loader.loader", *imports]:
        __import__(module)
    tokenizer, digest = tl.Tokenizer.load(TOKENIZER), hashlib.sha256()
    start = time.process_time()
    with tl.Loader([source], tokenizer, 2048, batch_size=32, **keys) as loader:
        for batch in loader:
            digest.update(batch["input_ids"][:, ::64].tobytes())
        return {"cpu": time.process_time() - start, "rows": digest.hexdigest()}


def our_filter(path: str) -> dict[str, Any]:
    import pyarrow.parquet  # noqa: F401 (the peer's imports are not counted either)

    records, start = tl.records, time.process_time()
    kept = sum(1 for _ in records([{"path": path, "where": KEEPS_SOME}], shuffle=False))
    return {"cpu": time.process_time() - start, "kept": kept}


def peers_filter(path: str, streaming: bool) -> dict[str, Any]:
    """Batched, over the named columns, which is its fastest form."""
    os.environ["HF_HUB_OFFLINE"] = "1"  # Or it reports each load to the Hub.
    import datasets

    datasets.disable_progress_bars()
    start = time.process_time()
    with tempfile.TemporaryDirectory() as cache:
        builder = "json" if path.endswith("jsonl") else "parquet"
        data = datasets.load_dataset(
            builder, data_files=path, split="train", streaming=streaming, cache_dir=cache
        )
        loaded = time.process_time()
        data = data.filter(
            lambda *columns: list(map(keeps_some, *columns)),
            batched=True,
            input_columns=["score", "lang", "text"],
        )
        kept = sum(1 for _ in data) if streaming else len(data)
        return {"cpu": time.process_time() - loaded, "loading": loaded - start, "kept": kept}


def measure(function: str, *args: object) -> dict[str, Any]:
    """In a process of its own, so that the word cache is cold."""
    code = f"import json, benchmarks.selection as b; print(json.dumps(b.{function}(*{args!r})))"
    return json.loads(run_process([sys.executable, "-c", code]).stdout)


def costs(folder: Path, runs: int) -> Iterator[list[str]]:
    jsonl, parquet = (str(folder / f"all.{format}") for format in FORMATS)
    where = {"where": KEEPS_ALL}
    cases: dict[str, dict[str, tuple[Any, ...]]] = {
        jsonl: {
            "`where` on three fields": (where, {}, []),
            "`exclude` with 100,000 ids": ({}, {"exclude": str(folder / "ids.txt")}, []),
        },
        parquet: {
            "`where` on the text alone": ({"where": "len(text) >= 0"}, {}, []),
            "`where` on three fields": (where, {}, ["pyarrow.parquet"]),
            "the same, with importing pyarrow": (where, {}, []),
        },
    }
    for path, own in cases.items():
        cases_run = {"": ({}, {}, []), **own}
        found: dict[str, list[dict[str, Any]]] = {name: [] for name in cases_run}
        for run in range(runs):
            for name in random.Random(run).sample(list(cases_run), len(cases_run)):
                source, keys, imports = cases_run[name]
                found[name].append(measure("load", {"path": path, **source}, keys, imports))
        assert len({one["rows"] for results in found.values() for one in results}) == 1
        # Whatever else the machine does only adds time.
        least = {name: min(one["cpu"] for one in results) for name, results in found.items()}
        for name in own:
            yield [Path(path).suffix[1:], name, f"{least[name] / least[''] - 1:+.1%}", f"{least['']:.2f}"]


def against_datasets(folder: Path) -> Iterator[list[str]]:
    for format in FORMATS:
        path = str(folder / f"all.{format}")
        ours = measure("our_filter", path)
        cached, streamed = (measure("peers_filter", path, streaming) for streaming in (False, True))
        assert ours["kept"] == cached["kept"] == streamed["kept"]
        peers = [streamed["cpu"], cached["loading"] + cached["cpu"], cached["cpu"]]
        yield [format, f"{ours['cpu']:.2f}", *(f"{cpu / ours['cpu']:.1f}x" for cpu in peers)]


def dedup(folder: Path) -> Iterator[list[str]]:
    """Tiny documents, so that the table of them is what takes memory."""
    count = 4_000_000
    (folder / "tiny.txt").write_text("".join(f"{n % (count - 1000)}\n" for n in range(count)))
    for name, inputs in {
        "The corpus, with one file twice": [folder / "all.jsonl", sorted((CORPUS / "en").iterdir())[0]],
        f"{count:,} numbers": [folder / "tiny.txt", "--input-format", "lines"],
    }.items():
        figures = []
        for flags in ([], ["--dedup"]):
            command = [
                sys.executable,
                "-m",
                "tokenloom",
                "tokenize",
                *inputs,
                *flags,
                "--tokenizer",
                TOKENIZER,
            ]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            peak = run_process([*command, "--out", folder / "store", "--overwrite"]).peak_mb
            figures.append(
                f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.2f} s, {peak:.0f} MB"
            )
        yield [name, *figures]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks selection", description=__doc__)
    parser.add_argument(
        "tables", nargs="*", default=["costs", "datasets", "dedup"], help="default: %(default)s"
    )
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        if "costs" in args.tables:
            print_table(["Format", "With", "More CPU time", "CPU seconds without"], costs(folder, args.runs))
        if "datasets" in args.tables:
            peers = ["`datasets`, streaming", "`load_dataset` and `filter`", "`filter` alone"]
            print_table(["Format", "CPU seconds of `tl.records`", *peers], against_datasets(folder))
        if "dedup" in args.tables:
            print_table(["Input", "`tokenize`", "With `--dedup`"], dedup(folder))
