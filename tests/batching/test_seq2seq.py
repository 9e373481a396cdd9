"""`objective: seq2seq`."""

import numpy as np
import pytest
import sentencepiece
import tokenizers
from support.data import read_records, write_jsonl
from support.encoders import (
    COMPLETION,
    WORDPIECE,
    check_any_world_and_resume,
    rows_of,
    wordpiece,
    write_records,
)
from support.stores import tokenize

import tokenloom as tl

DOLLY = {"kind": "completion", "prompt": "{instruction}\n{input}", "completion_field": "output"}


@pytest.fixture
def recipe(tmp_path):
    sources = [{"path": write_records(tmp_path), "template": COMPLETION}]
    objective = {"kind": "seq2seq", "targets_len": 12}
    return {"sources": sources, "tokenizer": wordpiece(), "seq_len": 20, "objective": objective}


@pytest.mark.parametrize("name", ["t5", "bert-uncased"])
def test_inputs_and_labels_are_the_reference_s(data, name):
    path, file = data / "corpus/instruct/dolly.jsonl", data / "tokenizers" / name / "tokenizer.json"
    source, objective = tl.Source(path, template=DOLLY), tl.Seq2Seq(targets_len=40)
    loader = tl.Loader([source], file, 24, objective=objective, shuffle=False, batch_size=500, max_rows=1000)
    batches = list(loader)
    assert {key: value.shape[1] for key, value in batches[0].items()} == {
        "input_ids": 24,
        "attention_mask": 24,
        "labels": 40,
    }
    rows, records, cut = rows_of([batches]), read_records(path)[:1000], 0
    prompts = [f"{one['instruction']}\n{one['input']}" for one in records]
    for key, texts, width in [("input_ids", prompts, 24), ("labels", [one["output"] for one in records], 40)]:
        reference = tokenizers.Tokenizer.from_file(str(file))
        cut += sum(max(0, len(one.ids) - width) for one in reference.encode_batch(texts))
        reference.enable_truncation(width)
        assert [row[key] for row in rows] == [one.ids for one in reference.encode_batch(texts)]
    stats = loader.stats()
    assert stats["tokens_cut"] == cut
    assert stats["tokens"] == sum(len(row["input_ids"]) + len(row["labels"]) for row in rows)
    assert stats["padding"] == sum(24 - len(row["input_ids"]) for row in rows)


def test_a_sentencepiece_model_ends_both_with_its_eos(data):
    file = data / "tokenizers/t5/spiece.model"
    source = tl.Source([{"prompt": "translate: cat", "completion": "Katze"}], template="completion")
    [row] = rows_of([tl.Loader([source], file, 16, objective="seq2seq")])
    reference = sentencepiece.SentencePieceProcessor(str(file), add_eos=True)
    assert [row["input_ids"], row["labels"]] == reference.encode(["translate: cat", "Katze"])


def test_inputs_and_labels_are_each_as_wide_as_their_longest(recipe):
    keys = {**recipe, "seq_len": 128, "objective": "seq2seq", "batch_size": 3}
    loader = tl.Loader(**keys, layout=tl.Pad(width="longest"))
    batches = list(loader)
    assert rows_of([batches]) == rows_of([tl.Loader(**keys)])
    assert all(one["attention_mask"][:, -1].any() and (one["labels"][:, -1] != -100).any() for one in batches)
    assert loader.stats()["padding"] == sum(int((one["attention_mask"] == 0).sum()) for one in batches)


@pytest.mark.parametrize(
    "keys",
    [
        {"epochs": 2},
        {"epochs": 2, "layout": {"kind": "pad", "width": "longest", "group_by_length": 6}},
        {"lanes": 6, "epochs": None, "max_rows": 120, "source_ids": True},
    ],
    ids=str,
)
def test_rows_are_the_same_on_any_ranks_and_after_a_resume(recipe, keys):
    assert len(check_any_world_and_resume(recipe | keys)) == 120


def test_empty_texts_and_filler(recipe, tmp_path):
    path = write_jsonl(
        tmp_path / "empty.jsonl", [{"a": "", "b": "the"}, {"a": "the", "b": ""}, {"a": "", "b": ""}]
    )
    loader = tl.Loader(
        **recipe | {"sources": [{"path": path, "template": COMPLETION}]}, shuffle=False, batch_size=3
    )
    [batch] = loader
    assert batch["attention_mask"].sum(axis=1).tolist() == [2, 3, 0]
    assert np.sum(batch["labels"] != -100, axis=1).tolist() == [3, 2, 0] and loader.stats()["empty"] == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"layout": "best_fit"}, "use layout pad"),
        ({"layout": tl.Pad(side="left")}, "takes no side: left"),
        ({"boundaries": True}, "takes no boundaries"),
        ({"objective": {"kind": "seq2seq", "targets_len": 1}}, "targets_len 1 leaves no room"),
        ({"sources": WORDPIECE.parent / "en"}, "the template `completion`"),
    ],
)
def test_refusals(recipe, keys, message):
    with pytest.raises(tl.RecipeError, match=message):
        tl.Loader(**recipe | keys)


def test_a_store_holds_a_prompt_and_its_completion_as_one_text(recipe, tmp_path):
    tokenize(WORDPIECE.parent / "en", out=tmp_path / "store", tokenizer=WORDPIECE)
    with pytest.raises(tl.RecipeError, match="read its records"):
        tl.Loader(**recipe | {"sources": tmp_path / "store"})
