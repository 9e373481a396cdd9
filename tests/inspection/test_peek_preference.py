"""What `peek` and `stats` show of preference data and kept fields."""

from support.data import write_jsonl
from support.inspection import found, output, spans_of, text_of, write_recipe
from support.loaders import make_loader
from support.preference import KTO, make_pairs, unpaired

END = "<|endoftext|>"
PAIRS = [pair | {"note": f"<b>{i}\x1b[2J"} for i, pair in enumerate(make_pairs(5))]


def keys_of(folder, records, template="preference"):
    source = {"path": write_jsonl(folder / "records.jsonl", records), "template": template}
    return {"sources": [source], "seq_len": 64, "shuffle": False}


def test_peek_shows_both_sides_with_the_margin_and_kept_fields(tmp_path):
    recipe = write_recipe(tmp_path, **keys_of(tmp_path, PAIRS), keep=["note"])
    [row] = found("peek", recipe, "--row", 3, "--rows", 1)["rows"]
    assert row["pieces"][0]["origin"].endswith("records.jsonl:4")
    assert row["values"] == {"margin": 3, "note": PAIRS[3]["note"]}
    assert {side["name"]: text_of(spans_of(side), [True]) for side in row["sequences"]} == {
        side: PAIRS[3][side] + END for side in ("chosen", "rejected")
    }
    text = output("peek", recipe, "--row", 3)
    assert all(
        line in text for line in ("] chosen\n", "] rejected\n", "margin: 3.0\n", "  no loss | ask1:\n")
    )
    assert "\x1b" not in text


def test_peek_shows_a_label(tmp_path):
    records = unpaired(PAIRS)
    row = found("peek", write_recipe(tmp_path, **keys_of(tmp_path, records, KTO)), "--row", 1)["rows"][0]
    assert row["values"] == {"label": False}
    assert text_of(spans_of(row["sequences"][0]), [True]) == records[1]["completion"] + END


def test_stats_count_each_side_and_measure_a_pair_by_its_longer(tmp_path):
    keys = keys_of(tmp_path, PAIRS)
    recipe = write_recipe(tmp_path, **keys, keep=["note"])
    stats, [batch] = found("stats", recipe), make_loader(keys, batch_size=5)
    real, learned = (batch[name].reshape(2, 5, 64) for name in ("attention_mask", "completion_mask"))
    assert stats["positions"] == {
        side: {"all": 5 * 64, "loss": learned[i].sum(), "padding": 5 * 64 - real[i].sum()}
        for i, side in enumerate(("chosen", "rejected"))
    }
    assert (stats["documents"], stats["lengths"]["max"]) == (5, real.sum(axis=2).max())
    output("stats", recipe, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;0" in page
    assert "<b>0" not in page
