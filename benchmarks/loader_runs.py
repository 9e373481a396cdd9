"""The single measurements behind loader.py. Each runs in a process of its own and prints its figures."""

import itertools
import json
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import tokenloom as tl
from tests.support.data import write_jsonl, zstd

from .common import CORPUS, TOKENIZERS, read_texts

WEIGHTS = {"en": 0.4, "ja": 0.3, "zh": 0.3}
TOKENIZER = TOKENIZERS / "gpt2" / "tokenizer.json"
EOS = 50256
SEQ_LEN, BATCH_SIZE = 2048, 32
# datasets mixes by documents. These are the corpus's tokens per document, to ask it for the same mix.
DOCUMENT_TOKENS = {"en": 1531, "ja": 7300, "zh": 2700}
PEER_STEPS = 60

Figures = dict[str, float]


def our_mix(**keys: Any) -> tl.Loader:
    sources = [tl.Source(CORPUS / language, weight=weight) for language, weight in WEIGHTS.items()]
    recipe = {"tokenizer": TOKENIZER, "seq_len": SEQ_LEN, "batch_size": BATCH_SIZE, "stop": "first_exhausted"}
    return tl.Loader(sources, **{**recipe, **keys})


def keep_busy(company: str) -> None:
    def spin() -> None:
        while True:
            pass

    if company == "busy":
        threading.Thread(target=spin, daemon=True).start()


def time_batches(build: Callable[[], Iterable[Any]], count_start: bool) -> Figures:
    """Our rates include starting up. A peer's begin after its first batch, which favours it."""
    start = time.perf_counter()
    loader = build()
    built = time.perf_counter()
    batches = iter(loader)
    next(batches)
    first = time.perf_counter()
    steps = sum(1 for _ in batches) + count_start
    seconds = time.perf_counter() - (built if count_start else first)
    return {"rate": steps * SEQ_LEN * BATCH_SIZE / seconds, "first": first - start}


def our_text(company: str) -> Figures:
    def build() -> tl.Loader:
        loader = our_mix()
        keep_busy(company)
        return loader

    return time_batches(build, count_start=True)


def check_text() -> Figures:
    import tokenizers

    reference = tokenizers.Tokenizer.from_file(str(TOKENIZER))
    stream = np.concatenate([batch["input_ids"].ravel() for batch in itertools.islice(our_mix(), 8)])
    documents = [ids[:-1].tolist() for ids in np.split(stream, np.flatnonzero(stream == EOS) + 1)[:-1]]
    texts = reference.decode_batch(documents)
    assert set(texts) <= {text for language in WEIGHTS for text in read_texts(CORPUS / language)}
    assert [encoding.ids for encoding in reference.encode_batch_fast(texts)] == documents
    return {}


def datasets_text(company: str) -> Figures:
    import datasets
    import tokenizers

    def batches() -> Iterator[dict[str, Any]]:
        tokenizer = tokenizers.Tokenizer.from_file(str(TOKENIZER))
        files = [str(CORPUS / language / "*.zst") for language in WEIGHTS]
        streams = [datasets.load_dataset("json", data_files=f, split="train", streaming=True) for f in files]
        odds = np.array([weight / DOCUMENT_TOKENS[language] for language, weight in WEIGHTS.items()])
        mixed = datasets.interleave_datasets(streams, (odds / odds.sum()).tolist(), seed=0)
        keep_busy(company)
        pending: list[int] = []
        size = SEQ_LEN * BATCH_SIZE
        for records in mixed.shuffle(seed=0, buffer_size=10_000).iter(64):
            for encoding in tokenizer.encode_batch_fast(records["text"]):
                pending += [*encoding.ids, EOS]
                if len(pending) >= size:
                    ids = np.array(pending[:size], np.int64).reshape(BATCH_SIZE, SEQ_LEN)
                    del pending[:size]
                    yield {"input_ids": ids, "attention_mask": np.ones_like(ids), "labels": ids.copy()}

    return time_batches(lambda: itertools.islice(batches(), PEER_STEPS), count_start=False)


def zephon_text(scratch: str) -> Figures:
    import transformers
    from zephon import Pipeline
    from zephon.io import Dataset
    from zephon.work import MixtureSpec, StaticMixtureWorkSource

    # It unpacks each file beside the original.
    for language in WEIGHTS:
        os.mkdir(f"{scratch}/{language}")
        for file in (CORPUS / language).iterdir():
            shutil.copy(file, f"{scratch}/{language}")

    def batches() -> Iterator[dict[str, Any]]:
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(TOKENIZER))
        sources = [Dataset.from_path(language, f"{scratch}/{language}") for language in WEIGHTS]
        odds = {language: weight / DOCUMENT_TOKENS[language] for language, weight in WEIGHTS.items()}
        mix = MixtureSpec({language: odd / sum(odds.values()) for language, odd in odds.items()})
        work = StaticMixtureWorkSource(sources, mix, chunk_size=1024, shuffle_within_shard=True)
        pipeline = (
            Pipeline(work)
            .decode_text()
            .tokenize(
                tokenizer, field="text", add_attention_mask=False, special_tokens="eos", eos_token_id=EOS
            )
            .pack_flat(SEQ_LEN, algorithm="wrap", emit_positions=False)
            .batch(BATCH_SIZE)
        )
        for batch in pipeline:
            arrays = batch.to_training()
            assert tuple(arrays["input_ids"].shape) == (BATCH_SIZE, SEQ_LEN)
            yield arrays

    return time_batches(lambda: itertools.islice(batches(), PEER_STEPS), count_start=False)


def decode_zstd(compressed: bytes) -> int:
    """Into small pieces, which stay in the CPU's cache. Returns the decoded size."""
    decoder = zstd.ZstdDecompressor()
    size = len(decoder.decompress(compressed, 1 << 17))
    while not decoder.eof:
        size += len(decoder.decompress(b"", 1 << 17))
    return size


def against_zstd() -> Figures:
    """Decoded bytes a second over one whole epoch, for bare zstd on one thread and for the loader."""
    files = [file.read_bytes() for language in WEIGHTS for file in (CORPUS / language).iterdir()]
    loader = our_mix(stop="each_once")
    start = time.perf_counter()
    size = sum(map(decode_zstd, files))
    decoded = time.perf_counter()
    for _ in loader:
        pass
    bare, ours = size / (decoded - start), size / (time.perf_counter() - decoded)
    return {"bare": bare, "ours": ours, "ratio": ours / bare}


def thread_seconds() -> dict[str, float]:
    seconds: dict[str, float] = {}
    for task in Path("/proc/self/task").iterdir():
        name = (task / "comm").read_text().strip()
        seconds[name] = seconds.get(name, 0) + int((task / "schedstat").read_text().split()[0]) / 1e9
    return seconds


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def stages() -> Figures:
    """One whole epoch, with each thread's CPU time read just before the threads end. Linux only."""
    steps = our_mix(stop="each_once").count_steps()
    loader = our_mix(stop="each_once")
    start = time.thread_time()
    for _ in itertools.islice(loader, steps - 20):
        pass
    python = time.thread_time() - start
    # The engine has nearly finished by now; its mixing thread ends with the last step.
    used = thread_seconds()
    figures = {"python": python, **{stage: used[f"tl-{stage}"] for stage in ("read", "encode", "mix")}}

    def widen(ids: np.ndarray) -> None:
        inputs, labels, mask = np.empty((3, SEQ_LEN * BATCH_SIZE), np.int64)
        for part in ids[: len(ids) // len(mask) * len(mask)].reshape(-1, len(mask)):
            inputs[:], labels[:], mask[:] = part, part, 1

    loader.close()
    files = [file.read_bytes() for language in WEIGHTS for file in (CORPUS / language).iterdir()]
    texts = [text for language in WEIGHTS for text in read_texts(CORPUS / language)]
    ids = tl.Tokenizer.load(TOKENIZER).encode_batch(texts).ids
    return figures | {
        "read_limit": cpu_seconds(lambda: list(map(decode_zstd, files))),
        "mix_limit": cpu_seconds(lambda: widen(ids)),
    }


def write_peer_stores(scratch: str) -> Figures:
    """The same tokens in each peer's fastest form: LitData's token chunks, and a flat file for Grain."""
    import litdata
    import torch

    documents = [np.append(ids, EOS).astype(np.uint16) for ids in tl.Store(f"{scratch}/store")]
    np.concatenate(documents).tofile(f"{scratch}/flat.bin")
    os.mkdir(f"{scratch}/litdata")
    cache = litdata.streaming.Cache(
        f"{scratch}/litdata", chunk_size=SEQ_LEN * 4096, item_loader=litdata.TokensLoader()
    )
    for index, ids in enumerate(documents):
        cache[index] = torch.from_numpy(ids.astype(np.int32))
    cache.done()
    cache.merge()

    batches = tl.Loader(f"{scratch}/store", seq_len=SEQ_LEN, batch_size=BATCH_SIZE)
    ours = sum(np.bincount(batch["input_ids"][batch["labels"] >= 0], minlength=EOS + 1) for batch in batches)
    assert np.array_equal(ours, np.bincount(np.concatenate(documents)))
    return {}


def our_store(scratch: str) -> Figures:
    return time_batches(lambda: tl.Loader(f"{scratch}/store", seq_len=SEQ_LEN, batch_size=BATCH_SIZE), True)


def litdata_store(scratch: str, workers: str) -> Figures:
    import litdata

    def batches() -> Iterator[Any]:
        rows = litdata.StreamingDataset(
            f"{scratch}/litdata", item_loader=litdata.TokensLoader(SEQ_LEN), shuffle=True
        )
        for batch in litdata.StreamingDataLoader(rows, batch_size=BATCH_SIZE, num_workers=int(workers)):
            yield batch.long()

    return time_batches(batches, count_start=False)


def grain_store(scratch: str, threads: str) -> Figures:
    import grain

    def batches() -> Iterable[Any]:
        flat = np.asarray(np.memmap(f"{scratch}/flat.bin", np.uint16, "r"))
        rows = grain.MapDataset.source(flat[: len(flat) // SEQ_LEN * SEQ_LEN].reshape(-1, SEQ_LEN)).shuffle(0)
        options = grain.ReadOptions(num_threads=int(threads), prefetch_buffer_size=8 * int(threads))
        return rows.batch(BATCH_SIZE).map(lambda ids: ids.astype(np.int64)).to_iter_dataset(options)

    return time_batches(batches, count_start=False)


def resume(scratch: str) -> Figures:
    """corpus/en as 200 files, with a window of 500 documents."""
    import psutil

    texts = read_texts(CORPUS / "en")
    for number in range(200):
        write_jsonl(f"{scratch}/{number:03}.jsonl.zst", texts[number::200])

    def build() -> tl.Loader:
        return tl.Loader(scratch, TOKENIZER, SEQ_LEN, batch_size=BATCH_SIZE, shuffle={"documents": 500})

    figures: Figures = {}
    steps = build().count_steps()
    for percent in (10, 50, 90):
        with build() as unbroken:
            unbroken.skip(steps * percent // 100)
            state, expected = unbroken.state_dict(), next(iter(unbroken))["input_ids"]
        times = []
        for _ in range(5):
            with build() as resumed:
                read, start = psutil.Process().io_counters().read_chars, time.perf_counter()
                resumed.load_state_dict(state)
                assert np.array_equal(next(iter(resumed))["input_ids"], expected)
                times.append(time.perf_counter() - start)
                figures[f"mb {percent}"] = (psutil.Process().io_counters().read_chars - read) / 1e6
        figures |= {f"seconds {percent}": sorted(times)[2], f"state {percent}": len(json.dumps(state))}
    return figures


def endure(minutes: float) -> Iterator[list[object]]:
    """The highest readings in each tenth of an endless run."""
    import psutil

    process = psutil.Process()
    start = time.monotonic()
    with our_mix(epochs=None, stop=None) as loader:
        batches = iter(loader)
        for tenth in range(1, 11):
            readings = []
            while time.monotonic() - start < minutes * 6 * tenth:
                next(itertools.islice(batches, 50, None))
                loader.state_dict()
                readings.append(
                    (process.memory_info().rss // 10**6, process.num_fds(), process.num_threads())
                )
            yield [
                f"{minutes * tenth / 10:g}",
                f"{loader.stats()['tokens'] / 1e9:.1f}",
                *np.max(readings, axis=0),
            ]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
