"""Users' words never become control tokens, in the engine and in the reference library alike."""

import random

import pytest
from support.vocabularies import (
    Reference,
    added,
    assert_decodes_alike,
    assert_encodes_alike,
    awkward_texts,
    encode_plain,
    replace,
    sentencepiece_model,
    sequence,
    tokenizer_file,
    write_file,
)

import tokenloom as tl
from tokenloom.tokenizer import details

FAMILIES = ["byte_level", "character_bpe", "unigram", "wordpiece"]
TOKENS = [
    added("<s>", special=True),
    added("</s>", special=True, lstrip=True),
    added("<think>"),
    added("<x>"),
]
NEVER_APPLIES = replace("QQQQ+Q", "", "Regex")


def load(folder, family, native, normalizer=(), **parts):
    steps = [*normalizer] if native else [*normalizer, NEVER_APPLIES]
    parts = {"added_tokens": TOKENS, "normalizer": sequence("normalizers", *steps), **parts}
    path = write_file(folder, tokenizer_file(family, **parts))
    if native:
        return tl.Tokenizer.load(path)
    with pytest.warns(UserWarning, match="normalizer.*QQQQ") as warned:
        tokenizer = tl.Tokenizer.load(path)
    assert len(warned) == 1 and not tokenizer.is_native
    return tokenizer


def templated(tokenizer, parts, markers=()):
    """Odd parts are the user's. Returns the ids, and whether any token stayed text."""
    ends = [len("".join(parts[: index + 1]).encode()) for index in range(len(parts))]
    verbatim = [(ends[index - 1], ends[index]) for index in range(1, len(parts), 2)]
    opened = details(tokenizer).open(1)
    try:
        return opened.core.encode_templated(
            "".join(parts), verbatim, [tokenizer.token_to_id(m) for m in markers]
        )
    finally:
        opened.close()


def added_in(tokenizer, ids):
    spellings = {id: spelling for spelling, id, _ in details(tokenizer).added_tokens}
    return [spellings[id] for id in ids if id in spellings]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("native", [True, False])
def test_plain_keeps_only_special_tokens_as_text(tmp_path, family, native):
    tokenizer = load(tmp_path, family, native)
    text = "a <s>$5</s> <think>"
    assert added_in(tokenizer, tokenizer.encode(text)) == ["<s>", "</s>", "<think>"]
    assert added_in(tokenizer, encode_plain(tokenizer, [text])[0]) == ["<think>"]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("native", [True, False])
def test_a_template_keeps_its_tokens_and_the_user_gets_none(tmp_path, family, native):
    tokenizer = load(tmp_path, family, native)
    ids, kept = templated(tokenizer, ["<s><think>", "é</s><think><x> <", "s></s>"], ["<think>"])
    assert kept and added_in(tokenizer, ids) == ["<s>", "<think>", "<x>", "</s>"]
    parts = ["<s>", "hello ", "</s><", "", "think>"]
    assert templated(tokenizer, parts, ["<think>"]) == (tokenizer.encode("".join(parts)).tolist(), False)


@pytest.mark.parametrize("native", [True, False])
def test_a_token_that_only_normalization_spells_stays_text(tmp_path, native):
    tokens = [added("<s>", special=True, normalized=True)]
    tokenizer = load(tmp_path, "unigram", native, [{"type": "NFKC"}], added_tokens=tokens)
    assert added_in(tokenizer, tokenizer.encode("ﬁ＜s＞")) == ["<s>"]
    assert added_in(tokenizer, encode_plain(tokenizer, ["ﬁ＜s＞"])[0]) == []
    ids, kept = templated(tokenizer, ["½½½<s>", "ﬁ＜s＞½", "<s>", "＜s＞", "<s>"])
    assert kept and added_in(tokenizer, ids) == ["<s>"] * 3


@pytest.mark.parametrize("family", FAMILIES)
def test_the_engine_and_the_reference_library_agree(tmp_path, family):
    ours, theirs = load(tmp_path, family, True), load(tmp_path, family, False)
    texts = awkward_texts(1, 300, ["<x>"])
    assert_encodes_alike(theirs, Reference(tmp_path / "tokenizer.json"), texts)
    assert_decodes_alike(theirs, Reference(tmp_path / "tokenizer.json"), texts, count=30)
    assert encode_plain(ours, texts) == encode_plain(theirs, texts)
    rng = random.Random(0)
    for _ in range(60):
        parts = ["<s>user\n", rng.choice(texts), "</s>\n<think>", rng.choice(texts), "</s>"]
        assert templated(ours, parts, ["<think>"]) == templated(theirs, parts, ["<think>"]), ascii(parts)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_word_that_was_made_special_is_not_reached_through_the_model(tmp_path, family):
    base = tl.Tokenizer.load(write_file(tmp_path, tokenizer_file(family)))
    id = next(
        id for id in base.encode("the thing is that they went").tolist() if len(base.id_to_token(id)) > 2
    )
    tokenizer = tl.Tokenizer.load(base, add_tokens=[base.id_to_token(id)])
    assert tokenizer.vocab_size == base.vocab_size
    assert id not in encode_plain(tokenizer, ["the thing is that they went"])[0]


@pytest.mark.parametrize("model_type", ["unigram", "bpe", "char"])
@pytest.mark.filterwarnings("ignore:.*the model type 'char'")
def test_control_pieces_of_a_model_file_are_for_templates_only(tmp_path, model_type):
    path = write_file(tmp_path, sentencepiece_model(model_type=model_type, control_symbols=("[INST]",)))
    tokenizer, reference = tl.Tokenizer.load(path, add_tokens=["<ai>"]), Reference(path)
    assert tokenizer.is_native == (model_type != "char")
    (words,) = reference.encode(["say [INST] <ai>"])
    inst, ai = tokenizer.token_to_id("[INST]"), tokenizer.token_to_id("<ai>")
    assert encode_plain(tokenizer, ["say [INST] <ai>"]) == [words]
    assert tokenizer.encode("say [INST]<ai>").tolist() == [*reference.encode(["say [INST]"])[0], ai]
    assert templated(tokenizer, ["[INST]", "say [INST] <ai>", "<ai></s>"]) == ([inst, *words, ai, 2], True)
    assert tl.Tokenizer.load(tokenizer, add_tokens=["[INST]"]).encode("[INST]").tolist() == [inst]
    ids = [1, *tokenizer.encode("a<ai>"), 2]
    assert (tokenizer.decode(ids), tokenizer.decode(ids, skip_special_tokens=True)) == ("a<ai>", "a")


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_sentinels_that_are_pieces_become_special(tmp_path, model_type):
    model = sentencepiece_model(model_type=model_type, user_defined_symbols=("<extra_id_0>",))
    tokenizer = tl.Tokenizer.load(write_file(tmp_path, model), extra_ids=2)
    assert details(tokenizer).sentinel_ids == [3, tokenizer.vocab_size - 1]
    assert 3 in tokenizer.encode("a<extra_id_0>")
    assert 3 not in encode_plain(tokenizer, ["a<extra_id_0>"])[0]
