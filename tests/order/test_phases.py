"""A mix that changes along the run, in both orders and with lanes."""

import collections
import itertools
import json
import logging
import random

import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.inspection import found, write_recipe
from support.loaders import (
    Job,
    all_rows,
    check_restores_at_every_step,
    make_loader,
    make_texts,
    names_of,
    split_rows,
)
from support.stores import tokenize, write_sparse_store

import tokenloom as tl

pytestmark = pytest.mark.filterwarnings("ignore:dp_size", "ignore:.*barely shuffled")

SIZES = {"a": 60, "b": 25, "c": 8, "d": 40}
ORDERS = {"streaming": {}, "lanes": {"lanes": 3}, "indexed": {"order": "indexed"}}
every_order = pytest.mark.parametrize("order", ORDERS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """`NAME.jsonl` and its store `NAME`. Each document starts with its own name, such as "a17"."""
    folder = tmp_path_factory.mktemp("phases")
    for name, size in SIZES.items():
        tokenize(write_jsonl(folder / f"{name}.jsonl", make_texts(name, size)), out=folder / name)
    return folder


def recipe_of(folder, order, sources, *phases, **keys):
    """`sources` maps names to their keys, and `phases` are pairs. The streaming order reads text."""
    suffix = "" if order == "indexed" else ".jsonl"
    return {
        "sources": [{"name": name, "path": folder / (name + suffix), **own} for name, own in sources.items()],
        "phases": [{"until": until, "mix": mix} for until, mix in phases] or None,
        "shuffle": {"documents": 24},
        "source_ids": True,
        "threads": 1,
        **ORDERS[order],
        **keys,
    }


def sources_of(rows):
    """For rows of one source each."""
    return [max(dict(row)["source_ids"]) for row in rows]


def each_name(source, times=1):
    return collections.Counter({f"{source}{i}": times for i in range(SIZES[source])})


def state_at(recipe, row):
    job = Job(recipe)
    job.take(row)
    return job.state()


ABC = {"a": {}, "b": {}, "c": {}}


@every_order
def test_fifty_sources_in_three_phases(folder, order):
    groups = {"web": 20, "code": 15, "maths": 10}
    sources = [
        {"name": f"{group}{i}", "group": group, "weight": 1 + i % 4, "path": "abd"[i % 3]}
        for group, count in groups.items()
        for i in range(count)
    ] + [{"name": f"solo{i}", "path": "abd"[i % 3]} for i in range(5)]
    capped = {20: 1, 35: 3}
    for number, passes in capped.items():
        sources[number] |= {"path": "c", "max_epochs": passes}
    for number, source in enumerate(sources):  # The streaming order has both text and stores.
        source["path"] = folder / (source["path"] + ".jsonl" * (order != "indexed" and number % 5 == 0))
    mixes = [
        {"web": 0.8, "code": 0.15, "solo0": 0.05},
        {"web": 0.5, "code": 0.2, "maths": 0.2, "solo1": 0.05, "solo2": 0.05},
        {"code": 0.3, "maths": 0.5, "solo0": 0.1, "solo3": 0.06, "solo4": 0.04},
    ]
    untils, ends = ["96K", "0.191999M", 288_001], [1500, 3000, 4501]
    recipe = recipe_of(folder, order, {}, *zip(untils, mixes, strict=True), seq_len=64, shuffle=True)
    recipe["sources"] = sources

    job, whole, states = Job(recipe), [], {}
    for stop in [end + shift for end in ends[:2] for shift in (-2, 0, 1)]:
        whole += job.take(stop - len(whole))
        states[stop] = job.state()
    whole += job.take()
    assert len(whole) == ends[-1] == job.loaders[0].count_steps()

    for start, end, mix in zip([0, *ends], ends, mixes, strict=False):
        tokens = collections.Counter(n for row in whole[start:end] for n in dict(row)["source_ids"] if n >= 0)
        counts = collections.Counter(sources_of(whole[start:end])) if order == "indexed" else tokens
        for part in [*groups, *(f"solo{i}" for i in range(5))]:
            members = [n for n, source in enumerate(sources) if source.get("group", source["name"]) == part]
            assert sum(counts[n] for n in members) / counts.total() == pytest.approx(
                mix.get(part, 0), abs=0.004
            )
            weights = {n: sources[n].get("weight", 1) for n in members if n not in capped}
            for n, weight in weights.items():
                asked = mix.get(part, 0) * weight / sum(weights.values())
                assert counts[n] / counts.total() == pytest.approx(asked, abs=0.002)

    once = make_loader(sources=[folder / "c"])
    list(once)
    tokens = collections.Counter(n for row in whole for n in dict(row)["source_ids"])
    assert {n: tokens[n] for n in capped} == {
        n: passes * once.stats()["tokens"] for n, passes in capped.items()
    }

    for ranks, (row, state) in zip(itertools.cycle([3, 2]), states.items(), strict=False):
        assert Job(recipe, ranks, state, batch_size=10).take(2) == whole[row : row + 20 * ranks]
    assert Job(recipe, 3, states[1498], batch_size=200).take() == whole[1498:]
    if order == "indexed":
        assert max(len(json.dumps(state[0])) for state in states.values()) < 2000 + 100 * 50


@every_order
def test_a_mix_is_an_endless_weighted_run(folder, order):
    weighted = {"a": {"weight": 3}, "b": {"weight": 1}, "c": {"weight": 2}}
    before = all_rows(recipe_of(folder, order, weighted, epochs=None, max_rows=150))
    assert all_rows(recipe_of(folder, order, ABC, mix={"a": 3, "b": 1, "c": 2}, max_rows=150)) == before


@every_order
def test_a_phase_ends_before_the_first_row_that_starts_at_or_after_until(folder, order):
    phases = [(160, {"a": 1}), (161, {"b": 1}), (170, {"c": 1}), (176, {"a": 1}), (209, {"c": 1})]
    recipe = recipe_of(folder, order, ABC, *phases, layout="pad")
    assert sources_of(all_rows(recipe)) == [0] * 10 + [1] + [2] * 3
    assert [len(all_rows(recipe, max_tokens=tokens)) for tokens in (0, 32, 33, "1K")] == [0, 2, 3, 14]


def test_max_tokens_ends_a_run_of_epochs_too(folder):
    whole = all_rows(sources=[folder / "a"])
    assert all_rows(sources=[folder / "a"], max_tokens=100) == whole[:7]
    assert all_rows(sources=[folder / "a"], max_tokens="1M") == whole


def random_recipe(rng, folder, order):
    sources = {name: {} for name in rng.sample(sorted(SIZES), rng.randint(2, 4))}
    for name in list(sources)[1:]:
        sources[name] |= {"group": "g"} if rng.random() < 0.5 else {}
        sources[name] |= {"max_epochs": rng.choice([1, 2, 0.4, 1.5])} if rng.random() < 0.5 else {}
    first, *parts = dict.fromkeys(own.get("group", name) for name, own in sources.items())
    # Lanes need a source that never runs out.
    shares = [0.2, 1] if order == "lanes" else [0, 0.2, 1]
    phases = []
    for until in sorted(rng.sample(range(1, 1500), 4)):
        mix = {first: rng.choice(shares), **{part: rng.choice([0, 1, 3]) for part in parts}}
        phases.append((until, mix if any(mix.values()) else {first: 1}))
    recipe = recipe_of(folder, order, sources, *phases, seed=rng.getrandbits(32))
    if order != "indexed":
        recipe |= {"run_length": rng.choice([1, 1, 3]), "mix_by": rng.choice(["tokens", "documents"])}
    return recipe | ({"shuffle": False} if rng.random() < 0.2 else {})


@every_order
@pytest.mark.parametrize("seed", range(5))
def test_no_document_is_repeated_or_skipped(folder, order, seed):
    """The model: a source's documents come in whole passes, and then part of one, up to its cap."""
    recipe = random_recipe(random.Random(seed), folder, order) | {"layout": "pad", "seq_len": 64}
    recipe["phases"] = [{**phase, "until": 16 * phase["until"]} for phase in recipe["phases"]]
    rows, lanes = all_rows(recipe), recipe.get("lanes", 1)
    names = names_of(rows)
    for number, name in enumerate(names):
        mix = next(phase["mix"] for phase in recipe["phases"] if 64 * number < phase["until"])
        assert mix.get(name[0]) or mix.get("g")
    for source in recipe["sources"]:
        own, size = [name for name in names if name[0] == source["name"]], SIZES[source["name"]]
        cap = source.get("max_epochs", 1000)
        assert max(collections.Counter(own).values(), default=0) <= -(-cap // 1)
        if lanes == 1:
            assert len(own) <= round(cap * size)
            passes = [own[start : start + size] for start in range(0, len(own), size)]
            assert all(len(set(one)) == len(one) for one in passes)
        elif source["name"] != "c" and recipe["shuffle"]:  # A lane keeps its share for its second pass.
            for lane in range(lanes):
                own = [name for name in names[lane::lanes] if name[0] == source["name"]]
                share = next((i for i, name in enumerate(own) if name in own[:i]), len(own))
                second = own[share : 2 * share]
                assert len(set(second)) == len(second)
                assert set(second) <= set(own[:share])


LAYOUTS = [
    {"layout": "concat", "next_token_targets": True},
    {"layout": {"kind": "concat", "stride": 3}, "seq_len": 48},
    {"layout": "crop"},
    {"layout": "best_fit"},
    {"layout": "concat", "seq_len": 8, "max_rows": 70},
    {"layout": "concat", "boundaries": True, "max_segments": 2, "pad_documents_to": 4},
    {"objective": "span_corruption", "source_ids": False},
    {
        "objective": {"kind": "span_corruption", "example_len": 8, "decoder_only": True},
        "layout": "best_fit",
        "source_ids": False,
    },
]


QUICK = [("streaming", 0), ("streaming", 1), ("streaming", 7), ("lanes", 4), ("lanes", 5), ("indexed", 2)]
SLOW = [pytest.param(order, seed, marks=pytest.mark.slow) for order in ORDERS for seed in range(8, 48)]


@pytest.mark.parametrize("order, seed", QUICK + SLOW)
def test_any_row_resumes_and_depends_on_no_later_phase(folder, order, seed):
    rng = random.Random(seed)
    recipe = random_recipe(rng, folder, order) | LAYOUTS[seed % len(LAYOUTS)]
    if "objective" in recipe:
        recipe["tokenizer"] = {"path": SMALL_TOKENIZER, "extra_ids": 20}
    if "max_segments" in recipe and order == "indexed":
        recipe["layout"] = "best_fit"
    whole, (first, second, *_) = all_rows(recipe), recipe["phases"]
    steps = 4 if (order, seed) in QUICK else 30
    check_restores_at_every_step(recipe, ranks=1, batch_size=max(1, len(whole) // steps))

    row = min(len(whole), -(-second["until"] // recipe.get("seq_len", 16)))
    other = {"until": 3000, "mix": {recipe["sources"][0]["name"]: 1}}
    for later in ([second, other], [{**second, "until": None}]):
        changed = {**recipe, "phases": [first, *later], "max_rows": row + 30}
        rows = all_rows(changed)
        assert rows[:row] == whole[:row]
        at = rng.choice([row, rng.randint(0, row)])
        assert Job(changed, 2, state_at(recipe, at)).take() == rows[at:]


@pytest.mark.parametrize("lanes", [1, 2])
def test_best_fit_changes_at_its_next_group(folder, lanes):
    phases = [(16 * 100, {"a": 1}), (16 * 200, {"c": 1}), (16 * 700, {"b": 1})]
    recipe = recipe_of(folder, "streaming", ABC, *phases, layout="best_fit", lanes=lanes)
    whole = all_rows(recipe)
    runs = [(source, len(list(rows))) for source, rows in itertools.groupby(sources_of(whole[::lanes]))]
    assert [source for source, _ in runs] == [0, 1]
    assert 256 <= runs[0][1] < 300
    for row in (150, 250, runs[0][1] * lanes, 650):
        assert Job(recipe, 2, state_at(recipe, row), batch_size=50).take() == whole[row:]


@every_order
@pytest.mark.parametrize("cap", [2, 2.5, 0.4])
def test_a_cap_gives_its_part_to_the_group_or_else_to_all(folder, order, cap):
    def run(sources, mix):
        keys = {"mix": mix, "layout": "pad", "seq_len": 64, "mix_by": "documents", "max_rows": 900}
        names = names_of(all_rows(recipe_of(folder, order, sources, **keys)))
        counts = collections.Counter(name for name in names if name[0] == "d")
        assert set(counts.values()) <= {cap // 1, -(-cap // 1)}
        assert counts.total() == pytest.approx(40 * cap, abs=2 * (order == "lanes" and cap % 1 > 0))
        return collections.Counter(name[0] for name in names[-300:])

    grouped = {"d": {"group": "g", "weight": 3, "max_epochs": cap}, "a": {"group": "g", "weight": 1}, "b": {}}
    assert run(grouped, {"g": 2, "b": 1}) == pytest.approx({"a": 200, "b": 100}, abs=6)
    alone = {"d": {"max_epochs": cap}, "a": {}, "b": {}}
    assert run(alone, {"d": 3, "a": 1, "b": 2}) == pytest.approx({"a": 100, "b": 200}, abs=6)


@pytest.mark.parametrize("order", ["streaming", "indexed"])
def test_the_run_ends_when_no_source_is_left(folder, order, caplog):
    sources = {"b": {"max_epochs": 2}, "c": {"max_epochs": 3}}
    recipe = recipe_of(folder, order, sources, layout="best_fit", seq_len=64)
    rows = all_rows(recipe)
    assert collections.Counter(names_of(rows)) == each_name("b", 2) + each_name("c", 3)
    assert make_loader(recipe).count_steps() == len(rows)
    data = tl.Dataset(**recipe, tokenizer=SMALL_TOKENIZER)
    assert [split_rows(data.collate([row]))[0] for row in data] == rows

    early = recipe_of(folder, order, {**sources, "a": {}}, ("1M", {"c": 1}), ("2M", {"a": 1}))
    with caplog.at_level(logging.WARNING, "tokenloom"):
        assert set(sources_of(all_rows(early))) == {1}
    assert "every source of phase 1 has reached its max_epochs" in caplog.text


def test_a_generator_lasts_through_phases():
    sources = [{"name": name, "path": iter(make_texts(name, 30)), "max_epochs": 1} for name in "ab"]
    phases = [tl.Phase(640, {"a": 1}), tl.Phase(1280, {"b": 1}), tl.Phase(None, {"a": 1, "b": 5})]
    names = names_of(all_rows(sources=sources, phases=phases, layout="pad", seq_len=64))
    assert sorted(names) == sorted(f"{name}{i}" for name in "ab" for i in range(30))


def test_a_source_is_not_read_before_its_phase(folder, tmp_path):
    (tmp_path / "bad.jsonl").write_text('{"text": "fine"}\n{"text": 1}\n')
    phases = [tl.Phase(160, {"a": 1}), tl.Phase(320, {"bad.jsonl": 1})]
    loader = make_loader(sources=[folder / "a", tmp_path / "bad.jsonl"], phases=phases)
    assert len(list(itertools.islice(loader, 10))) == 10
    with pytest.raises(tl.DataError, match=r"bad\.jsonl:2"):
        list(loader)


PLANNED = [(320, {"a": 3, "b": 1}), (640, {"a": 1, "c": 1}), (960, {"b": 1})]


@every_order
@pytest.mark.parametrize(
    "phases, sources, message",
    [
        ([(320, {"a": 1, "b": 1}), *PLANNED[1:]], ABC, "a phase before phase 2"),
        ([(300, PLANNED[0][1]), *PLANNED[1:]], ABC, "a phase before phase 2"),
        ([PLANNED[0], (640, {"a": 1, "c": 2}), PLANNED[2]], ABC, "shares differ in phase 2"),
        ([PLANNED[0], (464, PLANNED[1][1]), PLANNED[2]], ABC, "would now be in phase 3"),
        (PLANNED, {**ABC, "c": {"max_epochs": 9}}, "max_epochs or group differs"),
    ],
)
def test_a_state_refuses_another_past(folder, order, phases, sources, message):
    state = state_at(recipe_of(folder, order, ABC, *PLANNED), 30)
    loader = make_loader(recipe_of(folder, order, sources, *phases))
    with pytest.raises(tl.StateError, match=f"{message}.*allow_changes"):
        loader.load_state_dict(state)
    loader.load_state_dict(state, allow_changes=True)
    assert len(list(loader)) == 30


@every_order
def test_a_finished_run_goes_on_into_a_new_phase(folder, order):
    job = Job(recipe_of(folder, order, ABC, *PLANNED[:2]))
    rows = job.take()
    longer = recipe_of(folder, order, ABC, *PLANNED)
    assert rows + Job(longer, 2, job.state()).take() == all_rows(longer)


@every_order
def test_allow_changes_takes_a_weighted_run_into_phases_and_back(folder, order):
    keys = {"layout": "pad", "seq_len": 64}
    weighted = recipe_of(folder, order, {"a": {"weight": 1}, "d": {"weight": 1}}, epochs=None, **keys)
    sources = {"b": {}, "a": {"max_epochs": 1}, "d": {}}
    phased = recipe_of(
        folder, order, sources, (640, {"d": 1}), (2560, {"b": 1}), (None, {"a": 9, "b": 1}), **keys
    )
    first, second, third = Job(weighted), Job(phased), Job(weighted)
    names = names_of(first.take(21))
    with pytest.raises(tl.StateError, match="only the recipe has mix"):
        second.loaders[0].load_state_dict(first.state())
    second.loaders[0].load_state_dict(first.state(), allow_changes=True)
    rows = second.take(9)
    rows += (second := Job(phased, 1, second.state())).take(120)
    assert sources_of(rows)[:19] == [0] * 19
    third.loaders[0].load_state_dict(second.state(), allow_changes=True)
    names += names_of(rows)
    assert collections.Counter(name for name in names if name[0] == "a") == each_name("a")
    later = [name for name in names + names_of(third.take(12)) if name[0] == "d"]
    assert len(set(later)) == len(later)


@every_order
@pytest.mark.filterwarnings("ignore:with the new seq_len")
def test_each_row_counts_the_width_that_it_had(folder, order):
    recipe = recipe_of(folder, order, ABC, (1000, {"a": 1}), (2000, {"b": 1}), layout="pad")
    wider = Job(recipe, seq_len=100)
    wider.loaders[0].load_state_dict(state_at(recipe, 30), allow_changes=True)
    rows = wider.take(4)
    resumed = Job(recipe, 2, wider.state(), seq_len=100)
    assert resumed.loaders[0].stats()["run_tokens"] == 30 * 16 + 4 * 100
    assert resumed.loaders[0].count_steps() == 23
    assert sources_of(rows + resumed.take()) == [0] * 6 + [1] * 10
    assert len(list(wider.loaders[0])) == 12
    assert len(list(wider.loaders[0])) == 20  # The next round counts from 0.


@every_order
def test_stats_show_the_phase_of_the_last_row(folder, order):
    phases = [("6.4K", {"a": 3, "b": 1}), ("12.8K", {"b": 1, "c": 4})]
    recipe = recipe_of(folder, order, ABC, *phases, layout="pad", mix_by="documents")
    loader = make_loader(recipe, batch_size=100)
    assert (loader.stats()["phase"], loader.stats()["run_tokens"], loader.count_steps()) == (1, 0, 8)
    for phase, weights in enumerate([[0.75, 0.25, 0], [0, 0.2, 0.8]], 1):
        loader.skip(4)
        resumed = make_loader(recipe)
        resumed.load_state_dict(loader.state_dict())
        for stats in (loader.stats(), resumed.stats()):
            assert (stats["phase"], stats["run_tokens"]) == (phase, 6400 * phase)
            assert [own["weight"] for own in stats["sources"].values()] == pytest.approx(weights)
            assert [own["share"] for own in stats["sources"].values()] == pytest.approx(weights, abs=0.01)
    assert list(loader) == []


@every_order
def test_peek_and_stats_follow_the_phases(folder, order, tmp_path):
    recipe = recipe_of(folder, order, ABC, (160, {"a": 1}), (320, {"c": 1}), layout="pad", seq_len=16)
    path = write_recipe(tmp_path, **recipe)
    rows = found("peek", path, "--row", 9, "--rows", 50)["rows"]
    assert [row["pieces"][0]["source"] for row in rows] == ["a"] + ["c"] * 10
    stats = found("stats", path)
    assert (stats["rows"], stats["complete"], stats["endless"]) == (20, True, False)
    assert [own["documents"] for own in stats["sources"].values()] == [10, 0, 10]


def test_ten_trillion_tokens_are_sought_at_once(tmp_path):
    store = write_sparse_store(tmp_path / "store", 1, 1024, 2**20 - 1, links=4)
    sources = [{"name": name, "path": store} for name in ("web", "maths", "code")]
    sources[1]["max_epochs"] = 70.5
    phases = [tl.Phase("8T", {"web": 85, "code": 12, "maths": 3}), tl.Phase("10T", {"web": 3, "maths": 1})]
    loader = tl.Loader(sources, seq_len=4096, phases=phases, order="indexed")
    assert loader.count_steps() == 10**13 // 4096
    loader.skip(8 * 10**12 // 4096)
    shares = [own["share"] for own in loader.stats()["sources"].values()]
    assert shares == pytest.approx([0.85, 0.03, 0.12], abs=1e-8)
    loader.skip(10**15)
    assert loader.stats()["sources"]["maths"]["rows"] == 70.5 * 2**20


def test_a_row_drawn_ahead_keeps_its_phase(folder):
    """A pool of rows of like length ends where a pass does, and has by then drawn the next pool's first."""
    layout = {"kind": "pad", "group_by_length": 2}
    sources = {"b": {"max_epochs": 1}, "c": {}}
    recipe = recipe_of(folder, "streaming", sources, (64, {"c": 1}), (None, {"b": 1}), layout=layout)
    drawn = sources_of(all_rows(recipe))
    assert (drawn[:8], sorted(drawn[8:])) == ([1] * 8, [0] * 25 + [1])
    check_restores_at_every_step(recipe, ranks=1, batch_size=4)
    resumed = Job(recipe, 1, Job(recipe, 1, state_at(recipe, 8)).state())
    assert resumed.take() == all_rows(recipe)[8:]
