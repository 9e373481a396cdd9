"""Recipe files, and the errors that bad settings get."""

import dataclasses
import inspect
import json
import os
import shutil
import warnings

import pytest
from support.data import SMALL_TOKENIZER
from support.loaders import all_rows, make_loader, small_tokenizer, split_rows, write_source

import tokenloom as tl
from tokenloom.recipe.recipe import Recipe


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seq_length": 3}, "unknown key 'seq_length'.*did you mean 'seq_len'"),
        ({"group_by_length": 8}, "belongs in `layout: {kind: pad, group_by_length: ...}`"),
        ({"targets_len": 8}, "belongs in `objective: {kind: prefix_lm or .* or seq2seq, targets_len"),
        ({"seq_len": None}, "needs 'seq_len'"),
        ({"seq_len": 0}, "seq_len must be at least 1"),
        ({"batch_size": "8"}, "batch_size must be a whole number, not '8'"),
        ({"batch_size": True}, "whole number"),
        ({"tokenizer": None}, "needs a tokenizer"),
        ({"sources": []}, "sources is empty"),
        ({"sources": [{"pth": "a"}]}, "source 1.*did you mean 'path'"),
        ({"layout": "bestfit"}, "did you mean 'best_fit'"),
        ({"layout": {"kind": "concat", "strid": 1}}, "did you mean 'stride'"),
        ({"layout": {"stride": 1}}, "needs a 'kind'"),
        ({"layout": {"kind": "concat", "stride": 17}}, "would skip tokens.*at most 16"),
        ({"layout": {"kind": "concat", "row_bos": True}}, "needs a BOS"),
        ({"shuffle": 1000}, "shuffle must be true, false or a mapping"),
        ({"boundaries": "no"}, "true or false"),
        ({"epochs": 0}, "null for an endless run"),
        ({"lanes": 2}, "need epochs: null"),
        ({"dp_rank": 2, "dp_size": 2}, "at most 1"),
        ({"dp_rank": 1}, "together"),
        ({"dp_size": 2}, "together"),
    ],
)
def test_bad_settings_are_refused_when_the_loader_is_built(three, keys, message):
    with pytest.raises(tl.RecipeError, match=message):
        make_loader({"sources": three}, **keys)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ((1, None), "source 2 has no weight"),
        ((0, 0), "every weight is 0"),
        ((1, -1), "0 or more"),
        ((1, float("nan")), "finite"),
        ((1, 1), "need `stop`"),
    ],
)
def test_bad_weights(three, weights, message):
    with pytest.raises(tl.RecipeError, match=message):
        make_loader(sources=[{"path": path, "weight": w} for path, w in zip(three, weights, strict=False)])


def test_the_signature_lists_every_key():
    parameters = set(inspect.signature(tl.Loader).parameters) - {"keys"}
    assert parameters == {field.name for field in dataclasses.fields(Recipe)}


def test_a_loader_has_no_len_and_an_endless_one_no_count(three):
    with pytest.raises(TypeError):
        len(make_loader(sources=three))
    with pytest.raises(tl.RecipeError, match="endless"):
        make_loader(sources=three, epochs=None).count_steps()
    assert make_loader(sources=three, epochs=None, max_rows=10, batch_size=4).count_steps() == 3


YAML = """
sources:
  - {path: a, weight: 3e-1, name: no}
  - {path: [b/0000.jsonl.zst, b/0001.jsonl.zst], weight: .7}
tokenizer: vocabulary
seq_len: 016
layout: {kind: concat, stride: 8}
shuffle: yes
epochs: null
max_rows: 2e1
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_file_means_what_its_keywords_do(tmp_path, three, encoding, monkeypatch):
    shutil.copytree(SMALL_TOKENIZER, tmp_path / "vocabulary")
    (tmp_path / "recipe.yaml").write_text(YAML, encoding, newline="\r\n")
    monkeypatch.chdir(three[2])
    loader = tl.Loader.from_recipe("../recipe.yaml", seed=3)
    os.chdir("/")
    sources = [tl.Source(three[0], weight=3), tl.Source(three[1], weight=7)]
    expected = all_rows(sources=sources, layout=tl.Concat(stride=8), epochs=None, max_rows=20, seed=3)
    assert [row for batch in loader for row in split_rows(batch)] == expected
    assert list(loader.stats()["sources"]) == ["no", "b"]


def test_a_json_recipe(tmp_path, three):
    (tmp_path / "r.json").write_text(
        json.dumps({"sources": ["c"], "tokenizer": str(SMALL_TOKENIZER), "seq_len": 16})
    )
    rows = [row for batch in tl.Loader.from_recipe(tmp_path / "r.json") for row in split_rows(batch)]
    assert rows == all_rows(sources=three[2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seq_len: 1\nseq_len: 2\n", r"r\.yaml:2: 'seq_len' is given twice"),
        ("sources:\n\t- a\n", r"r\.yaml:2: .*spaces, not tabs"),
        ("- a\n", "must be a mapping"),
        ("", "must be a mapping"),
        ("a: !!python/object:os.system {}\n", "not valid YAML"),
    ],
)
def test_a_bad_recipe_file_is_named(tmp_path, text, message):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(tl.RecipeError, match=message):
        tl.Loader.from_recipe(tmp_path / "r.yaml")


def test_default_names_tell_sources_apart(tmp_path, three):
    twin = shutil.copytree(three[0], tmp_path / "other" / "a")
    names = list(make_loader(sources=[three[0], twin, three[1], three[1]]).stats()["sources"])
    assert names == [f"{tmp_path.name}/a", "other/a", "b", "b#2"]


@pytest.mark.parametrize("records", [["the salt of the river"], [{"text": "salt"}]])
def test_records_given_as_sources_are_told_to_be_one_source(records):
    with pytest.raises(tl.RecipeError, match=r"sources=\[records\]"):
        make_loader(sources=records)
    assert list(make_loader(sources=[records]))


def test_a_recipe_in_a_folder_with_brackets_finds_its_globs(tmp_path):
    write_source(tmp_path / "run[1]", "a", [4, 5])
    recipe = tmp_path / "run[1]" / "recipe.yaml"
    recipe.write_text("sources: ['a/*.jsonl']\nseq_len: 16\nlayout: pad")
    assert tl.Loader.from_recipe(recipe, tokenizer=small_tokenizer()).count_steps() == 9


@pytest.mark.parametrize("name", [".", "part.jsonl", "part.jsonl.zst", "large.json"])
def test_data_given_as_a_recipe_is_refused_unread(tmp_path, name):
    if name != ".":
        with (tmp_path / name).open("wb") as file:
            file.truncate(100 << 20 if name == "large.json" else 10)
    with pytest.raises(tl.RecipeError, match="looks like data"):
        tl.Loader.from_recipe(tmp_path / name)


def test_an_override_that_drops_a_holdout_warns():
    recipe = {"sources": [{"path": [["a"]], "holdout": {"fraction": 0.2, "part": "train"}}], "seq_len": 8}
    for build in (tl.Loader.from_recipe, tl.Dataset.from_recipe):
        with pytest.warns(UserWarning, match="training and validation may read the same.*'fraction': 0.2"):
            build(recipe, sources=[["some text"]], tokenizer=SMALL_TOKENIZER)
    kept = tl.Source(["some text"], holdout=tl.Holdout(0.1, "train"))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for source in (kept, {"path": ["some text"], "holdout": None}):
            tl.Loader.from_recipe(recipe, sources=[source], tokenizer=SMALL_TOKENIZER)
