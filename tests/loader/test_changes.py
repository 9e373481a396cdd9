"""Going on from a state with new weights, sources, lengths and epochs."""

import collections
import itertools

import numpy as np
import pytest
from support.loaders import Job, all_rows, make_loader, names_of, write_source

import tokenloom as tl


@pytest.fixture
def folders(tmp_path):
    return {tag: write_source(tmp_path, tag, [150, 250]) for tag in "abc"}


def mix(folders, **weights):
    return [tl.Source(folders[tag], weight=weight) for tag, weight in weights.items()]


def changed(job, recipe, ranks=1):
    after = Job(recipe, ranks)
    for loader in after.loaders:
        loader.load_state_dict(job.state(), allow_changes=True)
    return after


@pytest.mark.parametrize("layout", ["concat", "best_fit", "pad"])
@pytest.mark.parametrize("steps", [1, 37, 90])
def test_nothing_is_skipped_and_repeats_are_counted(folders, layout, steps):
    keys = {"stop": "each_once", "layout": layout, "shuffle": {"documents": 64}}
    before = Job({"sources": mix(folders, a=3, b=1), "seq_len": 48, **keys})
    first = before.take(steps)
    after = changed(before, {"sources": mix(folders, c=1, b=5, a=1), "seq_len": 64, **keys}, ranks=2)
    rest = after.take()
    # A row can end inside a document's name, so only whole documents are taken from the first part.
    cut_short = layout == "concat" and dict(first[-1])["input_ids"][-1] != 0
    counts = collections.Counter(names_of(first)[: -1 if cut_short else None] + names_of(rest))
    assert set(counts) == {f"{tag}{i}" for tag in "abc" for i in range(400)}
    stats = after.loaders[0].stats()
    assert stats["documents_repeated"] == counts.total() - 1200 + cut_short
    assert stats["tokens_read"] == stats["tokens"] + stats["tokens_cut"]
    assert stats["records_read"] == stats["documents"]


@pytest.mark.parametrize("lanes", [1, 2])
def test_shares_count_from_the_change_and_the_new_run_resumes(folders, lanes):
    keys = {"epochs": None, "source_ids": True, "lanes": lanes, "batch_size": 10}
    before = Job({"sources": mix(folders, a=9, b=1), **keys}, lanes)
    before.take(100)
    recipe = {"sources": mix(folders, a=1, b=4), **keys}
    after = changed(before, recipe)
    fresh_state = after.state()
    rows = after.take(20)
    assert abs(np.mean([dict(row)["source_ids"] for row in rows]) - 0.8) < 0.02
    assert Job(recipe, 1, fresh_state).take(20) == rows
    assert Job(recipe, 2, after.state()).take(5) == after.take(10)


def test_a_removed_source_comes_back_where_it_was(folders):
    keys = {"epochs": None, "layout": "pad", "seq_len": 64, "mix_by": "documents"}
    job = Job({"sources": mix(folders, a=1, b=1), **keys})
    names = names_of(job.take(200))
    job = changed(job, {"sources": mix(folders, a=0, b=1), **keys})
    assert {name[0] for name in names_of(job.take(20))} == {"b"}
    job = Job({"sources": mix(folders, a=0, b=1), **keys}, 1, job.state())
    job = changed(job, {"sources": mix(folders, a=1), **keys})
    names += names_of(job.take(300))
    assert len({name for name in names if name[0] == "a"}) >= 399


def test_more_epochs_continue_the_same_rows(three):
    job = Job({"sources": three})
    rows = job.take(20)
    assert rows + changed(job, {"sources": three, "epochs": 2}).take() == all_rows(sources=three, epochs=2)


def test_a_finished_run_goes_on_with_more_epochs(three):
    job = Job({"sources": three, "layout": "pad", "seq_len": 128})
    rows = job.take()
    recipe = {"sources": three, "layout": "pad", "seq_len": 128, "epochs": 2}
    assert rows + changed(job, recipe).take() == all_rows(recipe)


def test_allowing_changes_changes_nothing_by_itself(weighted):
    recipe = {"sources": weighted, "epochs": None, "layout": "best_fit"}
    job = Job(recipe)
    job.take(5)
    assert changed(job, recipe).take(9) == job.take(9)


def test_a_name_cannot_carry_a_position_to_other_data(folders):
    before = make_loader(sources=tl.Source(folders["a"], name="web"))
    list(itertools.islice(before, 3))
    with pytest.raises(tl.StateError, match="'web', the data differs.*new name"):
        make_loader(sources=tl.Source(folders["b"], name="web")).load_state_dict(
            before.state_dict(), allow_changes=True
        )


@pytest.mark.parametrize("keys", [{"epochs": None}, {"epochs": None, "lanes": 2}, {"shuffle": False}])
def test_a_run_that_max_rows_ended_goes_on_under_a_higher_limit(folders, keys):
    recipe = {"sources": [folders["a"]], **keys}
    whole = all_rows(recipe, max_rows=20)
    short = Job(recipe, 2, max_rows=7)
    assert short.take() == whole[:7]
    assert Job(recipe, 1, short.state(), max_rows=20).take() == whole[7:]
    assert Job(recipe, 1, short.state()).take(13) == whole[7:]
    assert len(list(Job(recipe, 1, short.state(), max_rows=7).loaders[0])) == 7


@pytest.mark.parametrize("earlier", [{"a": 1}, {"a": 20, "b": 1}])
def test_a_source_that_fell_epochs_behind_does_not_take_over_an_endless_mix(folders, earlier):
    keys = {"epochs": None, "source_ids": True, "batch_size": 50}
    first = Job({"sources": mix(folders, a=1, b=1), **keys})
    first.take(1)
    second = changed(first, {"sources": mix(folders, **earlier), **keys})
    second.take(40)
    assert second.loaders[0].stats()["sources"]["a"]["passes"] > 1
    recipe = {"sources": [folders["a"], folders["b"]], **keys}
    third = changed(second, recipe)
    rows = third.take(20)
    assert abs(np.mean([dict(row)["source_ids"] for row in rows]) - 0.5) < 0.15
    assert Job(recipe, 1, third.state()).take(5) == third.take(5)


def test_a_run_with_no_step_says_why(folders):
    with pytest.warns(UserWarning, match="drop_last dropped all"):
        assert list(make_loader(sources=[folders["a"]], batch_size=5000, drop_last=True)) == []
    before = Job({"sources": mix(folders, a=1), "epochs": None, "batch_size": 1000})
    before.take(2)
    after = changed(before, {"sources": mix(folders, a=1, b=1), "stop": "each_once"})
    with pytest.warns(UserWarning, match="count from the start of the run"):
        assert after.take() == []
