"""`objective: mlm`."""

import itertools

import numpy as np
import pytest
import tokenizers
from support.data import SMALL_TOKENIZER, read_texts, write_jsonl
from support.encoders import (
    WORDPIECE,
    check_any_world_and_resume,
    loaders_of,
    make_records,
    rows_of,
    wordpiece,
    write_records,
)
from support.stores import tokenize

import tokenloom as tl

CLS, SEP, MASK = 2, 3, 4
VOCABULARIES = {
    "bert-uncased": {},
    "gpt2": {"add_tokens": ["<mask>"]},
    "t5/tokenizer.json": {"mask": "<extra_id_0>"},
    "mistral-v1/tokenizer.model": {"add_tokens": ["[MASK]"]},
}


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    return write_jsonl(tmp_path_factory.mktemp("mlm") / "a.jsonl", [one["a"] for one in make_records(120)])


@pytest.fixture(scope="module")
def store(text):
    tokenize(text, out=text.parent / "store", tokenizer=WORDPIECE)
    return text.parent / "store"


def joined(loader):
    batches = list(loader)
    return {name: np.vstack([batch[name] for batch in batches]) for name in batches[0]}


def unmasked(batch):
    return np.where(batch["labels"] == -100, batch["input_ids"], batch["labels"])


@pytest.mark.parametrize("whole_words", [False, True])
@pytest.mark.parametrize(
    "name", ["bert-uncased", *(pytest.param(name, marks=pytest.mark.slow) for name in list(VOCABULARIES)[1:])]
)
def test_rates_hold_to_one_percent_of_themselves(data, name, whole_words):
    tokenizer = tl.Tokenizer.load(data / "tokenizers" / name, **VOCABULARIES[name])
    keys = {"sources": data / "corpus/en", "tokenizer": tokenizer, "seq_len": 512, "batch_size": 512}
    keys |= {"shuffle": False, "max_rows": 8192}
    batch = joined(tl.Loader(**keys, objective=tl.MLM(whole_words=whole_words)))
    ids = joined(tl.Loader(**keys))["input_ids"]
    assert np.array_equal(unmasked(batch), ids)

    special = [
        tokenizer.bos_id,
        tokenizer.eos_id,
        tokenizer.pad_id,
        *map(tokenizer.token_to_id, ["[UNK]", "<unk>"]),
    ]
    special = [id for id in special if id is not None]
    chosen = batch["labels"] != -100
    shown = batch["input_ids"][chosen]
    assert not np.isin(ids[chosen], special).any() and not np.isin(shown, special).any()
    masked, kept = np.mean(shown == tokenizer.mask_id), np.mean(shown == ids[chosen])
    rates = [chosen.sum() / (~np.isin(ids, special)).sum(), masked, 1 - masked - kept, kept]
    assert rates == pytest.approx([0.15, 0.8, 0.1, 0.1], rel=0.01)
    assert len(np.unique(shown)) > 0.65 * tokenizer.vocab_size


@pytest.mark.parametrize("name", ["bert-uncased", "gpt2", "t5"])
def test_whole_words_are_the_reference_s(data, tmp_path, name):
    path = data / "tokenizers" / name / "tokenizer.json"
    texts = [" ".join(text.split()[:60]) for text in read_texts(data / "corpus/en/en-000.jsonl.zst")[:200]]
    texts = [text for text in texts if text.isascii()]
    tokenizer = tl.Tokenizer.load(path, add_tokens=["<mask>"])
    objective = tl.MLM(whole_words=True, rate=0.3)
    keys = {"layout": "pad", "shuffle": False, "batch_size": len(texts)}
    [batch] = tl.Loader(write_jsonl(tmp_path / "a.jsonl", texts), tokenizer, 512, objective=objective, **keys)
    long_words = []
    for encoding, labels in zip(
        tokenizers.Tokenizer.from_file(str(path)).encode_batch(texts), batch["labels"], strict=True
    ):
        tokens = zip(encoding.word_ids, encoding.ids, labels != -100, strict=False)
        for number, word in itertools.groupby(tokens, lambda token: token[0]):
            _, ids, chosen = zip(*word, strict=True)
            if number is None or tokenizer.token_to_id("<unk>") in ids:
                continue
            assert len(set(chosen)) == 1
            long_words += chosen[1:2]
    assert np.mean(long_words) == pytest.approx(0.3, abs=0.08)


def test_text_without_spaces_is_not_one_word(data):
    tokenizer = tl.Tokenizer.load(data / "tokenizers/gpt2", add_tokens=["<mask>"])
    loader = tl.Loader(data / "corpus/zh", tokenizer, 256, batch_size=64, objective=tl.MLM(whole_words=True))
    shares = (next(iter(loader))["labels"] != -100).mean(axis=1)
    assert shares.min() > 0.05 and shares.max() < 0.3


@pytest.mark.parametrize(
    "layout", ["concat", "best_fit", "crop", {"kind": "pad", "width": "longest"}], ids=str
)
@pytest.mark.parametrize("order", ["text", "streaming", "indexed"])
def test_masks_are_the_same_on_any_ranks_and_after_a_resume(text, store, order, layout):
    source = {"sources": text} if order == "text" else {"sources": store, "order": order}
    objective = {"kind": "mlm", "whole_words": layout == "concat"}
    recipe = {**source, "tokenizer": wordpiece(), "seq_len": 24, "objective": objective, "layout": layout}
    assert sum(MASK in row["input_ids"] for row in check_any_world_and_resume(recipe)) > 50


def test_masks_are_the_same_with_lanes(text):
    recipe = {"sources": text, "tokenizer": wordpiece(), "seq_len": 24, "objective": "mlm"}
    check_any_world_and_resume({**recipe, "lanes": 6, "epochs": None, "max_rows": 120})


@pytest.mark.parametrize("layout", ["pad", "concat", "best_fit"])
@pytest.mark.parametrize("order", ["streaming", "indexed"])
def test_each_pass_round_and_seed_has_new_masks(tmp_path, order, layout):
    write_jsonl(tmp_path / "a.jsonl", [" ".join(["the"] * 126)])
    tokenize(tmp_path / "a.jsonl", out=tmp_path / "store", tokenizer=WORDPIECE)
    keys = {"objective": "mlm", "order": order, "layout": layout, "epochs": 3}
    loader, other = (tl.Loader(tmp_path / "store", seq_len=128, seed=seed, **keys) for seed in (0, 1))
    masks = [tuple(row["labelled"]) for one in (loader, loader, other) for row in rows_of([one])]
    assert len(set(masks)) == len(masks) == 9
    assert set(map(len, masks)) <= {18, 19}
    unshuffled = tl.Loader(tmp_path / "store", seq_len=128, shuffle=False, **keys)
    rows = rows_of([unshuffled])
    assert len({*map(str, rows)}) == 3 and rows_of([unshuffled]) == rows


@pytest.mark.parametrize(
    "layout", ["pad", tl.Pad(side="left"), tl.BestFit(overflow="truncate"), "crop"], ids=str
)
@pytest.mark.parametrize("order", ["text", "indexed"])
def test_a_cut_keeps_the_special_tokens(text, store, order, layout):
    source = {"sources": text} if order == "text" else {"sources": store, "order": order}
    loader = tl.Loader(
        **source, tokenizer=wordpiece(), seq_len=12, objective="mlm", layout=layout, batch_size=8
    )
    batch = joined(loader)
    ids = unmasked(batch)[batch["attention_mask"] == 1].tolist()
    documents = [[CLS, *part] for is_cls, part in itertools.groupby(ids, lambda id: id == CLS) if not is_cls]
    reference = tokenizers.Tokenizer.from_file(str(WORDPIECE / "tokenizer.json"))
    whole = [one.ids for one in reference.encode_batch(read_texts(text))]
    assert loader.stats()["tokens_cut"] == sum(map(len, whole)) - len(ids) > 0
    if layout == "crop":
        windows = {
            (CLS, *one[1:-1][at : at + 10], SEP) for one in whole for at in range(max(1, len(one) - 11))
        }
        assert {*map(tuple, documents)} <= windows and len(documents) == len(whole)
    else:
        reference.enable_truncation(12)
        assert sorted(documents) == sorted(one.ids for one in reference.encode_batch(read_texts(text)))


def test_boundaries_and_padding_are_kept(text):
    keys = {
        "sources": text,
        "tokenizer": wordpiece(),
        "seq_len": 64,
        "layout": "best_fit",
        "boundaries": True,
    }
    keys |= {"batch_size": 100, "ignore_index": -1}
    [plain], [masked] = tl.Loader(**keys), tl.Loader(**keys, objective=tl.MLM(rate=1))
    assert plain.keys() == masked.keys() and np.array_equal(plain["position_ids"], masked["position_ids"])
    assert np.array_equal(masked["labels"], np.where(plain["input_ids"] > MASK, plain["input_ids"], -1))


def test_pairs_of_texts_are_masked(tmp_path):
    source = tl.Source(write_records(tmp_path), template=tl.Text(field="a", pair_field="b"))
    keys = {"sources": [source], "tokenizer": wordpiece(), "seq_len": 16, "batch_size": 60}
    [plain], [masked] = tl.Loader(**keys), tl.Loader(**keys, objective="mlm")
    assert np.array_equal(unmasked(masked), plain["input_ids"]) and (masked["input_ids"] == MASK).any()
    assert np.array_equal(masked["token_type_ids"], plain["token_type_ids"]) and "labels" not in plain


def test_the_mask_is_the_setting_or_the_config_s_or_the_usual(tmp_path):
    assert tl.Tokenizer.load(SMALL_TOKENIZER).mask_id is None
    assert tl.Tokenizer.load(SMALL_TOKENIZER, add_tokens=["<x>", "<mask>"]).mask_id == 769
    assert tl.Tokenizer.load(WORDPIECE, mask="[UNK]").mask_id == 1
    (tmp_path / "tokenizer.json").write_bytes((WORDPIECE / "tokenizer.json").read_bytes())
    assert tl.Tokenizer.load(tmp_path).mask_id == MASK
    (tmp_path / "tokenizer_config.json").write_text('{"mask_token": {"content": "[PAD]"}}')
    assert tl.Tokenizer.load(tmp_path).mask_id == 0


def test_a_state_knows_its_mask(text):
    recipe = {"sources": text, "tokenizer": wordpiece(), "seq_len": 24, "objective": "mlm"}
    state = tl.Loader(**recipe).state_dict()
    with pytest.raises(tl.StateError, match="mask was 4 and is 1"):
        loaders_of(recipe, 1, state, tokenizer={"path": WORDPIECE, "mask": 1})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tokenizer": SMALL_TOKENIZER}, "needs a mask token"),
        ({"objective": {"kind": "mlm", "rate": 0}}, "rate must be above 0"),
        ({"objective": {"kind": "mlm", "rate": 15}}, "from 0 to 1"),
        ({"next_token_targets": True}, "takes no next_token_targets"),
        ({"seq_len": 2}, "use 3 or more"),
        (
            {
                "sources": [
                    {
                        "path": SMALL_TOKENIZER.parent / "instruct.jsonl",
                        "template": {"kind": "instruction", "user": None, "assistant": None},
                    }
                ]
            },
            "would break up",
        ),
    ],
)
def test_refusals(text, keys, message):
    with pytest.raises(tl.RecipeError, match=message):
        tl.Loader(**{"sources": text, "tokenizer": wordpiece(), "seq_len": 16, "objective": "mlm", **keys})
