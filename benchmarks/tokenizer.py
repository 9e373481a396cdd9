"""Tokenizer speed beside each family's fastest peer, thread scaling, load time and hostile text."""

import argparse
import base64
import contextlib
import ctypes
import functools
import json
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import tokenloom as tl
from benchmarks.common import CORPUS, TOKENIZERS, print_table, read_texts
from tests.support.pre_tokenizers import PRE_TOKENIZERS
from tokenloom import _core

ALL_TEXTS = ["en", "code", "ja", "zh"]
RIVALS = {"gigatoken": ALL_TEXTS, "snaptokens": ALL_TEXTS}
# A vocabulary's name: its family, its file, and the texts that each peer is run on.
VOCABULARIES: dict[str, tuple[str, str, dict[str, list[str]]]] = {
    "gpt2": ("Byte-level BPE", "gpt2/tokenizer.json", {**RIVALS, "tokenizers": ["en"]}),
    "qwen3": ("Byte-level BPE", "qwen3/tokenizer.json", RIVALS),
    "gpt-oss": ("Byte-level BPE", "gpt-oss/tokenizer.json", RIVALS),
    "deepseek-v3": ("Byte-level BPE", "deepseek-v3/tokenizer.json", RIVALS),
    "gpt-neox": ("Byte-level BPE", "gpt-neox/tokenizer.json", {"gigatoken": ["en", "code"]}),
    # snaptokens cannot load this one.
    "mistral-v1": ("SentencePiece BPE", "mistral-v1/tokenizer.json", {"gigatoken": ALL_TEXTS}),
    "mistral-v3": ("SentencePiece BPE", "mistral-v3/tokenizer.model", {"sentencepiece": ["en", "ja"]}),
    "t5": ("Unigram", "t5/spiece.model", {"sentencepiece": ["en"]}),
    "t5-json": ("Unigram", "t5/tokenizer.json", {"tokenizers": ["en"]}),
    "sp-ja": ("Unigram", "sp-ja-unigram/spiece.model", {"sentencepiece": ["ja"]}),
    "bert": ("WordPiece", "bert-uncased/tokenizer.json", {"nanotoken": ["en"], "tokenizers": ["en"]}),
}
PATTERNS = ["nanochat", "cohere", "bloom", "falcon", "kimi", "deepseek-coder"]
# The reference libraries get the start of a corpus, and so does tokenloom beside them.
REFERENCE_BYTES = 25_000_000
WARM_UP = ["hello " * 100]

Clock = Callable[[], float]
# Makes a tokenizer. The first function returned encodes, and the second turns its result into flat ids.
Opener = Callable[[Path], tuple[Callable[[list[str]], Any], Callable[[Any], Any]]]


def open_tokenloom(path: Path, threads: int = 1) -> Any:
    tokenizer = tl.Tokenizer.load(path, eos=None)
    return functools.partial(tokenizer.encode_batch, threads=threads), lambda batch: batch.ids


def open_gigatoken(path: Path) -> Any:
    import awkward
    import gigatoken

    encode = functools.partial(gigatoken.Tokenizer(path).encode_batch, parallel=False)
    return encode, lambda rows: awkward.to_numpy(awkward.flatten(rows))


def open_snaptokens(path: Path) -> Any:
    import snaptokens

    encode = snaptokens.Tokenizer.from_file(str(path)).encode_batch_flat
    return encode, lambda flat: np.frombuffer(flat[0], np.uint32)


def open_nanotoken(path: Path) -> Any:
    import nanotoken

    tokenizer = nanotoken.WordPieceTokenizer.from_json(path.read_bytes())
    return functools.partial(
        tokenizer.encode_batch, add_special_tokens=False, parallel=False
    ), lambda flat: flat[0]


def open_tokenizers(path: Path) -> Any:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    if tokenizers.__version__.startswith("0."):
        encode_batch = tokenizer.encode_batch_fast
    else:
        tokenizers.set_max_threads(1)
        encode_batch = tokenizer.compile().encode_batch
    encode = functools.partial(encode_batch, add_special_tokens=False)
    return encode, lambda rows: np.concatenate([row.ids for row in rows])


def open_sentencepiece(path: Path) -> Any:
    import sentencepiece

    processor = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return functools.partial(processor.encode, num_threads=1), np.concatenate


PEERS: dict[str, Opener] = {
    "gigatoken": open_gigatoken,
    "snaptokens": open_snaptokens,
    "nanotoken": open_nanotoken,
    "tokenizers": open_tokenizers,
    "sentencepiece": open_sentencepiece,
}


@functools.cache
def corpus(name: str) -> list[str]:
    return read_texts(CORPUS / name)


def new_strings(texts: list[str], with_utf8: bool) -> list[str]:
    """Python keeps a string's UTF-8 once a library has asked for it, which would favour the later side."""
    copies = [(text + " ")[:-1] for text in texts]
    for text in copies if with_utf8 else []:
        ctypes.pythonapi.PyUnicode_AsUTF8(ctypes.py_object(text))
    return copies


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    """snaptokens has no setting for one thread: it sizes its pool by the cores that it may use."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def after(opener: Opener, earlier: list[str]) -> Opener:
    """Opens tokenizers that have encoded the `earlier` texts."""

    def open_warm(path: Path) -> Any:
        encode, flatten = opener(path)
        encode(earlier)
        return encode, flatten

    return open_warm


def time_cold(
    opener: Opener, path: Path, texts: list[str], clock: Clock = time.perf_counter
) -> tuple[float, Any]:
    """The seconds that a new tokenizer takes, and its ids."""
    encode, flatten = opener(path)
    encode(WARM_UP)
    start = clock()
    result = encode(texts)
    return clock() - start, flatten(result)


def race(
    openers: list[Opener],
    repeats: list[int],
    path: Path,
    texts: list[str],
    with_utf8: bool,
    clock: Clock = time.perf_counter,
) -> list[float]:
    """Each side's best speed in MB/s. The sides take turns, and must agree."""
    best = [float("inf")] * len(openers)
    first = None
    for turn in range(max(repeats)):
        for side, opener in enumerate(openers):
            if turn >= repeats[side]:
                continue
            seconds, ids = time_cold(opener, path, new_strings(texts, with_utf8), clock)
            first = ids if first is None else first
            if not np.array_equal(ids, first):
                raise SystemExit(f"{path}: the two sides give different ids")
            best[side] = min(best[side], seconds)
            del ids
    size = sum(len(text.encode()) for text in texts)
    return [size / seconds / 1e6 for seconds in best]


def speed_rows(options: argparse.Namespace) -> Iterator[list[object]]:
    for name in options.vocab:
        family, file, peers = VOCABULARIES[name]
        for peer, text in ((p, t) for p in peers if p in options.peer for t in peers[p] if t in options.text):
            texts = corpus(text)
            ends = np.cumsum([len(one.encode()) for one in texts])
            is_reference = peer in ("tokenizers", "sentencepiece")
            count = int(np.searchsorted(ends, REFERENCE_BYTES)) if is_reference else len(texts)
            repeats = [options.repeats, 1 if is_reference else options.repeats]
            with one_core():
                ours, theirs = race(
                    [open_tokenloom, PEERS[peer]], repeats, TOKENIZERS / file, texts[:count], options.utf8
                )
            size = f"{text}, {ends[count - 1] / 1e6:.0f} MB"
            yield [family, name, size, f"{ours:.0f}", peer, f"{theirs:.1f}", f"{ours / theirs:.1f}"]


def pattern_rows(options: argparse.Namespace) -> Iterator[list[object]]:
    """Qwen3's vocabulary behind other models' pre-tokenizers, which no tuned scanner knows."""
    file = json.loads((TOKENIZERS / VOCABULARIES["qwen3"][1]).read_bytes()) | {"normalizer": None}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tokenizer.json")
        for name in options.pattern:
            path.write_text(json.dumps(file | {"pre_tokenizer": PRE_TOKENIZERS[name]}))
            for text in options.text:
                ends = np.cumsum([len(one.encode()) for one in corpus(text)])
                texts = corpus(text)[: np.searchsorted(ends, options.pattern_mb * 1e6)]
                ours, theirs = race(
                    [open_tokenloom, open_tokenizers],
                    [options.repeats, 1],
                    path,
                    texts,
                    options.utf8,
                    time.process_time,
                )
                yield [name, text, f"{ours:.0f}", f"{theirs:.1f}", f"{ours / theirs:.0f}"]


def warm_rows(options: argparse.Namespace) -> Iterator[list[object]]:
    """The second half of the English corpus after the first, as on a long run."""
    texts = corpus("en")
    half = int(np.searchsorted(ends := np.cumsum([len(one) for one in texts]), ends[-1] / 2))
    for name in options.vocab:
        _, file, peers = VOCABULARIES[name]
        for peer in (peer for peer in options.peer if peer in peers and peer in RIVALS):
            openers = [after(opener, texts[:half]) for opener in (open_tokenloom, PEERS[peer])]
            with one_core():
                ours, theirs = race(
                    openers, [options.repeats] * 2, TOKENIZERS / file, texts[half:], options.utf8
                )
            yield [name, f"{ours:.0f}", peer, f"{theirs:.1f}", f"{ours / theirs:.1f}"]


def twins_speed(path: Path, texts: list[str], with_utf8: bool) -> float:
    """Two tokenizers that share nothing, each on all the text at once: the most that two cores can give."""
    twins = [open_tokenloom(path)[0] for _ in range(2)]
    for encode in twins:
        encode(WARM_UP)
    texts = new_strings(texts, with_utf8)
    with ThreadPoolExecutor(2) as pool:
        start = time.perf_counter()
        batches = list(pool.map(lambda encode: encode(texts), twins))
        seconds = time.perf_counter() - start
    return len(batches) * sum(len(text.encode()) for text in texts) / seconds / 1e6


def thread_rows(options: argparse.Namespace) -> Iterator[list[object]]:
    openers: list[Opener] = [functools.partial(open_tokenloom, threads=threads) for threads in (1, 2)]
    for name in options.vocab:
        for text in options.text:
            path = TOKENIZERS / VOCABULARIES[name][1]
            one, two = race(openers, [options.repeats] * 2, path, corpus(text), options.utf8)
            limit = max(twins_speed(path, corpus(text), options.utf8) for _ in range(options.repeats))
            yield [name, text, f"{one:.0f}", f"{two:.0f}", f"{two / one:.2f}", f"{limit / one:.2f}"]


def load_rows(options: argparse.Namespace) -> Iterator[list[object]]:
    for name in options.vocab:
        path = TOKENIZERS / VOCABULARIES[name][1]
        seconds = []
        for _ in range(options.repeats):
            start = time.perf_counter()
            encode, _ = open_tokenloom(path)
            encode(WARM_UP)
            seconds.append(time.perf_counter() - start)
        yield [name, f"{path.stat().st_size / 1e6:.1f}", f"{min(seconds):.3f}", f"{max(seconds):.3f}"]


HOSTILE: dict[str, Callable[[int], str]] = {
    "One letter": lambda size: "a" * size,
    "Spaces": lambda size: " " * size,
    "Digits": lambda size: "".join(random.Random(0).choices("0123456789", k=size)),
    "Base64": lambda size: base64.b64encode(random.Random(0).randbytes(size * 3 // 4)).decode(),
    "Combining marks": lambda size: "a" + "\u0301\u0323" * (size // 4),
}


def hostile_rows(options: argparse.Namespace) -> Iterator[list[object]]:
    texts = [[make(size) for size in (1_000_000, 10_000_000)] for make in HOSTILE.values()]
    for name in options.vocab:
        path = TOKENIZERS / VOCABULARIES[name][1]
        timings = [[time_cold(open_tokenloom, path, [text])[0] for text in pair] for pair in texts]
        yield [name, *(f"{large:.2f} s ({large / small:.0f}x)" for small, large in timings)]


TABLES = {
    "speed": (speed_rows, ["Family", "Vocabulary", "Text", "tokenloom, MB/s", "Peer", "Peer, MB/s", "Ratio"]),
    "patterns": (pattern_rows, ["Pre-tokenizer", "Text", "tokenloom, MB/s", "tokenizers, MB/s", "Ratio"]),
    "warm": (warm_rows, ["Vocabulary", "tokenloom, MB/s", "Peer", "Peer, MB/s", "Ratio"]),
    "threads": (
        thread_rows,
        ["Vocabulary", "Text", "One thread, MB/s", "Two threads, MB/s", "Ratio", "Limit"],
    ),
    "load": (load_rows, ["Vocabulary", "File, MB", "Fastest load, s", "Slowest load, s"]),
    "hostile": (hostile_rows, ["10 MB (against 1 MB)", *HOSTILE]),
}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks tokenizer", description=__doc__)
    for flag, choices in [("table", TABLES), ("vocab", VOCABULARIES), ("text", ALL_TEXTS), ("peer", PEERS)]:
        parser.add_argument(f"--{flag}", nargs="+", choices=list(choices), default=list(choices))
    parser.add_argument("--pattern", nargs="+", choices=list(PRE_TOKENIZERS), default=PATTERNS)
    parser.add_argument(
        "--pattern-mb", type=float, default=3, help="of each corpus, for the table of patterns"
    )
    parser.add_argument(
        "--repeats", type=int, default=3, help="timings for each side, of which the best counts"
    )
    parser.add_argument(
        "--no-utf8",
        dest="utf8",
        action="store_false",
        help="also time the conversion of Python's strings to UTF-8",
    )
    options = parser.parse_args(argv)
    print(f"SIMD backend: {_core.simd_backend()}")
    for table in options.table:
        rows, header = TABLES[table]
        print_table(header, rows(options))
