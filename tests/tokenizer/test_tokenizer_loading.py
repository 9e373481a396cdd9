"""Where a tokenizer comes from, its settings, and what a mistake is answered with."""

import json
import logging
import pickle
import random
import re
import shutil
import struct
import subprocess
import sys
import warnings

import pytest
import sentencepiece
import tokenizers
from support.data import SMALL_TOKENIZER
from support.vocabularies import (
    Reference,
    added,
    assert_encodes_alike,
    awkward_texts,
    metaspace,
    replace,
    sentencepiece_model,
    sequence,
    split,
    tokenizer_file,
    write_file,
)

import tokenloom as tl
from tokenloom.tokenizer import details

SMALL_FILE = SMALL_TOKENIZER / "tokenizer.json"
ROBERTA = {"type": "RobertaProcessing", "cls": ["<s>", 1], "sep": ["</s>", 2]}
ROBERTA |= {"trim_offsets": True, "add_prefix_space": False}


@pytest.fixture(scope="module")
def small():
    return tl.Tokenizer.load(SMALL_TOKENIZER)


def test_every_kind_of_source(small):
    live = tokenizers.Tokenizer.from_file(str(SMALL_FILE))
    live.enable_truncation(2)
    for source in (SMALL_FILE, str(SMALL_FILE), {"path": SMALL_TOKENIZER}, live, small):
        tokenizer = tl.Tokenizer.load(source)
        assert tokenizer == small
        assert tokenizer.encode("one two three four").tolist() == small.encode("one two three four").tolist()


def test_a_live_transformers_tokenizer_brings_its_config(small):
    from transformers import PreTrainedTokenizerFast

    live = PreTrainedTokenizerFast(tokenizer_file=str(SMALL_FILE), eos_token="<|im_end|>", chat_template="x")
    tokenizer = tl.Tokenizer.load(live)
    assert tokenizer.eos_id == small.token_to_id("<|im_end|>")
    assert details(tokenizer).config["chat_template"] == "x"
    assert details(tokenizer).fingerprint == details(small).fingerprint


@pytest.mark.filterwarnings("ignore:.*not implemented natively")
@pytest.mark.parametrize("is_native", [True, False])
def test_a_live_unigram_model_keeps_every_bit_of_its_scores(tmp_path, is_native):
    # Orders of the same pieces tie but for rounding. `transformers` builds its models like this one.
    rng = random.Random(0)
    letters = "abcdefghijklmnopqrstuvwxyz"
    pieces = [(letter * size, -9 - rng.random()) for letter in letters for size in (1, 2, 5)]
    live = tokenizers.Tokenizer(tokenizers.models.Unigram([("<unk>", 0.0), ("▁", -3.0), *pieces], 0))
    live.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    if not is_native:
        live.normalizer = tokenizers.normalizers.Nmt()
    live.add_special_tokens(["<unk>"])
    texts = [letter * size + "?" for letter in letters for size in range(1, 30)]
    expected = [row.ids for row in live.encode_batch(texts)]
    assert [row.ids for row in tokenizers.Tokenizer.from_str(live.to_str()).encode_batch(texts)] != expected

    tokenizer = tl.Tokenizer.load(live)
    assert tokenizer.is_native == is_native
    details(tokenizer).save(tmp_path)
    tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    for copy in (tokenizer, pickle.loads(pickle.dumps(tokenizer)), tl.Tokenizer.load(tmp_path)):
        assert [row.tolist() for row in copy.encode_batch(texts)] == expected
    if not is_native:
        assert details(tokenizer).reference._plain(texts) == expected


def test_a_model_file_and_its_live_processor(tmp_path):
    write_file(tmp_path, sentencepiece_model())
    tokenizer = tl.Tokenizer.load(tmp_path)
    assert (tokenizer.bos_id, tokenizer.eos_id, tokenizer.pad_id) == (None, 2, 2)
    assert tokenizer == tl.Tokenizer.load(
        sentencepiece.SentencePieceProcessor(model_proto=sentencepiece_model())
    )


@pytest.mark.parametrize("name", ["gpt2", "gpt-neox", "t5", "mistral-v1", "minilm-trunc"])
def test_a_file_and_its_live_object_have_one_fingerprint(data, name):
    path = data / "tokenizers" / name / "tokenizer.json"
    live = tokenizers.Tokenizer.from_file(str(path))
    assert details(tl.Tokenizer.load(path)).fingerprint == details(tl.Tokenizer.load(live)).fingerprint


def test_the_fingerprint_follows_what_decides_ids(tmp_path):
    def fingerprint(model=None, **parts):
        return details(
            tl.Tokenizer.load(write_file(tmp_path, tokenizer_file("unigram", model, **parts)))
        ).fingerprint

    different = [
        fingerprint(),
        fingerprint({"byte_fallback": True}),
        fingerprint({"vocab": [["<unk>", 0.0], ["a", -1.0]]}),
        fingerprint({"vocab": [["<unk>", 0.0], ["a", -2.0]]}),
        fingerprint(normalizer={"type": "NFC"}),
        fingerprint(pre_tokenizer=metaspace("first")),
        fingerprint(pre_tokenizer=metaspace(split=False)),
        fingerprint(added_tokens=[added("<x>")]),
        fingerprint(added_tokens=[added("<x>", lstrip=True)]),
    ]
    assert len(set(different)) == len(different)
    assert (
        fingerprint(decoder=None, post_processor=ROBERTA, normalizer=sequence("normalizers")) == different[0]
    )


def test_fingerprints_never_change(tmp_path):
    # Stores keep them.
    file = tokenizer_file("unigram", {"vocab": [["<unk>", 0.0], ["a", -1.5]]}, normalizer={"type": "NFC"})
    tokenizer = tl.Tokenizer.load(write_file(tmp_path, file), extra_ids=1)
    assert (details(tokenizer).base_fingerprint, details(tokenizer).fingerprint) == (
        "87e8889cdf72b762",
        "3ccc0a32589bd98d",
    )


@pytest.mark.filterwarnings("ignore:.*not implemented natively")
def test_fingerprints_of_every_format_never_change(tmp_path):
    # Written out in full, since a trainer's output may change.
    def field(number, payload):
        return bytes([number << 3 | 2, len(payload)]) + payload

    def piece(text, score, kind):
        return field(1, field(1, text.encode()) + b"\x15" + struct.pack("<f", score) + bytes([0x18, kind]))

    pieces = [("<unk>", 0, 2), ("</s>", 0, 3), ("<u>", 0, 4), ("▁", -1.5, 1), ("a", -2.25, 1), ("b", -3, 5)]
    model = b"".join(piece(*entry) for entry in pieces)
    unigram, bpe = (
        model + field(2, bytes([0x18, kind])) + field(3, field(1, b"identity")) for kind in (1, 2)
    )
    vocab = {"[UNK]": 0, "▁": 1, "a": 2, "▁a": 3}
    character_bpe = {
        "normalizer": sequence("normalizers", replace('\t"\\\x01é😀', " "), replace(" {2,}", " ", "Regex")),
        "pre_tokenizer": metaspace("first", split=False),
        "model": {"vocab": vocab, "merges": ["▁ a"], "unk_token": "[UNK]", "fuse_unk": True, "dropout": 0.0},
        "added_tokens": [added("<x>", special=True, lstrip=True), added("y", normalized=True, rstrip=True)],
    }
    wordpiece = {
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {"vocab": vocab, "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
        | {"max_input_chars_per_word": 100},
    }
    files = (unigram, bpe, character_bpe, wordpiece)
    found = [
        details(tl.Tokenizer.load(write_file(tmp_path, file), add_tokens=["<a>"])).fingerprint
        for file in files
    ]
    assert found == ["76bab5b1eda7924f", "be82742620c1dcd6", "8774d3422c39f415", "0f3da91ddb4cde6d"]


def test_added_tokens_and_sentinels_are_appended_in_order(small):
    size = small.vocab_size
    tokenizer = tl.Tokenizer.load(small, add_tokens=["<b>", "<|im_end|>", "<extra_id_1>", "<a>"], extra_ids=4)
    spellings = ["<b>", "<extra_id_1>", "<a>", "<extra_id_3>", "<extra_id_2>", "<extra_id_0>"]
    assert [tokenizer.id_to_token(id) for id in range(size, tokenizer.vocab_size)] == spellings
    assert details(tokenizer).sentinel_ids == [size + 5, size + 1, size + 4, size + 3]
    assert tokenizer.decode(tokenizer.encode("x<a>y"), skip_special_tokens=True) == "xy"
    assert details(tokenizer).base_fingerprint == details(small).fingerprint != details(tokenizer).fingerprint
    assert small.token_to_id("<a>") is small.id_to_token(size) is small.id_to_token(-1) is None


def test_choices_of_bos_eos_and_padding(tmp_path, caplog):
    def choices(**settings):
        tokenizer = tl.Tokenizer.load(tmp_path, **settings)
        return tokenizer.bos_id, tokenizer.eos_id, tokenizer.pad_id

    write_file(tmp_path, tokenizer_file("character_bpe", post_processor=ROBERTA))
    with caplog.at_level(logging.INFO, "tokenloom"):
        assert choices() == (1, 2, 2)
    assert "BOS 1 (<s>), EOS 2 (</s>), padding 2 (</s>)" in caplog.text
    assert choices(bos=None, eos=None) == (None, None, None)
    assert choices(bos="</s>", eos=70_000, pad=None) == (2, 70_000, None)
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": {"content": "<s>"}, "pad_token": null}')
    (tmp_path / "special_tokens_map.json").write_text('{"eos_token": "</s>", "pad_token": "<unk>"}')
    (tmp_path / "chat_template.jinja").write_text("{{ messages }}")
    assert choices() == (1, 2, 0)  # As in transformers, the map wins over a config that lists no tokens.
    assert details(tl.Tokenizer.load(tmp_path)).config["chat_template"] == "{{ messages }}"


def test_the_post_processor_ends_documents_before_any_guess(tmp_path):
    file = tokenizer_file("wordpiece", {"vocab": {"[UNK]": 0, "<|endoftext|>": 1, "[CLS]": 2, "[SEP]": 3}})
    file["post_processor"] = {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]}
    path = write_file(tmp_path, file)
    (batch,) = tl.Loader([[{"text": "salt"}]], path, 3)
    expected = tokenizers.Tokenizer.from_file(str(path)).encode("salt").ids
    assert batch["input_ids"][0].tolist() == expected == [2, 0, 3]
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": "<|endoftext|>"}')
    assert tl.Tokenizer.load(path).eos_id == 1


def test_a_missing_eos_is_an_error_only_where_one_is_needed(tmp_path):
    tokenizer = tl.Tokenizer.load(write_file(tmp_path, tokenizer_file("wordpiece")))
    assert tokenizer.eos_id is None
    with pytest.raises(tl.RecipeError, match="eos: null"):
        details(tokenizer).require_eos()
    assert details(tl.Tokenizer.load(tokenizer, eos=None)).require_eos() is None


@pytest.mark.parametrize("is_json", [True, False])
def test_saving_and_pickling_keep_everything(tmp_path, is_json):
    path = write_file(tmp_path, tokenizer_file("unigram") if is_json else sentencepiece_model())
    (tmp_path / "tokenizer_config.json").write_text(
        json.dumps({"name_or_path": str(tmp_path), "chat_template": "t"})
    )
    tokenizer = tl.Tokenizer.load(
        path, add_tokens=["<a>"], extra_ids=2, bos="<a>", pad=None, special_text="match"
    )
    path.unlink()
    details(tokenizer).save(tmp_path / "one")
    restored = tl.Tokenizer.load(tmp_path / "one")
    details(restored).save(tmp_path / "two")
    assert restored == tokenizer == pickle.loads(pickle.dumps(tokenizer))
    assert details(restored).config == {"chat_template": "t"}
    for file in (tmp_path / "one").iterdir():
        assert file.read_bytes() == (tmp_path / "two" / file.name).read_bytes()
    more = tl.Tokenizer.load(tmp_path / "one", extra_ids=3, eos="<a>")
    assert details(more).sentinel_ids == [*details(tokenizer).sentinel_ids, tokenizer.vocab_size]
    assert more.eos_id == more.bos_id == tokenizer.bos_id


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"eos_token": "x"}, "did you mean 'eos'"),
        ({"add_token": []}, "did you mean 'add_tokens'"),
        ({"add_tokens": "<a>"}, "a list of strings"),
        ({"add_tokens": [""]}, "a list of strings"),
        ({"pad_token_id": 0}, "did you mean 'pad'"),
        ({"extra_ids": -1}, "at least 0"),
        ({"extra_ids": "3"}, "whole number"),
        ({"eos": True}, "a token, an id"),
        ({"eos": -1}, "a token, an id"),
        ({"pad": "<nothing>"}, "add_tokens"),
        ({"special_text": "ignore"}, "plain, match"),
        ({"path": "x"}, "twice"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(tl.RecipeError, match=message):
        tl.Tokenizer.load(SMALL_TOKENIZER, **settings)


def test_misuse_names_the_fix(small):
    with pytest.raises(TypeError, match=r"Tokenizer\.load"):
        tl.Tokenizer(SMALL_TOKENIZER)
    with pytest.raises(tl.RecipeError, match="threads must be a whole number"):
        small.encode_batch(["a"], threads=None)


def test_a_revision_of_a_local_path_is_not_ignored_in_silence(small):
    with pytest.warns(UserWarning, match="revision 'v2' is not used"):
        assert tl.Tokenizer.load(SMALL_TOKENIZER, revision="v2") == small


def test_the_hubs_cache_serves_offline_and_says_what_it_lacks(tmp_path, monkeypatch, small):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    commit = "a" * 40
    snapshot = tmp_path / "models--some--model" / "snapshots" / commit
    snapshot.mkdir(parents=True)
    shutil.copy(SMALL_FILE, snapshot)
    with pytest.warns(UserWarning, match="holds no tokenizer_config.json"):
        assert (
            details(tl.Tokenizer.load("some/model", revision=commit)).fingerprint
            == details(small).fingerprint
        )
    (snapshot / "tokenizer_config.json").write_text('{"eos_token": "<|im_end|>"}')
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        assert tl.Tokenizer.load("some/model", revision=commit).eos_id == small.token_to_id("<|im_end|>")
    with pytest.raises(tl.RecipeError, match="the revision 'v2'"):
        tl.Tokenizer.load("some/model", revision="v2")


def test_bad_sources_never_reach_for_the_hub(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    for source in ("./x", "/no/such", "a/b/c", "tokenizer.json", "models/mine", "", tmp_path / "x"):
        with pytest.raises(tl.RecipeError, match="no file or folder"):
            tl.Tokenizer.load(source)
    for source, message in (
        (tmp_path, "holds no tokenizer.json"),
        (7, "int object"),
        ({}, "`path` is missing"),
    ):
        with pytest.raises(tl.RecipeError, match=message):
            tl.Tokenizer.load(source)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file should be an object|expected a value"),
        (b'{"eos_token": "x"}', "no 'model'"),
        (b'{"model": {"vocab": {"a": -1}}}', "the id -1"),
        (b'{"model": {"vocab": {"a": 4000000000}}}', "above the limit"),
        (b'{"model": {"type": "BPE", "vocab": {}, "merges": ["a"]}}', "the merge 'a'"),
        (b'{"model": {"vocab": [["a", NaN]]}}', "not a number"),
        (b'{"model": {"vocab": {"\xff": 1}}}', "UTF-8"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_damaged_tokenizer_json(tmp_path, content, message):
    (tmp_path / "tokenizer.json").write_bytes(content)
    with pytest.raises(tl.DataError, match=message) as raised:
        tl.Tokenizer.load(tmp_path)
    assert str(tmp_path / "tokenizer.json") in str(raised.value)


@pytest.mark.parametrize("name", ["tokenizer.json", "tokenizer.model"])
def test_a_file_that_is_cut_short_never_loads(tmp_path, name):
    whole = SMALL_FILE.read_bytes().rstrip() if name.endswith("json") else sentencepiece_model()
    for size in [*range(80), *random.Random(0).sample(range(len(whole)), 80)]:
        (tmp_path / name).write_bytes(whole[:size])
        with pytest.raises(tl.DataError, match=name):
            tl.Tokenizer.load(tmp_path / name)


@pytest.mark.parametrize(
    ("file", "part"),
    [
        (lambda: tokenizer_file("unigram", normalizer={"type": "Nmt"}), "normalizer.*Nmt"),
        (
            lambda: tokenizer_file("wordpiece", pre_tokenizer={"type": "UnicodeScripts"}),
            "pre-tokenizer.*UnicodeScripts",
        ),
        (lambda: tokenizer_file("character_bpe", pre_tokenizer=split(r"\d")), "pre-tokenizer.*Split"),
        (lambda: tokenizer_file("wordpiece", {"type": "WordLevel"}), "model WordLevel"),
        (lambda: tokenizer_file("byte_level", {"end_of_word_suffix": "</w>"}), "end_of_word_suffix"),
        (
            lambda: tokenizer_file("unigram", decoder={"type": "BPEDecoder", "suffix": "x"}),
            "decoder.*BPEDecoder",
        ),
        (lambda: tokenizer_file("character_bpe", {"ignore_merges": True}), "ignore_merges"),
        (lambda: sentencepiece_model(model_type="bpe", control_symbols=(".",)), "control piece"),
        (lambda: sentencepiece_model(treat_whitespace_as_suffix=True), "treat_whitespace_as_suffix"),
    ],
)
def test_an_unknown_part_is_named_and_goes_to_the_reference(tmp_path, file, part):
    path = write_file(tmp_path, file())
    with pytest.warns(UserWarning, match=part) as warned:
        tokenizer = tl.Tokenizer.load(tl.Tokenizer.load(path), eos=None)
    assert len(warned) == 1 and not tokenizer.is_native
    assert_encodes_alike(pickle.loads(pickle.dumps(tokenizer)), Reference(path), awkward_texts(1, 50))
    with pytest.raises(tl.DataError, match="cannot decode the id -100"):
        tokenizer.decode([-100])


def test_a_later_file_format_is_refused(tmp_path):
    path = write_file(tmp_path, tokenizer_file("character_bpe") | {"version": "3.0"})
    with pytest.raises(tl.DataError, match=r'tokenizer\.json.*version "3\.0".*original file'):
        tl.Tokenizer.load(path)


def test_a_later_reference_library_is_refused_only_where_it_is_needed(tmp_path, monkeypatch):
    path = write_file(tmp_path, tokenizer_file("wordpiece", {"type": "WordLevel"}))
    monkeypatch.setattr(tokenizers, "__version__", "1.0.0")
    assert tl.Tokenizer.load(SMALL_FILE).is_native
    with pytest.raises(tl.RecipeError, match="pip install 'tokenizers<1'"):
        tl.Tokenizer.load(path)


def test_dropout_is_turned_off(tmp_path, small):
    file = json.loads(SMALL_FILE.read_text())
    file["model"]["dropout"] = 0.5
    with pytest.warns(UserWarning, match="dropout turned off"):
        tokenizer = tl.Tokenizer.load(write_file(tmp_path, file))
    text = "the threads of the loom pass over the river " * 20
    assert tokenizer.encode(text).tolist() == small.encode(text).tolist()


@pytest.mark.filterwarnings("ignore:.*not implemented natively")
def test_a_failure_of_the_reference_names_the_tokenizer(tmp_path):
    path = write_file(tmp_path, tokenizer_file("wordpiece", {"type": "WordLevel", "unk_token": "absent?"}))
    tokenizer = tl.Tokenizer.load(path, eos=0)
    with pytest.raises(tl.DataError, match="tokenizer.json: `tokenizers` failed on a text: WordLevel error"):
        tokenizer.encode("qqqzzz")


@pytest.mark.filterwarnings("ignore:.*not implemented natively")
@pytest.mark.parametrize("fields", [["text"], ["prompt", "completion"]])
def test_a_text_that_the_reference_fails_on_is_a_bad_record(tmp_path, fields):
    path = write_file(tmp_path, tokenizer_file("wordpiece", {"type": "WordLevel", "unk_token": "absent?"}))
    data = tmp_path / "text.jsonl"
    data.write_text(
        "".join(json.dumps(dict.fromkeys(fields, text)) + "\n" for text in ["a ", "qqqzzz ", "a "])
    )
    source = tl.Source(data, template="text" if len(fields) == 1 else "completion")
    recipe = {"sources": [source], "tokenizer": tl.Tokenizer.load(path, eos=0), "seq_len": 8}
    message = "text.jsonl:2: .*tokenizer.json: `tokenizers` failed on a text"
    with pytest.raises(tl.DataError, match=message):
        list(tl.Loader(**recipe))
    loader = tl.Loader(**recipe, on_error="skip")
    list(loader)
    assert (loader.stats()["documents"], loader.stats()["skipped"]) == (2, 1)
    if len(fields) == 1:
        command = ["tokenize", data, "--tokenizer", path, "--eos", "0", "--out", tmp_path / "store"]
        result = subprocess.run([sys.executable, "-m", "tokenloom", *command], capture_output=True, text=True)
        assert result.returncode == 1 and re.search(message, result.stderr)


def test_loading_imports_nothing_heavy():
    heavy = {"numpy", "tokenizers", "huggingface_hub"}
    code = "import sys, tokenloom.tokenizer as t; t.details(t.Tokenizer.load(sys.argv[1])).open(2)"
    code += f"; print(sys.modules.keys() & {heavy})"
    assert subprocess.check_output([sys.executable, "-c", code, SMALL_TOKENIZER], text=True) == "set()\n"
