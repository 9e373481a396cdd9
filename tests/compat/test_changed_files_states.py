"""Pins states that hold a sketch of their files, and the rows that follow when those files change.

changed-files.json has, for each recipe, a state from before any change, one from after the first, and hashes
of the rows that follow each change. A change that fails here needs a new version beside the old one.
"""

import json
from pathlib import Path

import pytest
from support.changing_files import Folder, go_on
from support.loaders import Job, digest

PINNED = Path(__file__).with_name("changed-files.json")
FEW, MANY = [30, 12, 45, 20, 33], [1 + number % 4 for number in range(160)]
RECIPES = {
    "shuffled": (FEW, {"shuffle": True}),
    "in order": (FEW, {"shuffle": False}),
    "lanes": (FEW, {"shuffle": {"documents": 9}, "lanes": 3}),
    "lanes of version 1": (FEW, {"lanes": 2, "order": {"kind": "streaming", "version": 1}}),
    "lanes in order": (FEW, {"shuffle": False, "lanes": 2}),
    "many files": (MANY, {"shuffle": {"documents": 150}}),
}


def first_change(folder):
    folder.remove("0001.jsonl")
    folder.write("0002.jsonl", folder.files["0002.jsonl"][1:])
    folder.add(17, "0003a.jsonl")


def second_change(folder):
    folder.write("0003a.jsonl", folder.files["0003a.jsonl"] + folder.new_documents(2))
    folder.add(8, "0000a.jsonl")


@pytest.mark.parametrize("name", RECIPES)
def test_states_and_the_rows_after_changes_stay(tmp_path, name):
    pinned, (sizes, keys) = json.loads(PINNED.read_text())[name], RECIPES[name]
    folder = Folder(tmp_path / "a", sizes)
    recipe = folder.recipe(epochs=None, batch_size=10, **keys)
    first_change(folder)
    assert digest(go_on(pinned["before"], recipe).take(50)) == pinned["after the first"]
    assert Job(recipe, 1, pinned["between"]).take(5) == go_on(pinned["before"], recipe).take(6)[10:]
    second_change(folder)
    assert digest(go_on(pinned["between"], recipe).take(50)) == pinned["after the second"]
