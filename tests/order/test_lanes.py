"""Lanes over text get equal shares of each pass, and count their repeats rightly."""

import collections
import itertools
import json
import logging
import random

import pytest
from support.data import write_jsonl
from support.loaders import (
    EOS,
    WORDS,
    Job,
    all_rows,
    make_loader,
    names_of,
    reference,
    split_rows,
    write_source,
)

import tokenloom as tl

ENDLESS = {"epochs": None, "shuffle": {"documents": 200}}
VERSION_1 = {"kind": "streaming", "version": 1}


def file_sizes(shape, documents, rng):
    count = {"equal": 100, "uneven": 64, "few": 8}[shape]
    weights = [1 if shape == "equal" else rng.uniform(0.2, 1.8) for _ in range(count)]
    return [round(documents * weight / sum(weights)) for weight in weights]


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    """Documents of very different lengths, as real ones have."""
    folder, rng = tmp_path_factory.mktemp("corpora"), random.Random(0)
    for shape in ("equal", "uneven", "few"):
        numbers = itertools.count()
        for file, size in enumerate(file_sizes(shape, 20_000, rng)):
            lengths = [min(400, int(rng.lognormvariate(2.5, 1))) for _ in range(size)]
            texts = [" ".join([f"d{next(numbers)}", *rng.choices(WORDS, k=n)]) for n in lengths]
            for suffix in (".jsonl", ".jsonl.zst"):
                write_jsonl(folder / (shape + suffix) / f"{file:03}{suffix}", texts)
    return folder


def one_epoch(recipe, lanes):
    """How often each document starts in one epoch's worth of rows, and the loader's counts."""
    alone = make_loader(recipe, batch_size=4096)
    alone.skip(2**20)
    whole = alone.stats()
    rows = whole["rows"] // lanes * lanes
    loader = make_loader(recipe, lanes=lanes, max_rows=rows, batch_size=rows, source_ids=True, **ENDLESS)
    [batch] = loader
    seen = collections.Counter()
    for lane in range(lanes):
        ids = batch["input_ids"][lane::lanes][batch["attention_mask"][lane::lanes] == 1].tolist()
        starts = [0, *(at + 1 for at, id in enumerate(ids[:-1]) if id == EOS)]
        # A lane's last document may end before its name does, so it is known only by its start.
        seen.update(text.split()[0] for text in reference().decode_batch([ids[at : at + 8] for at in starts]))
    return seen, whole["documents"], loader.stats()


@pytest.mark.parametrize("lanes", [8, 64])
@pytest.mark.parametrize("suffix", [".jsonl", ".jsonl.zst"])
@pytest.mark.parametrize("shape", ["equal", "uneven", "few"])
def test_one_epochs_rows_hold_nearly_every_document(corpora, shape, suffix, lanes):
    _, documents, stats = one_epoch({"sources": [corpora / (shape + suffix)], "seq_len": 128}, lanes)
    assert stats["documents"] - stats["documents_repeated"] >= 0.97 * documents


@pytest.mark.parametrize("shape", ["equal", "uneven", "few"])
def test_one_document_a_row_is_even_too_and_repeats_are_counted_exactly(corpora, shape):
    recipe = {"sources": [corpora / (shape + ".jsonl")], "seq_len": 1024, "layout": "pad"}
    seen, documents, stats = one_epoch(recipe, 64)
    assert len(seen) >= 0.97 * documents
    assert stats["documents_repeated"] == seen.total() - len(seen)


@pytest.mark.parametrize("seed", range(12))
def test_the_lanes_first_passes_hold_every_document_once(tmp_path, seed):
    rng = random.Random(seed)
    lanes = rng.choice([2, 3, 7, 16])
    sizes = [rng.choice([1, 5, 40, 300]) for _ in range(rng.choice([1, 3, 30]))] + [200]
    source = write_source(tmp_path, "a", sizes, suffix=rng.choice([".jsonl", ".jsonl.zst"]))
    recipe = {"sources": [source], "lanes": lanes, "seed": seed, "seq_len": 2048, **ENDLESS}
    first_passes = []
    for lane in range(lanes):
        loader = make_loader(recipe, dp_rank=lane, dp_size=lanes)
        rows = []
        for batch in loader:
            rows += split_rows(batch)
            if loader.stats()["documents_repeated"] > 1:
                break
        stats = loader.stats()
        names = names_of(rows)[: stats["documents"] - stats["documents_repeated"]]
        assert len(set(names)) == len(names)
        first_passes += names
    assert sorted(first_passes) == sorted(f"a{i}" for i in range(sum(sizes)))


def test_a_state_goes_on_in_the_version_that_wrote_it(tmp_path):
    recipe = {"sources": [write_source(tmp_path, "a", [90, 30, 50])], "lanes": 2, "max_rows": 120, **ENDLESS}
    old, new = all_rows(recipe, order=VERSION_1), all_rows(recipe)
    assert old != new
    for order, version, rows in [(VERSION_1, 1, old), ("streaming", 2, new)]:
        job = Job(recipe, 2, order=order)
        job.take(20)
        assert job.state()[0]["order"] == version
        resumed = Job(recipe, 1, job.state())
        assert resumed.take() == rows[40:]
        assert resumed.state()[0]["order"] == version
    assert make_loader(recipe, lanes=1).state_dict()["order"] == 1


def test_the_log_says_which_lane_has_been_read_through(tmp_path, caplog):
    with caplog.at_level(logging.WARNING, "tokenloom"):
        all_rows(sources=[write_source(tmp_path, "a", [20, 20])], lanes=4, max_rows=400, **ENDLESS)
    [message] = caplog.messages
    assert message.startswith("lane ")
    assert "share of source 'a' has been read through" in message


def test_a_lane_that_a_pattern_starves_is_named(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", ["text", ""] * 10)
    recipe = {"sources": [path], "lanes": 2, "epochs": None, "max_rows": 20}
    with pytest.raises(tl.DataError, match="lane 1's share of source 'a.jsonl' has no document.*shuffle"):
        all_rows(recipe, shuffle=False)
    assert len(all_rows(recipe)) == 20


def test_very_many_lanes_on_a_tiny_source_give_rows(tmp_path):
    loader = make_loader(sources=[write_source(tmp_path, "a", [40])], lanes=65536, epochs=None, batch_size=8)
    assert next(iter(loader))["attention_mask"].all()
    assert json.loads(loader.state_dict()["lanes"]["60000"])["sources"][0]["cursor"] == [0, 0, 0]
