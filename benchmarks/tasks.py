"""Records to the batches of other tasks, against `datasets` with the usual collators."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import tokenloom as tl
from tests.support.data import write_jsonl

from .chat import Record, conversations, cpu_seconds, reference_tokenizer
from .common import print_table
from .tasks_of_encoders import compare_masked_lm, compare_padding

BATCH_SIZE = 8
SEQ_LEN = 8192
# TRL's trainer, and the shape of the records.
PREFERENCE_JOBS = [("DPO", "messages"), ("DPO", "text"), ("KTO", "messages"), ("Reward", "messages")]


def preference_records(task: str, shape: str, megabytes: float) -> list[Record]:
    """Each takes its rejected answer from a conversation of its own, so that no text comes twice."""
    talks = [record["messages"] for record in conversations("usual", megabytes)]
    records = []
    for number, (talk, other) in enumerate(zip(talks[::2], talks[1::2], strict=False)):
        record: Record = {"prompt": talk[:-1], "chosen": talk[-1:], "rejected": other[-1:]}
        if shape == "text":
            record = {key: "".join(f"\n\n{one['content']}" for one in part) for key, part in record.items()}
        if task == "KTO":
            record = {"prompt": record["prompt"], "completion": record["chosen"], "label": number % 2 == 0}
        records.append(record)
    return records[: len(records) // BATCH_SIZE * BATCH_SIZE]


def measure_preference(task: str, shape: str, model: str, megabytes: float) -> list[object]:
    import datasets

    from tests.support.trl_batches import trainer_for, trl_batches

    reference = reference_tokenizer(model)
    reference.pad_token = reference.pad_token or reference.eos_token
    trainer = trainer_for(task, reference, BATCH_SIZE, SEQ_LEN)
    template = tl.Preference(label_field="label" if task == "KTO" else None, date=time.strftime("%Y-%m-%d"))
    with tempfile.TemporaryDirectory() as folder:
        path = write_jsonl(Path(folder, "records.jsonl"), preference_records(task, shape, megabytes))

        def loader(tokenizer: tl.Tokenizer, shuffle: bool = True) -> tl.Loader:
            keys: dict[str, Any] = {"layout": tl.Pad(width="longest"), "batch_size": BATCH_SIZE, "threads": 1}
            return tl.Loader(
                [tl.Source(path, template=template)], tokenizer, SEQ_LEN, shuffle=shuffle, **keys
            )

        def run_ours() -> float:
            tokenizer = tl.Tokenizer.load(reference)  # A new one has a cold cache.
            return cpu_seconds(lambda: sum(1 for _ in loader(tokenizer)))[0]

        def run_trl() -> list[Any]:
            dataset = datasets.load_dataset("json", data_files=str(path), split="train", cache_dir=folder)
            return list(trl_batches(trainer, dataset))

        ours = statistics.median(run_ours() for _ in range(3))
        theirs, expected = cpu_seconds(run_trl)
        for batch, wanted in zip(loader(tl.Tokenizer.load(reference), shuffle=False), expected, strict=True):
            if not all(np.array_equal(batch[name], tensor) for name, tensor in wanted.items()):
                raise SystemExit(f"{task}, {shape}: the batches differ from TRL's")
    tokens = sum(int(batch["attention_mask"].sum()) for batch in expected)
    return [
        task,
        shape,
        model,
        f"{tokens / ours / 1e6:.1f}",
        f"{tokens / theirs / 1e6:.2f}",
        f"{theirs / ours:.0f}x",
    ]


def preference_rows(arguments: argparse.Namespace) -> Iterator[list[object]]:
    for task, shape in PREFERENCE_JOBS:
        if task in arguments.jobs:
            yield measure_preference(task, shape, arguments.model, arguments.megabytes)


def main(argv: list[str]) -> None:
    jobs = ["DPO", "KTO", "Reward", "MLM", "padding"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    parser.add_argument(
        "--model", choices=["Qwen3", "DeepSeek-V3"], default="Qwen3", help="for preference data"
    )
    parser.add_argument("--megabytes", type=float, default=6, help="of text for each measurement")
    arguments = parser.parse_args(argv)
    header = ["Trainer", "Records", "Tokenizer", "tokenloom, M tokens/s", "`datasets` with TRL", "Ratio"]
    if any(task in arguments.jobs for task, _ in PREFERENCE_JOBS):
        print_table(header, preference_rows(arguments))
    if "MLM" in arguments.jobs:
        compare_masked_lm()
    if "padding" in arguments.jobs:
        compare_padding()
