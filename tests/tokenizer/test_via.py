"""`via`: the ids of a tokenizer's own file, or of transformers' AutoTokenizer."""

import json
import pickle
import sys
import warnings

import pytest
import tokenizers
from support.data import SMALL_TOKENIZER, write_jsonl
from support.loaders import all_rows, make_loader
from support.stores import run, tokenize

import tokenloom as tl

transformers = pytest.importorskip("transformers")

TEXTS = ["a   12", "the year 1999", "the loom"]


def write_model(folder, splits_digits):
    """As in SmolLM2, the file has a step that GPT2Tokenizer leaves out."""
    steps = tokenizers.pre_tokenizers
    byte_level = steps.ByteLevel(add_prefix_space=False)
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = byte_level, tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=["<|endoftext|>"], initial_alphabet=steps.ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator(TEXTS, trainer)
    if splits_digits:
        tokenizer.pre_tokenizer = steps.Sequence([steps.Digits(individual_digits=True), byte_level])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "GPT2Tokenizer"}))
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model"), splits_digits=True)


def ids_of(tokenizer):
    return [row.tolist() for row in tokenizer.encode_batch(TEXTS)]


def auto_ids(model):
    return transformers.AutoTokenizer.from_pretrained(model)(TEXTS).input_ids


def test_each_via_gives_its_references_ids(model):
    reference = tokenizers.Tokenizer.from_file(str(model / "tokenizer.json"))
    own = [row.ids for row in reference.encode_batch(TEXTS)]
    assert ids_of(tl.Tokenizer.load(model)) == ids_of(tl.Tokenizer.load(model, via="file")) == own
    for source in (model, model / "tokenizer.json", tl.Tokenizer.load(model)):
        rebuilt = tl.Tokenizer.load(source, via="transformers")
        assert ids_of(rebuilt) == ids_of(pickle.loads(pickle.dumps(rebuilt))) == auto_ids(model) != own
        assert rebuilt.is_native


def test_a_store_records_it_and_needs_no_transformers(model, tmp_path, monkeypatch):
    texts, store = write_jsonl(tmp_path / "texts.jsonl", TEXTS), tmp_path / "store"
    tokenize(texts, "--tokenizer-via", "transformers", out=store, tokenizer=model)
    assert [ids.tolist() for ids in tl.Store(store)] == auto_ids(model)
    assert (
        json.loads((store / "tokenloom-store.json").read_text())["settings"]["tokenizer_via"]
        == "transformers"
    )
    rows = all_rows(sources=[texts], tokenizer={"path": model, "via": "transformers"}, shuffle=False)
    with pytest.raises(tl.RecipeError, match="another tokenizer"):
        make_loader(sources=[store], tokenizer=model)

    monkeypatch.setitem(sys.modules, "transformers", None)
    assert all_rows(sources=[store], tokenizer={"via": "transformers"}, shuffle=False) == rows
    with pytest.raises(tl.RecipeError, match="pip install transformers"):
        tl.Tokenizer.load(model, via="transformers")


def test_a_loader_warns_only_where_the_two_differ_and_no_via_is_chosen(model, tmp_path, monkeypatch):
    def told(tokenizer):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            make_loader(sources=[TEXTS], tokenizer=tokenizer)
        return [str(warning.message) for warning in caught if "AutoTokenizer" in str(warning.message)]

    for _ in ("compared", "remembered"):
        (message,) = told(model)
        assert "via: transformers" in message
    assert told({"path": model, "via": "file"}) == told({"path": model, "via": "transformers"}) == []
    assert told(write_model(tmp_path, splits_digits=False)) == told(SMALL_TOKENIZER) == []
    monkeypatch.delitem(sys.modules, "transformers")
    assert told(model) == []


def test_preprocess_warns_and_its_flag_gives_the_ids_of_autotokenizer(model, tmp_path):
    import datasets

    texts = write_jsonl(tmp_path / "texts.jsonl", TEXTS)
    args = ["preprocess", "--dataset", "json", "--data_files", texts, "--tokenizer", model, "--path"]
    assert "--tokenizer-via transformers" in run(*args, tmp_path / "own")[2]
    assert "AutoTokenizer" not in run(*args, tmp_path / "theirs", "--tokenizer-via", "transformers")[2]
    assert sorted(datasets.load_from_disk(tmp_path / "theirs")["input_ids"]) == sorted(auto_ids(model))


def test_what_autotokenizer_cannot_load_is_refused(model, tmp_path):
    lone = tmp_path / "lone.json"
    lone.write_bytes((model / "tokenizer.json").read_bytes())
    with pytest.raises(tl.RecipeError, match="needs a Hub name or a model's folder"):
        tl.Tokenizer.load(lone, via="transformers")
    with pytest.raises(tl.RecipeError, match="did you mean 'transformers'"):
        tl.Tokenizer.load(model, via="transformer")
