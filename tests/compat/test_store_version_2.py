"""A store of format version 2, kept as it was first written."""

import json
from pathlib import Path

from support.data import read_records
from support.loaders import all_rows
from support.stores import tokenize, tree

import tokenloom as tl

KEPT = Path(__file__).parent / "version-2"
STORE, RECORDS = KEPT / "store", KEPT / "chats.jsonl"


def test_it_opens_with_each_reply_under_its_mask():
    store = tl.Store(STORE)
    store.verify()
    replies = [
        "".join(f"{m['content']}<|im_end|>" for m in record["messages"] if m["role"] == "assistant")
        for record in read_records(RECORDS)
    ]
    assert [store.tokenizer.decode(ids[store.loss_mask(i)]) for i, ids in enumerate(store)] == replies


def test_a_holdout_parts_it_as_it_parts_its_records():
    keys = {"tokenizer": STORE / "tokenizer", "seq_len": 256, "layout": "pad", "shuffle": False}
    for by in (None, "prompt"):
        holdout = tl.Holdout(0.5, "train", by)
        rows = all_rows(sources=[tl.Source(STORE, holdout=holdout)], **keys)
        assert rows == all_rows(sources=[tl.Source(RECORDS, template="chat", holdout=holdout)], **keys)
        assert 0 < len(rows) < len(tl.Store(STORE))


def test_its_shard_is_what_is_written(tmp_path):
    tokenize(RECORDS, "--template", "chat", out=tmp_path / "store", tokenizer=STORE / "tokenizer")
    (shard,) = json.loads((STORE / "tokenloom-store.json").read_text())["shards"]
    assert tree(tmp_path / "store")[shard["name"]] == tree(STORE)[shard["name"]]
