"""Pins the rows of masked LM, labelled texts, seq2seq and group_by_length.

encoder-task-rows.json holds each recipe's hash of its rows, and a state from part-way through. A change that
fails here needs a new key or version beside the old one, never new values.
"""

import json
from pathlib import Path

import pytest
from support.encoders import COMPLETION, PAIRS, WORDPIECE, loaders_of, rows_of, wordpiece, write_records
from support.loaders import digest
from support.stores import tokenize

PINNED = Path(__file__).with_name("encoder-task-rows.json")
TEXT = {"kind": "text", "field": "a"}
GROUPED = {"kind": "pad", "width": "longest", "multiple_of": 4, "group_by_length": 6}
LANES = {"lanes": 4, "epochs": None, "max_rows": 400}
INDEXED = {"order": "indexed"}
RECIPES = {
    "mlm": (TEXT, {"objective": "mlm"}),
    "mlm of whole words": (TEXT, {"objective": {"kind": "mlm", "rate": 0.3, "whole_words": True}, **LANES}),
    "mlm, cropped": (TEXT, {"objective": "mlm", "layout": "crop", "seed": 3}),
    "mlm, indexed": (TEXT, {"objective": "mlm", **INDEXED}),
    "classes": (PAIRS, {}),
    "scores": ({**TEXT, "label_field": "score"}, {"layout": GROUPED}),
    "classes, indexed": (PAIRS, {"layout": GROUPED, **INDEXED}),
    "seq2seq": (COMPLETION, {"objective": {"kind": "seq2seq", "targets_len": 12}}),
    "seq2seq, grouped": (COMPLETION, {"objective": "seq2seq", "layout": GROUPED, **LANES}),
}


def make_recipe(folder, name):
    template, keys = RECIPES[name]
    source = {"path": write_records(folder, 100), "template": template}
    if keys.get("order"):
        tokenize(
            source["path"], "--template", json.dumps(template), out=folder / "store", tokenizer=WORDPIECE
        )
        source = {"path": folder / "store"}
    return {
        "sources": [source],
        "tokenizer": wordpiece(),
        "seq_len": 32,
        "batch_size": 20,
        "epochs": 2,
        **keys,
    }


@pytest.mark.parametrize("name", RECIPES)
def test_rows_and_states_stay(tmp_path, name):
    pinned, recipe = json.loads(PINNED.read_text())[name], make_recipe(tmp_path, name)
    rows = rows_of(loaders_of(recipe))
    assert digest(rows) == pinned["rows"]
    assert rows_of(loaders_of(recipe, 1, pinned["state"])) == rows[pinned["state"]["row"] :]
