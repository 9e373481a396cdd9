"""Pre-tokenizers that no tuned scanner knows, against `tokenizers`."""

import json
import random
import re
import warnings

import pytest
import tokenizers
from support.patterns import edge_cases_and_corpus, random_steps, random_texts
from support.pre_tokenizers import PRE_TOKENIZERS, digits, steps
from support.vocabularies import (
    META,
    Reference,
    added,
    assert_encodes_alike,
    assert_same_ids,
    awkward_texts,
    encode_plain,
    metaspace,
    replace,
    sample_texts,
    sequence,
    split,
    tokenizer_file,
    write_file,
)

import tokenloom as tl


def with_pieces_as_tokens(pre_tokenizer, texts):
    """A file in which each of the reference's pieces is a token, so that any other cut changes the ids."""
    vocab = {char: id for id, char in enumerate(sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()))}
    model = {"type": "BPE", "vocab": vocab, "merges": [], "ignore_merges": True}
    file = {"version": "1.0", "model": model, "pre_tokenizer": pre_tokenizer}
    cut = tokenizers.Tokenizer.from_str(json.dumps(file)).pre_tokenizer.pre_tokenize_str
    return file, [[vocab.setdefault(piece, len(vocab)) for piece, _ in cut(text)] for text in texts]


def assert_cuts_alike(folder, pre_tokenizer, texts):
    """Returns whether the engine took it."""
    file, expected = with_pieces_as_tokens(pre_tokenizer, texts)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tokenizer = tl.Tokenizer.load(write_file(folder, file))
    for text, ids, wanted in zip(texts, tokenizer.encode_batch(texts), expected, strict=True):
        assert ids.tolist() == wanted, (pre_tokenizer, text[:100])
    return tokenizer.is_native


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 41))])
def test_random_pre_tokenizers(tmp_path, seed):
    rng = random.Random(seed)
    native = 0
    for _ in range(150):
        texts = [*random_texts(rng, 60), "".join(random_texts(rng, 30))]
        try:
            native += assert_cuts_alike(tmp_path, random_steps(rng), texts)
        except (
            BaseException
        ) as error:  # Oniguruma refuses some patterns, and gives up on others with a panic.
            if not re.match("Onig", str(error)):
                raise
    assert native > 75


@pytest.mark.parametrize("name", PRE_TOKENIZERS)
def test_real_pre_tokenizers(tmp_path, name):
    texts = [*awkward_texts(0, 300, ["1234567", "'LL", "'ſ"]), *random_texts(random.Random(0), 300)]
    giants = [f"a {part * 17000}b\n" for part in "a漢"] + [f"a{part * 1100}b" for part in " \n1"]
    assert assert_cuts_alike(tmp_path, PRE_TOKENIZERS[name], [*texts, "".join(texts), *giants])


WORDS = split(r"\d{1,2}|\p{Han}|▁+\p{Lu}", "MergedWithNext")
OTHER_MODELS = [
    *(
        (family, parts, None)
        for family in ("character_bpe", "unigram")
        for parts in (
            [{"type": "Whitespace"}],
            [digits(True), metaspace()],
            [WORDS, metaspace("never", split=False)],
            [metaspace(), WORDS],
            [metaspace("first", split=False), digits(False)],
        )
    ),
    *((family, [WORDS], replace(" ", META)) for family in ("character_bpe", "unigram")),
    ("wordpiece", [{"type": "Whitespace"}], None),
    ("wordpiece", [WORDS], None),
]


@pytest.mark.parametrize(("family", "parts", "normalizer"), OTHER_MODELS)
def test_before_the_other_models(tmp_path, family, parts, normalizer):
    file = tokenizer_file(family, pre_tokenizer=sequence("pretokenizers", *parts), normalizer=normalizer)
    path = write_file(tmp_path, file | {"added_tokens": [added("<s>", special=True)]})
    tokenizer, texts = tl.Tokenizer.load(path), awkward_texts(0, 300)
    assert tokenizer.is_native
    assert_encodes_alike(tokenizer, Reference(path), [*texts, "".join(texts) * 2, "the" * 6000])
    assert tokenizer.token_to_id("<s>") not in encode_plain(tokenizer, ["a<s> <s>"])[0]


@pytest.mark.parametrize(
    ("model", "special"), [("BPE", ["[UNK]"]), ("WordPiece", ["[UNK]"]), ("WordPiece", [])]
)
@pytest.mark.filterwarnings("ignore:.*WordPiece model without its unknown token")
def test_one_trained_as_the_tutorial_of_tokenizers_does(model, special):
    reference = tokenizers.Tokenizer(getattr(tokenizers.models, model)(unk_token="[UNK]"))
    reference.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    trainer = getattr(tokenizers.trainers, f"{model.replace('BPE', 'Bpe')}Trainer")
    known = sample_texts()[:50]
    reference.train_from_iterator(known, trainer(special_tokens=special, show_progress=False))
    tokenizer, texts = tl.Tokenizer.load(reference), known + (awkward_texts(0, 300) if special else [])
    assert tokenizer.is_native == bool(special)
    assert_same_ids(tokenizer.encode_batch(texts), [row.ids for row in reference.encode_batch(texts)], texts)


def test_merges_within_parts_of_characters(check, tmp_path):
    """Falcon's Digits step comes after ByteLevel, where the byte B2 is the digit ²."""
    path = write_file(tmp_path, tokenizer_file("byte_level", pre_tokenizer=PRE_TOKENIZERS["falcon"]))
    texts = awkward_texts(0, 200, ["我们的问题", "デパート", "газета"])
    texts.append("".join(texts) * 2)
    check(path, texts, Reference(path).encode(texts))


@pytest.mark.parametrize(
    ("regex", "text"),
    [
        (r"\d{1,3}(?=(?:\d{3})*\b)", "7" * 3_000_000),
        (r"\s+$", " " * 3_000_000 + "x"),
        (r"(?:a+)+b|a", "a" * 3_000_000),
    ],
    ids=["lookahead", "anchor", "nest"],
)
def test_what_would_take_a_backtracking_engine_hours(tmp_path, regex, text):
    file, _ = with_pieces_as_tokens(steps(split(regex)), ["777", "a"])
    ids = tl.Tokenizer.load(write_file(tmp_path, file)).encode(text)
    assert len(ids) == (len(text) // 3 if text[0] == "7" else len(text))


@pytest.mark.parametrize(
    ("regex", "cause"),
    [
        (r"(a)\1", r"the escape \\1"),
        (r"(?<=ab)c", "a lookbehind of more than one"),
        (r"(?:a*|b)+", "a repeat of what may be empty"),
        (r"\Ga*", "G in what may be empty"),
        (r"(?i:ss)", "case folding of one character to several"),
        (r"\p{InBasicLatin}", "the property"),
        (r"a{5000}", "more than 4,096 parts"),
        (r".{20}a", "too many states"),
        ("(?:" * 40 + "a" + ")" * 40, "nested too deeply"),
        ("|".join(chr(0x4E00 + 2 * at) for at in range(300)), "more than 255 kinds"),
        ("[" + "a" * 20000 + "]", "more than 16,384 bytes"),
    ],
    ids=range(11),
)
def test_what_the_engine_does_not_take_goes_to_the_reference(tmp_path, regex, cause):
    path = write_file(tmp_path, tokenizer_file("byte_level", pre_tokenizer=steps(split(regex))))
    with pytest.warns(UserWarning, match=f"pre-tokenizer with .*{cause}"):
        tokenizer = tl.Tokenizer.load(path)
    assert_encodes_alike(tokenizer, Reference(path), ["aabc straße strasse"])


@pytest.mark.parametrize(
    ("name", "size"),
    [("falcon", 20_000), *(pytest.param(name, 3_000_000, marks=pytest.mark.slow) for name in PRE_TOKENIZERS)],
)
def test_a_real_vocabulary_on_the_edge_cases_and_the_corpus(data, tmp_path, name, size):
    file = json.loads(
        (data / "tokenizers" / ("gpt2" if size < 10**6 else "qwen3") / "tokenizer.json").read_bytes()
    )
    path = write_file(tmp_path, file | {"pre_tokenizer": PRE_TOKENIZERS[name]})
    texts = edge_cases_and_corpus(data, size)
    tokenizer = tl.Tokenizer.load(path)
    assert tokenizer.is_native
    assert_same_ids(tokenizer.encode_batch(texts), Reference(path).encode(texts), texts)
