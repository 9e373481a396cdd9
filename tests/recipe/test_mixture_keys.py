"""`mix`, `phases`, `group`, `max_tokens` and `max_epochs`, as a recipe spells them."""

import pickle

import pytest
from support.data import ROOT, SMALL_TOKENIZER
from support.loaders import all_rows, make_loader, make_texts
from support.stores import refusal

import tokenloom as tl
from tokenloom.recipe.checks import token_count


def named(**sources):
    return [{"name": name, "path": make_texts(name, 20), **keys} for name, keys in sources.items()]


def weights_of(loader):
    return {name: own["weight"] for name, own in loader.stats()["sources"].items()}


@pytest.mark.parametrize(
    "spelled, count",
    [
        *[
            ("256K", 256_000),
            ("300M", 3 * 10**8),
            ("1.5B", 15 * 10**8),
            ("8T", 8 * 10**12),
            ("4.1m", 4_100_000),
        ],
        *[("9007.199254740993T", 2**53 + 1), ("1_000", 1000), (1e9, 10**9), (7, 7)],
    ],
)
def test_token_counts(spelled, count):
    assert token_count(spelled, "until") == tl.Phase(spelled, {"a": 1}).until == count


@pytest.mark.parametrize(
    "bad", ["1.5", "1.0005K", "B", "8G", "1e9", "-1K", "9" * 30 + "T", "", 0, 0.5, True, [1]]
)
def test_what_is_no_token_count(bad):
    with pytest.raises(tl.RecipeError, match="until"):
        tl.Phase(bad, {"a": 1})


def test_a_file_a_dict_and_classes_agree(three, tmp_path):
    (tmp_path / "run.yaml").write_text(
        f"""
sources:
  - {{path: a, group: web, weight: 3}}
  - {{path: b, group: web, weight: 1}}
  - {{path: c, max_epochs: 2}}
phases:
  - {{until: 0.5K, mix: {{web: 0.9, c: 0.1}}}}
  - {{until: null, mix: {{web: 1, c: 1}}}}
max_tokens: 1.5K
seq_len: 16
tokenizer: {SMALL_TOKENIZER}
"""
    )
    a, b, c = three
    typed = {
        "sources": [tl.Source(a, group="web", weight=3), tl.Source(b, group="web", weight=1)],
        "phases": [tl.Phase(500, {"web": 9, "c": 1}), tl.Phase(mix={"web": 0.5, "c": 0.5})],
        "max_tokens": 1500,
    }
    typed["sources"].append({"path": c, "max_epochs": 2.0})
    rows = [row.tolist() for batch in make_loader(typed) for row in batch["input_ids"]]
    from_file = pickle.loads(pickle.dumps(tl.Loader.from_recipe(tmp_path / "run.yaml")))
    assert [row.tolist() for batch in from_file for row in batch["input_ids"]] == rows
    assert len(rows) == 94


def test_groups_share_by_weight_or_else_by_size():
    sources = named(a={"group": "web", "weight": 3}, b={"group": "web", "weight": 1}, idle={}, solo={})
    sources += [{"name": f"x{n}", "path": ["text"] * n, "group": "code"} for n in (10, 30)]
    sources += named(off={"group": "web", "weight": 0})
    loader = make_loader(sources=sources, mix={"web": 4, "code": 4, "solo": 2})
    expected = {"a": 0.3, "b": 0.1, "idle": 0, "solo": 0.2, "x10": 0.1, "x30": 0.3}
    assert weights_of(loader) == pytest.approx(expected)


def test_a_group_alone_changes_no_row(three):
    assert all_rows(sources=[{"path": path, "group": "all"} for path in three]) == all_rows(sources=three)


AB = named(a={}, b={})
MIX = {"a": 1, "b": 1}


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"mix": {"a": 1, "bb": 1}}, "a name in mix cannot be 'bb': did you mean 'b'"),
        ({"phases": [{"until": 9, "mix": MIX}, {"until": 99, "mix": {"z": 1}}]}, "in phase 2's mix .* 'z'"),
        ({"mix": {"a": 0}}, "every share in mix is 0"),
        ({"mix": {"a": -1}}, "share of 'a' in mix must be 0 or more"),
        ({"mix": {2024: 1}}, "put 2024 in quotes"),
        ({"mix": [0.5, 0.5]}, "mix must map names to shares"),
        ({"mix": MIX, "epochs": 1}, "epochs cannot be used with mix"),
        ({"mix": MIX, "stop": "each_once"}, "stop cannot be used with mix"),
        ({"phases": [{"until": 9, "mix": MIX}], "epochs": 2}, "epochs cannot be used with phases"),
        ({"mix": MIX, "phases": [{"until": 9, "mix": MIX}]}, "phases take the place of mix"),
        ({"phases": []}, "phases must be a list"),
        ({"phases": [{"until": 9}]}, "phase 1's mix must map"),
        ({"phases": [{"until": 9, "mix": MIX}, {"until": "1G", "mix": MIX}]}, "phase 2's until must be"),
        ({"phases": [{"untill": 9, "mix": MIX}]}, "in phase 1: did you mean 'until'"),
        ({"phases": [{"until": None, "mix": MIX}] * 2}, "phase 1 needs an `until`"),
        ({"phases": [{"until": u, "mix": MIX} for u in ("8K", "2K")]}, "counts from the start of the run"),
        ({"sources": named(a={"weight": 1}, b={"weight": 1}), "mix": MIX}, "'a' has a weight and no group"),
        ({"sources": named(a={"group": "g"}, b={}), "mix": MIX}, "'a', which is in group 'g'"),
        ({"sources": named(a={"group": "b"}, b={}), "mix": {"b": 1}}, "both a group and a source"),
        (
            {"sources": named(a={"group": "g", "weight": 1}, b={"group": "g"}), "mix": {"g": 1}},
            "all of group",
        ),
        ({"sources": named(a={"group": "g", "weight": 0}, b={}), "mix": {"g": 1}}, "its every weight is 0"),
        ({"sources": named(a={"max_epochs": 0})}, "max_epochs must be above 0"),
        ({"sources": named(a={"max_epochs": 2}), "epochs": 3}, "epochs cannot be used with max_epochs"),
        ({"sources": named(a={"max_epochs": 2}, b={})}, "nothing ends the run"),
        ({"sources": named(a={"max_epochs": 2}, b={}), "mix": {"a": 1}, "lanes": 2}, "with several lanes"),
        ({"sources": [{"path": iter("ab"), "max_epochs": 0.5}]}, "an iterable of unknown length"),
        ({"max_tokens": "lots"}, "max_tokens must be a whole number of tokens"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(tl.RecipeError, match=message):
        make_loader({"sources": AB, **keys})


def test_records_take_a_mix_and_caps_but_count_no_tokens():
    sources = named(a={"max_epochs": 2}, b={"max_epochs": 0.5}, idle={})
    names = [record["text"].split()[0] for record in tl.records(sources, mix={"a": 1, "b": 1})]
    assert sorted(name for name in names if name[0] != "b") == sorted([f"a{i}" for i in range(20)] * 2)
    assert len(names) == 50
    for keys in ({"phases": [{"until": 9, "mix": MIX}]}, {"max_tokens": 9}):
        with pytest.raises(tl.RecipeError, match="use mix and max_rows"):
            tl.records(AB, **keys)


def test_tokenize_says_what_to_do_with_a_recipe(tmp_path):
    assert "Make a store of each source" in refusal(2, ROOT / "recipes" / "sample.yaml", out=tmp_path / "out")
