"""What a state records of its recipe, and what a resume says when that differs."""

import json
import warnings

import pyarrow as pa
import pytest
from support.data import write_jsonl
from support.loaders import Job, all_rows, make_loader, make_texts, places_in, write_source

import tokenloom as tl


def state_after(recipe, steps, **keys):
    job = Job(recipe, **keys)
    job.take(steps)
    return job.state()[0]


@pytest.fixture
def two(tmp_path):
    def recipe(first, second, **keys):
        sources = [{"path": a, "weight": first}, {"path": b, "weight": second}]
        return {"sources": sources, "epochs": None, **keys}

    a, b = write_source(tmp_path, "a", [300]), write_source(tmp_path, "b", [300])
    return recipe


def test_every_default_is_written_out(two):
    settings = json.loads(state_after(two(1, 1), 1)["recipe"])["settings"]
    assert settings["layout"] == {"kind": "concat", "stride": None, "row_bos": False}
    assert settings["shuffle"] == {"documents": 10_000, "bytes": 128 << 20}
    assert (settings["seed"], settings["stop"], settings["ignore_index"]) == (0, "all_exhausted", -100)


def test_a_key_that_a_state_lacks_has_its_default(two):
    state = state_after(two(1, 1), 3)
    recipe = json.loads(state["recipe"])
    del recipe["settings"]["boundaries"], recipe["settings"]["layout"]["row_bos"]
    state["recipe"] = json.dumps(recipe)
    assert Job(two(1, 1), 1, state).take(2) == all_rows(two(1, 1, max_rows=5))[3:]
    with pytest.raises(tl.StateError, match="boundaries was false and is true"):
        Job(two(1, 1, boundaries=True), 1, state)


@pytest.mark.parametrize("wrong", [None, "x", -1, 1.5, [], [[]], {}, {"x": 1}, True], ids=repr)
def test_a_value_of_any_wrong_type_gives_a_state_error(two, wrong):
    state = state_after(two(1, 2), 3)
    recipe, lane = json.loads(state["recipe"]), json.loads(state["lanes"]["0"])
    loader, refused = make_loader(two(1, 3)), 0
    for holder, key in [*places_in(recipe), *places_in(lane)]:
        right, holder[key] = holder[key], wrong
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                damaged = {**state, "recipe": json.dumps(recipe), "lanes": {"0": json.dumps(lane)}}
                loader.load_state_dict(damaged, allow_changes=True)
        except tl.StateError:
            refused += 1
        holder[key] = right
    assert refused > 50


def test_equal_tables_of_other_sizes_in_memory_are_refused():
    def table(tag, **extra):
        return pa.table({"text": make_texts(tag, 200), "n": pa.array(range(200), **extra)})

    plain, with_bitmap = table("a"), table("a", mask=pa.array([False] * 199 + [True]).to_numpy(False))
    with_bitmap = pa.concat_tables([with_bitmap.slice(0, 199), plain.slice(199)])
    assert plain.equals(with_bitmap)
    assert plain.nbytes != with_bitmap.nbytes
    state = state_after({"sources": [plain, table("b")]}, 5)
    with pytest.raises(tl.StateError, match="their sizes decide the mix"):
        Job({"sources": [with_bitmap, table("b")]}, 1, state)


def test_another_record_limit_warns_only_where_records_are_skipped(two):
    skipping = two(1, 1, on_error="skip", max_record_bytes=500)
    with pytest.warns(UserWarning, match="max_record_bytes was 500 and is 1000"):
        Job(skipping, 1, state_after(skipping, 3), max_record_bytes=1000)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        Job(two(1, 1), 1, state_after(two(1, 1, max_record_bytes=500), 3), max_record_bytes=1000)


def test_shares_count_from_a_change_of_recipe(two):
    loader = make_loader(two(9, 1), batch_size=50)
    loader.load_state_dict(state_after(two(1, 9), 40, batch_size=50), allow_changes=True)
    loader.skip(8)
    resumed = make_loader(two(9, 1))
    resumed.load_state_dict(loader.state_dict())
    for stats in (loader.stats(), resumed.stats()):
        assert stats["sources"]["a"]["share"] == pytest.approx(0.9, abs=0.01)
        assert stats["sources"]["a"]["tokens"] < 0.3 * stats["tokens"]


def test_a_change_inside_a_packed_group_says_how_many_documents_come_again(two):
    recipe = {"layout": "best_fit", "seq_len": 64}
    job = Job(two(1, 1, **recipe), batch_size=10)
    job.take(3)
    given = job.loaders[0].stats()["documents"]
    loader = make_loader(two(1, 2, **recipe))
    with pytest.warns(UserWarning, match=rf"^{given} document\(s\) come again"):
        loader.load_state_dict(job.state(), allow_changes=True)


def test_a_state_from_after_max_rows_warns_before_a_second_run(two):
    recipe = two(1, 1, max_rows=6)
    loader = make_loader(recipe)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert [len(list(loader)) for _ in range(2)] == [6, 6]  # A loop over epochs.
    resumed = make_loader(recipe)
    resumed.load_state_dict(loader.state_dict())
    with pytest.warns(UserWarning, match="saved after max_rows ended the run at row 6"):
        assert len(list(resumed)) == 6


@pytest.mark.parametrize("suffix", [".jsonl", ".jsonl.zst"])
def test_a_sorted_file_far_larger_than_the_window_warns_once(tmp_path, suffix):
    recipe = {"sources": [write_jsonl(tmp_path / f"a{suffix}", map(str, range(130_000)))], "batch_size": 4096}
    with pytest.warns(UserWarning, match=r"barely shuffled.*shuffle: \{documents: 10000.*store") as caught:
        make_loader(recipe).skip(10**6)
    assert len(caught) == 1
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        make_loader(recipe, shuffle={"documents": 200_000}).skip(10**6)
