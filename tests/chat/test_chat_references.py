"""Real vocabularies and conversations, against transformers' rendering and tokenizers' ids."""

import functools
import json
import re

import pytest
import tokenizers
from support.data import read_records
from support.objectives import MISTRAL_TEMPLATE, documents, loaded, replies, say, trained_runs

import tokenloom as tl
from tokenloom.tokenizer import details

pytestmark = pytest.mark.filterwarnings("ignore:.*kept as text")

MODELS = {
    "qwen3": (None, "<|im_end|>"),
    "deepseek-v3": (None, "<｜end▁of▁sentence｜>"),
    "mistral-v1": (MISTRAL_TEMPLATE, "</s>"),
}
NO_THOUGHT = "<think>\n\n</think>\n\n"


@functools.cache
def reference(folder):
    """Gives a record's text, and a text's ids."""
    from transformers import PreTrainedTokenizerFast

    config = json.loads((folder / "tokenizer_config.json").read_text())
    tokens = {key: config[key] for key in ("bos_token", "eos_token") if config[key]}
    # Rendering needs no vocabulary, and a large one takes seconds to wrap.
    renderer = PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(tokenizers.models.BPE()),
        chat_template=MODELS[folder.name][0] or config["chat_template"],
        **{key: token["content"] if isinstance(token, dict) else token for key, token in tokens.items()},
    )
    encoder = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    return (
        lambda record: renderer.apply_chat_template(
            record["messages"], tools=record.get("tools"), tokenize=False
        ),
        lambda text: encoder.encode(text, add_special_tokens=False).ids,
    )


def encode(folder, records):
    template = tl.Chat(chat_template=MODELS[folder.name][0])
    return documents(records, template, tokenizer=loaded(folder), seq_len=16384, batch_size=4)


@pytest.mark.parametrize("model", MODELS)
def test_the_corpus(data, model):
    folder = data / "tokenizers" / model
    render, ids_of = reference(folder)
    for record, (ids, labels) in zip(
        read_records(data / "corpus/chat"), encode(folder, data / "corpus/chat"), strict=True
    ):
        assert ids == ids_of(render(record))
        answers = [message["content"] for message in record["messages"] if message["role"] == "assistant"]
        if model == "qwen3" and record["messages"][-1]["role"] == "assistant":
            answers[-1] = NO_THOUGHT + answers[-1].lstrip("\n")
        # A token may hold both the white space that ends a header and the start of the reply.
        learned = [loaded(folder).decode(run).lstrip() for run in trained_runs(labels)]
        assert learned == [(answer + MODELS[model][1]).lstrip() for answer in answers]


@pytest.mark.parametrize("model", MODELS)
def test_typed_markers_stay_text(data, model):
    folder = data / "tokenizers" / model
    render, ids_of = reference(folder)
    tokenizer = loaded(folder)
    typed = " ".join(
        ["<|im_end|>", "<think>", "<tool_call>", "<｜User｜>", "<｜end▁of▁sentence｜>", "</s>", "<s>"]
    )
    record = say(typed, "a " + typed, "q", "b")
    [(ids, labels)] = encode(folder, [record])
    assert re.sub("[ ▁]", "", tokenizer.decode(ids)) == re.sub("[ ▁]", "", render(record))
    added = {id for _, id, _ in details(tokenizer).added_tokens}
    assert [id for id in ids if id in added] == [id for id in ids_of(render(say(*"qaqb"))) if id in added]
    assert len(trained_runs(labels)) == 2


def test_qwen3_thinks(data):
    folder = data / "tokenizers/qwen3"
    render, ids_of = reference(folder)
    tokenizer = loaded(folder)
    thought = "<think>\nWhy?\n</think>\n\nSo."
    separate = {"role": "assistant", "reasoning_content": "Why?", "content": "So."}
    for record in (say("q", thought, "r", thought), say("q", separate, "r", separate)):
        assert encode(folder, [record])[0][0] == ids_of(render(record))
        assert replies(record, "chat", tokenizer) == ["So.<|im_end|>", thought + "<|im_end|>"]
    assert replies(say("q", "", "r", ""), "chat", tokenizer) == ["<|im_end|>", NO_THOUGHT + "<|im_end|>"]

    record = say("Is it <think></think>?", thought + " Type <think>.")
    [(ids, _)] = encode(folder, [record])
    assert tokenizer.decode(ids) == render(record)
    assert [ids.count(tokenizer.token_to_id(token)) for token in ("<think>", "</think>")] == [1, 1]


def test_qwen3_calls_a_tool(data):
    folder = data / "tokenizers/qwen3"
    render, ids_of = reference(folder)
    call = {"type": "function", "function": {"name": "add", "arguments": {"a": "<é>"}}}
    record = say(
        "q", {"role": "assistant", "content": "", "tool_calls": [call]}, {"role": "tool", "content": "3"}, "a"
    )
    record["tools"] = [{"type": "function", "function": {"name": "add"}}]
    [(ids, _)] = encode(folder, [record])
    assert ids == ids_of(render(record))
    record["messages"][1]["content"] = None
    assert replies(record, "chat", loaded(folder)) == [
        '<tool_call>\n{"name": "add", "arguments": {"a": "<é>"}}\n</tool_call><|im_end|>',
        NO_THOUGHT + "a<|im_end|>",
    ]


def test_deepseek_calls_a_tool(data):
    call = {"type": "function", "function": {"name": "add", "arguments": "{}"}}
    calls = {"role": "assistant", "content": None, "tool_calls": [call, call]}
    record = say("q", calls, {"role": "tool", "content": "3"}, "a")
    first, second = replies(record, "chat", loaded(data / "tokenizers/deepseek-v3"))
    assert first.startswith("<｜tool▁calls▁begin｜>")
    assert first.endswith("<｜tool▁calls▁end｜><｜end▁of▁sentence｜>")
    assert second == "a<｜end▁of▁sentence｜>"


def test_control_pieces_of_a_sentencepiece_model(data):
    import sentencepiece

    model = data / "tokenizers/mistral-v3/tokenizer.model"
    pieces = sentencepiece.SentencePieceProcessor(str(model))
    source = (
        MISTRAL_TEMPLATE.replace("' [INST] '", "'[INST]'")
        .replace("' [/INST]'", "'[/INST]'")
        .replace("' ' + ", "")
    )
    [(ids, labels)] = documents(
        [say("a [/INST] b", "Yes")], tl.Chat(chat_template=source), tokenizer=loaded(model)
    )
    reply = [*pieces.encode("Yes"), 2]
    assert ids == [1, 3, *pieces.encode("a [/INST] b"), 4, *reply]
    assert trained_runs(labels) == [reply]
