"""Pins states that hold a sketch of their files, and the rows that follow when those files change.

changed-files.json has, for each recipe, a state from before any change, one from after the first, and hashes
of the rows that follow each change. A change that fails here needs a new version beside the old one.
"""

import json
from pathlib import Path

import pytest
from compat import test_released_order as released
from support.changing_files import Folder, go_on
from support.data import write_jsonl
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


@pytest.mark.parametrize("name", ["default", "windows"])
def test_a_file_joins_a_run_of_the_first_release(tmp_path, name):
    state = json.loads(released.RELEASED.read_text())[name]["state"]
    recipe = released.make_recipe(name, released.write_sources(tmp_path))

    def counts_at_end(job):
        job.loaders[0].skip(10**6)
        stats = job.loaders[0].stats()["sources"]["a"]
        return stats["documents"] - stats["documents_repeated"], stats["documents"]

    distinct, given = counts_at_end(Job(recipe, 1, state))
    write_jsonl(tmp_path / "a" / "3a.jsonl", ["salt water"] * 10)
    found = counts_at_end(go_on(state, recipe))
    assert found[0] == distinct + 10
    assert found[1] <= given + 21  # The new ones in up to two passes, and the one that a row had begun.
