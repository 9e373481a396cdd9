"""A recipe that is too large or too deep is refused in a short message, however it is given."""

import dataclasses
import json

import pytest
import yaml
from support.data import SMALL_TOKENIZER
from support.loaders import make_loader
from support.stores import run

import tokenloom as tl
from tokenloom.recipe.checks import Settings
from tokenloom.recipe.files import read_recipe


def doubled(first, form):
    """YAML for a list whose last item stands for 2^40 of `first`."""
    return f"[&a0 {first}, " + ", ".join(f"&a{n + 1} {form.format(f'*a{n}')}" for n in range(40)) + "]"


VALUES = {
    "lists": (doubled("[x]", "[{0}, {0}]"), "over 1,000,000 values"),
    "mappings": (doubled("{k: x}", "{{a: {0}, b: {0}}}"), "over 1,000,000 values"),
    "long text": (f"{{a: &text {'x' * 20_000}, b: [{'*text, ' * 4000}]}}", "over 64 MiB"),
    "cycle": ("&self [*self]", "contains itself"),
    "cycle of mappings": ("&self {path: *self}", "contains itself"),
    "deep": ("[" * 100 + "]" * 100, "more than 64 levels"),
    "long number": ("9" * 4000, "far too large"),
}
FILE_VALUES = {
    **VALUES,
    "merges": (doubled("{k: x}", "{{<<: [{0}, {0}]}}"), "over 1,000,000 values"),
    "deeper than the parser goes": ("[" * 2000 + "]" * 2000, "more than 64 levels"),
    "flat": ("[" + "a," * 2_000_000 + "]", "at most 64 MiB and 1,000,000 values"),
    "list as a key": (f"{{? {doubled('[x]', '[{0}, {0}]')} : 1}}", "a key must be a name"),
}
PLACES = {
    "sources": lambda value: {"sources": [value]},
    "seed": lambda value: {"seed": value},
    "tokenizer": lambda value: {"tokenizer": {"path": SMALL_TOKENIZER, "add_tokens": value}},
    "variables": lambda value: {"sources": {"path": "a", "template": {"kind": "chat", "variables": value}}},
}


@pytest.mark.parametrize("name", FILE_VALUES)
def test_a_yaml_file_past_a_limit_is_bad_usage(tmp_path, name):
    text, message = FILE_VALUES[name]
    (tmp_path / "r.yaml").write_text(f"seq_len: 8\nsources: {text}\n")
    status, _, errors = run("peek", tmp_path / "r.yaml")
    assert (status, errors.count("\n")) == (2, 1)
    assert "r.yaml" in errors and message in errors


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 100 + "]" * 100, "more than 64 levels"),
        ("[" * 100_000 + "]" * 100_000, "more than 64 levels"),
        ("9" * 5000, "not valid JSON"),
        (json.dumps(dict.fromkeys(map(str, range(100_000))))[:-1] + ', "99999": 1}', "given twice"),
    ],
    ids=range(4),
)
def test_a_json_file_past_a_limit(tmp_path, text, message):
    (tmp_path / "r.json").write_text(f'{{"seed": {text}}}')
    with pytest.raises(tl.RecipeError, match=message):
        read_recipe(tmp_path / "r.json")


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", VALUES)
def test_keywords_past_a_limit(name, place):
    text, message = VALUES[name]
    value = yaml.safe_load(text)
    if place == "sources" and name == "mappings":
        value = value[-1]  # A list of mappings there would be records, which may be any number.
    with pytest.raises(tl.RecipeError, match=message):
        make_loader({"sources": "a", **PLACES[place](value)})


def test_classes_of_settings_keep_to_the_limits():
    value = yaml.safe_load(VALUES["lists"][0])
    for build in (lambda: tl.Chat(variables={"x": value}), lambda: tl.Holdout(value, "train")):
        with pytest.raises(tl.RecipeError, match="over 1,000,000 values"):
            build()


def test_records_in_memory_are_no_part_of_the_recipe():
    texts = [{"text": "salt " * 20}] * 1_100_000
    for source in (texts, {"path": texts}, tl.Source(texts)):
        assert next(tl.records([source], shuffle=False)) == texts[0]


def test_aliases_and_merges_of_a_usual_size_work(tmp_path):
    (tmp_path / "r.yaml").write_text("a: &web {weight: 2, field: body}\nb: {<<: *web, weight: 3}\nc: *web")
    keys = read_recipe(tmp_path / "r.yaml")
    assert (keys["b"], keys["c"]) == ({"weight": 3, "field": "body"}, {"weight": 2, "field": "body"})


@pytest.mark.parametrize("key", ["seed", "layout", "shuffle", "on_error", "x" * 10**6], ids=lambda k: k[:9])
def test_a_message_never_quotes_all_of_a_huge_value(three, key):
    with pytest.raises(tl.RecipeError) as caught:
        make_loader(sources=three, **{key: "y" * 10**7})
    assert key[:9] in str(caught.value) and len(str(caught.value)) <= 2000


@pytest.mark.parametrize("suffix", [".json", ".yaml"])
def test_a_file_is_utf8_or_utf16(tmp_path, suffix):
    path, text = tmp_path / f"r{suffix}", '\ufeff{"seed": 1,\r\n"stop": "é"}'
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        path.write_bytes(text.encode(encoding))
        assert read_recipe(path) == {"seed": 1, "stop": "é"}
    path.write_bytes(text[1:].encode("cp1252"))
    with pytest.raises(tl.RecipeError, match=f"r{suffix}:2: the recipe is not UTF-8"):
        read_recipe(path)


def test_yes_and_no_are_flags_only_where_a_class_of_settings_takes_one(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class Later(Settings):
        later_flag: bool | None = None

    (tmp_path / "r.yaml").write_text("later_flag: yes\nshuffle: No\nrotate: on\nconfig: no")
    expected = {"later_flag": True, "shuffle": False, "rotate": True, "config": "no"}
    assert read_recipe(tmp_path / "r.yaml") == expected
