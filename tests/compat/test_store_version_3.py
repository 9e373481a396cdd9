"""Stores of format version 3, and runs over preference data, kept as they were first written.

version-3/runs.json holds each run's hash of its rows, and a state from part-way through.
"""

import json
from pathlib import Path

import pytest
from support.data import read_records
from support.loaders import digest
from support.preference import KTO, run_ranks
from support.stores import tokenize, tree

import tokenloom as tl

KEPT = Path(__file__).parent / "version-3"
TEMPLATES = {"pairs": "preference", "labelled": KTO}
RUNS = [
    f"{kind} {route} {by}"
    for kind in TEMPLATES
    for route in ("records", "streaming", "indexed")
    for by in ("record", "prompt")
]

pytestmark = pytest.mark.filterwarnings("ignore:.*dropped as too long")


def recipe_of(run):
    kind, route, by = run.split()
    holdout = tl.Holdout(0.25, "train", "prompt" if by == "prompt" else None)
    keys = {"tokenizer": KEPT / kind / "tokenizer", "seq_len": 36, "epochs": 2, "seed": 3}
    if route == "records":
        return {
            "sources": [tl.Source(KEPT / f"{kind}.jsonl", template=TEMPLATES[kind], holdout=holdout)],
            **keys,
        }
    return {"sources": [tl.Source(KEPT / kind, holdout=holdout)], "order": route, **keys}


def test_it_opens_with_both_answers_under_its_mask():
    store = tl.Store(KEPT / "pairs")
    store.verify()

    def closed(answer):
        return answer + "<|endoftext|>" if isinstance(answer, str) else answer[0]["content"] + "<|im_end|>\n"

    assert [store.tokenizer.decode(ids[store.loss_mask(i)]) for i, ids in enumerate(store)] == [
        closed(pair["chosen"]) + closed(pair["rejected"]) for pair in read_records(KEPT / "pairs.jsonl")
    ]


@pytest.mark.parametrize("run", RUNS)
def test_the_rows_and_the_state_of_a_run_hold(run):
    pinned = json.loads((KEPT / "runs.json").read_text())[run]
    rows, _ = run_ranks(recipe_of(run), batch_size=8)
    assert digest(rows) == pinned["rows"]
    assert run_ranks(recipe_of(run), 2, 4, pinned["state after 5 rows"])[0] == rows[5:]


@pytest.mark.parametrize("kind", TEMPLATES)
def test_its_shard_is_what_is_written(tmp_path, kind):
    template, tokenizer = json.dumps(TEMPLATES[kind]), KEPT / kind / "tokenizer"
    tokenize(KEPT / f"{kind}.jsonl", "--template", template, out=tmp_path / "store", tokenizer=tokenizer)
    (shard,) = json.loads((KEPT / kind / "tokenloom-store.json").read_text())["shards"]
    assert tree(tmp_path / "store")[shard["name"]] == tree(KEPT / kind)[shard["name"]]
