"""Pins runs with phases, groups and caps in each order.

phased-orders.json holds each recipe's hash of its rows, and a state from part-way through. A change that
fails here needs a new version beside the old one, never new values.
"""

import json
from pathlib import Path

import pytest
from compat.test_later_orders import write_data
from support.loaders import Job, all_rows, digest

PINNED = Path(__file__).with_name("phased-orders.json")
RECIPES = {
    "streaming": {"order": {"kind": "streaming", "version": 1}, "layout": {"kind": "concat", "stride": 20}},
    "streaming best_fit": {"order": {"kind": "streaming", "version": 1}, "layout": "best_fit"},
    "lanes": {"order": {"kind": "streaming", "version": 2}, "lanes": 3},
    "indexed": {"order": {"kind": "indexed", "version": 1}},
    "indexed pad": {"order": {"kind": "indexed", "version": 1}, "layout": "pad"},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("phased"))


def make_recipe(folder, name):
    stores = folder / "stores"
    home = stores if RECIPES[name]["order"]["kind"] == "indexed" else folder
    return {
        "sources": [
            {"name": "a", "path": home / "a", "group": "by size", "max_epochs": 0.3},
            {"name": "b", "path": home / "b", "group": "by size"},
            {"name": "c", "path": stores / "a", "group": "by weight", "weight": 1},
            {"name": "d", "path": stores / "b", "group": "by weight", "weight": 4, "max_epochs": 1},
            {"name": "e", "path": home / "b", "max_epochs": 1.5},
        ],
        "phases": [
            {"until": "12.8K", "mix": {"by size": 0.7, "by weight": 0.3}},
            {"until": "30K", "mix": {"by weight": 1, "e": 2}},
            {"until": "48K", "mix": {"by size": 3, "by weight": 1, "e": 1}},
        ],
        "seq_len": 32,
        "batch_size": 50,
        "shuffle": {"documents": 90},
        **RECIPES[name],
    }


@pytest.mark.parametrize("name", RECIPES)
def test_rows_and_states_stay(folder, name):
    pinned, recipe = json.loads(PINNED.read_text())[name], make_recipe(folder, name)
    rows = all_rows(recipe)
    assert digest(rows) == pinned["rows"]
    assert Job(recipe, 1, pinned["state"]).take() == rows[pinned["state"]["row"] :]
