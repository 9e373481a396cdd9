import collections
import json
import math
import random

import numpy as np
import pytest
from support.data import read_texts, write_jsonl
from support.loaders import EOS, make_loader, make_texts, reference_ids
from support.objectives import IGNORE, examples, extended, loaded, put_back
from support.stores import tokenize

import tokenloom as tl
from tokenloom.tokenizer import details

PREFIXES = ("[NLU]", "[NLG]", "[S2S]")
TOKENIZER = extended(*PREFIXES, extra_ids=520)
SENTINELS = [TOKENIZER.token_to_id(f"<extra_id_{k}>") for k in range(520)]


def counting(length):
    """One document, whose ids are neither EOS nor sentinels."""
    return [tl.Source([{"input_ids": [3 + i % 700 for i in range(length)]}], template="tokens")]


def denoise(sources, objective, seq_len, **keys):
    keys = {"tokenizer": TOKENIZER, "shuffle": False, "batch_size": 32, **keys}
    return make_loader(sources=sources, objective=objective, seq_len=seq_len, **keys)


def sizes(example, prefix_size=0):
    """Raw tokens, noise tokens, spans, inputs and targets."""
    inputs, targets = example
    text, noise = put_back(inputs[prefix_size:-1], targets[:-1], SENTINELS)
    return len(text), sum(noise), len(set(inputs) & set(SENTINELS)), len(inputs), len(targets)


def first_sizes(seq_len, mean_span, noise_density, prefix_size, length=5000):
    denoiser = tl.Denoiser(
        prefix="\x01" * prefix_size or None, mean_span=mean_span, noise_density=noise_density
    )
    loader = denoise(
        counting(length), tl.UL2(denoisers=[denoiser], targets_len=seq_len + 8), seq_len, max_rows=1
    )
    return sizes(examples(loader)[0], prefix_size)


@pytest.fixture(scope="module")
def expected(data):
    return json.loads((data / "ul2_expected.json").read_text())


def test_the_seven_denoisers():
    table = {
        ("[NLU]", 567, 85, 28, 512, 114): 0.2,
        ("[NLU]", 587, 88, 11, 512, 100): 0.2,
        ("[NLG]", 765, 382, 127, 512, 510): 0.1,
        ("[NLG]", 906, 453, 57, 512, 511): 0.1,
        ("[NLG]", 599, 90, 1, 512, 92): 0.1,
        ("[NLG]", 1004, 502, 8, 512, 511): 0.1,
        ("[S2S]", 510, 0, 513): 0.2,
    }
    found, tails = collections.Counter(), []
    for example in examples(denoise(counting(7000), "ul2", 512, epochs=None, max_rows=2000)):
        prefix = TOKENIZER.id_to_token(example[0][0])
        raw, noise, spans, inputs, targets = sizes(example, 1)
        if prefix == "[S2S]":
            tails.append(noise)
            found[prefix, raw, spans, inputs + targets] += 1
        else:
            found[prefix, raw, noise, spans, inputs, targets] += 1
    assert {key: count / 2000 for key, count in found.items()} == pytest.approx(table, abs=0.025)
    assert 1 <= min(tails) < 10
    assert 500 < max(tails) <= 509


def test_the_single_denoisers():
    [corrupted] = examples(denoise(counting(999), "span_corruption", 512, max_rows=1))
    assert sizes(corrupted) == (568, 85, 28, 512, 114)
    rows = examples(denoise(counting(9900), "prefix_lm", 100))
    assert {len(inputs) + len(targets) - 2 for inputs, targets in rows} == {99}


def test_the_lengths_that_t5_plans(expected):
    for name, rows in {"inputs512_reserved1": expected["denoisers"][:6], **expected["other_lengths"]}.items():
        seq_len, prefix_size = map(int, name.removeprefix("inputs").split("_reserved"))
        for row in rows:
            found = first_sizes(seq_len, row["mean_span"], row["noise_density"], prefix_size)
            if row["inputs_length"] > seq_len:  # T5 overflows, since it plans no span and then makes one.
                assert (name, row["name"], found) == ("inputs128_reserved1", "X3", (147, 22, 1, 128, 24))
                continue
            keys = ("raw_tokens", "noise_tokens", "spans", "inputs_length", "targets_length")
            assert found == tuple(row[key] for key in keys), (name, row["name"])
    for case in expected["t5_published"]["test_random_spans_helper"]["cases"]:
        found = first_sizes(case["inputs_length"], case["mean_span"], case["noise_density"], 0)
        assert (found[0], found[4]) == (case["raw_tokens"], case["targets_length"])


def test_short_texts_and_rounding(expected):
    for row in expected["short_segments"]:
        _, noise, _, inputs, targets = first_sizes(
            64, row["mean_span"], row["noise_density"], 0, row["raw_tokens"]
        )
        assert (noise, inputs - 1, targets - 1) == (
            row["noise_tokens"],
            row["inputs_body"],
            row["targets_body"],
        )
    for raw, in_float64, _ in expected["float32_vs_float64_noise_tokens_density_0.15"]["rows"]:
        assert first_sizes(3200, 3, 0.15, 0, raw)[1] == in_float64


def test_when_a_hundred_sentinels_are_too_few(expected):
    by_name = {row["name"]: row for row in expected["denoisers"]}
    for name, seq_len in expected["first_inputs_length_needing_over_100_sentinels"].items():
        denoiser = {key: by_name[name][key] for key in ("prefix", "mean_span", "noise_density")}
        keys = {"tokenizer": extended(*PREFIXES, extra_ids=100)}
        denoise(counting(9), tl.UL2(denoisers=[denoiser]), seq_len - 1, **keys)
        with pytest.raises(tl.RecipeError, match="extra_ids: 101"):
            denoise(counting(9), tl.UL2(denoisers=[denoiser]), seq_len, **keys)


@pytest.mark.parametrize("seed", range(4))
def test_putting_spans_back_rebuilds_the_text(seed):
    rng = random.Random(seed)
    for _ in range(60):
        seq_len, length = rng.choice([4, 5, rng.randint(4, 40), rng.randint(4, 400)]), rng.randint(1, 900)
        denoisers = [
            tl.Denoiser(prefix="[S2S]", mean_span=None),
            tl.Denoiser(
                prefix="[NLU]", mean_span=rng.choice([1, 2.5, 3, 64]), noise_density=rng.uniform(0.01, 0.9)
            ),
            tl.Denoiser(prefix="[NLG]", mean_span=rng.choice([1, 3, 8]), noise_density=0.5),
        ]
        objective = tl.UL2(denoisers=denoisers, targets_len=10 * seq_len + 9, rotate=rng.random() < 0.5)
        loader = denoise(sources := counting(length), objective, seq_len)
        rebuilt, padding = [], 0
        for inputs, targets in examples(loader):
            assert inputs[-1] == targets[-1] == EOS
            rebuilt += put_back(inputs[1:-1], targets[:-1], SENTINELS)[0]
            padding += seq_len - len(inputs)
        assert rebuilt == sources[0].path[0]["input_ids"]
        assert [loader.stats()[key] for key in ("documents", "tokens", "padding")] == [1, length, padding]


def masks(objective, seq_len, count):
    rows = examples(denoise(counting(700), objective, seq_len, epochs=None, max_rows=count))
    return [tuple(put_back(inputs[:-1], targets[:-1], SENTINELS)[1]) for inputs, targets in rows]


def test_masks_are_uniform_over_compositions():
    found = collections.Counter(masks(tl.SpanCorruption(mean_span=1.7, noise_density=0.45), 10, 9000))
    assert {(len(mask), sum(mask), mask[0], mask[-1]) for mask in found} == {(11, 5, False, True)}
    assert len(found) == math.comb(4, 2) * math.comb(5, 2)
    mean = 9000 / len(found)
    assert sum((count - mean) ** 2 / mean for count in found.values()) < 100  # Chi-squared, 59 degrees.


def test_rotation_moves_the_span_of_a_short_text():
    assert set(masks("span_corruption", 19, 200)) == {(False,) * 17 + (True,) * 3}
    rotated = masks(tl.SpanCorruption(rotate=True), 19, 500)
    assert {mask.index(True) for mask in rotated} == set(range(18))


@pytest.mark.parametrize("document_eos", [False, True])
@pytest.mark.parametrize("form", ["text", "store", "megatron"])
def test_documents_are_one_stream(tmp_path, form, document_eos):
    texts = make_texts("a", 40)
    path = write_jsonl(tmp_path / "texts.jsonl", texts)
    if form != "text":
        tokenize(path, "--format", form, out=(path := tmp_path / form))
    tokenizer = extended("<s>", bos="<s>", extra_ids=9)
    loader = denoise([path], tl.SpanCorruption(document_eos=document_eos), 32, tokenizer=tokenizer)
    sentinels = details(tokenizer).sentinel_ids
    rebuilt = [
        id for inputs, targets in examples(loader) for id in put_back(inputs[:-1], targets[:-1], sentinels)[0]
    ]
    assert rebuilt == [id for text in texts for id in reference_ids(text) + [EOS] * document_eos]
    assert loader.stats()["tokens"] == loader.stats()["tokens_read"] == len(rebuilt)


@pytest.mark.parametrize("file", ["tokenizer.json", "spiece.model"])
def test_t5s_vocabulary(data, file):
    texts = read_texts(sorted((data / "corpus/en").iterdir())[0])[:4]
    with pytest.raises(tl.RecipeError, match="extra_ids: 127"):
        denoise([texts], "ul2", 512, tokenizer=loaded(data / "tokenizers/t5" / file, extra_ids=100))
    tokenizer = loaded(data / "tokenizers/t5" / file, extra_ids=127)
    prefixes = [tokenizer.encode(prefix).tolist() for prefix in PREFIXES]
    rebuilt = []
    for inputs, targets in examples(denoise([texts], "ul2", 512, tokenizer=tokenizer)):
        [prefix] = [prefix for prefix in prefixes if inputs[: len(prefix)] == prefix]
        assert inputs[-1] == targets[-1] == 1
        assert prefix == prefixes[2] or tokenizer.decode(targets[:1]).strip() == "<extra_id_0>"
        rebuilt += put_back(inputs[len(prefix) : -1], targets[:-1], details(tokenizer).sentinel_ids)[0]
    assert rebuilt == tokenizer.encode_batch(texts).ids.tolist()


def test_validation_repeats_and_training_does_not():
    texts = [make_texts("a", 30)]
    validation = denoise(texts, "ul2", 32, seed=0)
    assert examples(validation) == examples(validation) == examples(denoise(texts, "ul2", 32, seed=0))
    assert examples(validation) != examples(denoise(texts, "ul2", 32, seed=1))
    rows = examples(denoise(counting(34), "span_corruption", 32, epochs=20))
    assert len({tuple(inputs) for inputs, _ in rows}) > 10


def test_filler_rows_are_masked():
    [batch] = denoise(counting(10), "span_corruption", 32, batch_size=2, ignore_index=-1)
    assert batch["labels"][1].tolist() == [-1] * 32
    assert not batch["attention_mask"][1].any()


@pytest.mark.parametrize(
    ("objective", "keys", "words"),
    [
        ({"targets_len": 510}, {"seq_len": 512}, "targets_len to at least 511"),
        ({}, {"seq_len": 3}, "seq_len to at least 4"),
        ({"example_len": 65}, {}, "more than seq_len"),
        ({}, {"layout": "concat"}, "pad .* or best_fit"),
        ({}, {"layout": "best_fit"}, "features: seqio"),
        ({"features": "seqio"}, {"layout": tl.BestFit(overflow="drop")}, "overflow"),
        ({}, {"layout": tl.Pad(side="left")}, "side: left"),
        ({}, {"boundaries": True}, "boundaries"),
        ({"decoder_only": True, "features": "seqio"}, {"next_token_targets": True}, "next_token_targets"),
        ({}, {"source_ids": True}, "source_ids"),
        ({}, {"tokenizer": extended(eos=None)}, "`eos`"),
        ({}, {"sources": [tl.Source([{}], template="chat")]}, "prompts and replies"),
        ({"denoisers": []}, {}, "rate is above 0"),
        ({"denoisers": [{"mean_span": 3}]}, {}, "needs a noise_density"),
        ({"denoisers": [{"noise_density": 0.1}]}, {}, "needs 'mean_span'"),
        ({"denoisers": [{"mean_span": None, "noise_density": 0.1}]}, {}, "uniform point"),
        ({"denoisers": [{"mean_span": 0.5, "noise_density": 0.1}]}, {}, "at least 1"),
        ({"denoisers": [{"mean_span": 3, "noise_density": 1}]}, {}, "between 0 and 1"),
        ({"denoisers": [{"mean_span": None, "prefix": ["S2S"]}]}, {}, "quote it"),
    ],
)
def test_what_cannot_work_is_refused(objective, keys, words):
    with pytest.raises(tl.RecipeError, match=words):
        denoise(**{"sources": counting(9), "seq_len": 64, **keys}, objective={"kind": "ul2", **objective})


def test_sequence_accuracy():
    assert tl.sequence_accuracy([0, 1, 2, 1], [0, 0, 2, 1]) == 75.0
    assert tl.sequence_accuracy(["a b", "c"], ["a b", "c "]) == 50.0
    assert tl.sequence_accuracy([[1, 2], [1], [], [1, 2]], [[1, 2], [1, 2], [], [1, 2, IGNORE]]) == 75.0
    labels = np.array([[5, 1, IGNORE], [6, 1, IGNORE], [IGNORE] * 3])
    assert tl.sequence_accuracy(np.array([[5, 1, 9], [6, 2, 9], [9, 9, 9]]), labels) == 50.0
    for width in (2, 4):
        assert (
            tl.sequence_accuracy(np.array([[5, 1, 0, 0], [6, 2, 0, 0], [0] * 4])[:, :width], labels) == 50.0
        )
    assert tl.sequence_accuracy([[5, 1, 0], [5]], [[5, 1], [5, 1, IGNORE]]) == 0.0
    for predictions, words in [(["a", "b", "c"], "decode both"), (np.zeros((3, 3, 9)), "argmax")]:
        with pytest.raises(tl.DataError, match=words):
            tl.sequence_accuracy(predictions, labels)
    for targets, words in [([], "no target"), (["a"], "0 predictions for 1")]:
        with pytest.raises(tl.DataError, match=words):
            tl.sequence_accuracy([], targets)
