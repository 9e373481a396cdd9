"""Files that are added to a text source, taken from it or edited in mid-run."""

import collections
import json
import random
import warnings

import pytest
from support.changing_files import Folder, go_on, numbers_of
from support.data import write_jsonl
from support.loaders import Job, make_loader, names_of, places_in, write_source
from support.stores import tokenize

import tokenloom as tl
from tokenloom.state.sketch import Entry, Sketch, entries, make_sketch

pytestmark = pytest.mark.filterwarnings("error:.*current pass starts again")


def seeds(quick):
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, 300))]


SHUFFLES = [False, True, {"documents": 7}, {"documents": 50}, {"documents": 4096}, {"bytes": 900}]


def repeated(job):
    return job.loaders[0].stats()["documents_repeated"]


def change_at_random(folder, rng, kinds):
    """Returns the documents of edited files, and how many of those the edits took out."""
    edited, lost = set(), 0
    for kind in rng.choices(kinds, k=rng.randint(1, 2)):
        name = rng.choice(sorted(folder.files))
        documents = folder.files[name]
        if kind == "remove" and len(folder.files) > 2:
            folder.remove(name)
        elif kind == "edit" and len(documents) > 1:
            gone = rng.choice(documents)
            folder.write(name, [number for number in documents if number != gone])
            edited, lost = edited | set(documents), lost + 1
        else:
            folder.add(rng.randint(1, 30))
    return edited, lost


@pytest.mark.parametrize("seed", seeds(36))
def test_one_epoch_gives_each_document_of_an_unedited_file_once(tmp_path, seed):
    rng = random.Random(seed)
    folder = Folder(tmp_path / "a", [rng.randint(1, 30) for _ in range(rng.randint(3, 12))], seed)
    order = {"kind": "streaming", "version": 1 + seed % 2}
    recipe = folder.recipe(shuffle=rng.choice(SHUFFLES), order=order, seed=seed)
    job, given, edited, lost = Job(recipe), [], set(), 0
    for _ in range(rng.randint(1, 4)):
        left = len(set(folder.documents()) - set(given))
        given += numbers_of(job.take(min(rng.choice([0, 1, 5, 20, 45]), left // len(job.loaders))))
        more, fewer = change_at_random(folder, rng, ["add", "remove", "edit"][: 1 + seed % 3])
        edited, lost = edited | more, lost + fewer
        job = go_on(job.state(), recipe, rng.randint(1, 2))
        if len(set(folder.documents()) - set(given)) > 8 and rng.random() < 0.5:
            rows = numbers_of(job.take(2))
            assert set(rows) <= set(folder.documents())
            given += rows
            job = Job(recipe, 1, job.state())
    state = job.state()
    rest = job.take()
    assert set(numbers_of(rest)) <= set(folder.documents())
    counts = collections.Counter(given + numbers_of(rest))
    assert set(counts) >= set(folder.documents())
    assert {number for number, count in counts.items() if count > 1} <= edited
    if not lost or set(folder.documents()) >= set(given) - edited:
        assert abs(repeated(job) - (counts.total() - len(counts))) <= 2 * lost

    resumed, cut = Job(recipe, 1, state), rng.randrange(len(rest) + 1)
    assert resumed.take(cut) + Job(recipe, 3, resumed.state()).take() == rest


def passes_of(job):
    return [loader.stats()["sources"]["a"]["passes"] for loader in job.loaders]


def take_and_tell(job, steps):
    """Each row's document, and whether it was counted as repeated. Every rank must have one lane."""
    told, before = [], [loader.stats()["documents_repeated"] for loader in job.loaders]
    for _ in range(steps):
        numbers = numbers_of(job.take(1))
        after = [loader.stats()["documents_repeated"] for loader in job.loaders]
        told += [(n, a > b) for n, a, b in zip(numbers, after, before, strict=True)]
        before = after
    return told


@pytest.mark.parametrize("seed", seeds(24))
def test_lanes_share_out_what_is_left_and_what_is_new(tmp_path, seed):
    rng = random.Random(seed)
    lanes = rng.choice([2, 3, 4])
    folder = Folder(tmp_path / "a", [rng.randint(8, 30) for _ in range(rng.randint(3, 9))], seed)
    keys = {"shuffle": rng.choice([False, *SHUFFLES]), "layout": rng.choice(["concat", "pad"]), "seed": seed}
    order = {"kind": "streaming", "version": 1 + seed % 2}
    recipe = folder.recipe(lanes=lanes, epochs=None, order=order, **keys)
    job, told, edited = Job(recipe, lanes), [], set()
    for _ in range(rng.randint(1, 3)):
        told += take_and_tell(job, rng.choice([0, 1, 3, 10, 25]))
        edited |= change_at_random(folder, rng, ["add", "remove", "edit"][: 1 + seed % 3])[0]
        job = Job(recipe, lanes, go_on(job.state(), recipe).state())
    state, start = job.state(), len(told)
    # New files count passes from when each lane took them on, so one of theirs can span two of the source's.
    end = max(passes_of(job)) + 3
    while min(passes_of(job)) < end:
        told += take_and_tell(job, 10)
    assert {number for number, _ in told[start:]} == set(folder.documents())
    firsts = collections.Counter(number for number, is_repeat in told if not is_repeat)
    assert all(firsts[number] == 1 for number in set(folder.documents()) - edited)
    assert numbers_of(Job(recipe, 1, state).take(20)) == [number for number, _ in told[start : start + 20]]


@pytest.mark.parametrize("shuffle", [False, True, {"documents": 16}], ids=str)
def test_a_change_in_a_later_pass_counts_from_that_pass(tmp_path, shuffle):
    folder = Folder(tmp_path / "a", [20, 30, 25, 25])
    recipe = folder.recipe(shuffle=shuffle, epochs=3)
    job = Job(recipe)
    given = numbers_of(job.take(130))
    gone, new = folder.remove("0001.jsonl"), folder.files[folder.add(15)]
    job = go_on(job.state(), recipe)
    rest = numbers_of(job.take())
    counts = collections.Counter(given + rest)
    assert not set(rest) & set(gone)
    assert [counts[n] for n in folder.documents()] == [3 - (n in new) for n in folder.documents()]
    assert repeated(job) == counts.total() - len(counts)
    assert shuffle or rest[-85:] == folder.documents()


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_source_that_had_ended_reads_only_what_is_new(tmp_path, shuffle):
    folder = Folder(tmp_path / "a", [20, 30])
    recipe = folder.recipe(shuffle=shuffle)
    job = Job(recipe)
    job.take()
    for size in (9, 4):
        new = folder.files[folder.add(size)]
        job = go_on(job.state(), recipe)
        assert sorted(numbers_of(job.take())) == new
    appended = folder.new_documents(3)
    folder.write("0000.jsonl", folder.files["0000.jsonl"] + appended)
    job = go_on(job.state(), recipe)
    assert sorted(numbers_of(job.take())) == folder.files["0000.jsonl"]
    assert repeated(job) == 20


@pytest.mark.parametrize("shuffle", [False, {"documents": 16}], ids=str)
@pytest.mark.parametrize("lanes", [1, 3])
def test_files_of_several_splits_may_shrink_grow_and_go(tmp_path, split_bytes, shuffle, lanes):
    split_bytes(700)
    folder = Folder(tmp_path / "a", [40, 50, 40, 45])
    recipe = folder.recipe(shuffle=shuffle, lanes=lanes, epochs=None, batch_size=3)
    job = Job(recipe)
    given = numbers_of(job.take(23))
    folder.write("0000.jsonl", folder.files["0000.jsonl"][25:])
    folder.write("0001.jsonl", folder.new_documents(30) + folder.files["0001.jsonl"])
    gone = folder.remove("0002.jsonl")
    job, rest = go_on(job.state(), recipe), []
    while passes_of(job) == [0]:
        rest += numbers_of(job.take(1))
    assert set(given + rest) >= set(folder.documents()) and not set(rest) & set(gone)


def test_a_damaged_record_of_changes_gives_a_state_error(tmp_path):
    folder = Folder(tmp_path / "a", [20, 30, 10])
    recipe = folder.recipe(shuffle={"documents": 16})
    job = Job(recipe)
    job.take(20)
    for name in ("0000.jsonl", "0001.jsonl"):
        folder.write(name, folder.files[name][1:])
        job = go_on(job.state(), recipe)
        job.take(9)
    folder.remove("0002.jsonl")
    (state,), loader, refused = job.state(), make_loader(recipe), 0
    saved, lane = json.loads(state["recipe"]), json.loads(state["lanes"]["0"])
    for holder, key in [*places_in(saved["sources"][0]["history"]), *places_in(lane["sources"][0]["window"])]:
        right = holder[key]
        for holder[key] in (None, -1, 7, 2**50, []):
            try:
                damaged = {**state, "recipe": json.dumps(saved), "lanes": {"0": json.dumps(lane)}}
                loader.load_state_dict(damaged, allow_changes=True)
            except tl.StateError:
                refused += 1
        holder[key] = right
    assert refused > 100


def test_new_files_are_shuffled_in_among_the_rest(tmp_path):
    folder = Folder(tmp_path / "a", [10] * 40)
    recipe = folder.recipe(shuffle={"documents": 10})
    job = Job(recipe)
    job.take(15)
    for _ in range(40):
        folder.add(10)
    rest = numbers_of(go_on(job.state(), recipe).take())
    assert 0.3 < sum(number >= 400 for number in rest[:390]) / 390 < 0.7


def test_packed_text_of_several_sources_loses_nothing(tmp_path):
    a, b = (write_source(tmp_path, tag, [60, 90, 70], suffix=".jsonl.gz") for tag in "ab")
    recipe = {"sources": [a, b], "seq_len": 64, "layout": "best_fit"}
    job = Job(recipe)
    names = names_of(job.take(30))
    write_jsonl(a / "new.jsonl", [f"c{i} salt" for i in range(50)])
    with pytest.warns(UserWarning, match="come again"):
        job = go_on(job.state(), recipe, 2)
    names += names_of(job.take())
    assert len(set(names)) == 490
    assert repeated(job) == len(names) - 490


def test_a_source_that_was_left_out_comes_back_with_other_files(tmp_path):
    a, b = Folder(tmp_path / "a", [20, 30, 10]), Folder(tmp_path / "b", [500])
    job = Job(a.recipe())
    given = numbers_of(job.take(25))
    a.add(5)
    job = go_on(go_on(job.state(), a.recipe()).state(), b.recipe())
    job.take(3)
    gone = a.remove("0000.jsonl")
    given += numbers_of(go_on(job.state(), a.recipe()).take())
    assert sorted(set(given) - set(gone)) == sorted(a.documents())
    assert len(set(given)) == len(given)


def test_a_broken_file_can_be_taken_out(tmp_path):
    folder = Folder(tmp_path / "a", [20, 30, 10])
    (folder.path / "0001.jsonl").write_text((folder.path / "0001.jsonl").read_text() + "{\n")
    job, given = Job(folder.recipe()), []
    with pytest.raises(tl.DataError):
        while True:
            given += numbers_of(job.take(1))
    gone = folder.remove("0001.jsonl")
    given += numbers_of(go_on(job.state(), folder.recipe()).take())
    assert sorted(number for number in given if number not in gone) == folder.documents()


def test_files_are_known_though_the_folder_that_they_share_is_another(tmp_path):
    a, b = Folder(tmp_path / "all" / "a", [20, 30]), Folder(tmp_path / "all" / "b", [])
    b.write("0000.jsonl", a.new_documents(7))

    def recipe(*paths):
        return a.recipe(sources=[{"path": list(paths), "template": "tokens", "name": "web"}])

    job = Job(recipe(a.path))
    given = numbers_of(job.take(30))
    job = go_on(job.state(), recipe(b.path, a.path))
    given += numbers_of(job.take(5))
    given += numbers_of(go_on(job.state(), recipe(a.path)).take())
    assert sorted(number for number in given if number < 50) == a.documents()


def test_one_file_out_and_one_in_is_noticed_among_files_of_one_size(tmp_path):
    for number in range(3):
        write_jsonl(tmp_path / "a" / f"{number}.jsonl", [f"a{number}{i}" for i in range(10)])
    recipe = {"sources": [tmp_path / "a"], "shuffle": False, "layout": "pad"}
    job = Job(recipe)
    names = names_of(job.take(10))
    (tmp_path / "a" / "0.jsonl").unlink()
    write_jsonl(tmp_path / "a" / "3.jsonl", [f"a3{i}" for i in range(10)])
    assert names + names_of(go_on(job.state(), recipe).take()) == [f"a{i:02}" for i in range(40)]


def test_the_refusal_says_what_changed(tmp_path):
    folder = Folder(tmp_path / "a", [5, 6, 7])
    job = Job(folder.recipe())
    job.take(4)
    size = (folder.path / "0001.jsonl").stat().st_size
    folder.remove("0001.jsonl")
    folder.add(3, "new.jsonl")
    folder.write("0002.jsonl", folder.files["0002.jsonl"][1:])
    with pytest.raises(tl.StateError) as caught:
        Job(folder.recipe(), 1, job.state())
    assert (
        f"(1 file added: 'new.jsonl'; 1 file removed: one of {size} bytes after '0000.jsonl'; "
        "1 file edited: '0002.jsonl')"
    ) in str(caught.value)
    assert "allow_changes=True" in str(caught.value)


@pytest.mark.parametrize("order", ["streaming", "indexed"])
def test_a_store_that_has_grown_is_refused_with_advice(tmp_path, order):
    text = write_source(tmp_path, "a", [40])
    tokenize(text, out=tmp_path / "old")
    write_jsonl(text / "new.jsonl", ["more"])
    tokenize(text, out=tmp_path / "new")
    job = Job({"sources": [{"path": tmp_path / "old", "name": "a"}], "order": order})
    job.take(2)
    with pytest.raises(tl.StateError, match="has grown.*new source in the same `group`"):
        go_on(job.state(), {"sources": [{"path": tmp_path / "new", "name": "a"}], "order": order})


@pytest.fixture
def many(tmp_path):
    folder = Folder(tmp_path / "a", [1 + number % 3 for number in range(600)])
    job = Job(folder.recipe(shuffle={"documents": 200}, batch_size=100))
    return folder, numbers_of(job.take(5)), job.state()


@pytest.mark.parametrize("case", ["scattered", "a whole crawl"])
def test_a_small_state_follows_many_files(many, case):
    folder, given, state = many
    assert len(json.dumps(state)) < 4000
    if case == "scattered":
        for name in sorted(folder.files)[5::100]:
            folder.remove(name)
            folder.add(2)
    else:
        for number in range(500):
            folder.add(1, f"0300-{number:03}.jsonl")
    job = go_on(state, folder.recipe(shuffle={"documents": 200}, batch_size=100))
    assert len(json.dumps(job.state())) < 4500
    given += numbers_of(job.take())
    assert len(set(given)) == len(given)
    assert set(given) >= set(folder.documents())


def test_more_changes_than_a_state_can_trace_start_the_pass_again(many):
    folder, given, state = many
    for _ in range(100):
        folder.add(1)
    with pytest.warns(UserWarning, match="current pass starts again"):
        job = go_on(state, folder.recipe(shuffle={"documents": 200}, batch_size=100))
    rest = numbers_of(job.take(2))
    folder.add(5)
    job = go_on(job.state(), folder.recipe(shuffle={"documents": 200}, batch_size=100))
    assert sorted(rest + numbers_of(job.take())) == sorted(folder.documents())
    assert repeated(job) == len(given)


def test_a_sketch_gives_back_its_files_or_nothing():
    rng, recovered = random.Random(0), 0
    for changes in [1, 5, 15] * 10 + [40] * 5:
        files = [(f"part-{number}", rng.randrange(2**40)) for number in range(1000)] + [("part-0", 1)]
        rows = entries(*zip(*files, strict=True), {3})
        for _ in range(changes):
            place = rng.randrange(4, 900)
            files[place : place + rng.randrange(2)] = [(f"new-{rng.random()}", 7)] * rng.randrange(2)
        found = Sketch(make_sketch("/a", rows)).recover(entries(*zip(*files, strict=True), {3}))
        assert found in (None, [Entry(name, size // 2, size % 2) for name, size in rows.tolist()])
        recovered += changes <= 15 and found is not None
    assert recovered == 30


def as_released(state):
    """Earlier states have one digest for all the files, and no shape of a window."""
    for one in state:
        recipe = json.loads(one["recipe"])
        for source in recipe["sources"]:
            del source["files"], source["history"]
        one["recipe"] = json.dumps(recipe)
        for number, text in one["lanes"].items():
            lane = json.loads(text)
            lane["sources"][0]["window"].pop("shape", None)
            one["lanes"][number] = json.dumps(lane)
    return state


@pytest.mark.parametrize("shuffle", [False, {"documents": 16}], ids=str)
@pytest.mark.parametrize("weight", [None, 1])
@pytest.mark.parametrize("kind", ["add", "remove", "edit"])
@pytest.mark.parametrize("name", ["0000.jsonl", "0001.jsonl", "0003.jsonl"])
def test_a_state_with_one_digest_does_what_it_can(tmp_path, monkeypatch, shuffle, weight, kind, name):
    monkeypatch.setattr("tokenloom.state.earlier_files._SEARCH_EFFORT", 20_000)
    folder = Folder(tmp_path / "a", [20, 30, 25, 22])
    recipe = folder.recipe(shuffle=shuffle, stop="each_once")
    recipe["sources"][0]["weight"] = weight
    job = Job(recipe)
    given, touched = numbers_of(job.take(40)), folder.files[name]
    if kind == "add":
        folder.add(9, name.replace(".", "x."))
        folder.add(4, "0002x.jsonl")
    elif kind == "remove":
        folder.remove(name)
    else:
        folder.write(name, touched[:-1])
    with warnings.catch_warnings(record=True) as restarted:
        warnings.simplefilter("always")
        job = go_on(as_released(job.state()), recipe)
    counts = collections.Counter(given + numbers_of(job.take()))
    again = counts.total() - len(counts)
    assert bool(restarted) == (weight is not None and kind == "remove")
    assert set(counts) >= set(folder.documents())
    assert again <= repeated(job) <= again + len(set(given) - set(folder.documents()))
    if not restarted:
        assert again <= {"add": 0, "remove": 16, "edit": 16 + len(touched)}[kind]


def test_lanes_without_a_shuffle_need_all_states_when_a_file_goes(tmp_path):
    folder = Folder(tmp_path / "a", [20, 30])
    recipe = folder.recipe(shuffle=False, lanes=2, epochs=None)
    job = Job(recipe, 2)
    job.take(3)
    folder.remove("0000.jsonl")
    with pytest.raises(tl.StateError, match="pass the list of every rank's state"):
        make_loader(recipe, dp_rank=0, dp_size=2).load_state_dict(job.state()[0], allow_changes=True)
