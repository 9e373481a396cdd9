"""`keep`: a record's fields beside its row."""

import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.loaders import make_loader, make_texts, reference, reference_ids
from support.preference import KTO, assistant, user
from support.stores import tokenize

import tokenloom as tl

RECORDS = [
    {
        "id": i,
        "answer": f'"{i}"\0川',
        "text": text,
        "input_ids": reference_ids(text),
        **dict.fromkeys(["instruction", "prompt"], text),
        **dict.fromkeys(["output", "completion", "chosen", "rejected"], " yes"),
        "messages": [user(text), assistant("yes"), user("and?"), assistant("no")],
        "good": i % 2 == 0,
    }
    for i, text in enumerate(make_texts("a", 40))
]
TEMPLATES = [
    "text",
    "tokens",
    "completion",
    "chat",
    "preference",
    {**KTO, "label_field": "good"},
    tl.Instruction(user=None, assistant=None),
    tl.Chat(turns="each"),
    tl.Chat(generation_prompt=True),
]


def loader_of(records, keep, template="text", holdout=None, **keys):
    source = tl.Source(records, template=template, holdout=holdout)
    return make_loader({"sources": [source], "keep": keep, "layout": "pad", "seq_len": 64, **keys})


@pytest.mark.parametrize("template", TEMPLATES, ids=str)
def test_each_row_has_its_own_records_values(tmp_path, template):
    path = write_jsonl(tmp_path / "records.jsonl", RECORDS)
    keys = {
        "template": template,
        "holdout": tl.Holdout(0.3, "train", "id"),
        "batch_size": 3,
        "drop_last": True,
    }
    first = loader_of(path, ["id", "answer"], **keys)
    next(iter(first))
    resumed = loader_of(path, ["id", "answer"], **keys, dp_rank=1, dp_size=2)
    resumed.load_state_dict(first.state_dict())
    batches = list(resumed)
    assert len(batches) > 1
    for batch in batches:
        assert batch["id"].dtype == np.int64
        for ids, id, answer in zip(batch["input_ids"][:3], batch["id"], batch["answer"], strict=True):
            assert RECORDS[id]["text"] in reference().decode(ids.tolist())
            assert answer == RECORDS[id]["answer"]


def test_it_changes_no_row():
    for kept, plain in zip(*(loader_of(RECORDS, keep, batch_size=8) for keep in ("id", None)), strict=True):
        assert list(kept) == [*plain, "id"]
        assert (kept["input_ids"] == plain["input_ids"]).all()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, -(2**63)], np.array([1, -(2**63), 0])),
        ([1, 0.1], np.array([1, 0.1, 0])),
        ([1, None], [1, None, None]),
        ([1, "2"], [1, "2", None]),
        ([True, False], [True, False, None]),
        ([[1, 2], {"a": "b"}], [[1, 2], {"a": "b"}, None]),
        (["", "NaN"], ["", "NaN", None]),
    ],
)
def test_numbers_make_an_array_and_anything_else_a_list(values, expected):
    records = [{"text": "a", "meta": {"value": value}} for value in values]
    keys = {"keep": ["meta.value"], "layout": "pad", "shuffle": False}
    [batch] = make_loader(keys, sources=[tl.Source(records)], batch_size=3)
    dataset = pickle.loads(pickle.dumps(tl.Dataset([tl.Source(records)], SMALL_TOKENIZER, 16, **keys)))
    for found, wanted in ((batch, expected), (tl.Dataset.collate(list(dataset)), expected[:2])):
        assert repr(found["meta.value"]) == repr(wanted)


def test_a_number_too_large_for_an_array_is_not_rounded():
    [batch] = loader_of([{"text": "a", "id": 2**64 - 1}, {"text": "b", "id": 1}], "id", batch_size=2)
    assert sorted(batch["id"]) == [1, 2**64 - 1]


def test_a_tables_columns_are_read_for_it(tmp_path):
    pq.write_table(
        pa.table({"text": ["a", "b"], "id": [7, 8], "score": [1.0, 2.0]}), tmp_path / "table.parquet"
    )
    [batch] = loader_of(tmp_path / "table.parquet", ["id", "score", "text"], batch_size=2, shuffle=False)
    assert (batch["id"].tolist(), batch["score"].dtype, batch["text"]) == ([7, 8], np.float64, ["a", "b"])


def test_a_text_file_has_only_its_text(tmp_path):
    (tmp_path / "b.txt").write_text("plain")
    files = [write_jsonl(tmp_path / "a.jsonl", [{"text": "json", "id": "x"}]), tmp_path / "b.txt"]
    [batch] = loader_of(files, ["id", "text"], batch_size=2, shuffle=False)
    assert (batch["id"], batch["text"]) == (["x", None], ["json", "plain"])


@pytest.mark.parametrize(
    ("keep", "keys", "fix"),
    [
        (["idd"], {}, "'idd', which none of its first records has. Their fields are 'id'"),
        (["id"], {"layout": "concat"}, "use layout pad or crop"),
        (["id"], {"layout": "best_fit"}, "use layout pad or crop"),
        (["input_ids"], {}, "a key of batches"),
        ([3], {}, "a field's name in keep"),
    ],
)
def test_what_cannot_work_is_refused_at_once(keep, keys, fix):
    with pytest.raises(tl.RecipeError, match=fix):
        loader_of(RECORDS, keep, **keys)


def test_a_formatted_and_chosen_record_keeps_its_fields():
    source = tl.Source(RECORDS, text="{prompt}{output}", where="id >= 37")
    [batch] = make_loader(sources=[source], layout="pad", keep=["id", "text"], batch_size=3, shuffle=False)
    assert batch["id"].tolist() == [37, 38, 39]
    assert batch["text"] == [record["prompt"] + record["output"] for record in RECORDS[37:]]


def test_a_store_has_no_fields(tmp_path):
    tokenize(write_jsonl(tmp_path / "a.jsonl", RECORDS), out=tmp_path / "store", tokenizer=SMALL_TOKENIZER)
    with pytest.raises(tl.RecipeError, match="no fields to keep"):
        make_loader(sources=tmp_path / "store", layout="pad", keep=["id"])
