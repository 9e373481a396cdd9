"""`pad_documents_to` and `max_segments` give their shapes, and lose and merge nothing."""

import collections
import itertools
import pickle
import random

import numpy as np
import pytest
from support.data import write_jsonl
from support.inspection import found, write_recipe
from support.loaders import (
    EOS,
    Job,
    all_rows,
    check_restores_at_every_step,
    make_loader,
    make_texts,
    reference_ids,
    small_tokenizer,
)
from support.stores import tokenize

import tokenloom as tl

TEXTS = [*make_texts("a", 70, (0, 3)), *make_texts("b", 30, (0, 40))]
DOCUMENTS = [[*reference_ids(text), EOS] for text in TEXTS]
RULE = {"boundaries": True, "pad_documents_to": 4, "max_segments": 3, "seq_len": 32}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("segments")
    tokenize(write_jsonl(folder / "texts.jsonl", TEXTS), out=folder / "store")
    return folder / "store"


def segments_of(batch):
    """Each segment that holds a document, as its real inputs and the labels that count."""
    flat = {name: value.ravel().tolist() for name, value in batch.items() if np.ndim(value) == 2}
    for begin, end in itertools.pairwise(batch["cu_seq_lens_q"].tolist()):
        assert flat["position_ids"][begin:end] == list(range(end - begin))
        numbers, labels = flat["segment_ids"][begin:end], flat.get("labels", flat.get("targets"))[begin:end]
        real = np.count_nonzero(numbers)
        assert numbers == numbers[:1] * real + [0] * (end - begin - real)
        assert set(labels[real:]) <= {-100}
        if real:
            yield flat["input_ids"][begin : begin + real], [label for label in labels if label != -100]


def steps_of(documents):
    return collections.Counter(pair for ids in documents for pair in itertools.pairwise(ids))


@pytest.mark.parametrize("seed", range(80))
def test_any_recipe_keeps_the_rule_and_its_counts(store, seed):
    rng = random.Random(seed)
    order = rng.choice(["streaming", "indexed"])
    layout = rng.choice(["best_fit", "best_fit", "pad", "crop", *["concat"] * 4 * (order == "streaming")])
    multiple, most = rng.choice([(None, 1), (None, 3), (2, None), (8, None), (4, 2), (8, 4), (32, 5)])
    shifted, rows, width = rng.random() < 0.5, rng.randint(1, 5), rng.choice([32, 64])
    keys = {"pad_documents_to": multiple, "max_segments": most, "next_token_targets": shifted}
    loader = make_loader(
        keys, sources=store, order=order, layout=layout, boundaries=True, seq_len=width, batch_size=rows
    )
    batches = list(loader)
    for batch in batches:
        edges = batch["cu_seq_lens_q"]
        assert edges.dtype == np.int32 and edges[-1] == rows * width
        assert np.array_equal(edges, batch["cu_seq_lens_k"]) and not (edges % (multiple or 1)).any()
        assert batch["max_length_q"] == batch["max_length_k"] == (width if most else np.diff(edges).max())
        assert not most or (len(edges) == rows * (most + 1) + 1 and batch["segment_ids"].max() <= most)

    segments = [segment for batch in batches for segment in segments_of(batch)]
    for inputs, labels in segments:
        assert EOS not in inputs[:-1] and labels[: len(inputs) - 1] == inputs[1:]
    stats = loader.stats()
    assert stats["documents"] == len(TEXTS)
    assert stats["tokens"] + stats["tokens_cut"] == sum(map(len, DOCUMENTS))
    assert stats["padding"] == stats["rows"] * width - sum(len(inputs) for inputs, _ in segments)
    if layout == "concat" and shifted:
        assert steps_of(inputs[:1] + labels for inputs, labels in segments) == steps_of(DOCUMENTS)
    elif layout in ("concat", "best_fit"):
        given = collections.Counter(token for inputs, labels in segments for token in inputs[:1] + labels)
        assert given == collections.Counter(itertools.chain(*DOCUMENTS))


@pytest.mark.parametrize("shifted", [False, True])
def test_a_batch_as_wide_as_its_longest_row_keeps_the_multiple(store, shifted):
    keys = {"layout": tl.Pad(width="longest", multiple_of=3), "next_token_targets": shifted, "batch_size": 2}
    batches = list(make_loader(RULE | keys, sources=store))
    assert {batch["input_ids"].shape[1] for batch in batches} == {12, 32}
    assert not any((batch["cu_seq_lens_q"] % 4).any() for batch in batches)
    assert len([segment for batch in batches for segment in segments_of(batch)]) == len(TEXTS)


def test_a_worked_example():
    records = [{"input_ids": ids} for ids in ([5, 6, EOS], [8, EOS], [9, EOS], [11, 12, 13, 14, 15, 16, EOS])]
    source = tl.Source(records, template="tokens")
    [batch] = make_loader(
        RULE, sources=[source], layout="concat", seq_len=12, max_segments=2, batch_size=2, shuffle=False
    )
    assert batch["segment_ids"].tolist() == [
        [1, 1, 1, 0, 2, 2, 0, 0, 0, 0, 0, 0],
        [1, 1, 0, 0, 2, 2, 2, 2, 2, 2, 2, 0],
    ]
    assert batch["position_ids"][0].tolist() == [0, 1, 2, 3] * 3
    assert batch["cu_seq_lens_q"].tolist() == [0, 4, 8, 12, 16, 24, 24]


@pytest.mark.parametrize("shifted", [False, True])
def test_the_rows_bos_is_part_of_the_first_segment(shifted):
    tokenizer = {"path": small_tokenizer(), "bos": "<row>", "add_tokens": ["<row>"]}
    keys = {"layout": tl.Concat(row_bos=True), "next_token_targets": shifted, "shuffle": False}
    loader = make_loader(RULE | keys, sources=[TEXTS], tokenizer=tokenizer)
    batches = list(loader)
    assert not any((batch["cu_seq_lens_q"] % 4).any() for batch in batches)
    segments = [segment for batch in batches for segment in segments_of(batch)]
    assert [token for _, labels in segments for token in labels if token != segments[0][0][0]] == [
        *itertools.chain(*DOCUMENTS)
    ]
    assert loader.stats()["padding"] == len(batches) * 32 - sum(len(inputs) for inputs, _ in segments)


@pytest.mark.parametrize(
    "keys",
    [
        {"layout": "concat"},
        {"layout": "concat", "next_token_targets": True},
        {"layout": "best_fit"},
        {"order": "indexed"},
    ],
)
def test_it_resumes_on_any_number_of_ranks(store, keys):
    check_restores_at_every_step({"sources": store, **RULE, **keys}, ranks=3, batch_size=4)


def test_lanes_resume(store):
    recipe = {"sources": store, **RULE, "lanes": 4, "epochs": None}
    job = Job(recipe, 4)
    assert job.take(3) + Job(recipe, 2, job.state()).take(9) == Job(recipe).take(30)


@pytest.mark.filterwarnings("ignore:.*come again")
@pytest.mark.parametrize("order", ["streaming", "indexed"])
def test_a_new_rule_needs_allow_changes_and_skips_nothing(store, order):
    first = Job({"sources": store, "order": order, **RULE})
    rows = first.take(9)
    changed = make_loader(RULE, sources=store, order=order, max_segments=1, pad_documents_to=8)
    with pytest.raises(tl.StateError, match="max_segments was 3 and is 1"):
        changed.load_state_dict(first.state())
    changed.load_state_dict(first.state(), allow_changes=True)
    seen = collections.Counter(token for row in rows for token in dict(row)["input_ids"])
    seen.update(token for batch in changed for token in batch["input_ids"][0].tolist())
    assert seen >= collections.Counter(itertools.chain(*DOCUMENTS))


def test_best_fit_puts_short_documents_beside_long_ones():
    records = [{"input_ids": [5] * length} for length in [30] * 20 + [2] * 60]
    source = tl.Source(records, template="tokens")
    # Filling the fullest row first would pair the long ones, and take 10 + 15 rows.
    assert len(all_rows(sources=[source], layout="best_fit", seq_len=60, max_segments=4)) == 20


@pytest.mark.parametrize("order", ["streaming", "indexed"])
def test_a_dataset_collates_to_the_loaders_batch(store, order):
    recipe = {"sources": store, "order": order, **RULE}
    rows = pickle.loads(pickle.dumps(list(itertools.islice(tl.Dataset(**recipe), 3))))
    np.testing.assert_equal(tl.Dataset.collate(rows), next(iter(tl.Loader(**recipe, batch_size=3))))


def test_peek_finds_each_document_after_the_padding(store, tmp_path):
    recipe = write_recipe(tmp_path, sources=str(store), layout="best_fit", **RULE)
    for row in found("peek", recipe, "--rows", "20")["rows"]:
        numbers = np.array(row["arrays"]["segment_ids"])
        for part in row["sequences"][0]["parts"]:
            places = np.flatnonzero(numbers == part["piece"] + 1)
            assert (part["position"], part["length"]) == (places[0], len(places))


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"boundaries": False}, "set boundaries: true"),
        ({"seq_len": 30}, "such as 32"),
        ({"max_segments": 0}, "max_segments"),
        ({"max_segments": 33}, "lower max_segments"),
        ({"layout": tl.Concat(stride=8)}, "remove the layout's stride"),
        ({"layout": tl.Pad(side="left")}, "use side: right"),
        ({"layout": "concat", "order": "indexed"}, "use layout best_fit"),
        ({"objective": "fim", "order": "indexed"}, "use order: streaming"),
        ({"objective": tl.PrefixLM(decoder_only=True)}, "remove max_segments"),
    ],
)
def test_what_cannot_work_is_refused_with_advice(store, keys, advice):
    with pytest.raises(tl.RecipeError, match=advice):
        make_loader(RULE | keys, sources=store)
