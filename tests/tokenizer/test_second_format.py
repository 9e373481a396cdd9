"""The files that `tokenizers` 1 saves, against that library."""

import json
import random
import unicodedata

import pytest
from support.apart import ask, through_tokenizers_1
from support.patterns import edge_cases_and_corpus, random_steps, random_texts
from support.pre_tokenizers import PRE_TOKENIZERS
from support.vocabularies import (
    added,
    assert_same_ids,
    awkward_texts,
    byte_level,
    metaspace,
    sequence,
    tokenizer_file,
    write_file,
)

import tokenloom as tl

# Characters that only the newer tables reorder, compose, decompose or take for punctuation.
NEWER = [
    *"\u07fd\u0898\u0c3c\u32ff\ua7f2\u061d\u166d\U000105c9\U000105d2\u0307\U000113c2\U000113c5\U00016121\U0001611e"
]
BERT = {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True, "lowercase": True}
BERT["strip_accents"] = None


def answers(folder, files, texts):
    """Each file as the library saves it, with its answers. `texts` has a list for each."""
    jobs = []
    for number, (file, own) in enumerate(zip(files, texts, strict=True)):
        (home := folder / str(number)).mkdir()
        jobs.append([write_file(home, file) if isinstance(file, dict) else file, home / "saved.json", own])
    return [
        (job[1], job[2], answer) for job, answer in zip(jobs, ask(through_tokenizers_1, jobs), strict=True)
    ]


def check(path, texts, answer):
    tokenizer = tl.Tokenizer.load(path)
    assert json.loads(path.read_bytes())["version"] == "2.0" and tokenizer.is_native
    assert_same_ids(tokenizer.encode_batch(texts), answer["ids"], texts)
    assert tokenizer.encode(texts[-1], add_special_tokens=True).tolist() == answer["wrapped"]
    for ids, decoded in zip(answer["ids"], answer["decoded"], strict=False):
        assert [tokenizer.decode(ids, skip) for skip in (False, True)] == decoded


def test_made_pipelines(tmp_path):
    tokens = [
        added("<s>", special=True),
        added("<think>", normalized=True),
        added("</s>", lstrip=True, rstrip=True),
    ]
    words = sequence("pretokenizers", {"type": "WhitespaceSplit"}, metaspace())
    files = [
        *(tokenizer_file("byte_level", normalizer={"type": name}) for name in ("NFC", "NFD", "NFKC", "NFKD")),
        *(
            tokenizer_file("byte_level", pre_tokenizer=PRE_TOKENIZERS[name])
            for name in ("cl100k", "cohere", "kimi", "thousands-by-anchors")
        ),
        tokenizer_file("byte_level", pre_tokenizer=byte_level(add_prefix_space=True)),
        *(
            tokenizer_file(family, pre_tokenizer=step)
            for family in ("character_bpe", "unigram")
            for step in (
                metaspace(),
                metaspace("first", False),
                metaspace("never"),
                words,
                {"type": "Whitespace"},
            )
        ),
        tokenizer_file("wordpiece", normalizer=BERT),
    ]
    files = [file | {"added_tokens": tokens} for file in files]
    for case in answers(tmp_path, files, [awkward_texts(0, 300, NEWER)] * len(files)):
        check(*case)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 21))])
def test_random_pre_tokenizers(tmp_path, seed):
    rng = random.Random(seed)
    texts = random_texts(rng, 60, longest=8)
    # Every stretch of them is a token, so that any other cut changes the ids.
    file = tokenizer_file("byte_level")
    spell = tl.Tokenizer.load(write_file(tmp_path, file))
    spelled = ["".join(map(spell.id_to_token, ids)) for ids in spell.encode_batch(texts)]
    pieces = {text[start:end] for text in spelled for end in range(len(text) + 1) for start in range(end)}
    pieces |= {piece for piece in file["model"]["vocab"] if len(piece) == 1}
    model = {
        "vocab": {piece: id for id, piece in enumerate(sorted(pieces))},
        "merges": [],
        "ignore_merges": True,
    }
    files = [tokenizer_file("byte_level", model, pre_tokenizer=random_steps(rng)) for _ in range(60)]
    native = 0
    for path, _, answer in answers(tmp_path, files, [texts] * len(files)):
        try:
            if answer is not None:
                check(path, texts, answer)
                native += 1
        except tl.RecipeError as error:
            assert "not implemented natively" in str(error)
    assert native > 15


@pytest.mark.parametrize(
    ("name", "size"),
    [
        *((name, 10_000) for name in ("bert-uncased", "mistral-v1", "t5")),
        *(
            pytest.param(name, 1_000_000, marks=pytest.mark.slow)
            for name in (
                "bert-uncased",
                "deepseek-v3",
                "gpt-neox",
                "gpt-oss",
                "gpt2",
                "minilm-trunc",
                "mistral-v1",
                "qwen3",
                "t5",
            )
        ),
    ],
)
def test_real_vocabularies(data, tmp_path, name, size):
    file = data / "tokenizers" / name / "tokenizer.json"
    check(*answers(tmp_path, [file], [edge_cases_and_corpus(data, size)])[0])


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_every_code_point(data, tmp_path):
    chars = [
        chr(point) for point in [*range(0x32400), *range(0xE0000, 0xE1000)] if not 0xD800 <= point < 0xE000
    ]
    texts = [f"a{c} \u0345{c}{c}\u0334 {unicodedata.normalize('NFD', c)}1{c}!" for c in chars]
    files = [
        *(
            tokenizer_file("byte_level", normalizer={"type": name})
            for name in ("NFC", "NFKD", "Lowercase", "StripAccents")
        ),
        *(
            tokenizer_file("byte_level", pre_tokenizer=PRE_TOKENIZERS[name])
            for name in ("cohere", "deepseek-coder", "kimi")
        ),
        *(data / "tokenizers" / name / "tokenizer.json" for name in ("bert-uncased", "t5")),
    ]
    for case in answers(tmp_path, files, [texts] * len(files)):
        check(*case)


def second_format(**parts):
    return tokenizer_file("byte_level", {"byte_level": True}, pre_tokenizer=None, version="2.0") | parts


def test_roles_name_the_eos_and_the_padding(tmp_path):
    tokens, roles = [added("<e>"), added("<p>")], {"eos_token": "<e>", "pad_token": "<p>"}
    tokenizer = tl.Tokenizer.load(
        write_file(tmp_path, second_format(added_tokens=tokens, role_to_token=roles))
    )
    assert [tokenizer.id_to_token(id) for id in (tokenizer.eos_id, tokenizer.pad_id)] == ["<e>", "<p>"]


@pytest.mark.parametrize("part", ["normalizer", "piece_normalizer"])
def test_what_is_not_native_is_refused_since_the_older_library_would_misread_it(tmp_path, part):
    path = write_file(tmp_path, second_format(**{part: {"type": "Nmt"}}))
    with pytest.raises(tl.RecipeError, match="saved by `tokenizers` 1, and .*Nmt.*original file"):
        tl.Tokenizer.load(path)
