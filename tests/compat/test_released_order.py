"""Order version 1 and state format 1 are released: what this file pins must hold in every later release.

states-v1.json holds, for each recipe, the hash of its rows and a state from part-way through. A change that
fails here needs a new version beside the old one, never new values.
"""

import json
from pathlib import Path

import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.loaders import WORDS, Job, all_rows, digest

import tokenloom as tl
from tokenloom.cli import main

RELEASED = Path(__file__).with_name("states-v1.json")
ENDLESS = {"epochs": None, "max_rows": 600}
RECIPES = {
    "default": {},
    "windows": {"weights": [5, 3, 2], "stop": "each_once", "epochs": 2, "shuffle": {"documents": 3000}},
    "small windows": {"weights": [5, 3, 2], "stop": "all_exhausted", "shuffle": {"bytes": 9000}, "seed": 7},
    "unshuffled": {
        "weights": [1, 1, 1],
        "shuffle": False,
        "layout": {"kind": "concat", "stride": 40},
        **ENDLESS,
    },
    "crop": {
        "weights": [4, 3, 3],
        "layout": "crop",
        "mix_by": "documents",
        "run_length": 4,
        "seq_len": 8,
        **ENDLESS,
    },
    "characters": {
        "weights": [1, 1, 0],
        "layout": {"kind": "crop", "unit": "chars"},
        "seq_len": 8,
        **ENDLESS,
    },
    "best fit": {"layout": "best_fit", "next_token_targets": True, "boundaries": True},
    "lanes": {"weights": [1, 2, 3], "lanes": 4, "order": {"kind": "streaming", "version": 1}, **ENDLESS},
    "holdout": {"holdout": {"fraction": 0.25, "part": "validation"}},
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return write_sources(tmp_path_factory.mktemp("released"))


def write_sources(root):
    """Two sources of text and a store. No library's random numbers go into them."""
    for tag, sizes in {"a": [700, 650, 720, 600, 690, 710], "b": [300, 20], "text": [500]}.items():
        for file, size in enumerate(sizes):
            words = ([WORDS[(i * j + file) % len(WORDS)] for j in range(i * 7 % 13)] for i in range(size))
            write_jsonl(
                root / tag / f"{file}.jsonl", (" ".join([f"{tag}{i}", *w]) for i, w in enumerate(words))
            )
    assert (
        main(["tokenize", str(root / "text"), "--tokenizer", str(SMALL_TOKENIZER), "--out", str(root / "c")])
        == 0
    )
    return [root / tag for tag in "abc"]


def make_recipe(name, folders):
    keys = {"seq_len": 64, "batch_size": 32, **RECIPES[name]}
    weights, holdout = keys.pop("weights", [None] * 3), keys.pop("holdout", None)
    sources = [tl.Source(path, weight=w, holdout=holdout) for path, w in zip(folders, weights, strict=True)]
    return {"sources": sources, **keys}


@pytest.mark.parametrize("name", RECIPES)
def test_the_rows_and_an_old_state(folders, name):
    released = json.loads(RELEASED.read_text())[name]
    recipe = make_recipe(name, folders)
    rows = all_rows(recipe)
    assert digest(rows) == released["rows"]
    state = released["state"]
    assert Job(recipe, 2, state).take() == rows[state["row"] :] != []
