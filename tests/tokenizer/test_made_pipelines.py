"""Pipelines put together on the spot, against the references. These need no outside data."""

import base64
import itertools
import random

import pytest
from sentencepiece import sentencepiece_model_pb2
from support.vocabularies import (
    LLAMA3_REGEX,
    META,
    Reference,
    added,
    assert_decodes_alike,
    assert_encodes_alike,
    awkward_texts,
    byte_level,
    metaspace,
    replace,
    sample_texts,
    sentencepiece_model,
    sequence,
    split,
    tokenizer_file,
    write_file,
)

import tokenloom as tl


def check(folder, file, texts):
    path = write_file(folder, file)
    tokenizer, reference = tl.Tokenizer.load(path), Reference(path)
    assert tokenizer.is_native
    assert_encodes_alike(tokenizer, reference, texts)
    assert_decodes_alike(tokenizer, reference, texts, count=60)


def parsed(model):
    return sentencepiece_model_pb2.ModelProto.FromString(model)


def precompiled(rule):
    rules = parsed(sentencepiece_model(normalization_rule_name=rule)).normalizer_spec.precompiled_charsmap
    return {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(rules).decode()}


def bert(clean, chinese, accents, lowercase):
    flags = {"clean_text": clean, "handle_chinese_chars": chinese, "strip_accents": accents}
    return {"type": "BertNormalizer", "lowercase": lowercase, **flags}


def strip(left, right):
    return {"type": "Strip", "strip_left": left, "strip_right": right}


PREPEND = {"type": "Prepend", "prepend": META}
UNICODE_STEPS = [{"type": name} for name in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents")]
UNICODE_STEPS += [
    bert(True, True, None, True),
    bert(False, False, True, False),
    bert(True, False, False, True),
]
EDITS = [strip(True, False), strip(False, True), strip(True, True), PREPEND, replace(" {2,}", " ", "Regex")]
EDITS += [replace("  ", ""), replace("e", "EE"), replace("語", " "), replace("000", "0")]


def resolved(step):
    return precompiled(step) if isinstance(step, str) else step


@pytest.mark.parametrize("step", [*UNICODE_STEPS, *EDITS, "nmt_nfkc", "nmt_nfkc_cf"], ids=str)
def test_each_normalizer(tmp_path, step):
    # Byte-level ids keep every byte, so they show the whole normalized text.
    check(tmp_path, tokenizer_file("byte_level", normalizer=resolved(step)), awkward_texts(1, 1500))


@pytest.mark.slow
@pytest.mark.parametrize("step", [*UNICODE_STEPS, strip(True, True), "nmt_nfkc"], ids=str)
def test_each_normalizer_on_every_code_point(tmp_path, step):
    path = write_file(tmp_path, tokenizer_file("byte_level", normalizer=resolved(step)))
    tokenizer, normalizer = tl.Tokenizer.load(path), Reference(path).library.normalizer
    for start in range(0, 0x110000, 0x800):
        if start != 0xD800:
            chars = map(chr, range(start, start + 0x800))
            text = "".join(f"{c} ª{c}\u0334 {c}\u0301 {c}\u200d™\u0301\n" for c in chars)
            assert tokenizer.decode(tokenizer.encode(text)) == normalizer.normalize_str(text), hex(start)


SPACE_PIPELINES = {
    "llama2": {"normalizer": sequence("normalizers", PREPEND, replace(" ", META)), "pre_tokenizer": None},
    "gemma3": {"normalizer": replace(" ", META), "pre_tokenizer": split(" ", "MergedWithPrevious", "String")},
    "words": {"pre_tokenizer": sequence("pretokenizers", {"type": "WhitespaceSplit"}, metaspace())},
    **{
        f"{scheme}-{splits}": {"pre_tokenizer": metaspace(scheme, splits), "decoder": metaspace(scheme)}
        for scheme, splits in itertools.product(["always", "first", "never"], [True, False])
    },
}
TOKENS = [added("<s>", special=True), added("</s>", special=True), added("\n\n"), added("<think>")]


@pytest.mark.parametrize("family", ["character_bpe", "unigram"])
@pytest.mark.parametrize("name", SPACE_PIPELINES)
@pytest.mark.parametrize("byte_fallback", [False, True])
def test_ways_with_spaces(tmp_path, family, name, byte_fallback):
    file = tokenizer_file(
        family, {"byte_fallback": byte_fallback}, added_tokens=TOKENS, **SPACE_PIPELINES[name]
    )
    check(tmp_path, file, awkward_texts(2, 400) + sample_texts()[::20])


def test_scheme_first_after_a_character_map(tmp_path):
    steps = [precompiled("nmt_nfkc"), strip(False, True), replace(" {2,}", META, "Regex")]
    parts = {"normalizer": sequence("normalizers", *steps), "pre_tokenizer": metaspace("first")}
    check(tmp_path, tokenizer_file("unigram", added_tokens=TOKENS, **parts), awkward_texts(3, 3000))


@pytest.mark.parametrize(
    "pre_tokenizer",
    [
        byte_level(add_prefix_space=True),
        sequence("pretokenizers", split(LLAMA3_REGEX), byte_level(use_regex=False)),
        sequence("pretokenizers", split(LLAMA3_REGEX, "Removed", invert=True), byte_level(use_regex=False)),
        sequence("pretokenizers", {"type": "Digits", "individual_digits": True}, byte_level()),
    ],
    ids=["prefix space", "llama3", "inverted", "digits"],
)
def test_byte_level_pipelines(tmp_path, pre_tokenizer):
    vocab = dict(tokenizer_file("byte_level")["model"]["vocab"])
    vocab.setdefault("Ġzzz", len(vocab))  # Only ignore_merges reaches it.
    model = {"vocab": vocab, "ignore_merges": True}
    file = tokenizer_file("byte_level", model, pre_tokenizer=pre_tokenizer, added_tokens=TOKENS)
    check(tmp_path, file, awkward_texts(4, 500, [" zzz"]) + sample_texts()[::20])


@pytest.mark.parametrize("seed", range(40))
def test_added_tokens_with_every_flag(tmp_path, seed):
    rng = random.Random(seed)
    spellings = rng.sample(
        ["<s>", "<s><s>", "</s>", "[X]", "the", "Ing", "é", "語。", "a b", "_1", "<", "zZ"], 6
    )
    flags = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    tokens = [added(text, **{flag: rng.random() < 0.4 for flag in flags}) for text in spellings]
    tokens.append(added("\t\t", normalized=False, lstrip=True, rstrip=True))
    steps = rng.sample([*UNICODE_STEPS[:6], *EDITS[:4]], rng.randrange(3))
    family = ["byte_level", "character_bpe", "unigram", "wordpiece"][seed % 4]
    file = tokenizer_file(family, added_tokens=tokens, normalizer=sequence("normalizers", *steps))
    check(tmp_path, file, awkward_texts(seed, 300, spellings))


@pytest.mark.parametrize("decoder", [None, {"type": "WordPiece", "prefix": "##", "cleanup": False}], ids=str)
@pytest.mark.parametrize(
    "model", [{}, {"max_input_chars_per_word": 4}, {"continuing_subword_prefix": ""}], ids=str
)
def test_wordpiece_settings(tmp_path, model, decoder):
    texts = [
        *awkward_texts(5, 500),
        *sample_texts()[::20],
        "a" * 40_000 + " b",
        " " * 40_000 + "b",
        "a," * 20_000,
    ]
    check(tmp_path, tokenizer_file("wordpiece", model, decoder=decoder), texts)


def close_pieces(rng):
    """A tiny alphabet with nearly equal scores, so that rounding decides many paths."""
    pieces = {
        "".join(rng.choices("ab1." + META, k=rng.randint(1, 4))) for _ in range(rng.choice([8, 30, 80]))
    }
    pieces |= set(rng.sample("ab1.語" + META, 5))
    return [
        (piece, -3.1 * len(piece) + rng.choice([0, 0, 1e-4, 1e-2, 1]) * rng.random())
        for piece in sorted(pieces)
    ]


def close_texts(rng):
    parts = [*"aaabbb11..   x語" + META, "<unk>"]
    return ["".join(rng.choices(parts, k=size)) for size in [5, 20, 100] * 30 + [20_000]] + ["ab" * 20_000]


@pytest.mark.parametrize("seed", range(16))
def test_unigram_ties_in_tokenizer_json(tmp_path, seed):
    rng = random.Random(seed)
    model = {"vocab": [("<unk>", 0.0), *close_pieces(rng)]}
    check(
        tmp_path,
        tokenizer_file("unigram", model, pre_tokenizer=metaspace(split=seed % 2 == 0)),
        close_texts(rng),
    )


@pytest.mark.parametrize("seed", range(16))
def test_unigram_rounding_in_a_model_file(tmp_path, seed):
    rng = random.Random(seed)
    model = parsed(sentencepiece_model(normalization_rule_name="identity"))
    del model.pieces[3:]
    for piece, score in close_pieces(rng):
        kind = rng.choices(["NORMAL", "USER_DEFINED", "UNUSED"], [30, seed % 2, 1])[0]
        model.pieces.add(piece=piece, score=score, type=kind)
    check(tmp_path, model.SerializeToString(), close_texts(rng))


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
@pytest.mark.parametrize("rule", ["identity", "nmt_nfkc_cf"])
def test_sentencepiece_settings(tmp_path, model_type, rule):
    own = ("<think>", "Ａ", "\n\n", "a  b")
    settings = {"user_defined_symbols": own, "byte_fallback": rule == "identity"}
    model = parsed(sentencepiece_model(model_type=model_type, normalization_rule_name=rule, **settings))
    for seed, (prefix, squeeze) in enumerate(itertools.product([True, False], repeat=2)):
        model.normalizer_spec.add_dummy_prefix = prefix
        model.normalizer_spec.remove_extra_whitespaces = squeeze
        check(tmp_path, model.SerializeToString(), awkward_texts(seed, 800, own) + sample_texts()[::20])
