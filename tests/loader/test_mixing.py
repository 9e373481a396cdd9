"""Shuffling, weights, epochs and the ways that a run ends."""

import collections
import itertools
import logging

import numpy as np
import pytest
from support.data import read_texts, write_jsonl
from support.loaders import Job, all_rows, make_loader, names_of, texts_of, write_source

import tokenloom as tl

SIZES = {"a": 30, "b": 10, "c": 7}
NAMES = [f"{tag}{i}" for tag, size in SIZES.items() for i in range(size)]


def per_source(names):
    return collections.Counter(name[0] for name in names)


@pytest.mark.parametrize("shuffle", [True, {"documents": 1}, {"documents": 7}, {"bytes": 300}])
def test_each_epoch_holds_every_document_once_in_a_new_order(three, shuffle):
    names = names_of(all_rows(sources=three, shuffle=shuffle, epochs=3))
    epochs = [names[start : start + len(NAMES)] for start in range(0, len(names), len(NAMES))]
    assert [sorted(epoch) for epoch in epochs] == [sorted(NAMES)] * 3
    assert len({tuple(epoch) for epoch in epochs}) == 3


def test_without_a_shuffle_sources_follow_one_another(three):
    assert texts_of(all_rows(sources=three, shuffle=False, epochs=2)) == 2 * [
        t for s in three for t in read_texts(s)
    ]


def test_a_window_draws_on_several_files_and_is_uniform(tmp_path):
    names = names_of(
        all_rows(
            sources=write_source(tmp_path, "a", [2000] * 4, (0, 0)), shuffle={"documents": 4000}, seq_len=512
        )
    )
    numbers = np.array([int(name[1:]) for name in names])
    assert np.bincount(numbers[:4000] // 2000).tolist() == [1000] * 4
    assert abs(np.corrcoef(numbers[:4000] % 2000, np.arange(4000))[0, 1]) < 0.06


def test_seeds_and_epochs_are_not_added_together(three):
    def names(seed):
        return names_of(all_rows(sources=three, seed=seed, epochs=2))

    assert names(0) == names(0)
    assert names(1)[:47] not in (names(0)[:47], names(0)[47:])


def test_stop_rules(weighted):
    def counts(stop, epochs=1):
        return per_source(names_of(all_rows(sources=weighted, mix_by="documents", stop=stop, epochs=epochs)))

    assert counts("each_once") == SIZES
    for epochs in (1, 3):
        first, everything = counts("first_exhausted", epochs), counts("all_exhausted", epochs)
        assert first["c"] == 7 * epochs
        assert abs(first["b"] - 7 * epochs) <= 2 and abs(first["a"] - 7 * epochs * 4 / 3) <= 2
        assert everything["a"] == 30 * epochs
        assert abs(everything["b"] - 22.5 * epochs) <= 2 and abs(everything["c"] - 22.5 * epochs) <= 2


def test_a_new_epoch_starts_with_the_asked_mix(weighted):
    names = names_of(all_rows(sources=weighted, mix_by="documents", stop="each_once", epochs=2))
    assert all(2 <= count <= 5 for count in per_source(names[47:57]).values())


def test_repeats_are_counted_and_the_first_is_logged(weighted, caplog):
    loader = make_loader(sources=weighted, mix_by="documents", stop="all_exhausted")
    with caplog.at_level(logging.WARNING):
        list(loader)
    sources = loader.stats()["sources"]
    assert {name: s["documents"] - s["documents_repeated"] for name, s in sources.items()} == SIZES
    assert sorted(record.message.split("'")[1] for record in caplog.records) == ["b", "c"]


def test_lanes_log_a_repeat_once_between_them(three, caplog):
    all_rows(sources=three[2], epochs=None, max_rows=99, lanes=3)
    assert len(caplog.records) == 1


def test_token_shares_hold_across_a_hundredfold_gap_in_length(tmp_path):
    short, long = write_source(tmp_path, "a", [50], (2, 4)), write_source(tmp_path, "b", [20], (400, 600))
    sources = [tl.Source(short, weight=1), tl.Source(long, weight=1)]
    loader = make_loader(
        sources=sources, epochs=None, max_rows=400, seq_len=512, batch_size=8, shuffle=False, source_ids=True
    )
    batches = [batch["source_ids"] for batch in loader]
    assert all(set(batch.ravel()) == {0, 1} for batch in batches)
    assert abs(np.mean(batches) - 0.5) < 0.005


@pytest.mark.parametrize("weights", [(1, 1), (2, 1), (3, 1), (4, 3, 3)])
def test_no_rank_favours_a_source(tmp_path, weights):
    sources = [
        tl.Source(write_source(tmp_path, t, [9], (0, 0)), weight=w)
        for t, w in zip("abc", weights, strict=False)
    ]
    keys = {"layout": "pad", "mix_by": "documents", "source_ids": True, "shuffle": False, "epochs": None}
    order = next(iter(make_loader(sources=sources, batch_size=12000, **keys)))["source_ids"][:, 0]
    for ranks in range(2, 9):
        for rank, (number, weight) in itertools.product(range(ranks), enumerate(weights)):
            assert abs(np.mean(order[rank::ranks] == number) - weight / sum(weights)) < 0.06


def test_run_length(weighted):
    names = names_of(
        all_rows(
            sources=weighted,
            mix_by="documents",
            run_length=4,
            layout="pad",
            seq_len=128,
            epochs=None,
            max_rows=400,
        )
    )
    assert all(len(per_source(names[start : start + 4])) == 1 for start in range(0, 400, 4))
    assert all(
        abs(per_source(names)[tag] - count) <= 8 for tag, count in {"a": 160, "b": 120, "c": 120}.items()
    )


def test_weights_are_relative_and_zero_removes_a_source(three):
    def rows(*weights):
        sources = [tl.Source(path, weight=w) for path, w in zip(three, weights, strict=True) if w is not None]
        return all_rows(sources=sources, epochs=None, max_rows=50)

    assert rows(0.4, 0.3, 0.3) == rows(4, 3, 3)
    assert rows(4, 0, 3) == rows(4, None, 3)


def test_unweighted_sources_mix_by_size(tmp_path):
    names = names_of(
        all_rows(
            sources=[write_source(tmp_path, "a", [900]), write_source(tmp_path, "b", [300])], seq_len=256
        )
    )
    assert 125 < per_source(names[:600])["b"] < 175


def test_an_endless_run_repeats_tiny_files(tmp_path):
    rows = all_rows(
        sources=write_source(tmp_path, "a", [1, 2]), layout="pad", seq_len=64, epochs=None, max_rows=30
    )
    assert collections.Counter(names_of(rows)) == {"a0": 10, "a1": 10, "a2": 10}


@pytest.mark.parametrize("lanes", [1, 3])
def test_an_endless_run_of_nothing_raises(tmp_path, three, lanes):
    empty = write_jsonl(tmp_path / "empty.jsonl", ["", ""])
    with pytest.raises(tl.DataError, match=r"'empty\.jsonl' has no document.* were empty"):
        Job(
            {
                "sources": [tl.Source(three[0], weight=1), tl.Source(empty, weight=1)],
                "epochs": None,
                "lanes": lanes,
            }
        ).take(9)


def test_empty_texts_are_left_out_and_counted(tmp_path):
    loader = make_loader(sources=write_jsonl(tmp_path / "a.jsonl", ["", "a", "", "b"]), layout="pad")
    assert len(list(loader)) == 2
    assert loader.stats()["empty"] == 2


def test_a_bad_line_fails_at_its_place_or_is_skipped(tmp_path, caplog):
    source = tmp_path / "a.jsonl"
    source.write_text('{"text": "a"}\n{"text": "b"}\n{"text": oops}\n{"text": null}\n{"text": "c"}\n')
    recipe = {"sources": source, "layout": "pad", "shuffle": False}
    failing = make_loader(recipe)
    assert len(list(itertools.islice(failing, 2))) == 2
    for _ in range(2):
        with pytest.raises(tl.DataError, match=r"a\.jsonl:3: .*on_error: skip"):
            next(iter(failing))

    skipping = make_loader(recipe, on_error="skip")
    skipping.load_state_dict(failing.state_dict())
    assert len(list(skipping)) == 1
    assert skipping.stats()["skipped"] == 2
    assert "a.jsonl:3" in caplog.text and "a.jsonl:4" in caplog.text


def test_holdout_parts_are_disjoint_and_stable(tmp_path):
    source = write_source(tmp_path, "a", [700, 300])

    def part(name, path=source, **keys):
        return set(
            names_of(
                all_rows(
                    sources=tl.Source(path, holdout={"fraction": 0.1, "part": name}), seq_len=256, **keys
                )
            )
        )

    train, validation = part("train"), part("validation")
    assert not train & validation and len(train | validation) == 1000
    assert 70 < len(validation) < 130
    assert (
        part("validation", write_jsonl(tmp_path / "b.jsonl", read_texts(source)[::-1]), seed=5) == validation
    )


def test_iteration_continues_after_a_break_and_restarts_after_the_end(three):
    for shuffle in (True, False):
        job = Job({"sources": three, "shuffle": shuffle, "layout": "crop", "seq_len": 8})
        first = job.take(5) + job.take()
        assert first == all_rows(sources=three, shuffle=shuffle, layout="crop", seq_len=8)
        (loader,) = job.loaders
        again = [batch["input_ids"][0].tolist() for batch in loader]
        assert len(again) == len(first) == loader.count_steps()
        assert (again == [list(dict(row)["input_ids"]) for row in first]) == (not shuffle)
        loader.reset()
        assert job.take() == first


def test_real_shares_are_within_half_a_percent(data):
    weights = {"en": 0.4, "ja": 0.3, "zh": 0.3}
    sources = [tl.Source(data / "corpus" / name, weight=weight) for name, weight in weights.items()]
    loader = tl.Loader(
        sources, data / "tokenizers" / "gpt2", 1000, batch_size=100, epochs=None, source_ids=True
    )
    counts = sum(
        np.bincount(batch["source_ids"].ravel(), minlength=3) for batch in itertools.islice(loader, 100)
    )
    assert np.abs(counts / 10**7 - list(weights.values())).max() < 0.005
    assert [source["tokens"] for source in loader.stats()["sources"].values()] == counts.tolist()


def test_a_real_epoch_holds_every_document_once(data):
    tokenizer = tl.Tokenizer.load(data / "tokenizers" / "gpt2")
    batches = tl.Loader(data / "corpus" / "en", tokenizer, 2048, batch_size=64)
    stream = np.concatenate(
        [batch["input_ids"][batch["attention_mask"] == 1].astype(np.uint16) for batch in batches]
    )
    assert len(stream) == 20_710_390 + 13_524
    documents = np.split(stream, np.flatnonzero(stream == 50256)[:-1] + 1)
    encoded = tokenizer.encode_batch(read_texts(data / "corpus" / "en"))
    expected = [encoded[i].astype(np.uint16).tobytes() for i in range(len(encoded))]
    assert sorted(document[:-1].tobytes() for document in documents) == sorted(expected)
