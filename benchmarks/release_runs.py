"""The jobs that release.py compares. Either installation runs this file, so it uses only the released API."""

import contextlib
import io
import json
import os
import shutil
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tokenloom as tl
from tokenloom.cli import main as run_command

from .common import CORPUS, TOKENIZERS, read_texts
from .loader_runs import BATCH_SIZE, SEQ_LEN, TOKENIZER, our_mix

FORMATS = ["jsonl", "csv", "jsonl.gz", "snappy.parquet", "arrow"]
MANY_FOLDERS, FILES_IN_EACH = 4, 100

# A job gets a scratch folder, does what is not timed, and returns the timed work. That gives arrays or bytes.
Work = Callable[[], Iterable[Any]]
Job = Callable[[Path], Work]


def arrays_of(loader: tl.Loader) -> Work:
    return lambda: (value for batch in loader for value in batch.values() if isinstance(value, np.ndarray))


def load(source: str | Path, tokenizer: Any = TOKENIZER, template: str | None = None, **keys: Any) -> Job:
    recipe = {"seq_len": SEQ_LEN, "batch_size": BATCH_SIZE, **keys}
    return lambda scratch: arrays_of(
        tl.Loader([tl.Source(scratch / source, template=template)], tokenizer, **recipe)
    )


def load_many(pattern: str, scratch: Path) -> Work:
    sources = [tl.Source(path, weight=1) for path in sorted(scratch.glob(pattern))]
    return arrays_of(tl.Loader(sources, TOKENIZER, SEQ_LEN, batch_size=BATCH_SIZE, stop="each_once"))


def tokenize(flags: list[str], scratch: Path) -> Work:
    out = scratch / "out"
    shutil.rmtree(out, ignore_errors=True)
    inputs = [CORPUS / "en", CORPUS / "code"]

    def work() -> Iterator[Any]:
        command = ["tokenize", *inputs, "--tokenizer", TOKENIZER, "--out", out, "--quiet", *flags]
        with contextlib.redirect_stdout(io.StringIO()):
            if run_command(list(map(str, command))) != 0:
                raise SystemExit(1)
        for file in sorted(out.iterdir()):
            if file.suffix in (".tokens", ".bin", ".idx"):
                yield np.memmap(file, mode="r")

    return work


def encode(vocabulary: str, corpus: str, _: Path) -> Work:
    tokenizer, texts = tl.Tokenizer.load(TOKENIZERS / vocabulary, eos=None), read_texts(CORPUS / corpus)
    return lambda: [tokenizer.encode_batch(texts).ids]


FIM = {"path": TOKENIZER, "add_tokens": ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"]}
INSTRUCT = {"path": TOKENIZER, "add_tokens": ["<user>", "<ai>"]}
JOBS: dict[str, Job] = {
    "text mix": lambda _: arrays_of(our_mix()),
    "text best_fit": load(CORPUS / "en", layout="best_fit", boundaries=True),
    "store concat": load("store", None, epochs=5),
    "store best_fit": load("store", None, layout="best_fit", epochs=5),
    "store rank of 64": load("store", None, dp_rank=3, dp_size=64, epochs=100),
    "denoising ul2": load("store", None, objective="ul2", seq_len=512, batch_size=64, epochs=3),
    "fim chars": load(CORPUS / "en", FIM, objective="fim"),
    "fim tokens": load(CORPUS / "en", FIM, objective={"kind": "fim", "unit": "tokens"}),
    "template instruction": load(CORPUS / "instruct", INSTRUCT, "instruction", epochs=10),
    "template chat": load(CORPUS / "chat", TOKENIZERS / "qwen3", "chat"),
    **{f"format {name}": load(f"en.{name}") for name in FORMATS},
    "tokenize store": partial(tokenize, []),
    "tokenize megatron": partial(tokenize, ["--format", "megatron", "--shuffle"]),
    "tokenizer gpt2": partial(encode, "gpt2", "en"),
    "tokenizer qwen3": partial(encode, "qwen3", "zh"),
    "tokenizer mistral": partial(encode, "mistral-v1", "code"),
    "tokenizer t5": partial(encode, "t5", "code"),
    "tokenizer bert": partial(encode, "bert-uncased", "code"),
    "sources 4": partial(load_many, "many/*"),
    "sources 400": partial(load_many, "many/*/*"),
}


def check(work: Work) -> dict[str, float]:
    """A checksum of all that comes out, and the most threads seen meanwhile (on Linux)."""
    checksum = threads = 0
    for array in work():
        checksum = zlib.crc32(array, checksum)
        with contextlib.suppress(FileNotFoundError):
            threads = max(threads, len(os.listdir("/proc/self/task")))
    return {"checksum": checksum, "threads": threads}


def measure(work: Work) -> dict[str, float]:
    start, cpu_start = time.perf_counter(), time.process_time()
    for _ in work():
        pass
    return {"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu_start}


if __name__ == "__main__":
    action, name, scratch = sys.argv[1:]
    print(json.dumps({"check": check, "measure": measure}[action](JOBS[name](Path(scratch)))))
