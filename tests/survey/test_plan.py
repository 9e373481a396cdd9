"""`plan` against the run itself."""

import gzip
import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import ROOT, SMALL_TOKENIZER, write_jsonl
from support.inspection import command, found, output, write_recipe
from support.stores import make_texts, tokenize, write_sparse_store

import tokenloom as tl
from tokenloom.survey import sizes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MIXES = [
    {"web": 85, "code": 12, "maths": 3},
    {"web": 60, "code": 25, "maths": 10, "s49": 5},
    {"web": 30, "maths": 50, "s49": 20},
]


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """Lengths are all that an order looks at, so the ids are left as holes."""
    folder, rng = tmp_path_factory.mktemp("stores"), np.random.default_rng(0)
    documents = rng.integers(2000, 5000, 10)
    lengths = [1 + rng.geometric(1 / rng.integers(6, 16), count) for count in documents]
    return [write_sparse_store(folder / str(n), 1, len(own), own) for n, own in enumerate(lengths)]


def fifty_sources(paths):
    groups = ["web"] * 25 + ["code"] * 16 + ["maths"] * 8 + [None]
    sources = [
        {"name": f"s{n}", "path": paths[n % len(paths)], "group": group} for n, group in enumerate(groups)
    ]
    for n in range(25, 41):
        sources[n]["weight"] = 2 + n % 3
    for n, cap in ((3, 1), (41, 1), (42, 1.25), (49, 3)):
        sources[n]["max_epochs"] = cap
    return sources


def counts_by_phase(recipe, ends):
    """Each source's counts at these rows of the run itself."""
    counts, row = [], 0
    with tl.Loader.from_recipe(recipe, batch_size=250) as loader:
        batches = iter(loader)
        for end in ends:
            while row < end and next(batches, None) is not None:
                row += 250
            counts.append(loader.stats())
    return counts


@pytest.mark.parametrize("order", ["indexed", "streaming"])
def test_three_phases_of_fifty_stores_agree_with_the_run(tmp_path, stores, order):
    phases = [{"until": until, "mix": mix} for until, mix in zip(("2M", "3.2M", "4M"), MIXES, strict=True)]
    keys = {"sources": fifty_sources(stores), "phases": phases, "order": order, "seq_len": 100}
    recipe = write_recipe(tmp_path, **keys)
    plan = found("plan", recipe)
    assert [(phase["first_row"], phase["rows"]) for phase in plan["phases"]] == [
        (0, 20_000),
        (20_000, 12_000),
        (32_000, 8000),
    ]
    drawn = dict.fromkeys(plan["sources"], 0)
    for phase, counts in zip(plan["phases"], counts_by_phase(recipe, [20_000, 32_000, 40_000]), strict=True):
        for name, own in phase["sources"].items():
            drawn[name] += own["drawn"]
            assert drawn[name] == pytest.approx(counts["sources"][name]["tokens"], rel=0.01), name
    for n, (name, own) in enumerate(plan["sources"].items()):
        store = tl.Store(stores[n % len(stores)])
        assert (own["tokens"], own["tokens_error"]) == (store.num_tokens + len(store), 0)
        assert own["drawn"] == pytest.approx(counts["sources"][name]["tokens"], rel=0.01)
        assert own["epochs"] == pytest.approx(counts["sources"][name]["tokens"] / own["tokens"], rel=0.01)
    capped = {name: own["epochs"] for name, own in plan["sources"].items() if own["capped_at"]}
    assert capped == pytest.approx({"s3": 1, "s41": 1, "s42": 1.25, "s49": 3}, rel=0.002)


@pytest.mark.parametrize("order", ["indexed", "streaming"])
@pytest.mark.parametrize(
    "keys",
    [
        {"stop": "each_once", "epochs": 2},
        {"stop": "first_exhausted", "layout": "best_fit"},
        {"stop": "all_exhausted", "layout": {"kind": "concat", "stride": 11}},
        {"stop": "each_once", "layout": "crop", "mix_by": "documents"},
        {"epochs": None, "max_rows": 9000, "layout": {"kind": "best_fit", "overflow": "drop"}},
        {"epochs": None, "max_tokens": "200K", "layout": {"kind": "best_fit", "overflow": "truncate"}},
    ],
    ids=str,
)
def test_weights_epochs_and_layouts_agree_with_the_run(tmp_path, stores, order, keys):
    sources = [{"name": f"s{n}", "path": stores[n], "weight": n + 2} for n in range(3)]
    recipe = write_recipe(tmp_path, sources=sources, order=order, **keys)
    plan, [run] = found("plan", recipe), counts_by_phase(recipe, [2**62])
    assert plan["rows"] == pytest.approx(run["rows"], rel=0 if order == "indexed" else 0.01)
    for name, own in plan["sources"].items():
        # Rows that hold one document each vary in length, so a part of a pass is a sample.
        assert own["drawn"] == pytest.approx(run["sources"][name]["tokens"], rel=0.015), name


def test_ten_trillion_tokens_need_no_replay(tmp_path):
    store = write_sparse_store(tmp_path / "store", 1, 1000, 999_999, links=100)
    phases = [{"until": until, "mix": mix} for until, mix in zip(("8T", "9T", "10T"), MIXES, strict=True)]
    for order in ("indexed", "streaming"):
        plan = found(
            "plan", write_recipe(tmp_path, sources=fifty_sources([store]), phases=phases, order=order)
        )
        assert plan["drawn"] == pytest.approx(10**13, rel=1e-4)
        assert (plan["sources"]["s0"]["tokens"], plan["sources"]["s0"]["tokens_error"]) == (10**11, 0)
        assert plan["sources"]["s3"]["drawn"] == pytest.approx(10**11)
        assert plan["sources"]["s3"]["capped_at"] == pytest.approx(10**11 * 25 / 0.85, rel=1e-4)


def tokens_of_a_pass(folder, source, **keys):
    with tl.Loader.from_recipe(write_recipe(folder, sources=[source], **keys), batch_size=512) as loader:
        list(loader)
        return loader.stats()["tokens"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.jsonl.gz", "a.parquet", "many"])
def test_a_sample_of_text_is_within_its_error(tmp_path, monkeypatch, name):
    monkeypatch.setattr(sizes, "_TEXT_BYTES", 300_000)
    monkeypatch.setattr(sizes, "_LEAST_TEXT_BYTES", 1)
    monkeypatch.setattr(sizes, "_LEAST_HEAD_BYTES", 200_000)
    rng = random.Random(name)
    records = [{"text": text, "score": rng.randrange(5)} for text in make_texts(16_000, words=50)]
    if name in ("a.jsonl", "many"):  # The head is not like the rest.
        records.sort(key=lambda record: record["score"])
    path = tmp_path / name
    if name == "a.json":
        path.write_text(json.dumps(records))
    elif name == "a.jsonl.gz":
        path.write_bytes(gzip.compress("\n".join(map(json.dumps, records)).encode(), 1))
    elif name == "a.parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    elif name == "many":
        for at in range(0, len(records), 40):
            write_jsonl(path / f"{at:05}.jsonl.zst", records[at : at + 40])
    else:
        write_jsonl(path, records)
    source = {"name": "a", "path": path, "where": "score >= 1", "holdout": {"fraction": 0.2, "part": "train"}}
    tokens = tokens_of_a_pass(tmp_path, source, seq_len=512)
    own = found("plan", tmp_path / "recipe.json")["sources"]["a"]
    assert abs(own["tokens"] - tokens) <= own["tokens_error"] < 0.3 * tokens
    assert own["tokens_error"] > 0 or name == "a.parquet"
    exact = found("plan", tmp_path / "recipe.json", "--exact")["sources"]["a"]
    assert (exact["tokens"], exact["tokens_error"]) == (tokens, 0)


def test_three_phases_of_fifty_sampled_texts_are_within_their_errors(tmp_path, monkeypatch):
    monkeypatch.setattr(sizes, "_TEXT_BYTES", 1)
    monkeypatch.setattr(sizes, "_LEAST_TEXT_BYTES", 20_000)
    monkeypatch.setattr(sizes, "_LINE_PARTS", 32)
    files = [write_jsonl(tmp_path / f"{n}.jsonl", make_texts(1500, n, words=6 + n)) for n in range(4)]
    phases = [{"until": until, "mix": mix} for until, mix in zip(("1M", "1.6M", "2M"), MIXES, strict=True)]
    recipe = write_recipe(tmp_path, sources=fifty_sources(files), phases=phases, seq_len=100)
    plan, [run] = found("plan", recipe), counts_by_phase(recipe, [2**62])
    tokens = [tokens_of_a_pass(tmp_path, file, seq_len=512) for file in files]
    for n, (name, own) in enumerate(plan["sources"].items()):
        error, drawn = own["tokens_error"] / own["tokens"], run["sources"][name]["tokens"]
        assert 0 < error < 0.1 and own["tokens"] == pytest.approx(tokens[n % 4], rel=error)
        assert own["drawn"] == pytest.approx(drawn, rel=error)
        assert own["epochs"] == pytest.approx(drawn / tokens[n % 4], rel=error)


def test_what_a_store_leaves_out_is_counted_or_sampled(tmp_path, monkeypatch):
    tokenize(write_jsonl(tmp_path / "a.jsonl", ["", *make_texts(3000)]), out=tmp_path / "store")
    source = {"name": "a", "path": tmp_path / "store", "holdout": {"fraction": 0.3, "part": "train"}}
    listed = found("find", write_recipe(tmp_path, sources=[source]), "--text", "0-1")["matches"]
    (tmp_path / "ids.txt").write_text("".join(f"{match['id']}\n" for match in listed))
    tokens = tokens_of_a_pass(tmp_path, source, exclude="ids.txt")
    own = found("plan", tmp_path / "recipe.json")["sources"]["a"]
    assert (own["tokens"], own["tokens_error"]) == (tokens, 0)
    monkeypatch.setattr(sizes, "_INDEX_ENTRIES", 1)
    monkeypatch.setattr(sizes, "_LEAST_INDEX_ENTRIES", 1024)
    own = found("plan", tmp_path / "recipe.json")["sources"]["a"]
    assert 0 < abs(own["tokens"] - tokens) <= own["tokens_error"]


@pytest.mark.parametrize(
    "keys",
    [
        {"sources": [{"path": ROOT / "examples/sample/chat.jsonl", "template": "chat"}], "seq_len": 100},
        {
            "sources": [{"path": ROOT / "examples/sample/instruct.jsonl", "template": "instruction"}],
            "seq_len": 256,
        },
        {"sources": [ROOT / "examples/sample/en"], "objective": "span_corruption", "seq_len": 128},
        {"sources": [ROOT / "examples/sample/en"], "objective": {"kind": "fim", "unit": "tokens"}},
        {
            "sources": [{"path": ROOT / "examples/sample/preference.jsonl", "template": "preference"}],
            "seq_len": 256,
        },
    ],
    ids=["chat", "instruction", "span_corruption", "fim", "preference"],
)
def test_templates_and_objectives_are_honoured(tmp_path, keys):
    added = ["<fim_prefix>", "<fim_middle>", "<fim_suffix>", "<user>", "<ai>"]
    tokenizer = {"path": SMALL_TOKENIZER, "extra_ids": 100, "add_tokens": added}
    recipe = write_recipe(tmp_path, tokenizer=tokenizer, epochs=300, **keys)
    plan, [run] = found("plan", recipe), counts_by_phase(recipe, [2**62])
    assert plan["drawn"] == pytest.approx(run["tokens"], rel=0.01)
    assert plan["rows"] == pytest.approx(run["rows"], rel=0.02)


def flags(folder, **keys):
    return [(flag["source"], flag["kind"]) for flag in found("plan", write_recipe(folder, **keys))["flags"]]


@pytest.mark.parametrize("order", ["indexed", "streaming"])
def test_flags(tmp_path, stores, order):
    sources = [
        {"name": name, "path": stores[0]} for name in ("fine", "many", "capped", "forgotten", "faint", "late")
    ]
    sources[2]["max_epochs"] = 1
    sources.append({"name": "off", "path": "absent", "group": "g", "weight": 0})
    mix = {"fine": 1, "many": 20, "capped": 5, "faint": 1e-12}
    phases = [{"until": "1M", "mix": mix}, {"until": None, "mix": {"late": 1}}]
    assert flags(tmp_path, sources=sources, phases=phases, max_tokens="1M", order=order) == [
        *((name, "never_drawn") for name in ("forgotten", "faint", "late", "off")),
        ("capped", "runs_out"),
        ("many", "many_epochs"),
    ]
    shown = output("plan", tmp_path / "recipe.json")
    assert shown.startswith("Flags\n  forgotten is never drawn: no mix gives it a share\n")
    assert "Phase 1: 0 to 1M tokens" in shown and "Phase 2: not reached" in shown

    pair = [{"name": "a", "path": stores[0], "weight": 3}, {"name": "b", "path": stores[0], "weight": 1}]
    for stop, expected in (
        ("each_once", [("a", "runs_out")]),
        ("first_exhausted", [("a", "runs_out")]),
        ("all_exhausted", []),
    ):
        assert flags(tmp_path, sources=pair, stop=stop, order=order) == expected
    assert (
        flags(tmp_path, sources=[{"path": store, "max_epochs": 1} for store in stores[:3]], order=order) == []
    )
    assert flags(tmp_path, sources=stores[:3], epochs=4, order=order) == []


def test_a_run_that_ends_early_is_flagged(tmp_path, stores):
    source = {"name": "a", "path": stores[0], "max_epochs": 2}
    plan = found("plan", write_recipe(tmp_path, sources=[source], phases=[{"until": "1B", "mix": {"a": 1}}]))
    assert plan["drawn"] == 2 * plan["sources"]["a"]["tokens"]
    assert "ends the run before 1B" in plan["flags"][0]["message"]


@pytest.mark.parametrize("order", ["indexed", "streaming"])
def test_every_way_of_ending_early_is_flagged_and_told(tmp_path, stores, order, caplog):
    def check(source, words, told, **keys):
        recipe = write_recipe(tmp_path, order=order, **keys)
        [flag] = [flag for flag in found("plan", recipe)["flags"] if "ends the run" in flag["message"]]
        assert (flag["source"], flag["kind"]) == (source, "runs_out") and words in flag["message"]
        caplog.clear()
        counts_by_phase(recipe, [2**62])
        assert told in caplog.text

    a, b = ({"name": name, "path": stores[0]} for name in "ab")
    check("a", "since `epochs` is 1", "before max_tokens", sources=[a], max_tokens="1B")
    for stop, source in (("each_once", "b"), ("first_exhausted", "a"), ("all_exhausted", "b")):
        weighted = [a | {"weight": 3}, b | {"weight": 1}]
        check(source, "before 1B", "epochs (2)", sources=weighted, stop=stop, epochs=2, max_tokens="1B")
    for last, words in (("3M", "before 3M: it stops at 500K"), (None, "before its last phase")):
        mixes = {"500K": {"a": 1, "b": 1}, "2M": {"a": 1}, last: {"b": 1}}
        phases = [{"until": until, "mix": mix} for until, mix in mixes.items()]
        check("a", words, "every source of phase 2", sources=[a | {"max_epochs": 1}, b], phases=phases)
    assert flags(tmp_path, sources=[a], max_tokens=1000, order=order) == []


@pytest.mark.parametrize(
    "keys", [{}, {"epochs": None, "max_rows": 50}, {"mix": {"none": 1, "a": 1}, "max_rows": 50}]
)
def test_a_source_with_nothing_in_it_is_called_an_error_where_it_is_one(tmp_path, keys):
    file = write_jsonl(tmp_path / "a.jsonl", [{"text": "a", "n": 1}])
    sources = [{"name": "none", "path": file, "where": "n > 1"}, {"name": "a", "path": file}]
    recipe = write_recipe(tmp_path, sources=sources, **keys)
    is_foretold = "error" in found("plan", recipe)["flags"][0]["message"]
    assert is_foretold == bool(command("stats", recipe).status) == bool(keys)


def test_an_endless_run_is_shown_until_every_source_has_been_read(tmp_path, stores):
    sources = [{"name": "a", "path": stores[0], "weight": 9}, {"name": "b", "path": stores[0], "weight": 1}]
    plan = found("plan", write_recipe(tmp_path, sources=sources, epochs=None))
    assert plan["endless"]
    assert [own["epochs"] for own in plan["sources"].values()] == pytest.approx([9, 1], rel=0.001)


def test_sources_with_nothing_in_them(tmp_path, stores):
    file = write_jsonl(tmp_path / "a.jsonl", [{"text": "a", "n": 1}])
    nothing = {"name": "none", "path": file, "where": "n > 1"}
    assert flags(tmp_path, sources=[nothing, stores[0]]) == [("none", "never_drawn")]
    result = command("plan", write_recipe(tmp_path, sources=[nothing]))
    assert result.status == 1 and "no source has a document" in result.err


def test_the_pretraining_recipe_runs_as_planned():
    recipe = ROOT / "recipes" / "pretraining.yaml"
    plan, [run] = found("plan", recipe), counts_by_phase(recipe, [2**62])
    assert plan["rows"] == run["rows"] and len(plan["phases"]) == 3
    for name, own in plan["sources"].items():
        assert own["drawn"] == pytest.approx(run["sources"][name]["tokens"], abs=2 * plan["seq_len"] + 200)
