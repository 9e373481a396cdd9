import collections
import itertools
import unicodedata

import pytest
from support.data import SMALL_TOKENIZER, read_texts, write_jsonl
from support.loaders import EOS, all_rows, make_loader, make_texts, reference_ids
from support.objectives import FIM_TOKENS, extended, loaded, say, unpadded
from support.stores import tokenize

import tokenloom as tl

TOKENIZER = extended(*FIM_TOKENS)
SENTINELS = [TOKENIZER.token_to_id(token) for token in FIM_TOKENS]


def rearranged(texts, tokenizer=TOKENIZER, seq_len=128, **settings):
    keys = {"layout": "pad", "shuffle": False, "batch_size": 8}
    loader = make_loader(
        keys, sources=[texts], tokenizer=tokenizer, seq_len=seq_len, objective=tl.Fim(**settings)
    )
    rows = unpadded(loader)
    assert all(ids == labels for ids, labels in rows)
    return [ids for ids, _ in rows]


def parts(ids, sentinels=SENTINELS):
    """What follows each sentinel, up to the last token."""
    assert [id for id in ids if id in sentinels] == sentinels
    edges = [*map(ids.index, sentinels), -1]
    return [ids[begin + 1 : end] for begin, end in itertools.pairwise(edges)]


@pytest.mark.parametrize("unit", ["chars", "tokens"])
@pytest.mark.parametrize("spm_rate", [0, 1])
def test_the_parts_rebuild_the_text(unit, spm_rate):
    texts = make_texts("a", 200)
    for text, ids in zip(texts, rearranged(texts, rate=1, spm_rate=spm_rate, unit=unit), strict=True):
        prefix, suffix, middle = parts(ids)
        assert (ids[0], ids[-1]) == (SENTINELS[0], EOS)
        assert TOKENIZER.decode(prefix + middle + suffix) == text
        assert not (spm_rate and prefix)
        if unit == "tokens":
            assert prefix + middle + suffix == reference_ids(text)
        elif not spm_rate:
            assert all(part == reference_ids(TOKENIZER.decode(part)) for part in (prefix, middle, suffix))


def test_cuts_are_uniform_over_characters():
    rows = rearranged(["a川b"] * 3200, seq_len=16, rate=1, spm_rate=0)
    cuts = collections.Counter(tuple(len(TOKENIZER.decode(part)) for part in parts(ids)) for ids in rows)
    expected = {(a, 3 - b, b - a): 200 if a == b else 400 for a in range(4) for b in range(a, 4)}
    assert cuts == pytest.approx(expected, rel=0.25)


def test_the_rates():
    texts = make_texts("a", 2000, words=(20, 20))
    rows = rearranged(texts, rate=0.6, spm_rate=0.25)
    plain = [ids == [*reference_ids(text), EOS] for text, ids in zip(texts, rows, strict=True)]
    assert sum(plain) / 2000 == pytest.approx(0.4, abs=0.035)
    assert sum(ids[:2] == SENTINELS[:2] for ids in rows) / 2000 == pytest.approx(0.16, abs=0.025)


@pytest.mark.parametrize("form", ["store", "megatron"])
def test_a_store_gives_the_same_rows(tmp_path, form):
    path = write_jsonl(tmp_path / "texts.jsonl", make_texts("a", 60))
    tokenize(path, "--format", form, out=tmp_path / form)
    keys = {"tokenizer": TOKENIZER, "objective": "fim", "shuffle": False}
    assert all_rows(keys, sources=[tmp_path / form]) == all_rows(keys, sources=[path])


def test_only_the_named_sources():
    sources = [
        tl.Source(["code"] * 5, name="code"),
        tl.Source([say("q", "a")] * 5, name="chat", template="chat"),
    ]
    keys = {"sources": sources, "tokenizer": TOKENIZER, "seq_len": 32, "layout": "pad", "shuffle": False}
    rows = unpadded(make_loader(keys, objective=tl.Fim(rate=1, sources=["code"])))
    assert [ids[0] == SENTINELS[0] for ids, _ in rows] == [True] * 5 + [False] * 5
    with pytest.raises(tl.RecipeError, match=r"source 'chat'.*fim's `sources`"):
        make_loader(keys, objective="fim")
    with pytest.raises(tl.RecipeError, match="did you mean 'code'"):
        make_loader(keys, objective=tl.Fim(sources=["cod"]))


def test_the_tokens_may_be_named():
    tokenizer = extended("<s>", "<a>", "<b>", "<c>", "<d>", bos="<s>")
    names = {"prefix_token": "<a>", "suffix_token": "<b>", "middle_token": "<c>", "end_token": "<d>"}
    [ids] = rearranged(["Z"], tokenizer, rate=1, **names)
    assert tokenizer.decode(ids).replace("Z", "") == "<s><a><b><c><d><|endoftext|>"
    with pytest.raises(tl.RecipeError, match=r"add_tokens: \['<a>', '<b>', '<c>', '<d>'\]"):
        rearranged(["x"], **names)
    with pytest.raises(tl.RecipeError, match="all of prefix_token"):
        tl.Fim(prefix_token="<a>")


def test_what_cannot_work_is_refused():
    with pytest.raises(tl.RecipeError, match="add_tokens"):
        rearranged(["x"], SMALL_TOKENIZER)
    with pytest.raises(tl.RecipeError, match="crop"):
        make_loader(sources=[["x"]], tokenizer=TOKENIZER, objective="fim", layout="crop")


CODE_LLAMA = ("▁<PRE>", "▁<SUF>", "▁<MID>", "▁<EOT>")
VOCABULARIES = {
    "qwen3": ((), ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")),
    "deepseek-v3": ((), ("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>")),
    "mistral-v1": (CODE_LLAMA, CODE_LLAMA),
    "mistral-v1/tokenizer.model": (FIM_TOKENS, FIM_TOKENS),
}


@pytest.mark.filterwarnings("ignore:.*kept as text")
@pytest.mark.parametrize("name", VOCABULARIES)
def test_real_code(data, name):
    additions, spellings = VOCABULARIES[name]
    tokenizer = loaded(data / "tokenizers" / name, *additions)
    sentinels = [tokenizer.token_to_id(token) for token in spellings]
    texts = [text[:3000].lstrip() for text in read_texts(sorted((data / "corpus/code").iterdir())[0])[:200]]
    texts += [f"typed = '{spellings[2].lstrip('▁')}'" * 9] * 20
    rows = rearranged(texts, tokenizer, 4096, spm_rate=0)
    for text, ids in zip(texts, rows, strict=True):
        ids = ids[tokenizer.bos_id is not None :]
        if ids[0] == sentinels[0]:
            prefix, suffix, middle = parts(ids, sentinels)[:3]
            ids = [*prefix, *middle, *suffix, ids[-1]]
        assert not set(ids) & set(sentinels)
        assert tokenizer.decode(ids[:-1]) == (text if name != "qwen3" else unicodedata.normalize("NFC", text))


def test_a_lossy_vocabulary_is_cut_at_tokens(data):
    tokenizer = loaded(data / "tokenizers/t5", *FIM_TOKENS)
    with pytest.raises(tl.RecipeError, match="unit: tokens"):
        rearranged(["a b"], tokenizer)
    assert len(rearranged(["a b"], tokenizer, rate=1, unit="tokens")[0]) == len(tokenizer.encode("a b")) + 4
