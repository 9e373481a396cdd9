"""tl.Dataset and tl.records."""

import collections
import itertools
import multiprocessing
import operator
import pickle

import numpy as np
import pytest
from support.data import SMALL_TOKENIZER, read_records, write_jsonl
from support.loaders import all_rows, make_loader, names_of, split_rows

import tokenloom as tl


@pytest.fixture
def recipe(three):
    return {"sources": three, "tokenizer": SMALL_TOKENIZER, "seq_len": 16}


def test_a_dataset_holds_the_loaders_rows_on_every_rank(recipe, monkeypatch):
    rows = all_rows(recipe)
    monkeypatch.setenv("WORLD_SIZE", "2")
    data = tl.Dataset.from_recipe({**recipe, "batch_size": 7, "drop_last": True, "dp_rank": 1, "dp_size": 2})
    assert split_rows(tl.Dataset.collate(list(data))) == rows
    assert len(data) == data.stats()["rows"] == len(rows)
    assert data[np.int64(-1)]["input_ids"].dtype == np.int64
    with pytest.raises(IndexError):
        data[len(rows)]


def test_collating_rows_restores_the_boundary_keys(recipe):
    batch = next(iter(make_loader(recipe, boundaries=True, batch_size=4)))
    data = tl.Dataset(**recipe, boundaries=True)
    collated = data.collate([data[i] for i in range(4)])
    assert collated.keys() == batch.keys()
    assert all(np.array_equal(collated[name], batch[name]) for name in batch)


def test_a_dataset_reaches_other_processes(recipe):
    data = tl.Dataset(**recipe)
    assert np.array_equal(pickle.loads(pickle.dumps(data))[5]["labels"], data[5]["labels"])
    worker = multiprocessing.get_context("spawn").Process(target=operator.getitem, args=(data, len(data) - 1))
    worker.start()
    worker.join()
    assert worker.exitcode == 0


def test_an_endless_dataset_is_refused(recipe):
    with pytest.raises(tl.RecipeError, match="finite"):
        tl.Dataset(**recipe, epochs=None)
    assert len(tl.Dataset(**recipe, epochs=None, max_rows=0)) == 0


def test_records_are_whole_and_in_the_loaders_order(weighted):
    keys = {"run_length": 4, "epochs": None, "seed": 3, "max_rows": 100}
    names = [record["text"].split()[0] for record in tl.records(weighted, **keys)]
    assert names == names_of(
        all_rows(sources=weighted, layout="pad", seq_len=128, mix_by="documents", **keys)
    )


def test_records_need_no_text_and_shard_and_resume(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", [{"id": i, "tags": ["x", {"y": None}]} for i in range(11)])
    assert list(tl.records(path, shuffle=False)) == read_records(path)
    ids = collections.Counter(r["id"] for rank in range(3) for r in tl.records(path, dp_rank=rank, dp_size=3))
    assert ids == dict.fromkeys(range(11), 1)

    unbroken, resumed = tl.records(path), tl.records(path)
    list(itertools.islice(unbroken, 4))
    resumed.load_state_dict(unbroken.state_dict())
    assert list(resumed) == list(unbroken) != []
