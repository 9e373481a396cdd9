"""Real vocabularies, chat templates and text, against the batches of TRL's DPO, KTO and reward trainers."""

import functools
import itertools
import json
import time

import datasets
import numpy as np
import pytest
import transformers
from support.chat import save_tokenizer
from support.data import DATA, read_records
from support.objectives import MISTRAL_TEMPLATE
from support.preference import KTO, assistant, user
from support.trl_batches import trainer_for, trl_batches

import tokenloom as tl

BATCH_SIZE = 4
slow = functools.partial(pytest.param, marks=pytest.mark.slow)
SCHEMA = {
    "type": "object",
    "properties": {"query": {"type": "string", "description": "Words"}},
    "required": ["query"],
}
TOOLS = [
    {"type": "function", "function": {"name": "search", "description": "Looks up", "parameters": SCHEMA}}
]


@functools.cache
def corpus(*names):
    return [read_records(DATA / "corpus" / name) for name in names]


def text_pairs(count):
    """Some answers start within the prompt's last token, and some start alike."""
    pairs = []
    for records in corpus("instruct/dolly.jsonl", "instruct/drcd.jsonl"):
        for i, (record, other) in enumerate(itertools.pairwise(records[: count // 2 + 1])):
            end, start = [("", " "), (" ", ""), ("\n\n", ""), ("", ""), ("\n", "The ")][i % 5]
            answers = {"chosen": start + record["output"], "rejected": start + other["output"]}
            pairs.append({"prompt": record["instruction"] + end, **answers})
    return pairs


def chat_pairs(count):
    pairs = []
    for records in corpus("chat/sgd.jsonl", "chat/oasst-zh.jsonl"):
        whole = [record["messages"] for record in records if record["messages"][-1]["role"] == "assistant"]
        pairs += [
            {"prompt": messages[:-1], "chosen": messages[-1:], "rejected": other[1:2]}
            for messages, other in itertools.pairwise(whole[: count // 2 + 1])
        ]
    return pairs


def tool_pairs(count):
    """Both answers call a tool. Tools are JSON text, as tables hold them, and half the pairs have none."""

    def call(query):
        function = {"name": "search", "arguments": {"query": query}}
        return [assistant("") | {"tool_calls": [{"type": "function", "function": function}]}]

    return [
        {
            "prompt": [user(pair["prompt"])],
            "chosen": call(pair["chosen"]),
            "rejected": call(pair["rejected"]),
            "tools": json.dumps(TOOLS if i % 2 else []),
            "chat_template_kwargs": {"enable_thinking": i % 3 == 0},
        }
        for i, pair in enumerate(text_pairs(count))
    ]


def implicit(pair):
    rest = {key: value for key, value in pair.items() if key != "prompt"}
    return rest | {side: pair["prompt"] + pair[side] for side in ("chosen", "rejected")}


def labelled(pair, is_good):
    rest = {key: value for key, value in pair.items() if key not in ("chosen", "rejected")}
    return rest | {"completion": pair["chosen" if is_good else "rejected"], "label": is_good}


def tasks(pairs):
    with_margins = [pair | {"margin": i / 7} for i, pair in enumerate(pairs)]
    yield "DPO", pairs
    yield "DPO", list(map(implicit, pairs))
    yield "Reward", pairs
    yield "Reward", list(map(implicit, with_margins))
    yield "KTO", [labelled(pair, i % 3 == 0) for i, pair in enumerate(pairs)]


def check(reference, pairs):
    assert len(pairs) >= 2 * BATCH_SIZE
    pairs = pairs[: len(pairs) // BATCH_SIZE * BATCH_SIZE]
    trainers = {task: trainer_for(task, reference, BATCH_SIZE) for task in ("DPO", "KTO", "Reward")}
    tokenizer, today = tl.Tokenizer.load(reference), time.strftime("%Y-%m-%d")
    for task, records in tasks(pairs):
        source = tl.Source(
            records, template={**(KTO if task == "KTO" else {"kind": "preference"}), "date": today}
        )
        loader = tl.Loader(
            [source], tokenizer, 1 << 16, batch_size=BATCH_SIZE, layout=tl.Pad(width="longest"), shuffle=False
        )
        expected = trl_batches(trainers[task], datasets.Dataset.from_list(records))
        for ours, theirs in zip(loader, expected, strict=True):
            assert ours.keys() - theirs.keys() == ({"completion_mask"} if task == "Reward" else set())
            for name, tensor in theirs.items():
                np.testing.assert_array_equal(ours[name], tensor.numpy(), f"{task}: {name}", strict=True)


def load_reference(folder, **keys):
    reference = transformers.PreTrainedTokenizerFast.from_pretrained(folder, model_max_length=1 << 20, **keys)
    reference.pad_token = reference.pad_token or reference.eos_token
    return reference


@pytest.mark.parametrize(
    ("model", "count"),
    [
        ("mistral-v1", 16),
        *(slow(model, 400) for model in ("gpt2", "gpt-neox", "mistral-v1", "qwen3", "deepseek-v3")),
    ],
)
def test_real_vocabularies(data, model, count):
    keys = {"gpt2": {"eos_token": "<|endoftext|>"}, "mistral-v1": {"chat_template": MISTRAL_TEMPLATE}}
    reference = load_reference(data / "tokenizers" / model, **keys.get(model.replace("gpt-neox", "gpt2"), {}))
    check(reference, text_pairs(count))
    if reference.chat_template:
        check(reference, chat_pairs(count // 2))


@pytest.mark.parametrize(
    ("name", "has_tools"),
    [
        ("qwen3", True),
        *(slow(name, True) for name in ("qwen2_5", "llama3_1", "gptoss", "glm4moe", "qwen3_coder")),
        *(
            slow(name, False)
            for name in ("gemma3", "phi4", "smollm2", "deepseek_r1_distill", "mistral_v3", "cohere")
        ),
    ],
)
def test_real_chat_templates(data, tmp_path, name, has_tools):
    save_tokenizer(name, tmp_path)
    reference = load_reference(tmp_path)
    check(reference, chat_pairs(8))
    if has_tools:
        check(reference, tool_pairs(8))


def test_a_reward_trainer_drops_the_same_pairs(data):
    reference, pairs = load_reference(data / "tokenizers" / "mistral-v1"), text_pairs(40)
    expected = list(trl_batches(trainer_for("Reward", reference, 40, 60), datasets.Dataset.from_list(pairs)))
    kept = len(expected[0]["input_ids"]) // 2
    source = tl.Source(pairs, template="preference")
    loader = tl.Loader(
        [source], reference, 60, batch_size=kept, layout=tl.Pad(width="longest"), shuffle=False
    )
    assert [batch["input_ids"].tolist() for batch in loader] == [expected[0]["input_ids"].tolist()]
    assert 0 < loader.stats()["documents_dropped"] == 40 - kept
