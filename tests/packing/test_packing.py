"""Packing loses nothing uncounted, and changes nothing that a model learns."""

import random

import numpy as np
import pytest
from support.loaders import EOS, make_loader, make_texts, reference_ids
from support.objectives import IGNORE, documents, extended, loaded, say, segments

import tokenloom as tl

LAYOUTS = [
    tl.Concat(),
    tl.Concat(stride=20),
    tl.Crop(),
    tl.Pad(),
    tl.Pad(side="left"),
    *(tl.BestFit(overflow=overflow) for overflow in (None, "split", "truncate", "drop")),
]


def chats(count, long_share=0.0):
    rng = random.Random(count)
    turns = iter(make_texts("t", 2 * count, words=(0, 6)))
    return [say(next(turns) + " the" * 99 * (rng.random() < long_share), next(turns)) for _ in range(count)]


def chat_loader(records, **keys):
    return make_loader(
        {"seq_len": 64, "batch_size": 4}, sources=[tl.Source(records, template="chat")], **keys
    )


def test_real_eos_keeps_its_label_when_it_is_the_padding_too():
    source = tl.Source([{"prompt": "Q", "completion": "Z"}] * 2, template="completion")
    [batch] = make_loader(sources=[source], seq_len=8)
    a, b = reference_ids("QZ")
    assert batch["input_ids"].tolist() == [[a, b, EOS] * 2 + [EOS] * 2]
    assert batch["labels"].tolist() == [[IGNORE, b, EOS] * 2 + [IGNORE] * 2]


def test_packing_keeps_the_masks_and_never_splits_a_conversation():
    records = chats(300, long_share=0.3)
    whole = documents(records, "chat")
    fitting = [document for document in whole if len(document[0]) <= 64]
    loader = chat_loader(records, boundaries=True, batch_size=1)
    assert sorted(segments(loader)) == sorted(fitting)
    assert loader.stats()["documents_dropped"] == len(whole) - len(fitting) > 60
    assert all((batch["labels"] != IGNORE).any() for batch in loader)


@pytest.mark.parametrize("layout", ["pad", tl.BestFit(overflow="truncate")])
def test_a_prompt_that_fills_the_row_is_dropped_and_counted(layout):
    long = say("the " * 99, "a")
    loader = chat_loader([long, say("q", "a"), long], layout=layout)
    assert len(list(loader)) == 1
    assert (loader.stats()["documents"], loader.stats()["documents_dropped"]) == (1, 2)
    with pytest.raises(tl.DataError, match="Raise seq_len"):
        list(chat_loader([long, long], layout=layout))


def test_text_is_split_beside_conversations_that_are_not():
    sources = [
        tl.Source(["the " * 200], name="text"),
        tl.Source(chats(20, 0.5), name="chat", template="chat"),
    ]
    loader = make_loader(sources=sources, seq_len=64)
    list(loader)
    text, chat = loader.stats()["sources"].values()
    assert text["tokens"] == text["tokens_read"] > 200
    assert chat["documents_dropped"] > 0


@pytest.mark.parametrize("layout", LAYOUTS, ids=repr)
@pytest.mark.parametrize("template", ["text", "chat"])
def test_tokens_in_are_tokens_out_and_counted_drops(layout, template):
    records = chats(150, 0.3) if template == "chat" else make_texts("a", 150, words=(0, 60))
    total = sum(len(ids) for ids, _ in documents(records, template))
    loader = make_loader(
        sources=[tl.Source(records, template=template)], seq_len=48, layout=layout, batch_size=4
    )
    out = sum(batch["attention_mask"].sum() for batch in loader)
    stats = loader.stats()
    assert total == stats["tokens_read"]
    assert total == out - stats["tokens_overlapped"] + stats["tokens_cut"] + stats["tokens_dropped"]


def test_an_even_mix_of_long_and_short_is_in_every_batch():
    long = tl.Source(make_texts("a", 20, words=(1000, 1000)), weight=1)
    short = tl.Source(chats(50), weight=1, template="chat")
    keys = {
        "sources": [long, short],
        "shuffle": False,
        "epochs": None,
        "source_ids": True,
        "layout": "concat",
    }
    loader = make_loader(keys, seq_len=2048, batch_size=8, max_rows=160)
    assert all(set(np.unique(batch["source_ids"])) == {0, 1} for batch in loader)
    assert [source["share"] for source in loader.stats()["sources"].values()] == pytest.approx(
        [0.5, 0.5], abs=0.01
    )


def test_instructions_pad_under_one_percent(data):
    tokenizer = loaded(data / "tokenizers/gpt2", "<user>", "<ai>")
    loader = tl.Loader([tl.Source(data / "corpus/instruct", template="instruction")], tokenizer, 2048)
    assert np.mean([1 - batch["attention_mask"].mean() for batch in loader]) < 0.01
    stats = loader.stats()
    assert stats["documents"] + stats["documents_dropped"] == 4324


def tiny_model(name, attention):
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    if name != "gpt2":
        sizes |= {"intermediate_size": 64, "num_key_value_heads": 2, "head_dim": 16}
    # Large weights make a leak show in the loss.
    config = transformers.AutoConfig.for_model(
        name, vocab_size=extended().vocab_size, initializer_range=0.3, **sizes
    )
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention).eval()


def as_tensors(batch):
    import torch

    return {
        key: torch.from_numpy(value) if isinstance(value, np.ndarray) else value
        for key, value in batch.items()
    }


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("name", ["gpt2", "llama", "qwen2", "qwen3", "mistral"])
def test_models_give_the_same_loss_packed_as_one_at_a_time(name, attention):
    import torch

    model = tiny_model(name, attention)
    records = chats(12)
    total = count = 0
    with torch.no_grad():
        for ids, labels in documents(records, "chat"):
            trained = sum(label != IGNORE for label in labels)
            total += model(input_ids=torch.tensor([ids]), labels=torch.tensor([labels])).loss.item() * trained
            count += trained
        [packed] = chat_loader(records, seq_len=160, boundaries=True)
        [leaking] = chat_loader(records, seq_len=160)
        assert model(**as_tensors(packed)).loss.item() == pytest.approx(total / count, rel=1e-5)
        assert model(**as_tensors(leaking)).loss.item() != pytest.approx(total / count, rel=1e-4)
