"""One sequence of rows, whatever the ranks, batch size and threads."""

import collections
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.loaders import Job, all_rows, make_loader, make_texts, names_of, write_source

import tokenloom as tl

pytestmark = pytest.mark.filterwarnings("ignore:dp_size . does not divide")


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize("ranks", range(1, 9))
def test_ranks_interleave_to_one_sequence_and_each_sees_the_mix(weighted, ranks, lanes):
    recipe = {"sources": weighted, "epochs": None, "max_rows": 1000, "lanes": lanes, "source_ids": True}
    rows = Job(recipe, ranks, batch_size=3).take()
    assert rows == all_rows(recipe, batch_size=50)
    for rank in range(ranks):
        seen = np.array([dict(row)["source_ids"] for row in rows[rank::ranks]])
        assert np.abs(np.bincount(seen.ravel()) / seen.size - [0.4, 0.3, 0.3]).max() < 0.12


@pytest.mark.parametrize("layout", ["concat", "crop", "best_fit"])
def test_threads_change_no_row_and_no_state(tmp_path, layout):
    sources = [write_source(tmp_path, "a", [3000, 2500]), write_source(tmp_path, "b", [300], (300, 900))]
    results = []
    for threads in (1, 2, 7):
        job = Job(
            {"sources": sources, "layout": layout, "seq_len": 128, "shuffle": {"documents": 3000}},
            threads=threads,
            batch_size=64,
        )
        results.append((job.take(9), job.state(), job.loaders[0].stats(), job.take()))
    assert results[0] == results[1] == results[2]


def test_ranks_share_out_every_document_of_two_sources(three):
    rows = Job({"sources": three[:2], "layout": "pad", "seq_len": 128}, 4).take()
    parts = [set(names_of(rows[rank::4])) for rank in range(4)]
    assert sum(map(len, parts)) == len(set.union(*parts)) == 40


@pytest.mark.filterwarnings("ignore:.*has no document")
@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.filterwarnings("ignore:the run has no step")
def test_all_ranks_take_the_same_number_of_steps(tmp_path, drop_last):
    for count in range(51):
        recipe = {
            "sources": write_jsonl(tmp_path / "a.jsonl", make_texts("a", count)),
            "layout": "pad",
            "seq_len": 64,
        }
        for ranks in range(1, 5):
            job = Job(recipe, ranks, batch_size=2, drop_last=drop_last, threads=1)
            names = names_of(job.take())
            lost = count % (2 * ranks) if drop_last else 0
            assert len(set(names)) == len(names) == count - lost
            stats = job.loaders[-1].stats()
            assert stats["rows_dropped"] == stats["documents_dropped"] == lost
            assert job.loaders[-1].count_steps() == -(-(count - lost) // (2 * ranks))


def test_filler_rows_are_fully_masked(three):
    (batch,) = make_loader(
        sources=three[2], layout="pad", dp_rank=7, dp_size=8, batch_size=2, source_ids=True
    )
    assert not batch["attention_mask"].any()
    assert (batch["labels"] == -100).all() and (batch["source_ids"] == -1).all()


@pytest.mark.parametrize("version", [1, 2])
def test_eight_lanes_tokenize_each_of_eight_files_once(tmp_path, version):
    recipe = {
        "sources": write_source(tmp_path, "a", [20] * 8),
        "layout": "pad",
        "seq_len": 64,
        "epochs": None,
    }
    job = Job(recipe, 8, lanes=8, order=tl.Streaming(version=version))
    rows = job.take(20)
    assert len(set(names_of(rows))) == 160
    for rank, loader in enumerate(job.loaders):
        assert loader.stats()["records_read"] == 20
        files = {int(name[1:]) // 20 for name in names_of(rows[rank::8])}
        assert len(files) == (1 if version == 1 else 8)


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("sizes", [[40], [1, 10, 100], [8] * 5, [1]], ids=str)
def test_lanes_read_all_documents_about_equally_often(tmp_path, sizes, shuffle):
    recipe = {
        "sources": write_source(tmp_path, "a", sizes, (0, 0)),
        "layout": "pad",
        "epochs": None,
        "lanes": 4,
    }
    counts = collections.Counter(
        names_of(all_rows(recipe, shuffle=shuffle, max_rows=20 * sum(sizes), batch_size=20))
    )
    assert len(counts) == sum(sizes)
    assert 18 <= min(counts.values()) <= max(counts.values()) <= 22


def test_a_world_that_does_not_divide_the_lanes_warns(three):
    with pytest.warns(UserWarning, match="3 does not divide lanes 4"):
        make_loader(sources=three, epochs=None, lanes=4, dp_rank=0, dp_size=3)


def test_a_job_of_several_processes_must_say_its_place(three, monkeypatch):
    built_alone = make_loader(sources=three)
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("RANK", "3")
    with pytest.raises(tl.RecipeError, match='4 processes.*dp_rank="auto"'):
        make_loader(sources=three)
    with pytest.raises(tl.RecipeError, match="4 processes"):
        next(iter(built_alone))
    loader = make_loader(sources=three, dp_rank="auto")
    assert (loader.dp_rank, loader.dp_size) == (3, 4)
    assert make_loader(sources=three, dp_rank=1, dp_size=2).dp_size == 2


def test_separate_processes_with_no_seed_agree(three):
    recipe = {
        "sources": list(map(str, three)),
        "tokenizer": str(SMALL_TOKENIZER),
        "seq_len": 128,
        "layout": "pad",
    }
    program = f"""
import tokenloom as tl
loader = tl.Loader(**{recipe!r}, dp_rank="auto")
texts = [loader.tokenizer.decode(b["input_ids"][b["attention_mask"] == 1][:-1]) for b in loader]
print(__import__("json").dumps([text.split()[0] for text in texts if text]))
"""
    names = []
    for rank in range(4):
        env = {**os.environ, "RANK": str(rank), "WORLD_SIZE": "4", "PYTHONHASHSEED": str(rank)}
        names += json.loads(subprocess.check_output([sys.executable, "-c", program], env=env))
    assert len(names) == len(set(names)) == 47


@pytest.mark.parametrize(("files", "shuffle", "warns"), [(3, True, True), (8, False, True), (8, True, False)])
def test_lanes_that_each_decode_a_large_source_warn(tmp_path, recwarn, files, shuffle, warns):
    for number in range(files):
        with (tmp_path / f"{number}.jsonl.zst").open("wb") as file:
            file.truncate(40 << 20)
    make_loader(sources=[tmp_path], lanes=8, epochs=None, shuffle=shuffle)
    assert any("lanes decodes much more" in str(warning.message) for warning in recwarn) == warns
