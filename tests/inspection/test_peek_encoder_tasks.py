"""What `peek` and `stats` show of masked tokens, labels, targets and batches that vary in width."""

import json

import pytest
from support.encoders import COMPLETION, PAIRS, WORDPIECE, loaders_of, rows_of, write_records
from support.inspection import output, write_recipe

LONGEST = {"kind": "pad", "width": "longest", "group_by_length": 4}
TASKS = {
    "mlm": ({"kind": "text", "field": "a"}, {"objective": "mlm"}),
    "classes": (PAIRS, {"layout": LONGEST}),
    "pairs": ({**PAIRS, "label_field": None}, {}),
    "seq2seq": (COMPLETION, {"objective": "seq2seq", "layout": LONGEST}),
}


@pytest.fixture
def run(tmp_path):
    def run(task, command, *flags):
        template, keys = TASKS[task]
        sources = [{"path": str(write_records(tmp_path)), "template": template}]
        recipe = {"sources": sources, "tokenizer": str(WORDPIECE), "seq_len": 64, "batch_size": 4, **keys}
        return recipe, output(command, write_recipe(tmp_path, **recipe), *flags)

    return run


def test_peek_shows_what_is_masked_and_what_it_was(run):
    _, shown = run("mlm", "peek")
    assert "loss | ⟦[MASK]⟧" in shown and "no loss | ⟦[MASK]⟧" not in shown
    assert "labels: [" in shown


def test_peek_shows_a_class_by_its_name(run):
    recipe, shown = run("classes", "peek", "--row", 5)
    label = rows_of(loaders_of(recipe))[5]["labels"]
    assert f"labels: {label}" in shown and f'class: "{["maybe", "no", "yes"][label]}"' in shown


def test_peek_shows_inputs_and_targets(run):
    recipe, shown = run("seq2seq", "peek")
    row = rows_of(loaders_of(recipe))[0]
    assert f"{len(row['input_ids'])} inputs, 0 padding; {len(row['labels'])} targets" in shown


@pytest.mark.parametrize("task", TASKS)
def test_stats_counts_the_batches_as_they_are(run, tmp_path, task):
    recipe, shown = run(task, "stats", "--json")
    batches = list(loaders_of(recipe)[0])
    positions, rows = json.loads(shown)["positions"], rows_of([batches])
    masks = [batch["attention_mask"][batch["attention_mask"].any(axis=1)] for batch in batches]
    inputs = positions.get("inputs") or positions["tokens"]
    assert inputs["padding"] == json.loads(shown)["padding"] == sum(int((mask == 0).sum()) for mask in masks)
    assert sum(one["loss"] for one in positions.values()) == sum(len(row.get("labelled", ())) for row in rows)
    run(task, "stats", "--html", tmp_path / "report.html")
    assert "[SEP]" in (tmp_path / "report.html").read_text()


def test_stats_does_not_say_that_labelled_rows_have_no_loss(run, tmp_path):
    _, shown = run("classes", "stats", "--html", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "(pad, classification)" in shown and "loss" not in shown
    assert "trained on each row's label" in page and "with loss" not in page and "without loss" not in page
    assert "with loss" in run("mlm", "stats")[1]
