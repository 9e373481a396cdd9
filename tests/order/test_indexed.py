"""The contract of the indexed order."""

import collections
import itertools
import json
import pickle
import random

import numpy as np
import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.inspection import found, write_recipe
from support.loaders import EOS, Job, all_rows, make_loader, make_texts, names_of, split_rows, tokens_of
from support.stores import tokenize, write_sparse_store

import tokenloom as tl

SENTINELS = ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"]
LAYOUTS = [
    "concat",
    {"kind": "concat", "stride": 11},
    "pad",
    "crop",
    "best_fit",
    {"kind": "best_fit", "overflow": "drop"},
    {"kind": "best_fit", "overflow": "truncate"},
]


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """Each document starts with its name. `gaps` has empty ones too."""
    folder = tmp_path_factory.mktemp("stores")
    texts = {"a": make_texts("a", 300), "b": make_texts("b", 90, (0, 40)), "c": make_texts("c", 7)}
    texts["gaps"] = [text * (i % 3 > 0) for i, text in enumerate(make_texts("g", 100))]
    for name, own in texts.items():
        tokenize(write_jsonl(folder / f"{name}.jsonl", own), out=folder / name)
    return {name: folder / name for name in texts}


def indexed(*sources, **keys):
    return {"sources": list(sources), "order": "indexed", "tokenizer": None, "seq_len": 24, **keys}


def weighted(stores, **weights):
    return [{"path": stores[name], "weight": weight} for name, weight in weights.items()]


def sources_of(rows):
    return [max(dict(row)["source_ids"]) for row in rows]


def random_recipe(rng, stores):
    names = rng.sample(sorted(stores), rng.randint(1, 4))
    recipe = indexed(*[{"path": stores[name]} for name in names], seed=rng.getrandbits(64))
    recipe |= {"shuffle": rng.random() < 0.8, "epochs": rng.choice([1, 2, None]), "max_rows": 400}
    if rng.random() < 0.6:
        recipe["stop"] = rng.choice(["each_once", "first_exhausted", "all_exhausted"])
        for source in recipe["sources"]:
            source["weight"] = rng.choice([1, 2, 0.3])
    for source in recipe["sources"]:
        if source["path"] != stores["c"] and rng.random() < 0.3:
            source["holdout"] = {"fraction": 0.4, "part": rng.choice(["train", "validation"])}
    objective = rng.choice(["causal"] * 3 + ["fim", "ul2", "span_corruption", "prefix_lm"])
    if objective == "causal":
        flags = {key: rng.random() < 0.3 for key in ("boundaries", "next_token_targets", "source_ids")}
        return recipe | flags | {"layout": rng.choice(LAYOUTS), "seq_len": 32}
    recipe["tokenizer"] = {"extra_ids": 60, "add_tokens": SENTINELS}
    if objective == "fim":
        return recipe | {"objective": "fim", "layout": rng.choice(["concat", "pad", "best_fit"])}
    objective = {
        "kind": objective,
        "features": "seqio",
        "decoder_only": rng.random() < 0.5,
        "targets_len": 48,
    }
    return recipe | {"objective": objective, "layout": rng.choice(["pad", "best_fit"])}


@pytest.mark.parametrize("seed", range(40))
def test_one_sequence_on_any_ranks_from_any_point(stores, seed):
    rng = random.Random(seed)
    recipe = random_recipe(rng, stores)
    whole = all_rows(recipe, batch_size=64)
    rows, state = [], None
    while len(rows) < len(whole):
        job = Job(recipe, rng.randint(1, 4), state, batch_size=rng.randint(1, 9), threads=rng.randint(1, 3))
        rows += job.take(rng.randint(1, 12))
        states = job.state()
        assert all(one == states[0] for one in states)
        state = states[0]
    assert rows == whole

    loader, steps = make_loader(recipe, batch_size=3), rng.randrange(len(whole) // 3)
    assert loader.count_steps() == -(-len(whole) // 3)
    loader.skip(steps)
    assert split_rows(next(iter(loader))) == whole[3 * steps : 3 * steps + 3]
    data = pickle.loads(pickle.dumps(tl.Dataset(**recipe)))
    assert len(data) == len(whole)
    for number in rng.sample(range(len(whole)), min(10, len(whole))):
        assert tuple((name, tuple(value.tolist())) for name, value in data[number].items()) == whole[number]


@pytest.mark.parametrize("name", ["a", "b", "c", "gaps"])
@pytest.mark.parametrize(
    "layout", ["concat", "pad", "best_fit", {"kind": "best_fit", "overflow": "drop"}], ids=str
)
@pytest.mark.parametrize("holdout", [None, {"fraction": 0.5, "part": "train"}], ids=["all", "half"])
def test_a_pass_holds_the_streaming_orders_tokens_and_counts(stores, name, layout, holdout):
    recipe = indexed({"path": stores[name], "holdout": holdout}, layout=layout, seq_len=32, batch_size=50)
    ours, streaming = Job(recipe), Job(recipe, order="streaming")
    assert sorted(tokens_of(ours.take())) == sorted(tokens_of(streaming.take()))
    counts, expected = ours.loaders[0].stats(), streaming.loaders[0].stats()
    same = expected.keys() - {"sources", "rows", "rows_filled", "padding"}
    assert {key: counts[key] for key in same} == {key: expected[key] for key in same}


@pytest.mark.parametrize(
    "keys",
    [{}, {"next_token_targets": True}, {"layout": {"kind": "concat", "stride": 7}}, {"layout": "pad"}],
    ids=str,
)
def test_without_a_shuffle_one_source_gives_the_streaming_orders_rows(stores, keys):
    recipe = indexed(stores["gaps"], shuffle=False, boundaries=True, **keys)
    assert all_rows(recipe) == all_rows(recipe, order="streaming")


def test_rows_are_unbroken_stretches_from_all_over_and_new_in_each_pass(stores):
    line = tokens_of(all_rows(indexed(stores["a"], shuffle=False)))
    ring = np.array(line * 2, np.uint16).tobytes()
    rows = all_rows(indexed(stores["a"], epochs=2, seed=1))
    starts = [ring.index(np.array(tokens_of([row]), np.uint16).tobytes()) // 2 for row in rows]
    first, second = starts[: len(rows) // 2], starts[len(rows) // 2 :]
    assert abs(np.corrcoef(first, range(len(first)))[0, 1]) < 0.25
    assert len(set(first) & set(second)) < 5


@pytest.mark.parametrize("seed", range(6))
def test_any_thousand_rows_and_every_rank_hold_the_shares(stores, seed):
    rng = random.Random(seed)
    weights = [[1, 1], [3, 2], [15, 1], [1] * 8, [500] + [1] * 60, [rng.random() ** 4 for _ in range(40)]][
        seed
    ]
    sources = [{"path": stores["c"], "name": str(i), "weight": w} for i, w in enumerate(weights)]
    recipe = indexed(*sources, seq_len=1, epochs=None, source_ids=True, batch_size=60_000, seed=seed)
    drawn = next(iter(make_loader(recipe)))["source_ids"][:, 0]
    for source, weight in enumerate(weights):
        share, own = weight / sum(weights), drawn == source
        totals = np.cumsum(own)
        assert np.abs(totals[1000:] - totals[:-1000] - 1000 * share).max() < 7
        for ranks in (2, 5, 16):
            spread = 5 * np.sqrt(share * ranks / len(drawn)) + 1e-3
            assert all(abs(own[rank::ranks].mean() - share) < spread for rank in range(ranks))


def test_epochs_end_as_stop_says(stores):
    def drawn(sources, **keys):
        rows = sources_of(all_rows(indexed(*sources, layout="pad", source_ids=True, batch_size=99, **keys)))
        return rows, [rows.count(source) for source in range(3)]

    sources = weighted(stores, a=2, b=1, c=1)
    assert drawn(sources, stop="first_exhausted", epochs=2)[1] == [28, 14, 14]
    assert drawn(sources, stop="all_exhausted")[1] == [300, 150, 150]
    for each_once in (
        drawn(sources, stop="each_once", epochs=3),
        drawn([stores[n] for n in "abc"], epochs=3),
    ):
        epochs = [collections.Counter(each_once[0][at : at + 397]) for at in (0, 397, 794)]
        assert epochs == [{0: 300, 1: 90, 2: 7}] * 3
    assert (
        drawn([stores[n] for n in "abc"], shuffle=False, epochs=2)[0] == ([0] * 300 + [1] * 90 + [2] * 7) * 2
    )


@pytest.mark.parametrize("keys", [{}, {"stop": "each_once"}], ids=str)
def test_a_far_row_takes_no_walk(stores, keys):
    recipe = indexed(*weighted(stores, a=2, b=1, c=1), epochs=None, **keys)
    loader = make_loader(recipe)
    loader.skip(10**15)
    stats = loader.stats()
    assert stats["rows"] == sum(source["rows"] for source in stats["sources"].values()) == 10**15
    assert stats["sources"]["a"]["passes"] > 10**11
    assert stats["tokens"] == 0  # That one is this rank's own.
    assert Job(recipe, 2, loader.state_dict()).take(2) == [
        split_rows(batch)[0] for batch in itertools.islice(loader, 4)
    ]


def test_new_weights_and_sources_repeat_nothing_and_skip_nothing(stores):
    mixes = [{"a": 1, "b": 5}, {"a": 3, "c": 1}, {"b": 1, "a": 1, "c": 0.01}, {"a": 9, "b": 1}]
    names, state = [], None
    for mix, steps in zip(mixes, [40, 12, 30, 300], strict=True):
        loader = make_loader(indexed(*weighted(stores, **mix), layout="pad", epochs=None))
        if state:
            loader.load_state_dict(state, allow_changes=True)
        rows = [split_rows(batch)[0] for batch in itertools.islice(loader, steps)]
        names += [names_of([row])[0] for row in rows]
        state = loader.state_dict()
    own = [name for name in names if name[0] == "a"]
    assert sorted(own[:300]) == sorted(f"a{i}" for i in range(300))
    assert max(collections.Counter(name for name in names if name[0] != "a").values()) == 1
    assert loader.stats()["sources"]["a"]["share"] == pytest.approx(0.9, abs=0.01)
    assert loader.stats()["sources"]["a"]["rows"] == len(own)


@pytest.mark.parametrize("layout", ["concat", "best_fit"])
def test_a_new_seq_len_skips_nothing_and_counts_what_comes_again(stores, layout):
    recipe = indexed(stores["b"], layout=layout)
    job = Job(recipe)
    job.take(30)
    loader = make_loader(recipe, seq_len=40, batch_size=500)
    with pytest.warns(UserWarning, match="720 tokens of source 'b' come again"):
        loader.load_state_dict(job.state(), allow_changes=True)
    assert loader.stats()["tokens_repeated"] == 720
    assert sorted(tokens_of(split_rows(next(iter(loader))))) == sorted(tokens_of(all_rows(recipe)))


def test_fim_stays_within_its_rows_and_keeps_every_token(stores):
    recipe = indexed(stores["b"], seq_len=96, tokenizer={"add_tokens": SENTINELS}, boundaries=True)
    loader = make_loader(recipe, objective={"kind": "fim", "rate": 0.5}, batch_size=200)
    markers = [loader.tokenizer.token_to_id(token) for token in SENTINELS]
    rows = [dict(row) for row in split_rows(next(iter(loader)))]
    pieces = [
        [id for id, own in zip(row["input_ids"], row["segment_ids"], strict=True) if own == segment]
        for row in rows
        for segment in range(1, max(row["segment_ids"]) + 1)
    ]
    found_markers = [[id for id in piece if id in markers] for piece in pieces]
    assert all(own in ([], markers) for own in found_markers)
    assert 0.35 < sum(map(bool, found_markers)) / len(pieces) < 0.65
    assert all(EOS not in piece[:-1] for piece in pieces)
    assert sorted(id for piece in pieces for id in piece if id not in markers) == sorted(
        tokens_of(all_rows(recipe))
    )


@pytest.mark.parametrize("layout", ["pad", "best_fit"])
def test_denoising_holds_every_token_once(stores, layout):
    objective = {"kind": "ul2", "features": "seqio", "targets_len": 64, "example_len": 20}
    objective["denoisers"] = [{"mean_span": 3, "noise_density": 0.15}, {"mean_span": None}]
    recipe = indexed(stores["a"], seq_len=48, tokenizer={"extra_ids": 20}, objective=objective, layout=layout)
    loader = make_loader(recipe, batch_size=2000)
    batch = next(iter(loader))
    ids = np.concatenate([batch["encoder_input_tokens"].ravel(), batch["decoder_target_tokens"].ravel()])
    text = ids[(ids != EOS) & (ids < loader.tokenizer.vocab_size - 20)]
    assert sorted(text) == sorted(np.concatenate(list(tl.Store(stores["a"]))))


def test_a_state_is_small_with_many_sources(stores):
    sources = [
        {"path": stores["a"], "name": f"a-rather-long-name-{i}" * 3, "weight": i + 0.7} for i in range(200)
    ]
    for count in (1, 200):
        loader = make_loader(
            indexed(*sources[:count], epochs=None, objective="ul2", tokenizer={"extra_ids": 50})
        )
        loader.skip(10**9)
        assert len(json.dumps(loader.state_dict())) < 2000 + 100 * count


def test_a_source_takes_under_100_bytes_of_a_state_late_in_a_large_run(tmp_path):
    write_sparse_store(tmp_path / "big", shards=1, documents=2000, length=700_000, links=5)

    def state_size(count):
        sources = [
            {"path": tmp_path / "big", "name": f"a-rather-long-name-{i}", "weight": 0.9 + 1 / (i + 7)}
            for i in range(count)
        ]
        state = None
        for seq_len in (4096, 8192):
            loader = make_loader(indexed(*sources, epochs=None, seq_len=seq_len))
            if state:
                with pytest.warns(UserWarning, match=f"tokens of {count} sources come again") as told:
                    loader.load_state_dict(state, allow_changes=True)
                assert len(told) == 1
            loader.skip(count * 10**6)
            state = loader.state_dict()
        return len(json.dumps(state))

    assert state_size(140) - state_size(100) < 100 * 40


def test_a_pass_over_the_index_is_cached_and_a_damaged_cache_is_made_again(stores, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENLOOM_CACHE", str(tmp_path))
    recipe = indexed(stores["a"], layout="best_fit")
    rows = all_rows(recipe)
    [table] = (tmp_path / "tables").iterdir()
    written = table.stat().st_ino, table.read_bytes()
    assert all_rows(recipe) == rows
    assert table.stat().st_ino == written[0]
    table.write_bytes(written[1][:8] + b"\7" + written[1][9:])
    assert all_rows(recipe) == rows
    assert table.read_bytes() == written[1]


@pytest.mark.parametrize(
    "keys, fix",
    [
        ({"run_length": 2}, "remove run_length"),
        ({"lanes": 2, "epochs": None}, "remove lanes"),
        ({"mix_by": "documents"}, "layout pad or crop"),
        ({"layout": {"kind": "crop", "unit": "chars"}}, "unit: tokens"),
        ({"objective": {"kind": "fim", "unit": "chars"}}, "unit: tokens"),
        ({"sources": ["examples/sample/en"], "tokenizer": "examples/sample/tokenizer"}, "tokenloom tokenize"),
    ],
    ids=str,
)
def test_what_it_cannot_do_is_refused_when_the_loader_is_built(stores, keys, fix):
    with pytest.raises(tl.RecipeError, match=fix):
        make_loader(indexed(stores["a"]) | keys)


@pytest.mark.parametrize("form", ["store", "megatron"])
@pytest.mark.parametrize("holdout", [None, {"fraction": 0.5, "part": "train"}], ids=["all", "half"])
@pytest.mark.parametrize(
    "keys",
    [{"layout": {"kind": "concat", "stride": 7}}, {"next_token_targets": True}, {"layout": "pad"}],
    ids=str,
)
def test_what_is_left_out_takes_no_room_and_counts_once(stores, tmp_path, form, holdout, keys):
    tokenize(stores["gaps"], "--format", form, out=tmp_path / "out")
    recipe = indexed({"path": tmp_path / "out", "holdout": holdout}, tokenizer=SMALL_TOKENIZER, **keys)
    counts = []
    for order in ("indexed", "streaming"):
        loader = make_loader(recipe, order=order, batch_size=64)
        list(loader)
        counts.append({key: count for key, count in loader.stats().items() if key != "sources"})
    assert counts[0] == counts[1] | {"tokens_repeated": 0}
    assert counts[0]["empty"] + counts[0]["held_out"] >= 34


@pytest.mark.parametrize("number", [0, 1, 6, 7, 9])
def test_a_state_whose_places_disagree_is_refused(stores, number):
    recipe = indexed(*weighted(stores, a=1, b=2), epochs=None)
    loader = make_loader(recipe)
    loader.skip(30)
    state = loader.state_dict()
    lane = json.loads(state["lanes"]["0"])
    numbers = lane["sources"][0]
    numbers += [0] * (10 - len(numbers))
    numbers[number] += 1
    with pytest.raises(tl.StateError, match="other data"):
        make_loader(recipe).load_state_dict(state | {"lanes": {"0": json.dumps(lane)}})


def test_a_source_of_almost_no_weight_keeps_its_share_when_all_must_end(stores):
    recipe = indexed(*weighted(stores, a=1, c=1e-30), stop="all_exhausted", source_ids=True, max_rows=2000)
    assert sources_of(all_rows(recipe, batch_size=100)) == [0] * 2000


def test_a_dropped_document_that_leaves_a_row_of_padding_says_so(tmp_path, caplog):
    records = [{"prompt": prompt, "completion": "a"} for prompt in ("q", "long " * 50)]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    tokenize(tmp_path / "in.jsonl", "--template", "completion", out=tmp_path / "out")
    assert len(all_rows(indexed(tmp_path / "out", layout="crop", seq_len=2))) == 2
    assert "leaves a row of padding" in caplog.text


def test_a_state_stays_in_its_order(stores):
    for saved, loaded in itertools.permutations(["indexed", "streaming"]):
        state = make_loader(indexed(stores["a"], order=saved)).state_dict()
        with pytest.raises(tl.StateError, match=f'order was "{saved}" and is "{loaded}"'):
            make_loader(indexed(stores["a"], order=loaded)).load_state_dict(state, allow_changes=True)


def test_the_streaming_order_suggests_it_for_stores_on_many_ranks(stores):
    with pytest.warns(UserWarning, match="order: indexed"):
        make_loader(sources=[stores["a"]], dp_rank=3, dp_size=64)


def test_peek_and_stats_show_it(stores, tmp_path):
    keys = indexed(*weighted(stores, a=3, b=1), epochs=None)
    recipe, loader = write_recipe(tmp_path, **keys), make_loader(keys)
    loader.skip(10**12)
    [row] = found("peek", recipe, "--row", 10**12, "--rows", 1)["rows"]
    assert row["arrays"]["input_ids"] == next(iter(loader))["input_ids"][0].tolist()
    assert ".jsonl:" in row["pieces"][0]["origin"]
    measured = found("stats", recipe, "--rows", 2000, "--html", tmp_path / "report.html")
    assert measured["sources"]["a"]["share"] == pytest.approx(0.75, abs=0.002)
    assert measured["tokens"] + measured["padding"] == 2000 * 24


def test_pad_leaves_out_masked_documents_that_it_would_cut_to_no_loss(tmp_path):
    records = [{"prompt": prompt, "completion": " end"} for prompt in make_texts("p", 200, (0, 30))]
    tokenize(write_jsonl(tmp_path / "a.jsonl", records), "--template", "completion", out=tmp_path / "store")
    recipe = indexed(tmp_path / "store", layout="pad", batch_size=50)
    ours, streaming = Job(recipe), Job(recipe, order="streaming")
    assert sorted(ours.take()) == sorted(streaming.take())
    assert (
        ours.loaders[0].stats()["documents_dropped"] == streaming.loaders[0].stats()["documents_dropped"] > 20
    )


def test_room_for_sentinels_leaves_a_small_stride_as_it_is(stores):
    recipe = indexed(
        stores["a"], seq_len=64, layout={"kind": "concat", "stride": 20}, tokenizer={"add_tokens": SENTINELS}
    )
    assert make_loader(recipe, objective="fim").count_steps() - make_loader(recipe).count_steps() in range(3)
