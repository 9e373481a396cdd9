"""No pair is parted by a holdout, a drop, a rank or a resume, whether it comes from records or a store."""

import json
import random
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.loaders import make_loader
from support.preference import KTO, as_messages, make_pairs, run_ranks, texts_of, unpaired
from support.stores import tokenize

import tokenloom as tl

pytestmark = pytest.mark.filterwarnings("ignore:.*dropped as too long")

PAIRS = [as_messages(pair) if i % 4 == 0 else pair for i, pair in enumerate(make_pairs(90))]
KINDS = {"pairs": (PAIRS, "preference"), "labelled": (unpaired(PAIRS), KTO)}
ROUTES = ["records", "streaming", "indexed"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("preference")
    for kind, (records, template) in KINDS.items():
        for part in range(3):
            write_jsonl(folder / kind / f"{part}.jsonl", records[30 * part : 30 * part + 30])
        tokenize(
            folder / kind,
            "--template",
            json.dumps(template),
            out=folder / f"{kind}-store",
            tokenizer=SMALL_TOKENIZER,
        )
    return folder


def recipe_of(folder, kind, route, holdout=None, **keys):
    if route == "records":
        source = tl.Source(folder / kind, template=KINDS[kind][1], holdout=holdout)
        return {"sources": [source], "seq_len": 128, **keys}
    source = tl.Source(folder / f"{kind}-store", holdout=holdout)
    return {"sources": [source], "seq_len": 128, "order": route, **keys}


def number_of(pair):
    """Checks that all of a row is from one record."""
    (prompt, chosen), (same_prompt, rejected) = map(texts_of, pair[:2])
    number = int(pair[2])
    assert prompt == same_prompt
    assert re.search(r"ask(\d+)", prompt)[1] == str(number // 3)
    assert re.search(r"yes(\d+)", chosen)[1] == re.search(r"no(\d+)", rejected)[1] == str(number)
    return number


def width_of(row):
    return max(len(line[0]) for line in row[:-1])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(9))
def test_any_run_holds_whole_records_and_resumes_on_other_ranks(folder, kind, seed):
    rng, route = random.Random(seed), ROUTES[seed % 3]
    everything, _ = run_ranks(recipe_of(folder, kind, "records", shuffle=False), batch_size=90)
    if kind == "pairs":
        assert [number_of(pair) for pair in everything] == list(range(90))
    by, seq_len = [None, "prompt"][seed % 2], rng.randint(24, 48)
    recipes = [
        recipe_of(folder, kind, route, tl.Holdout(0.3, part, by), seq_len=seq_len, seed=seed)
        for part in ("train", "validation")
    ]
    train, validation = (run_ranks(recipe, batch_size=16)[0] for recipe in recipes)
    fitting = [row for row in everything if width_of(row) <= seq_len]
    assert 0 < len(validation) < len(fitting) < 90
    assert sorted(train + validation) == sorted(fitting)
    if by:
        prompts = [
            {re.search(r"ask\d+", texts_of(row[0])[0])[0] for row in rows} for rows in (train, validation)
        ]
        assert not prompts[0] & prompts[1]

    rows, state = [], None
    for steps in (1, rng.randint(0, 2), None):
        more, state = run_ranks(recipes[0], rng.randint(1, 3), rng.randint(1, 3), state, steps)
        rows += more
    assert rows == train


@pytest.mark.parametrize("route", ROUTES[:2])
def test_lanes_resume_on_other_ranks(folder, route):
    recipe = recipe_of(folder, "pairs", route, lanes=4, epochs=None, max_rows=120, seq_len=40)
    whole, _ = run_ranks(recipe, batch_size=8)
    first, state = run_ranks(recipe, 4, 2, steps=5)
    assert first + run_ranks(recipe, 2, 4, state)[0] == whole
    assert len([number_of(pair) for pair in whole]) == 120


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("route", ROUTES)
def test_what_is_too_long_is_counted(folder, kind, route):
    everything, _ = run_ranks(recipe_of(folder, kind, route), batch_size=90)
    kept = [row for row in everything if width_of(row) <= 30]
    loader = make_loader(recipe_of(folder, kind, route, seq_len=30))
    real = [batch["attention_mask"] for batch in loader]
    stats = loader.stats()
    assert (stats["documents"], stats["documents_dropped"]) == (len(kept), 90 - len(kept))
    assert (stats["tokens"], stats["padding"]) == (
        np.count_nonzero(real),
        np.size(real) - np.count_nonzero(real),
    )
    assert stats["documents_cut"] == 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("side", ["right", "left"])
def test_a_data_set_collates_to_the_loaders_batches(folder, kind, route, side):
    recipe = recipe_of(folder, kind, route, tokenizer=SMALL_TOKENIZER, seq_len=40, layout=tl.Pad(side=side))
    dataset = tl.Dataset(**recipe)
    assert len(dataset) == len(run_ranks(recipe, batch_size=90)[0])
    for step, batch in enumerate(tl.Loader(**recipe, batch_size=7, drop_last=True)):
        collated = tl.Dataset.collate([dataset[row] for row in range(7 * step, 7 * step + 7)])
        assert collated.keys() == batch.keys()
        for name, array in batch.items():
            np.testing.assert_array_equal(collated[name], array, strict=True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("route", ROUTES)
def test_grouping_by_length_narrows_batches_and_parts_no_pair(folder, kind, route):
    layout = tl.Pad(width="longest", multiple_of=2, group_by_length=6)
    recipe = recipe_of(folder, kind, route, layout=layout, seq_len=128)
    whole, _ = run_ranks(recipe, batch_size=6)
    assert sorted(whole) == sorted(run_ranks(recipe_of(folder, kind, route), batch_size=90)[0])
    first, state = run_ranks(recipe, 2, 2, steps=4)
    assert first + run_ranks(recipe, 3, 2, state)[0] == whole

    loader = make_loader(recipe, batch_size=6)
    masks = [batch["attention_mask"] for batch in loader]
    assert all(0 <= mask.shape[1] - mask.sum(axis=1).max() < 2 for mask in masks)
    assert loader.stats()["padding"] == sum(int((mask == 0).sum()) for mask in masks)
    widths = np.array([width_of(row) for row in whole]).reshape(-1, 6)
    assert np.ptp(widths, axis=1).sum() <= np.ptp(widths)


@pytest.mark.parametrize("route", ROUTES)
def test_a_pair_has_one_id_by_which_it_is_excluded(folder, route, tmp_path):
    def ids_of(route, **keys):
        recipe = recipe_of(folder, "pairs", route, document_ids=True, shuffle=False, batch_size=90, **keys)
        [batch] = make_loader(recipe)
        ids = batch["document_ids"]
        assert (ids == batch["attention_mask"] * np.tile(ids[:90, :1], (2, 1))).all()
        return [id for id in ids[:90, 0].view(np.uint64).tolist() if id]

    ids = ids_of("records")
    assert len(set(ids)) == 90
    (tmp_path / "ids.txt").write_text("".join(f"{id:016x}\n" for id in ids[::3]))
    assert ids_of(route, exclude=tmp_path / "ids.txt") == [id for id in ids if id not in ids[::3]]


def test_tables_and_where_give_the_same_pairs(tmp_path):
    records = list(map(as_messages, make_pairs(12)))
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "pairs.parquet")
    chosen, listed = (
        run_ranks({"sources": [source], "seq_len": 64, "shuffle": False})[0]
        for source in (
            tl.Source(tmp_path / "pairs.parquet", template="preference", where="margin >= 5"),
            tl.Source(records[5:], template="preference"),
        )
    )
    assert chosen == listed
    assert [number_of(pair) for pair in chosen] == list(range(5, 12))


def test_a_store_of_pairs_can_be_shuffled_into_another(folder, tmp_path):
    tokenize(folder / "pairs-store", "--shuffle", out=tmp_path / "store", tokenizer=SMALL_TOKENIZER)
    rows, _ = run_ranks({"sources": tmp_path / "store", "seq_len": 128, "shuffle": False}, batch_size=90)
    numbers = [number_of(pair) for pair in rows]
    assert sorted(numbers) == list(range(90)) != numbers


def test_stores_of_pairs_and_of_labelled_answers_are_not_one_source(folder):
    with pytest.raises(tl.RecipeError, match="batches differ"):
        make_loader(sources=[tl.Source([folder / "pairs-store", folder / "labelled-store"])])
