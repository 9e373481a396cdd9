"""Real vocabularies on real text, on each SIMD backend."""

from array import array

import pytest
import sentencepiece
import tokenizers
from support.data import read_records, read_texts

FILES = [
    "gpt2/tokenizer.json",
    "qwen3/tokenizer.json",
    "gpt-oss/tokenizer.json",
    "deepseek-v3/tokenizer.json",
    "mistral-v1/tokenizer.json",
    "mistral-v3/tokenizer.model",
]
CORPORA = ["en", "code", "ja", "zh"]


def reference_ids(path, texts):
    if path.suffix == ".model":
        return sentencepiece.SentencePieceProcessor(model_file=str(path)).encode(texts)
    reference = tokenizers.Tokenizer.from_file(str(path))
    return [
        array("i", reference.encode_batch_fast([text], add_special_tokens=False)[0].ids) for text in texts
    ]


@pytest.fixture(scope="module")
def sample(data):
    texts = [record["text"] for record in read_records(data / "tokenizer_edge_cases.jsonl")]
    for corpus in CORPORA:
        texts += [text[:20000] for text in read_texts(min((data / "corpus" / corpus).iterdir()))[:25]]
    return texts


@pytest.mark.parametrize("file", FILES)
def test_edge_cases_and_a_sample_of_each_corpus(file, data, sample, check):
    path = data / "tokenizers" / file
    check(path, sample, reference_ids(path, sample))


@pytest.mark.parametrize("file", FILES)
def test_long_runs(file, data, check):
    path = data / "tokenizers" / file
    texts = [part * 20011 for part in ["a", " ", "7", "-=", "\u0301", "の", "\n", "the"]]
    check(path, texts, reference_ids(path, texts))


@pytest.mark.slow
@pytest.mark.parametrize("corpus", CORPORA)
@pytest.mark.parametrize("file", FILES[:2])
def test_whole_corpus(file, corpus, data, check):
    path = data / "tokenizers" / file
    texts = read_texts(data / "corpus" / corpus)
    expected = reference_ids(path, texts)
    if (file, corpus) == ("gpt2/tokenizer.json", "en"):
        assert (len(texts), sum(map(len, expected))) == (13_524, 20_710_390)
    check(path, texts, expected)
