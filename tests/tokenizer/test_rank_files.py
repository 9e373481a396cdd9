"""Live encodings, rank files and tekken.json, against `tiktoken` and mistral-common."""

import base64
import functools
import json
import pickle
import random
import subprocess
import sys
import warnings

import pytest
import tiktoken
from support import apart
from support.data import SMALL_TOKENIZER, write_jsonl
from support.patterns import edge_cases_and_corpus, random_regex, random_texts
from support.pre_tokenizers import REGEXES
from support.vocabularies import assert_same_ids, awkward_texts, encode_plain, sample_texts
from transformers.convert_slow_tokenizer import bytes_to_unicode

import tokenloom as tl

BYTES = {bytes([byte]): byte for byte in range(256)}
# With a gap, a character that ByteLevel would read as a byte, and two spellings of one id.
SPECIAL = {"<|endoftext|>": 300_000, "<|é|>": 300_005, "<|a|>": 300_007, "<|b|>": 300_007}


@functools.cache
def ranks_of(path=SMALL_TOKENIZER / "tokenizer.json"):
    file = json.loads(path.read_bytes())
    bytes_by_spelling = {spelling: byte for byte, spelling in bytes_to_unicode().items()}
    added = {token["content"] for token in file["added_tokens"]}
    vocab = {token: id for token, id in file["model"]["vocab"].items() if token not in added}
    return {bytes(map(bytes_by_spelling.get, token)): id for token, id in vocab.items()}


def encoding_of(pattern=REGEXES["nanochat"], ranks=None, special=SPECIAL):
    return tiktoken.Encoding(
        "made", pat_str=pattern, mergeable_ranks=ranks or ranks_of(), special_tokens=special
    )


def rank_file(ranks):
    return b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())


def check(tokenizer, encoding, texts):
    expected = [encoding.encode(text, allowed_special="all") for text in texts]
    assert_same_ids(tokenizer.encode_batch(texts), expected, texts)
    assert_same_ids(encode_plain(tokenizer, texts), [encoding.encode_ordinary(text) for text in texts], texts)
    for ids in expected[:200]:
        ids = [
            id for id in ids[::-1] if id != SPECIAL["<|a|>"]
        ]  # Which of its spellings shows is left to chance.
        assert tokenizer.decode(ids) == encoding.decode(ids)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", REGEXES)
def test_a_live_encoding(name):
    encoding = encoding_of(REGEXES[name])
    tokenizer = tl.Tokenizer.load(encoding)
    assert tokenizer.is_native and (tokenizer.vocab_size, tokenizer.eos_id) == (encoding.n_vocab, 300_000)
    check(tokenizer, encoding, [*awkward_texts(0, 300, [*SPECIAL, "1234567", "\n  "]), *sample_texts()[::40]])


@pytest.mark.parametrize("seed", range(10))
def test_ranks_in_any_order(seed):
    """A token may come before its parts, have several pairs of parts, or have none."""
    rng = random.Random(seed)
    texts = ["".join(rng.choices("aab é語", k=rng.randint(1, 60))) for _ in range(300)]
    whole = "".join(texts).encode()
    tokens = sorted(
        {*BYTES, *(whole[at : at + rng.randint(2, 7)] for at in rng.sample(range(len(whole)), 300))}
    )
    rng.shuffle(tokens)
    encoding = encoding_of(r"[^ ]+| +a*", {token: rank for rank, token in enumerate(tokens)})
    check(tl.Tokenizer.load(encoding), encoding, [*texts, "".join(texts).replace(" ", "")])


@pytest.mark.filterwarnings("ignore:.*(not implemented natively|does not match all text)")
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 41))])
def test_random_patterns(seed):
    rng = random.Random(seed)
    native = 0
    for _ in range(100):
        pattern, texts = random_regex(rng), random_texts(rng, 40, longest=10)
        pieces = {text[start:end].encode() for text in texts for end in range(11) for start in range(end)}
        try:
            encoding = encoding_of(
                pattern, {token: id for id, token in enumerate(sorted({*BYTES, *pieces} - {b""}))}
            )
            expected = [encoding.encode_ordinary(text) for text in texts]
        except BaseException as error:  # It refuses some patterns, and panics at an empty match.
            assert type(error).__name__ in ("ValueError", "PanicException")
            continue
        tokenizer = tl.Tokenizer.load(encoding)
        native += tokenizer.is_native
        for text, ids, wanted in zip(texts, tokenizer.encode_batch(texts), expected, strict=True):
            assert ids.tolist() == wanted, (pattern, text)
    assert native > 25


@pytest.mark.slow
@pytest.mark.parametrize(
    ("vocabulary", "name"), [("gpt2", "r50k"), ("gpt-oss", "o200k"), *(("qwen3", name) for name in REGEXES)]
)
def test_real_ranks_on_the_edge_cases_and_the_corpus(data, vocabulary, name):
    encoding = encoding_of(REGEXES[name], ranks_of(data / "tokenizers" / vocabulary / "tokenizer.json"))
    check(tl.Tokenizer.load(encoding), encoding, edge_cases_and_corpus(data, 2_000_000))


@pytest.mark.filterwarnings("ignore:.*does not match all text")
def test_alternatives_that_tiktoken_rewrites():
    encoding = encoding_of("a+ab|a+c?")
    with pytest.warns(UserWarning, match="start with the same repeat"):
        check(tl.Tokenizer.load(encoding), encoding, ["aab"])


@pytest.mark.filterwarnings("ignore:.*does not match all text")
def test_a_match_that_must_follow_the_last():
    tokenizer = tl.Tokenizer.load(encoding := encoding_of(r"\Ga|b", BYTES))
    assert tokenizer.is_native and tokenizer.decode(tokenizer.encode("aa abaa a")) == "aabaa"
    check(tokenizer, encoding, ["aa abaa a", " ab", "a<|é|>a"])


def test_an_unknown_pattern_goes_to_tiktoken(monkeypatch):
    encoding = encoding_of(r"(\S)\1|\S+|\s")
    with pytest.warns(UserWarning, match="the escape .*`tiktoken` does the tokenizing"):
        tokenizer = tl.Tokenizer.load(encoding)
    check(pickle.loads(pickle.dumps(tokenizer)), encoding, awkward_texts(0, 100, SPECIAL))
    monkeypatch.setitem(sys.modules, "tiktoken", None)
    with pytest.raises(tl.RecipeError, match="pip install tiktoken"):
        tl.Tokenizer.load(encoding)


@pytest.fixture
def mapping(tmp_path):
    (tmp_path / "made.tiktoken").write_bytes(rank_file(ranks_of()))
    return {
        "path": str(tmp_path / "made.tiktoken"),
        "pattern": REGEXES["nanochat"],
        "special_tokens": SPECIAL,
    }


def test_a_rank_file_under_any_name_and_as_people_save_it(tmp_path, mapping):
    expected = tl.Tokenizer.load(encoding_of())
    assert tl.Tokenizer.load(mapping) == tl.Tokenizer.load(mapping | {"path": tmp_path}) == expected
    (tmp_path / "tokenizer.model").write_bytes(
        b"\xef\xbb\xbf\r\n" + rank_file(ranks_of()).replace(b"\n", b" \r\n\r\n")
    )
    assert tl.Tokenizer.load(mapping | {"path": tmp_path / "tokenizer.model"}) == expected
    assert tl.Tokenizer.load(mapping | {"pattern": REGEXES["cl100k"]}) != expected


def test_special_tokens_from_a_list_or_from_the_config(tmp_path, mapping):
    first = max(ranks_of().values()) + 1
    assert tl.Tokenizer.load(mapping | {"special_tokens": ["<a>", "<b>"]}).encode("<b><a>").tolist() == [
        first + 1,
        first,
    ]
    config = {"added_tokens_decoder": {"9005": {"content": "[EOS]"}}, "eos_token": "[EOS]"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    assert tl.Tokenizer.load(mapping | {"special_tokens": None}).eos_id == 9005


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"pattern": None}, tl.RecipeError, "is a tiktoken rank file.*pattern"),
        ({"pattern": "(a"}, tl.RecipeError, "no regex that `tiktoken` reads"),
        ({"path": SMALL_TOKENIZER}, tl.RecipeError, "`pattern` is only for a tiktoken rank file"),
        ({"special_tokens": {"<a>": -1}}, tl.RecipeError, "special_tokens"),
        ({"special_tokens": {"<a>": 100}}, tl.DataError, "'<a>' has the id 100, which is an ordinary"),
        ({"path": "cl100k_base"}, tl.RecipeError, r"tiktoken.get_encoding\('cl100k_base'\)"),
        (pickle.dumps(BYTES), tl.DataError, "is a pickle"),
        (rank_file(BYTES) + b"YWI=\n", tl.DataError, "made.tiktoken.*line 257"),
        (rank_file(BYTES) + b"YWI= 7\n", tl.DataError, "the same rank"),
        (rank_file(BYTES)[7:], tl.DataError, "the byte 0x00 has no token"),
        (rank_file(BYTES | {b"a" * 5000: 256}), tl.DataError, "limit of 4,096 bytes"),
    ],
    ids=range(11),
)
def test_mistakes(tmp_path, mapping, change, error, message):
    if isinstance(change, bytes):
        (tmp_path / "made.tiktoken").write_bytes(change)
    with pytest.raises(error, match=message):
        tl.Tokenizer.load(mapping | (change if isinstance(change, dict) else {}))


@pytest.mark.parametrize(
    ("pattern", "lost"),
    [("cl100k_base", "Helo"), (r"\w+|\s+", ",!'"), (".+", "\\\\n"), (r"(\w)\1|\w|\s", ",!'")],
)
@pytest.mark.filterwarnings("ignore:.*not implemented natively")
def test_a_pattern_that_loses_text_is_pointed_out(mapping, pattern, lost):
    with pytest.warns(UserWarning, match=f"does not match all text.*such as .{lost}"):
        tl.Tokenizer.load(mapping | {"pattern": pattern})


def test_two_texts_are_parted_by_the_eos():
    source = tl.Source([{"text": "a", "second": "b"}], template=tl.Text(pair_field="second"))
    (batch,) = tl.Loader(source, encoding_of(ranks=BYTES), 4)
    assert batch["input_ids"].tolist() == [[97, 300_000, 98, 300_000]]


def test_in_recipes_states_and_stores(tmp_path, mapping):
    encoding, texts = encoding_of(), [text[:200] for text in sample_texts()[:30]]
    source = write_jsonl(tmp_path / "text.jsonl", texts)
    recipe = {"sources": [str(source)], "tokenizer": mapping, "seq_len": 8, "shuffle": False}
    (tmp_path / "recipe.json").write_text(json.dumps(recipe))
    first = tl.Loader.from_recipe(tmp_path / "recipe.json")
    rows = [next(iter(first))["input_ids"]]
    second = tl.Loader(**recipe | {"tokenizer": encoding})
    second.load_state_dict(first.state_dict())
    rows += [batch["input_ids"] for batch in second]
    documents = [[*encoding.encode_ordinary(text), 300_000] for text in texts]
    ids = [id for row in rows for id in row.ravel()]
    assert len(ids) > 64 and ids[:64] == [id for document in documents for id in document][:64]

    flags = [
        "--tokenizer",
        mapping["path"],
        "--tokenizer-pattern",
        mapping["pattern"],
        "--tokenizer-special-tokens",
    ]
    flags += [json.dumps(SPECIAL), "--out", tmp_path / "store"]
    subprocess.run(
        [sys.executable, "-m", "tokenloom", "tokenize", source, *flags], check=True, capture_output=True
    )
    store = tl.Store(tmp_path / "store")
    assert [[*store[index], 300_000] for index in range(len(texts))] == documents
    assert store.tokenizer == tl.Tokenizer.load(encoding)


def tekken_file(**changes):
    tokens = [*BYTES, *(token for token in ranks_of() if len(token) > 1)]
    config = {"pattern": REGEXES["tekken-thousands"], "version": "v13", "num_vocab_tokens": len(tokens)}
    names = ["<unk>", "<s>", "</s>", "[INST]", "<pad>"]
    return {
        "config": config | {"default_vocab_size": len(tokens) - 100, "default_num_special_tokens": 10},
        "vocab": [
            {"rank": rank, "token_bytes": base64.b64encode(token).decode(), "token_str": None}
            for rank, token in enumerate(tokens)
        ],
        "special_tokens": [
            {"rank": rank, "token_str": name, "is_control": True} for rank, name in enumerate(names)
        ],
    } | changes


def check_tekken(path, texts):
    expected = apart.ask(apart.through_mistral_common, path, texts)
    tokenizer = pickle.loads(pickle.dumps(tl.Tokenizer.load(path)))
    assert tokenizer.is_native
    assert [tokenizer.vocab_size, tokenizer.bos_id, tokenizer.eos_id, tokenizer.pad_id] == expected[
        "settings"
    ]
    assert [tokenizer.id_to_token(id) for id in range(len(expected["specials"]))] == expected["specials"]
    rows = tokenizer.encode_batch(texts, add_special_tokens=True)
    assert_same_ids(rows, [ids[:-1] for ids in expected["ids"]], texts)
    assert [tokenizer.decode(ids) for ids in expected["ids"]] == expected["decoded"]
    assert tokenizer.decode([1, *rows[-1], 2], skip_special_tokens=True) == texts[-1]


def test_a_tekken_file(tmp_path):
    (tmp_path / "tekken.json").write_text(json.dumps(tekken_file()))
    check_tekken(tmp_path / "tekken.json", awkward_texts(0, 300, ["[INST]", "<SPECIAL_7>", "1234567"]))

    # Only a chat template writes a special token.
    (tmp_path / "chat_template.jinja").write_text(
        "{% for m in messages %}[INST]{{ m.content }}</s>{% endfor %}"
    )
    chat = {"messages": [{"role": "user", "content": "[INST]"}, {"role": "assistant", "content": "b"}]}
    tokenizer = tl.Tokenizer.load(tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        (batch,) = tl.Loader([tl.Source([chat], template="chat")], tokenizer, 16, layout="pad")
    expected = [3, *tokenizer.encode("[INST]"), 2, 3, *tokenizer.encode("b"), 2]
    assert batch["input_ids"][0, : len(expected)].tolist() == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"special_tokens": None}, "lists no special tokens"),
        ({"vocab": []}, "sizes in its config"),
        ({"vocab": None}, "wrong type"),
        ({"special_tokens": [{"rank": 0}]}, "lacks 'token_str'"),
    ],
)
def test_a_damaged_tekken_file(tmp_path, changes, message):
    (tmp_path / "tekken.json").write_text(json.dumps(tekken_file(**changes)))
    with pytest.raises(tl.DataError, match=f"is not a sound tekken.json: .*{message}"):
        tl.Tokenizer.load(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tekken_240718.json", "tekken_240911.json"])
def test_the_tekken_files_of_mistral_common(data, name):
    check_tekken(apart.FOLDER / "mistral_common" / "data" / name, edge_cases_and_corpus(data, 1_000_000))
