"""The part of `tasks` for masked LM and for padding."""

import itertools
import json
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import tokenloom as tl
from tokenloom import Loader  # Now, since neither side's imports are timed.

from .common import CORPUS, TOKENIZERS, print_table, read_texts

SEQ_LEN = 512
BATCH_SIZE = 64
BERT = TOKENIZERS / "bert-uncased" / "tokenizer.json"

Batches = Iterable[Mapping[str, Any]]


def ours(path: Path, shuffle: bool = True) -> Batches:
    """It loads the tokenizer anew, so its word cache is cold."""
    return Loader(path, BERT, SEQ_LEN, batch_size=BATCH_SIZE, objective="mlm", shuffle=shuffle, threads=1)


def peer() -> Callable[[Path], Batches]:
    """The steps of run_mlm.py."""
    import datasets
    from torch.utils.data import DataLoader
    from transformers import DataCollatorForLanguageModeling, PreTrainedTokenizerFast

    datasets.disable_progress_bars()

    def cut_into_rows(documents: Mapping[str, list[list[int]]]) -> dict[str, list[list[int]]]:
        streams = {name: list(itertools.chain.from_iterable(rows)) for name, rows in documents.items()}
        starts = range(0, len(streams["input_ids"]) - SEQ_LEN + 1, SEQ_LEN)
        return {name: [stream[at : at + SEQ_LEN] for at in starts] for name, stream in streams.items()}

    def batches(path: Path) -> Batches:
        tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(BERT), mask_token="[MASK]", pad_token="[PAD]")
        records = datasets.Dataset.from_json(str(path), cache_dir=tempfile.mkdtemp(dir=path.parent))
        documents = records.map(
            lambda some: tokenizer(some["text"], return_special_tokens_mask=True),
            batched=True,
            remove_columns=records.column_names,
        )
        rows = documents.map(cut_into_rows, batched=True)
        return DataLoader(rows, BATCH_SIZE, collate_fn=DataCollatorForLanguageModeling(tokenizer))

    return batches


def unmasked(batch: Mapping[str, Any]) -> np.ndarray:
    return np.where(np.asarray(batch["labels"]) == -100, batch["input_ids"], batch["labels"])


def measure(batches: Callable[[Path], Batches], path: Path) -> tuple[float, int, np.ndarray]:
    """The CPU seconds of all threads, the rows, and the first batch's ids."""
    start = time.process_time()
    stream = iter(batches(path))
    first = next(stream)
    rows = len(first["input_ids"]) + sum(len(batch["input_ids"]) for batch in stream)
    return time.process_time() - start, rows, unmasked(first)


def compare_masked_lm(files: int = 3) -> None:
    texts = [text for file in sorted((CORPUS / "en").iterdir())[:files] for text in read_texts(file)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "text.jsonl"
        path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        runs = sorted((measure(ours, path) for _ in range(3)), key=lambda run: run[0])
        results = {"tokenloom": runs[1], "`datasets` and the collator": measure(peer(), path)}
        *_, expected = results["`datasets` and the collator"]
        if not np.array_equal(unmasked(next(iter(ours(path, shuffle=False)))), expected):
            raise SystemExit("the ids under the masks differ")
        print(f"Masked LM from {path.stat().st_size / 1e6:.1f} MB of JSON Lines")
    print_table(
        ["", "Rows", "CPU seconds", "tokenloom's ratio"],
        (
            [name, f"{rows:,}", f"{seconds:.2f}", f"{seconds / results['tokenloom'][0]:.0f}"]
            for name, (seconds, rows, _) in results.items()
        ),
    )


def padding_rows() -> Iterator[list[object]]:
    source = tl.Source(CORPUS / "instruct" / "dolly.jsonl", template="instruction")
    tokenizer = tl.Tokenizer.load(TOKENIZERS / "gpt2", add_tokens=["<user>", "<ai>"])
    longest = {"width": "longest"}
    cases: list[tuple[dict[str, Any], int]] = [
        ({}, 1),
        (longest, 1),
        ({**longest, "group_by_length": 8}, 1),
        ({**longest, "group_by_length": 64}, 1),
        ({**longest, "group_by_length": 64}, 8),
        ({**longest, "group_by_length": 8, "multiple_of": 8}, 1),
        ({**longest, "group_by_length": 64, "multiple_of": 8}, 8),
    ]
    for keys, ranks in cases:
        loaders = (
            tl.Loader(
                [source], tokenizer, 1024, batch_size=8, layout=tl.Pad(**keys), dp_rank=rank, dp_size=ranks
            )
            for rank in range(ranks)
        )
        masks = np.concatenate([batch["attention_mask"].ravel() for loader in loaders for batch in loader])
        shown = ", ".join(f"`{key}: {value}`" for key, value in keys.items())
        yield [shown or "None", ranks, f"{1 - masks.mean():.1%}"]


def compare_padding() -> None:
    print_table(["Keys of `pad`", "Ranks", "Padding"], padding_rows())
