"""Real vocabularies against the libraries that define their ids."""

import json
import random

import pytest
from support.data import read_texts
from support.vocabularies import (
    Reference,
    assert_decodes_alike,
    assert_encodes_alike,
    assert_same_ids,
    awkward_texts,
    encode_plain,
)

import tokenloom as tl
from tokenloom.tokenizer import details

FILES = [
    "bert-uncased/tokenizer.json",
    "deepseek-v3/tokenizer.json",
    "gpt-neox/tokenizer.json",
    "gpt-oss/tokenizer.json",
    "gpt2/tokenizer.json",
    "minilm-trunc/tokenizer.json",
    "mistral-v1/tokenizer.json",
    "mistral-v1/tokenizer.model",
    "mistral-v3/tokenizer.model",
    "qwen3/tokenizer.json",
    "sp-ja-unigram/spiece.model",
    "t5/spiece.model",
    "t5/tokenizer.json",
]
HUB_NAMES = [
    "openai-community/gpt2",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
    "FacebookAI/roberta-base",
    "google-bert/bert-base-multilingual-cased",
]
LANGUAGES = ["en", "ja", "zh", "code"]
CODE_POINTS = [chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000]


@pytest.fixture(scope="module", params=FILES + HUB_NAMES)
def pair(request):
    """Our tokenizer and its reference."""
    if request.param in FILES:
        path = request.getfixturevalue("data") / "tokenizers" / request.param
        return tl.Tokenizer.load(path), Reference(path)
    from huggingface_hub import hf_hub_download

    try:
        path = hf_hub_download(request.param, "tokenizer.json")
    except Exception as error:
        pytest.skip(f"the Hub cannot be reached: {type(error).__name__}")
    return tl.Tokenizer.load(request.param), Reference(path)


@pytest.fixture(scope="module")
def samples(data):
    """The edge cases, and from each corpus some starts of documents and one long text."""
    lines = (data / "tokenizer_edge_cases.jsonl").read_bytes().splitlines()
    texts = [json.loads(line)["text"] for line in lines]
    for language in LANGUAGES:
        documents = read_texts(min((data / "corpus" / language).iterdir()))
        texts += [text[:1000] for text in documents[:20]] + ["\n".join(documents[20:200])[:30_000]]
    return texts


def in_contexts(chars):
    """Alone, doubled, and beside letters, digits, spaces and an accent."""
    texts = [f"a{c}b {c}{c} 1{c}\u0301\n" for c in chars]
    return ["".join(texts[at : at + 64]) for at in range(0, len(texts), 64)]


def test_edge_cases_and_samples(pair, samples):
    assert pair[0].is_native
    assert_encodes_alike(*pair, samples)
    assert_decodes_alike(*pair, samples)


def test_awkward_texts_and_added_tokens(pair):
    tokenizer, reference = pair
    rng = random.Random(1)
    spellings = [spelling for spelling, _, _ in details(tokenizer).added_tokens]
    texts = awkward_texts(2, 600, rng.choices(spellings, k=8)) + in_contexts(
        rng.sample(CODE_POINTS[:0x20000], 2000)
    )
    assert_encodes_alike(tokenizer, reference, texts)
    wrapped = tokenizer.encode_batch(texts[:50], add_special_tokens=True)
    assert_same_ids(wrapped, reference.encode(texts[:50], add_special_tokens=True), texts[:50])


def test_plain_text_has_no_special_id(pair):
    tokenizer, reference = pair
    special = {id: spelling for spelling, id, is_special in details(tokenizer).added_tokens if is_special}
    unknown = {id for id, spelling in special.items() if spelling.lower() in ("<unk>", "[unk]")}
    texts = awkward_texts(3, 300, list(special.values())[:5])
    if reference.is_json:
        reference.library.encode_special_tokens = True
    try:
        expected = reference.encode(texts)
    finally:
        if reference.is_json:
            reference.library.encode_special_tokens = False
    for text, row, wanted in zip(texts, encode_plain(tokenizer, texts), expected, strict=True):
        assert special.keys() & row <= unknown, ascii(text)
        if special.keys().isdisjoint(wanted):
            assert row == wanted, ascii(text)


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_every_code_point(pair):
    texts = in_contexts(CODE_POINTS)
    for at in range(0, len(texts), 1000):
        assert_encodes_alike(*pair, texts[at : at + 1000])


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("language", LANGUAGES)
def test_whole_corpus(pair, data, language):
    texts = read_texts(data / "corpus" / language)
    for at in range(0, len(texts), 200):
        assert_encodes_alike(*pair, texts[at : at + 200])
