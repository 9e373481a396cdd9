"""What each layout puts in a batch, against rows built from the reference's ids."""

import collections
import itertools
import random

import numpy as np
import pytest
from support.data import SMALL_TOKENIZER, read_texts, write_jsonl
from support.loaders import EOS, all_rows, make_loader, make_texts, reference, reference_ids, texts_of

import tokenloom as tl

BOS = 1
TEXTS = make_texts("a", 23)
STREAM = [token for text in TEXTS for token in [*reference_ids(text), EOS]]
WITH_BOS = {"path": SMALL_TOKENIZER, "bos": BOS}


@pytest.fixture
def plain(tmp_path):
    return {"sources": [write_jsonl(tmp_path / "a.jsonl", TEXTS)], "shuffle": False}


def one_batch(recipe, **keys):
    rows = [dict(row) for row in all_rows(recipe, **keys)]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def test_arrays_have_numpys_own_types(plain):
    with make_loader(plain, boundaries=True) as loader:
        arrays = [value for value in next(iter(loader)).values() if isinstance(value, np.ndarray)]
    encoded = tl.Tokenizer.load(SMALL_TOKENIZER).encode_batch(TEXTS)
    assert {array.dtype.type for array in [*arrays, encoded.ids, encoded.offsets]} == {np.int64, np.int32}


def padded(tokens, width, filler):
    return [*tokens, *[filler] * (width - len(tokens))]


def test_a_batch_is_int64_arrays_that_the_caller_owns(plain):
    loader = make_loader(plain, batch_size=3)
    first, *rest = loader
    loader.close()
    assert list(first) == ["input_ids", "attention_mask", "labels"]
    assert all(a.dtype == np.int64 and a.shape == (3, 16) and a.flags.c_contiguous for a in first.values())
    assert first["input_ids"].ravel().tolist() == STREAM[:48]
    first["input_ids"][:] = -1
    assert first["labels"].ravel().tolist() == STREAM[:48]
    assert rest[0]["input_ids"].ravel().tolist() == STREAM[48:96]


@pytest.mark.parametrize("seq_len", [1, 2, 7, 16, len(STREAM), len(STREAM) + 1])
def test_concat_loses_nothing_and_pads_by_position(plain, seq_len):
    batch = one_batch(plain, seq_len=seq_len, ignore_index=-1)
    size = batch["input_ids"].size
    assert size - len(STREAM) < seq_len
    assert batch["input_ids"].ravel().tolist() == padded(STREAM, size, EOS)
    assert batch["labels"].ravel().tolist() == padded(STREAM, size, -1)
    assert batch["attention_mask"].ravel().tolist() == padded([1] * len(STREAM), size, 0)


@pytest.mark.parametrize("seq_len", [1, 5, 16, len(STREAM) - 1, len(STREAM)])
def test_every_token_but_the_first_is_a_target_once(plain, seq_len):
    batch = one_batch(plain, seq_len=seq_len, next_token_targets=True)
    size = batch["targets"].size
    assert "labels" not in batch
    assert size - (len(STREAM) - 1) < seq_len
    assert batch["targets"].ravel().tolist() == padded(STREAM[1:], size, -100)
    assert batch["input_ids"].ravel().tolist() == padded(STREAM, size + 1, EOS)[:size]


def test_strided_rows_with_a_bos_each(plain):
    rows = all_rows(
        plain,
        tokenizer=WITH_BOS,
        seq_len=8,
        layout=tl.Concat(stride=3, row_bos=True),
        next_token_targets=True,
    )
    stream = [token for text in TEXTS for token in [BOS, *reference_ids(text), EOS]]
    assert len(rows) == -(-(len(stream) - 8) // 3) + 1
    for i, row in enumerate(map(dict, rows)):
        assert list(row["input_ids"]) == padded([BOS, *stream[3 * i : 3 * i + 7]], 8, EOS)
        assert list(row["targets"]) == padded(stream[3 * i : 3 * i + 8], 8, -100)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("shift", [0, 1])
def test_pad_cuts_the_end(plain, side, shift):
    rows = all_rows(plain, seq_len=8, layout={"kind": "pad", "side": side}, next_token_targets=bool(shift))
    for text, row in zip(TEXTS, map(dict, rows), strict=True):
        ids = [*reference_ids(text), EOS][: 8 + shift]
        gap = 8 + shift - len(ids)
        if side == "right":
            window, real, labels = ids + [EOS] * gap, [1] * len(ids) + [0] * gap, ids + [-100] * gap
        else:
            window, real = [EOS] * gap + ids, [0] * gap + [1] * len(ids)
            labels = [-100] * (gap + 1) + ids[1:] if gap else ids
        assert list(row["input_ids"]) == window[:8]
        assert list(row["attention_mask"]) == real[:8]
        assert list(row["targets" if shift else "labels"]) == labels[shift:]


def test_crop_takes_every_window_equally_often(tmp_path):
    text = "a b c d e f g h"
    ids = [BOS, *reference_ids(text), EOS]
    width = len(ids) - 4
    source = write_jsonl(tmp_path / "a.jsonl", [text] * 2000)
    rows = all_rows(sources=source, tokenizer=WITH_BOS, layout="crop", seq_len=width, batch_size=100)
    counts = collections.Counter(dict(row)["input_ids"] for row in rows)
    assert set(counts) == {tuple(ids[start : start + width]) for start in range(5)}
    assert all(abs(count - 400) < 70 for count in counts.values())


def test_crop_by_characters(tmp_path):
    text = "0123456789abcdefghij"
    loader = make_loader(
        sources=write_jsonl(tmp_path / "a.jsonl", [text] * 200), layout=tl.Crop(unit="chars")
    )
    windows = {reference().decode(batch["input_ids"][0].tolist()) for batch in loader}
    assert windows <= {text[start : start + 16] for start in range(5)} | {text[5:]}
    assert len(windows) >= 5
    assert loader.stats()["chars_cut"] == 200 * 4


def test_best_fit_keeps_documents_whole(plain):
    rows = all_rows(plain, seq_len=64, layout="best_fit", shuffle=True)
    assert sorted(text for row in rows for text in texts_of([row])) == sorted(TEXTS)
    assert len(rows) <= len(STREAM) // 64 + 2


@pytest.mark.parametrize("targets", [False, True])
@pytest.mark.parametrize("layout", ["concat", "best_fit", "crop", tl.Pad(side="left")])
def test_boundaries_describe_each_segment(plain, layout, targets):
    for batch in make_loader(plain, layout=layout, boundaries=True, batch_size=5, next_token_targets=targets):
        assert "attention_mask" not in batch
        assert batch["use_cache"] is False
        edges = batch["cu_seq_lens_q"]
        assert edges.dtype == np.int32
        assert edges.tolist() == batch["cu_seq_lens_k"].tolist()
        assert batch["max_length_q"] == batch["max_length_k"] == np.diff(edges).max()
        assert set(range(0, 81, 16)) <= set(edges.tolist())
        flat = {name: value.ravel() for name, value in batch.items() if np.ndim(value) == 2}
        for begin, end in itertools.pairwise(edges):
            ids = flat["input_ids"][begin:end].tolist()
            loss = flat["targets" if targets else "labels"][begin:end].tolist()
            assert flat["position_ids"][begin:end].tolist() == list(range(end - begin))
            (segment,) = set(flat["segment_ids"][begin:end])
            if segment == 0:
                assert set(loss) == {-100}
            elif targets:
                assert loss[:-1] == ids[1:]
                assert loss[-1] == -100 or (end % 16 == 0 and ids[-1] != EOS)
            else:
                assert loss == [-100, *ids[1:]]
            assert segment == 0 or EOS not in ids[:-1]


def test_source_ids_count_removed_sources_too(weighted):
    weighted[1]["weight"] = 0
    for row in map(dict, all_rows(sources=weighted, stop="each_once", layout="pad", source_ids=True)):
        number = "abc".index(reference().decode(list(row["input_ids"]))[0])
        assert row["source_ids"] == tuple(number if real else -1 for real in row["attention_mask"])


LAYOUTS = [
    "concat",
    tl.Concat(stride=3),
    "crop",
    "pad",
    *(tl.BestFit(overflow=o) for o in ("split", "truncate", "drop")),
]


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_tokens_in_equal_tokens_out_plus_counted_losses(plain, layout):
    rng = random.Random(0)
    for _ in range(12):
        keys = {
            "seq_len": rng.randint(5, 30),
            "batch_size": rng.randint(1, 5),
            "drop_last": rng.random() < 0.5,
        }
        loader = make_loader(plain, layout=layout, shuffle=True, **keys)
        masks = [batch["attention_mask"] for batch in loader]
        stats = loader.stats()
        assert (
            stats["tokens_read"]
            == len(STREAM)
            == stats["tokens"] + stats["tokens_cut"] + stats["tokens_dropped"]
        )
        assert stats["records_read"] == len(TEXTS) == stats["documents"] + stats["documents_dropped"]
        assert sum(mask.sum() for mask in masks) == stats["tokens"] + stats["tokens_overlapped"]
        assert (
            sum((mask == 0).sum() for mask in masks)
            == stats["padding"] + stats["rows_filled"] * keys["seq_len"]
        )


def test_special_spellings_stay_text_and_are_counted(tmp_path):
    text = "one<|endoftext|>two"
    source = write_jsonl(tmp_path / "a.jsonl", [text, text, "three"])
    loader = make_loader(sources=source, seq_len=64, shuffle=False)
    with pytest.warns(UserWarning, match=r"a\.jsonl:1: a special token") as caught:
        (batch,) = loader
    assert len(caught) == 1
    assert (batch["labels"] == EOS).sum() == 3
    assert loader.stats()["special_text"] == 2
    (batch,) = make_loader(
        sources=source, seq_len=64, tokenizer={"path": SMALL_TOKENIZER, "special_text": "match"}
    )
    assert (batch["labels"] == EOS).sum() == 5


def test_real_text_gives_the_reference_ids(data):
    import tokenizers

    file = data / "corpus" / "code" / "code-001.jsonl.zst"
    vocabulary = data / "tokenizers" / "gpt2" / "tokenizer.json"
    encoded = tokenizers.Tokenizer.from_file(str(vocabulary)).encode_batch_fast(read_texts(file))
    batches = tl.Loader([file], vocabulary, 2048, batch_size=16, shuffle=False)
    ours = np.concatenate([batch["input_ids"][batch["attention_mask"] == 1] for batch in batches])
    assert ours.tolist() == [token for one in encoded for token in [*one.ids, 50256]]
