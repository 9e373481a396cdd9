"""Pins version 2 of the streaming order and version 1 of the indexed one, with states of format 2.

later-orders.json holds each recipe's hash of its rows, and a state from part-way through. A change that
fails here needs a new version beside the old one, never new values.
"""

import json
from pathlib import Path

import pytest
from support.data import write_jsonl
from support.loaders import WORDS, Job, all_rows, digest
from support.stores import tokenize

PINNED = Path(__file__).with_name("later-orders.json")
TOKENS = {"extra_ids": 40, "add_tokens": ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"]}
LANES = {"order": {"kind": "streaming", "version": 2}, "shuffle": {"documents": 90}, "epochs": None}
INDEXED = {"order": {"kind": "indexed", "version": 1}, "tokenizer": TOKENS}
RECIPES = {
    "lanes by bytes": {**LANES, "lanes": 7},
    "lanes by count": {**LANES, "lanes": 4, "layout": "crop", "weights": [1, 2]},
    "lanes on tiny sources": {**LANES, "lanes": 300},
    "concat": {**INDEXED, "epochs": 3},
    "endless": {**INDEXED, "weights": [3, 0.7], "epochs": None, "next_token_targets": True, "seed": 5},
    "each once": {**INDEXED, "weights": [1, 3], "stop": "each_once", "epochs": 4, "layout": "crop"},
    "first exhausted": {**INDEXED, "weights": [2, 1], "stop": "first_exhausted", "layout": "pad"},
    "all exhausted": {**INDEXED, "weights": [1, 1], "stop": "all_exhausted", "layout": "best_fit"},
    "unshuffled": {**INDEXED, "shuffle": False, "layout": {"kind": "concat", "stride": 20}},
    "holdout": {**INDEXED, "holdout": {"fraction": 0.3, "part": "train"}, "epochs": 2},
    "fim": {**INDEXED, "objective": "fim", "boundaries": True},
    "ul2": {**INDEXED, "objective": {"kind": "ul2", "targets_len": 64}},
    "packed spans": {
        **INDEXED,
        "objective": {"kind": "span_corruption", "example_len": 12, "decoder_only": True},
        "layout": "best_fit",
    },
}


def write_data(folder):
    """By arithmetic, so that no library's random numbers decide a byte."""
    for name, sizes in {"a": [150, 20, 300, 71], "b": [160]}.items():
        for file, size in enumerate(sizes):
            texts = (
                [WORDS[(i * i + j * 7 + file) % 12] for j in range(1 + i * 11 % 29)] for i in range(size)
            )
            write_jsonl(folder / name / f"{file}.jsonl", map(" ".join, texts))
        tokenize(folder / name, out=folder / "stores" / name)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("later"))


def make_recipe(folder, name):
    keys = {"seq_len": 32, "max_rows": 1500, "batch_size": 50, **RECIPES[name]}
    home = folder / "stores" if keys["order"]["kind"] == "indexed" else folder
    weights, holdout = keys.pop("weights", [None, None]), keys.pop("holdout", None)
    sources = [
        {"path": home / name, "weight": w, "holdout": holdout} for name, w in zip("ab", weights, strict=True)
    ]
    return {"sources": sources, **keys}


@pytest.mark.parametrize("name", RECIPES)
def test_rows_and_states_stay(folder, name):
    pinned, recipe = json.loads(PINNED.read_text())[name], make_recipe(folder, name)
    rows = all_rows(recipe)
    assert digest(rows) == pinned["rows"]
    if state := pinned["state"]:
        assert Job(recipe, 1, state).take() == rows[state["row"] :]
