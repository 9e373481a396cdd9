import numpy as np
import pytest
from support.data import SMALL_TOKENIZER, read_texts, write_jsonl
from support.inspection import command, found, output, write_recipe
from support.loaders import reference_ids, write_source

import tokenloom as tl
from tokenloom.inspection import lengths, run_stats


@pytest.fixture
def sources(tmp_path):
    return [write_source(tmp_path, "a", [150, 250], words=(0, 40)), write_source(tmp_path, "b", [30])]


def check_lengths(summary, expected):
    assert (summary["min"], summary["max"], summary["documents"]) == (
        min(expected),
        max(expected),
        len(expected),
    )
    assert summary["mean"] == pytest.approx(np.mean(expected))
    for percent in (10, 25, 50, 75, 90, 99):
        assert summary[f"p{percent}"] == np.quantile(expected, percent / 100, method="inverted_cdf")
    for bin in summary["histogram"]:
        inside = [length for length in expected if bin["min"] <= length <= bin["max"]]
        assert (bin["documents"], bin["tokens"]) == (len(inside), sum(inside))
    assert sum(bin["documents"] for bin in summary["histogram"]) == len(expected)


@pytest.mark.parametrize(
    "keys", [{}, {"layout": "crop", "next_token_targets": True}, {"layout": "best_fit", "boundaries": True}]
)
def test_a_whole_run_agrees_with_the_loader_and_the_reference(tmp_path, sources, keys):
    recipe = write_recipe(tmp_path, sources=sources, **keys)
    stats, loader = found("stats", recipe), tl.Loader.from_recipe(recipe)
    batches = list(loader)
    assert (stats["complete"], stats["rows"]) == (True, len(batches))
    assert stats["positions"]["tokens"] == {
        "all": 16 * len(batches),
        "loss": sum(
            ((b["targets"] if "targets" in b else b["labels"][:, 1:]) != -100).sum() for b in batches
        ),
        "padding": sum((b.get("attention_mask", b.get("segment_ids")) == 0).sum() for b in batches),
    }
    for source in sources:
        own, texts = stats["sources"][source.name], read_texts(source)
        expected = [len(reference_ids(text)) + 1 for text in texts]
        assert own.items() >= loader.stats()["sources"][source.name].items()
        assert own["epochs"] == 1
        assert own["bits_per_token"] == pytest.approx(8 * len("".join(texts).encode()) / sum(expected))
        assert own["lengths"]["over_seq_len"] == sum(length > 16 for length in expected)
        check_lengths(own["lengths"], expected)
    assert 8 < len(stats["timeline"]) <= 64
    assert stats["timeline"][-1] == {
        "rows": len(batches),
        "tokens": [own["tokens"] for own in stats["sources"].values()],
    }
    assert output("stats", recipe).startswith("The whole run")


def test_an_endless_run_is_bounded_and_says_so(tmp_path, sources, monkeypatch):
    monkeypatch.setattr(run_stats, "_MOST_DEFAULT_ROWS", 300)
    weighted = [{"path": path, "weight": weight} for path, weight in zip(sources, (2, 1), strict=True)]
    recipe = write_recipe(
        tmp_path, sources=weighted, epochs=None, layout="pad", mix_by="documents", dp_rank=1, dp_size=4
    )
    stats = found("stats", recipe)
    assert (stats["rows"], stats["complete"], stats["endless"]) == (300, False, True)
    a, b = stats["sources"].values()
    assert (a["weight"], a["share"]) == pytest.approx((2 / 3, 2 / 3), abs=0.01)
    assert (a["epochs"], b["epochs"]) == (a["documents"] / 400, b["documents"] / 30)
    assert output("stats", recipe).startswith("Only the first 300 rows of 16 (pad, causal) of an endless run")

    monkeypatch.setattr(run_stats, "_MOST_BYTES_COUNTED", 0)
    assert [own["epochs"] for own in found("stats", recipe)["sources"].values()] == [None, b["epochs"]]
    assert " <1 " in output("stats", recipe)


@pytest.mark.parametrize(
    ("max_rows", "rows", "complete"), [(None, 429, False), (None, 430, True), (7, 7, True), (7, 6, False)]
)
def test_complete_means_that_no_row_follows(tmp_path, sources, max_rows, rows, complete):
    stats = found(
        "stats", write_recipe(tmp_path, sources=sources, layout="pad", max_rows=max_rows), "--rows", rows
    )
    assert (stats["rows"], stats["complete"]) == (rows, complete)


def test_drops_and_skips_are_listed(tmp_path):
    file = write_jsonl(tmp_path / "t.jsonl", ["short", "", {"text": 5}, "long " * 50])
    recipe = write_recipe(
        tmp_path, sources=[file], on_error="skip", layout={"kind": "best_fit", "overflow": "drop"}
    )
    lines = [" ".join(line.split()) for line in output("stats", recipe).split("\n")]
    assert {
        f"t.jsonl {what} 1" for what in ("bad records skipped", "empty records", "documents dropped")
    } <= set(lines)
    assert lines[lines.index("Document lengths, in tokens") + 2].endswith(" 0.0% 50.0%")
    failed = command("stats", write_recipe(tmp_path, sources=[file]))
    assert failed.status == 1
    assert "t.jsonl:3" in failed.err


def test_a_store_is_measured_from_its_index(tmp_path, sources):
    store, texts = tmp_path / "store", read_texts(sources[0])
    output("tokenize", sources[0], "--tokenizer", SMALL_TOKENIZER, "--out", store)
    expected, stats = [len(reference_ids(text)) for text in texts], found("stats", store)
    assert (stats["documents"], stats["tokens"], stats["complete"]) == (400, sum(expected), True)
    assert stats["bits_per_token"] == pytest.approx(8 * len("".join(texts).encode()) / sum(expected))
    check_lengths(stats["lengths"], expected)
    check_lengths(found("stats", store, "--rows", 100)["lengths"], expected[::4])
    assert "100 evenly spaced documents" in output("stats", store, "--rows", 100)
    recipe = write_recipe(tmp_path, sources=[store], layout="pad", max_rows=100)
    assert found("stats", recipe)["sources"]["store"]["epochs"] == 0.25


def test_nothing_to_measure_is_no_error(tmp_path, sources):
    recipe = write_recipe(tmp_path, sources=sources, max_rows=0)
    assert "0 rows" in output("stats", recipe, "--html", tmp_path / "page.html")
    recipe = write_recipe(tmp_path, sources=sources, shuffle=False, max_rows=1)
    output("stats", recipe, "--html", tmp_path / "page.html")
    assert found("stats", recipe)["sources"]["b"]["lengths"] is None


def test_lengths_are_exact_however_they_are_merged(monkeypatch):
    monkeypatch.setattr(lengths, "_MOST_PENDING", 50)
    values = np.random.default_rng(0).lognormal(3, 3, 2001).astype(np.uint64)
    tally = lengths.Lengths()
    for part in np.array_split(values, 97):
        tally.add(part)
    check_lengths(tally.summary(), values.tolist())


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["absent.yaml"], 2, "cannot read the recipe"),
        (["a"], 1, "not a token store"),
        (["recipe.json", "--html", "absent/page.html"], 2, "a folder that exists"),
        (["recipe.json", "--html", "a"], 2, "the name of a file"),
        (["recipe.json", "--html", "recipe.json"], 2, "would overwrite"),
    ],
)
def test_mistakes_are_named(tmp_path, sources, monkeypatch, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    write_recipe(tmp_path, sources=sources)
    result = command("stats", *arguments)
    assert (result.status, result.out) == (status, "")
    assert message in result.err
