"""Conversations to packed, masked batches, against `apply_chat_template` and against TRL's packing."""

import argparse
import itertools
import json
import random
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import tokenloom as tl

from .common import CORPUS, DATA, TOKENIZERS, print_table, read_texts

SEQ_LEN = 8192
# A vocabulary, and for one that is not the model's own, the template and the markers that it lacks.
MODELS: dict[str, tuple[str, str | None, list[str]]] = {
    "Qwen3": ("qwen3", None, []),
    "DeepSeek-V3": ("deepseek-v3", None, []),
    "Llama 3.1": (
        "gpt2",
        "llama3_1",
        ["<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>", "<|eom_id|>"],
    ),
}
# Characters in a question and in a reply, and exchanges in a conversation.
SHAPES = {"usual": (200, 1000, 2), "short turns": (50, 80, 8), "tools": (150, 400, 2)}

Record = dict[str, Any]


def conversations(shape: str, megabytes: float) -> list[Record]:
    """Cut from the English corpus, so that no text comes twice."""
    texts = (text for file in sorted((CORPUS / "en").iterdir()) for text in read_texts(file))
    words = (word for text in texts for word in re.findall(r"\S+\s*", text))
    generator = random.Random(0)
    question, reply, exchanges = SHAPES[shape]
    used = 0

    def take(mean: int) -> str:
        nonlocal used
        text = "".join(itertools.islice(words, 1 + int(generator.uniform(0.2, 1.8) * mean / 6))).strip()
        used += len(text)
        return text

    def tool(number: int) -> Record:
        properties = {key: {"type": "string", "description": take(50)} for key in ("query", "place")}
        parameters = {"type": "object", "properties": properties, "required": ["query"]}
        schema = {"name": f"search_{number}", "description": take(100), "parameters": parameters}
        return {"type": "function", "function": schema}

    records = []
    while used < megabytes * 1e6:
        messages: list[Record] = []
        for _ in range(generator.randint(1, 2 * exchanges - 1)):
            messages.append({"role": "user", "content": take(question)})
            if shape == "tools":
                function = {"name": "search_0", "arguments": {"query": take(30), "place": take(10)}}
                call = {"type": "function", "function": function}
                messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
                messages.append({"role": "tool", "content": take(300)})
            messages.append({"role": "assistant", "content": take(reply)})
        records.append(
            {"messages": messages, **({"tools": [tool(n) for n in range(3)]} if shape == "tools" else {})}
        )
    return records


def reference_tokenizer(model: str) -> Any:
    from transformers import PreTrainedTokenizerFast

    vocabulary, template, markers = MODELS[model]
    tokenizer = PreTrainedTokenizerFast.from_pretrained(TOKENIZERS / vocabulary, model_max_length=SEQ_LEN * 8)
    if template:
        tokenizer.add_special_tokens({"extra_special_tokens": markers})
        tokenizer.chat_template = (DATA / "chat_templates" / f"{template}.jinja").read_text(encoding="utf-8")
    return tokenizer


def cpu_seconds(work: Callable[[], Any]) -> tuple[float, Any]:
    """Of all the process's threads."""
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def run_tokenloom(path: Path, reference: Any) -> tuple[float, set[bytes]]:
    """From building the loader to its last batch. A new tokenizer has a cold cache."""
    tokenizer = tl.Tokenizer.load(reference)
    source = tl.Source(path, template=tl.Chat(date=time.strftime("%Y-%m-%d")))

    def batches() -> tl.Loader:
        return tl.Loader([source], tokenizer, SEQ_LEN, batch_size=8, boundaries=True, threads=1)

    seconds, _ = cpu_seconds(lambda: sum(1 for _ in batches()))
    return seconds, {
        ids[numbers == number].tobytes()
        for batch in batches()
        for ids, numbers in zip(batch["input_ids"], batch["segment_ids"], strict=True)
        for number in range(1, numbers.max() + 1)
    }


def run_trl(path: Path, reference: Any, cache: str) -> float:
    """What SFTTrainer does with a conversational data set, but for its masks, which these templates lack."""
    import datasets
    from trl import pack_dataset
    from trl.trainer.sft_trainer import DataCollatorForLanguageModeling

    datasets.disable_progress_bars()
    collate = DataCollatorForLanguageModeling(pad_token_id=0, padding_free=True)

    def work() -> None:
        dataset = datasets.load_dataset("json", data_files=str(path), split="train", cache_dir=cache)
        ids = dataset.map(
            lambda record: {"input_ids": apply(reference, record)}, remove_columns=dataset.column_names
        )
        packed = pack_dataset(ids, SEQ_LEN)
        for first in range(0, len(packed), 8):
            collate([packed[row] for row in range(first, min(first + 8, len(packed)))])

    return cpu_seconds(work)[0]


def apply(reference: Any, record: Record) -> list[int]:
    ids: list[int] = reference.apply_chat_template(
        record["messages"], tools=record.get("tools"), return_dict=False
    )
    return ids


def measure(model: str, shape: str, arguments: argparse.Namespace) -> list[object]:
    records, reference = conversations(shape, arguments.megabytes), reference_tokenizer(model)
    apply(reference, records[0])  # Compiles the template.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chat.jsonl")
        path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
        runs = [run_tokenloom(path, reference) for _ in range(3)]
        ours, documents = sorted(runs, key=lambda run: run[0])[1]
        theirs, expected = cpu_seconds(lambda: [apply(reference, record) for record in records])
        if documents != {np.array(ids, np.int64).tobytes() for ids in expected}:
            raise SystemExit(f"{model}, {shape}: the ids differ from apply_chat_template's")
        with_trl = (
            ""
            if arguments.no_trl or model != "Qwen3"
            else f"{run_trl(path, reference_tokenizer(model), folder) / ours:.0f}x"
        )
    tokens = sum(map(len, expected))
    return [
        model,
        shape,
        f"{tokens / ours / 1e6:.1f}",
        f"{tokens / theirs / 1e6:.2f}",
        f"{theirs / ours:.0f}x",
        with_trl,
    ]


def rows(arguments: argparse.Namespace) -> Iterator[list[object]]:
    for model, shape in itertools.product(arguments.models, arguments.shapes):
        # DeepSeek-V3's template writes no tools, and transformers cannot make it write a call.
        if (model, shape) != ("DeepSeek-V3", "tools"):
            yield measure(model, shape, arguments)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--megabytes", type=float, default=4, help="of text in each measurement")
    parser.add_argument("--no-trl", action="store_true", help="TRL is otherwise run with Qwen3's template")
    tl.Loader(
        [tl.Source([{"prompt": "a", "completion": "b"}], template="chat")], TOKENIZERS / "qwen3", 64
    ).close()  # Imports.
    header = [
        "Template",
        "Conversations",
        "tokenloom, M tokens/s",
        "`apply_chat_template`",
        "Ratio",
        "Ratio to TRL",
    ]
    print_table(header, rows(parser.parse_args(argv)))
