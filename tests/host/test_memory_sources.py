"""Tables, datasets and iterables that are Python objects."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from support.reading import check_reopening, drain, opened, rows, texts

from tokenloom import DataError, RecipeError
from tokenloom.catalog import resolve

TEXTS = [f"text number {index}" for index in range(50)]


@pytest.fixture(autouse=True)
def _small_splits(monkeypatch):
    monkeypatch.setattr("tokenloom.catalog.memory._SPLIT_ROWS", 16)


@pytest.mark.parametrize(
    "make",
    [
        list,
        tuple,
        np.array,
        pa.array,
        lambda texts: pa.chunked_array([texts[:9], texts[9:]]),
        lambda texts: pa.table({"id": range(50), "text": texts}),
        lambda texts: pa.record_batch({"text": texts}),
        lambda texts: [{"id": object(), "text": text} for text in texts],
    ],
)
def test_each_kind_gives_the_texts(make):
    assert texts(make(TEXTS)) == TEXTS
    check_reopening(make(TEXTS), every=7)
    listing = resolve(make(TEXTS))
    assert (
        pickle.loads(pickle.dumps(listing)).fingerprint
        == listing.fingerprint
        == resolve(make(TEXTS)).fingerprint
    )
    assert sum(split.stored_bytes for split in listing.splits) == listing.stored_bytes


def test_datasets(tmp_path):
    import datasets

    dataset = datasets.Dataset.from_dict({"text": TEXTS, "id": range(50)})
    shuffled = dataset.shuffle(seed=1).select(range(40))
    assert texts(shuffled.with_format("numpy")) == list(shuffled["text"])
    assert resolve(shuffled).fingerprint != resolve(dataset.select(range(40))).fingerprint
    check_reopening(shuffled, every=9)
    assert texts(dataset.to_iterable_dataset()) == texts(dataset.to_pandas()) == TEXTS
    loud = dataset.with_transform(lambda batch: {"text": [text.upper() for text in batch["text"]]})
    assert texts(loud) == [text.upper() for text in TEXTS]

    parts = datasets.DatasetDict(train=dataset, test=shuffled)
    parts.save_to_disk(tmp_path / "parts", num_shards={"train": 3, "test": 1})
    dataset.to_parquet(tmp_path / "parts" / "train" / "cache-stray.parquet")
    for source in (parts, tmp_path / "parts"):
        assert texts(source) == TEXTS
        assert texts(source, split="test") == list(shuffled["text"])
        with pytest.raises(RecipeError, match="train, test"):
            resolve(source, split="dev")
    assert not resolve(tmp_path / "parts" / "train").holds_ids
    datasets.Dataset.from_dict({"input_ids": [[1, 2]]}).save_to_disk(tmp_path / "ids")
    assert resolve(tmp_path / "ids").holds_ids
    assert rows(tmp_path / "ids", [["input_ids"]]) == [{"input_ids": [1, 2]}]


def test_the_fingerprint_sees_content_and_not_chunks():
    whole, chunked = pa.table({"text": TEXTS}), pa.table({"text": pa.chunked_array([TEXTS[:3], TEXTS[3:]])})
    assert resolve(whole).fingerprint == resolve(chunked).fingerprint != resolve(whole[::-1]).fingerprint
    assert resolve(TEXTS).fingerprint != resolve(TEXTS[::-1]).fingerprint


def test_odd_items():
    found = rows([{"ids": np.arange(2), "other": 1}, 5, "lone \ud800"], [["ids"]])
    assert found[0] == {"ids": [0, 1], "other": None}
    assert "not a string or a dict" in str(found[1])
    assert found[2] == {"ids": "lone \ud800"}


@pytest.mark.parametrize("source", [{"text": ["a"]}, {"a", "b"}, b"bytes", object(), []])
def test_what_cannot_be_a_source(source):
    with pytest.raises(RecipeError):
        resolve(source)


def test_a_generator_serves_once():
    class SameGenerator:
        items = iter(TEXTS)

        def __iter__(self):
            return self.items

    for source in ((text for text in TEXTS), SameGenerator()):
        with opened(source) as core:
            assert len(list(drain(core.open(0)))) == 50
            with pytest.raises(DataError, match="only once"):
                core.open(0).read()


def test_an_iterables_error_follows_its_records():
    def failing():
        yield "good"
        raise KeyError("mine")

    with opened(failing()) as core:
        reader = core.open(0)
        assert len(reader.read()) == 1
        with pytest.raises(DataError, match=r":2: .*KeyError: 'mine'"):
            reader.read()


def test_paths_are_not_taken_for_texts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "part-1.jsonl").write_text('{"text": "a"}\n')
    assert texts(["part-*"]) == ["a"]
    for paths, options in [(["part-1.jsonl", "typo", "tpyo"], {}), (["typo", "tpyo"], {"format": "csv"})]:
        with pytest.raises(DataError, match="typo: there is no such"):
            resolve(paths, **options)
    for make in (iter, np.array, pa.array, lambda _: tmp_path.glob("*")):
        with pytest.raises(DataError, match="names of files"):
            texts(make(["part-1.jsonl"]))
    with open("part-1.jsonl") as file, pytest.raises(RecipeError, match="give its path"):
        resolve(file)


@pytest.mark.parametrize(
    "text",
    ["/* A comment. */ int x;", "// A comment.", "/r/news is busy", "Open notes.txt", "x" * 5000, "\0"],
)
def test_texts_are_not_taken_for_paths(text):
    assert texts([text]) == [text]


@pytest.mark.parametrize("other", [[1, 2], [1, "two"]])
def test_a_frame_gives_its_columns_whatever_they_hold(other):
    import pandas

    frame = pandas.DataFrame({"text": ["a", "b"], "other": other}, index=[7, 3])
    assert rows(frame) == frame.to_dict("records")
