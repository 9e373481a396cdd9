"""Saving and restoring the position."""

import collections
import itertools
import json
import random
import shutil

import pytest
from support.data import SMALL_TOKENIZER, read_texts, write_jsonl
from support.loaders import (
    Job,
    all_rows,
    check_restores_at_every_step,
    make_loader,
    names_of,
    split_rows,
    write_source,
)

import tokenloom as tl

pytestmark = pytest.mark.filterwarnings("ignore:dp_size . does not divide")

RECIPES = [
    {"stop": "each_once", "epochs": 2},
    {"stop": "each_once", "shuffle": False, "next_token_targets": True},
    {"stop": "first_exhausted", "epochs": 2, "shuffle": {"documents": 5}, "layout": tl.Concat(stride=20)},
    {"stop": "all_exhausted", "layout": "crop", "mix_by": "documents", "run_length": 3},
    {"stop": "each_once", "layout": tl.Crop(unit="chars"), "shuffle": {"bytes": 500}},
    {"stop": "each_once", "layout": tl.Pad(side="left"), "run_length": 4, "epochs": 2},
    {"stop": "all_exhausted", "layout": "best_fit", "boundaries": True},
    {"epochs": None, "max_rows": 61, "lanes": 4, "shuffle": {"documents": 4}},
    {"epochs": None, "max_rows": 61, "lanes": 3, "shuffle": False},
    {"epochs": None, "max_rows": 40, "lanes": 2, "layout": "best_fit"},
]


@pytest.mark.parametrize("keys", RECIPES, ids=lambda keys: "-".join(map(str, keys.values())))
def test_restoring_at_every_step(weighted, keys):
    check_restores_at_every_step({"sources": weighted, "seq_len": 32, **keys})


@pytest.mark.parametrize("shuffle", [False, {"documents": 1000}])
def test_restoring_twelve_documents_in_one_window(tmp_path, shuffle):
    sources = [write_source(tmp_path, "a", [4, 0, 4]), write_source(tmp_path, "b", [4])]
    check_restores_at_every_step({"sources": sources, "shuffle": shuffle, "layout": "pad", "epochs": 3}, 1, 1)


def test_restoring_among_bad_empty_and_held_out_records(tmp_path):
    records = [
        [text, "", {"text": 1}][i % 5 % 3]
        for i, text in enumerate(read_texts(write_source(tmp_path, "a", [90])))
    ]
    source = tl.Source(write_jsonl(tmp_path / "b.jsonl", records), holdout=tl.Holdout(0.2, "train"))
    check_restores_at_every_step({"sources": source, "on_error": "skip", "shuffle": {"documents": 9}})


def check_random_cuts(recipe, steps, batch_size):
    rng = random.Random(0)
    cuts = set(rng.sample(range(1, steps), 50))
    job = Job(recipe, 2, batch_size=batch_size)
    rows, states = [], {}
    for step in range(steps + 3):
        if step in cuts:
            states[len(rows)] = job.state()
        rows += map(hash, job.take(1))
    for done, state in states.items():
        resumed = Job(recipe, rng.choice([1, 3]), state, batch_size=rng.randint(1, batch_size)).take(2)
        assert list(map(hash, resumed)) == rows[done : done + len(resumed)]
        assert all(len(json.dumps(one)) < 4096 * len(one["lanes"]) for one in state)


@pytest.mark.parametrize("keys", [{}, {"layout": "best_fit"}, {"lanes": 4}], ids=str)
def test_restoring_at_fifty_random_steps(tmp_path, keys):
    sources = [
        write_source(tmp_path, "a", [400] * 9, suffix=".jsonl.zst"),
        write_source(tmp_path, "b", [900, 30]),
    ]
    recipe = {"sources": sources, "epochs": None, "shuffle": {"documents": 2000}, "seq_len": 32, **keys}
    check_random_cuts(recipe, steps=300, batch_size=8)


def test_restoring_a_real_mix_at_fifty_random_steps(data):
    sources = [tl.Source(data / "corpus" / name, weight=1) for name in ("en", "ja", "zh")]
    tokenizer = tl.Tokenizer.load(data / "tokenizers" / "gpt2")
    recipe = {
        "sources": sources,
        "tokenizer": tokenizer,
        "epochs": None,
        "seq_len": 1024,
        "shuffle": {"documents": 300},
    }
    check_random_cuts(recipe, steps=200, batch_size=16)


@pytest.mark.parametrize("layout", ["concat", "best_fit", "crop"])
def test_stats_carry_across_a_resume(weighted, layout):
    recipe = {"sources": weighted, "stop": "all_exhausted", "layout": layout, "batch_size": 3}
    unbroken = make_loader(recipe)
    for _ in unbroken:
        resumed = make_loader(recipe)
        resumed.load_state_dict(unbroken.state_dict())
        assert resumed.stats() == unbroken.stats()
        assert resumed.state_dict() == unbroken.state_dict()


def test_the_world_can_shrink_and_grow_but_a_missing_lane_raises(weighted):
    recipe = {"sources": weighted, "epochs": None, "lanes": 8}
    rows, state = [], None
    for ranks in (4, 2, 8):
        job = Job(recipe, ranks, state, batch_size=3)
        rows += job.take(5)
        state = job.state()
    assert rows == all_rows(recipe, max_rows=len(rows))
    with pytest.raises(tl.StateError, match="lacks lane"):
        Job(recipe, 8, state[:-1])
    with pytest.raises(tl.StateError, match="lacks lanes.*every rank"):
        Job(recipe, 2, state[0])
    job.take(1)
    with pytest.raises(tl.StateError, match="differ in their row"):
        Job(recipe, 1, [*state[:-1], job.state()[-1]])


def test_with_one_lane_all_ranks_have_one_state(weighted):
    job = Job({"sources": weighted, "epochs": None}, 3)
    job.take(4)
    first, *others = job.state()
    assert others == [first, first]


def test_a_state_saved_after_the_end_goes_on_as_the_loader_would(three):
    unbroken = make_loader(sources=three)
    list(unbroken)
    resumed = make_loader(sources=three)
    resumed.load_state_dict(unbroken.state_dict())
    assert list(map(split_rows, resumed)) == list(map(split_rows, unbroken)) != []


def test_skipping_equals_discarding_and_survives_a_resume(weighted):
    recipe = {"sources": weighted, "epochs": None, "batch_size": 2}
    expected = all_rows(recipe, max_rows=2 * 411)
    job = Job(recipe)
    job.take(1)
    job.loaders[0].skip(100)
    assert Job(recipe, 1, job.state()).take(5) == job.take(5) == expected[202:212]
    job.loaders[0].skip(300)
    assert job.take(5) == expected[812:]


@pytest.mark.parametrize("shuffle", [False, {"documents": 50}])
@pytest.mark.parametrize("percent", [10, 90])
@pytest.mark.parametrize("further", [0, 1])
def test_a_resume_opens_no_finished_file(tmp_path, shuffle, percent, further):
    source = write_source(tmp_path, "a", [50] * 40, suffix=".jsonl.zst")
    recipe = {"sources": source, "layout": "pad", "seq_len": 64, "shuffle": shuffle, "batch_size": 10}
    job = Job(recipe)
    read = collections.Counter(int(name[1:]) // 50 for name in names_of(job.take(2 * percent + further)))
    state, rest = job.state(), job.take()
    finished = [source / f"{number:04}.jsonl.zst" for number, count in read.items() if count == 50]
    assert len(finished) == 40 * percent // 100
    for file in finished:
        file.write_bytes(b"\xff" * file.stat().st_size)
    assert Job(recipe, 1, state).take() == rest


def test_counters_may_stand_past_two_to_the_32(weighted):
    recipe = {"sources": weighted, "epochs": None, "shuffle": False, "mix_by": "documents"}
    job = Job(recipe, batch_size=4)
    job.take(3)
    (state,) = job.state()
    lane = json.loads(state["lanes"]["0"])
    for source, weight in zip(lane["sources"], (4, 3, 3), strict=True):
        source["cursor"][0] += 2**33
        for key in ("mix", "read", "emitted"):
            source[key] = [value + weight * 2**33 for value in source[key]]
        source["mix"][3] = 0
    resumed = Job(recipe, 3, {**state, "row": 2**40 + 1, "lanes": {"0": json.dumps(lane)}}, batch_size=4)
    rows = resumed.take(20)
    assert all(all(dict(row)["attention_mask"]) for row in rows)
    known = {text.split()[0] for source in weighted for text in read_texts(source["path"])}
    assert set(names_of(rows)[1:-1]) == known
    assert resumed.loaders[0].stats()["rows"] == 2**40 + 241


def test_moving_the_files_is_no_change(tmp_path, three):
    job = Job({"sources": three})
    job.take(7)
    moved = [shutil.copytree(path, tmp_path / "elsewhere" / f"{path.name}-copy") for path in three]
    assert Job({"sources": moved}, 1, job.state()).take() == job.take()


@pytest.mark.parametrize(
    ("change", "message", "allowed"),
    [
        ({"seq_len": 17}, "seq_len was 16 and is 17", True),
        ({"epochs": 2}, "epochs was 1 and is 2", True),
        ({"layout": "pad"}, 'layout was "concat" and is "pad"', True),
        ({"seed": 1}, "seed was 0 and is 1", False),
        ({"shuffle": False}, "shuffle was true and is false", False),
        ({"tokenizer": {"path": SMALL_TOKENIZER, "add_tokens": ["loom"]}}, "the tokenizer differs", False),
    ],
)
def test_another_recipe_is_refused_by_name(three, change, message, allowed):
    job = Job({"sources": three})
    job.take(3)
    loader = make_loader({"sources": three}, **change)
    with pytest.raises(tl.StateError, match=message):
        loader.load_state_dict(job.state())
    assert loader.stats()["rows"] == 0
    if allowed:
        loader.load_state_dict(job.state(), allow_changes=True)
        assert loader.stats()["rows"] == 3
    else:
        with pytest.raises(tl.StateError, match=message):
            loader.load_state_dict(job.state(), allow_changes=True)


def test_other_data_is_refused(three):
    job = Job({"sources": three})
    job.take(20)
    state = job.state()
    file = three[2] / "0000.jsonl"
    file.write_text(file.read_text().replace("c3", "c9"))
    with pytest.raises(tl.StateError, match="'c' have the same sizes.*other records"):
        Job({"sources": three}, 1, state)
    write_jsonl(three[0] / "new.jsonl", ["more"])
    with pytest.raises(tl.StateError, match="in source 'a', the data differs"):
        Job({"sources": three}, 1, state)


def test_a_damaged_state_never_crashes(weighted):
    recipe = {"sources": weighted, "stop": "each_once", "seq_len": 64}
    job = Job(recipe)
    job.take(3)
    (state,) = job.state()
    for bad in (
        None,
        {},
        [],
        {"state": state},
        {**state, "lanes": {"0": "{"}},
        {**state, "row": -1},
        {**state, "recipe": "[]"},
    ):
        with pytest.raises(tl.StateError):
            make_loader(recipe).load_state_dict(bad)
    with pytest.raises(tl.StateError, match="upgrade tokenloom"):
        make_loader(recipe).load_state_dict({**state, "order": 3})

    text = state["lanes"]["0"]
    outcomes = collections.Counter()
    for at, number in itertools.product((i for i, c in enumerate(text) if c.isdigit()), ("7", "99999999999")):
        try:
            Job(recipe, 1, {**state, "lanes": {"0": text[:at] + number + text[at + 1 :]}}).take(3)
            outcomes["ran"] += 1
        except tl.TokenloomError:
            outcomes["refused"] += 1
    assert outcomes["refused"] > 20
