"""UL2 rows a second from a token store, against NumPy collators; and the padding that best_fit leaves."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterator

import numpy as np

import tokenloom as tl

from .common import CORPUS, TOKENIZERS, print_table, run_process

SEQ_LEN = 512
BATCH_SIZE = 64
EOS = 1
# Prefix, rate, mean span, density and raw tokens. The last is sequential.
UL2 = [
    ("[NLU]", 0.2, 3, 0.15, 567),
    ("[NLU]", 0.2, 8, 0.15, 587),
    ("[NLG]", 0.1, 3, 0.5, 765),
    ("[NLG]", 0.1, 8, 0.5, 906),
    ("[NLG]", 0.1, 64, 0.15, 599),
    ("[NLG]", 0.1, 64, 0.5, 1004),
    ("[S2S]", 0.2, 0, 0, 510),
]

Batch = dict[str, np.ndarray]


class NumpyCollator:
    """Written for speed: it draws each example's runs, and puts the sentinels in by index."""

    def __init__(self, tokenizer: tl.Tokenizer) -> None:
        self.rng = np.random.default_rng(0)
        self.sentinels = np.array([tokenizer.token_to_id(f"<extra_id_{k}>") for k in range(127)])
        self.prefixes = [tokenizer.token_to_id(denoiser[0]) for denoiser in UL2]

    def batches(self, tokens: np.ndarray) -> Iterator[Batch]:
        at = 0
        while at + BATCH_SIZE * 1004 < len(tokens):
            inputs = np.zeros((BATCH_SIZE, SEQ_LEN), np.int64)
            attention, labels = np.zeros_like(inputs), np.full_like(inputs, -100)
            for row, chosen in enumerate(self.rng.choice(len(UL2), BATCH_SIZE, p=[d[1] for d in UL2])):
                _, _, mean_span, density, length = UL2[chosen]
                head, tail = self.corrupt(tokens[at : at + length], mean_span, density)
                at += length
                inputs[row, 0], inputs[row, 1 : len(head) + 1] = self.prefixes[chosen], head
                labels[row, : len(tail)] = tail
                inputs[row, len(head) + 1] = labels[row, len(tail)] = EOS
                attention[row, : len(head) + 2] = 1
            yield {"input_ids": inputs, "attention_mask": attention, "labels": labels}

    def corrupt(self, tokens: np.ndarray, mean_span: int, density: float) -> tuple[np.ndarray, np.ndarray]:
        if not mean_span:
            cut = self.rng.integers(1, len(tokens))
            return tokens[:cut], tokens[cut:]
        noise = round(len(tokens) * density)
        spans = max(1, round(noise / mean_span))
        runs = np.stack(
            [self.compose(len(tokens) - noise, spans), self.compose(noise, spans)], axis=1
        ).ravel()
        mask = np.repeat(np.arange(2 * spans) % 2 == 1, runs)
        starts = np.cumsum(runs) - runs
        return self.replace(tokens, mask, starts[1::2]), self.replace(tokens, ~mask, starts[::2])

    def compose(self, total: int, parts: int) -> np.ndarray:
        edges = np.empty(parts + 1, np.int64)
        edges[0], edges[-1] = 0, total
        edges[1:-1] = np.sort(self.rng.permutation(total - 1)[: parts - 1]) + 1
        return edges[1:] - edges[:-1]

    def replace(self, tokens: np.ndarray, mask: np.ndarray, starts: np.ndarray) -> np.ndarray:
        tokens, kept = tokens.copy(), ~mask
        tokens[starts], kept[starts] = self.sentinels[: len(starts)], True
        return tokens[kept]


class T5Collator(NumpyCollator):
    """The steps of T5's preprocessor, as NumPy ports take them: shuffles, running sums and masks."""

    def corrupt(self, tokens: np.ndarray, mean_span: int, density: float) -> tuple[np.ndarray, np.ndarray]:
        if not mean_span:
            return super().corrupt(tokens, mean_span, density)
        noise = round(len(tokens) * density)
        spans = max(1, round(noise / mean_span))
        runs = np.stack(
            [self.compose(len(tokens) - noise, spans), self.compose(noise, spans)], axis=1
        ).ravel()
        changes = np.zeros(len(tokens), np.int8)
        changes[np.cumsum(runs)[:-1]] = 1
        mask = np.cumsum(changes) % 2 == 1
        return self.hide(tokens, mask), self.hide(tokens, ~mask)

    def compose(self, total: int, parts: int) -> np.ndarray:
        begins = np.arange(total - 1) < parts - 1
        self.rng.shuffle(begins)
        return np.unique(np.cumsum(np.pad(begins, (1, 0))), return_counts=True)[1]

    def hide(self, tokens: np.ndarray, mask: np.ndarray) -> np.ndarray:
        first = mask & ~np.roll(mask, 1)
        return np.where(first, self.sentinels[np.cumsum(first) - 1], tokens)[first | ~mask]


def check(batches: Iterator[Batch], tokens: np.ndarray, sentinels: set[int]) -> None:
    """Putting the spans back must give the stream's first tokens."""
    batch, rebuilt = next(batches), []
    for ids, mask, labels in zip(*batch.values(), strict=True):
        spans: dict[int, list[int]] = {}
        tail = span = []
        for token in labels[labels >= 0][:-1].tolist():
            if token in sentinels:
                span = spans[token] = []
            else:
                span.append(token)
        rebuilt += [token for id in ids[mask == 1][1:-1].tolist() for token in spans.get(id, [id])] + tail
    if rebuilt != tokens[: len(rebuilt)].tolist():
        raise SystemExit("the rows do not rebuild the text")


def measure(batches: Callable[[], Iterator[Batch]]) -> tuple[float, float]:
    """Rows a second of wall time, and of the CPU time of all threads."""
    start, cpu_start = time.perf_counter(), time.process_time()
    rows = sum(len(batch["input_ids"]) for batch in batches())
    return rows / (time.perf_counter() - start), rows / (time.process_time() - cpu_start)


def padding_rows() -> Iterator[list[object]]:
    marked = {"path": TOKENIZERS / "gpt2", "add_tokens": ["<user>", "<ai>"]}
    cases = [("instruct", "instruction", "GPT-2", marked), ("chat", "chat", "Qwen3", TOKENIZERS / "qwen3")]
    for corpus, template, name, tokenizer in cases:
        loader = tl.Loader([tl.Source(CORPUS / corpus, template=template)], tokenizer, 2048)
        padding = np.mean([1 - batch["attention_mask"].mean() for batch in loader])
        stats = loader.stats()
        dropped = f"{stats['documents_dropped']} of {stats['records_read']:,}"
        yield [f"corpus/{corpus}", name, 2048, stats["rows"], f"{padding:.2%}", dropped]


def compare_speeds(runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        additions = [f"--add-token={prefix}" for prefix in ("[NLU]", "[NLG]", "[S2S]")]
        command = [sys.executable, "-m", "tokenloom", "tokenize", CORPUS / "en", "--out", folder, *additions]
        run_process([*command, "--tokenizer", TOKENIZERS / "t5", "--extra-ids", 127])
        store = tl.Store(folder)
        tokens = np.concatenate([store[i] for i in range(len(store))]).astype(np.int64)
        keys = {"seq_len": SEQ_LEN, "batch_size": BATCH_SIZE, "objective": "ul2"}
        loader, in_order = tl.Loader([folder], **keys), tl.Loader([folder], shuffle=False, **keys)
        one_thread = tl.Loader([folder], threads=1, **keys)
        usual, tuned = T5Collator(loader.tokenizer), NumpyCollator(loader.tokenizer)
        for batches in (usual.batches(tokens), tuned.batches(tokens), iter(in_order)):
            check(batches, tokens, set(tuned.sentinels.tolist()))
        in_order.close()

        contenders = {
            "tokenloom": lambda: iter(loader),
            "tokenloom, `threads=1`": lambda: iter(one_thread),
            "NumPy, T5's steps": lambda: usual.batches(tokens),
            "NumPy, tuned": lambda: tuned.batches(tokens),
        }
        results = [[measure(batches) for batches in contenders.values()] for _ in range(runs)]
    medians = np.median(results, axis=0)
    print(f"One pass over {len(tokens):,} tokens, in batches of {BATCH_SIZE} x {SEQ_LEN}; median of {runs}")
    print_table(
        ["", "Rows/s", "tokenloom's ratio", "Rows per CPU second", "tokenloom's ratio"],
        (
            [name, f"{wall:,.0f}", f"{medians[0, 0] / wall:.1f}", f"{cpu:,.0f}", f"{medians[0, 1] / cpu:.1f}"]
            for name, (wall, cpu) in zip(contenders, medians, strict=True)
        ),
    )


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks denoising", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="the median is reported")
    compare_speeds(parser.parse_args(argv).runs)
    print_table(["Source", "Tokenizer", "seq_len", "Rows", "Padding", "Dropped"], padding_rows())
