"""A source's `where` and `text`, on every format."""

import csv
import json

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.loaders import Job, all_rows, check_restores_at_every_step, make_loader, make_texts, texts_of
from support.stores import run, tokenize

import tokenloom as tl

RECORDS = [
    {"title": f"{{title}} {n}", "text": text, "score": n % 5 + 0.5, "lang": ["en", "de", "ja"][n % 3]}
    for n, text in enumerate(make_texts("a", 90))
]
CONDITIONS = {
    'score >= 2 and lang in ("en", "de") and len(text) > 20': lambda r: (
        r["score"] >= 2 and r["lang"] != "ja" and len(r["text"]) > 20
    ),
    "lang == 'ja'": lambda r: r["lang"] == "ja",
    "'川' in text": lambda r: "川" in r["text"],
}
FORMATS = ["jsonl", "json", "csv", "tsv", "parquet", "lz4.parquet", "arrow", "list", "table", "dataset"]


def saved(folder, format, records=RECORDS):
    path, table = folder / f"a.{format}", pa.Table.from_pylist(records)
    if format in ("list", "table", "dataset"):
        return {"list": records, "table": table, "dataset": datasets.Dataset(table)}[format]
    if format == "jsonl":
        write_jsonl(path, records)
    elif format == "json":
        path.write_text(json.dumps(records, indent=1))
    elif format == "arrow":
        with pa.ipc.new_stream(str(path), table.schema) as writer:
            writer.write_table(table, 7)
    elif format.endswith("parquet"):
        pq.write_table(table, path, row_group_size=25, compression="lz4" if "lz4" in format else "snappy")
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(records[0]), delimiter="," if format == "csv" else "\t")
            writer.writeheader()
            writer.writerows(records)
    return path


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_gives_the_same_documents(tmp_path, format):
    path = saved(tmp_path, format)
    for where, holds in CONDITIONS.items():
        kept = list(filter(holds, RECORDS))
        for text in (None, "{title}\n\n{{{text}}} {score}", "{title}{title}"):
            job = Job({"sources": [tl.Source(path, where=where, text=text)], "shuffle": False})
            assert texts_of(job.take()) == [(text or "{text}").format(**record) for record in kept]
            stats = job.loaders[0].stats()
            assert (stats["records_read"], stats["filtered"]) == (90, 90 - len(kept))
        found = tl.records([{"path": path, "where": where, "text": "{lang}: {text}"}], shuffle=False)
        assert [(r["title"], r["text"]) for r in found] == [
            (r["title"], f"{r['lang']}: {r['text']}") for r in kept
        ]


@pytest.mark.parametrize("format", ["lines", "paragraphs", None])
def test_plain_text_is_the_field_text(tmp_path, format):
    texts = ["one", "three", "川川川川"]
    (tmp_path / "a.txt").write_text(("\n" if format == "lines" else "\n\n").join(texts), encoding="utf-8")
    source = {"path": tmp_path / "a.txt", "format": format} if format else {"path": texts}
    source |= {"where": "len(text) <= 4", "text": "<{text}>"}
    assert texts_of(all_rows(sources=[source], shuffle=False)) == ["<one>", "<川川川川>"]
    assert list(tl.records([source], shuffle=False)) == [{"text": "<one>"}, {"text": "<川川川川>"}]


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_a_where_that_keeps_everything_changes_no_row(tmp_path, format):
    path, keys = saved(tmp_path, format), {"shuffle": {"bytes": 500}, "document_ids": True}
    keys |= {"lanes": 3, "epochs": None, "max_rows": 150}
    assert all_rows(keys, sources=[{"path": path, "where": "score > 0"}]) == all_rows(keys, sources=path)


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
@pytest.mark.parametrize("keys", [{}, {"lanes": 2, "epochs": None, "max_rows": 24}], ids=["one", "lanes"])
def test_it_resumes_exactly(tmp_path, format, keys):
    source = {"path": saved(tmp_path, format), "where": "score < 1 and lang != 'ja'"}
    check_restores_at_every_step({"sources": [source], "shuffle": {"documents": 20}, **keys}, batch_size=3)


@pytest.mark.parametrize("change", [{"where": "score > 2"}, {"text": "{title}"}])
def test_a_state_knows_them(change):
    source = {"path": RECORDS, "where": "score > 1"}
    state = make_loader(sources=[source]).state_dict()
    with pytest.raises(tl.StateError, match=f"{next(iter(change))} was"):
        make_loader(sources=[source | change]).load_state_dict(state)


@pytest.mark.parametrize("text", [None, "{title} {text}"])
def test_parquet_reads_only_the_columns_that_are_named(tmp_path, text):
    path = saved(
        tmp_path, "parquet", [{**r, "meta": {"n": n}, "other": "x" * 99} for n, r in enumerate(RECORDS)]
    )
    data, footer = bytearray(path.read_bytes()), pq.read_metadata(path)
    for group in map(footer.row_group, range(footer.num_row_groups)):
        chunk = group.column(group.num_columns - 1)
        start = chunk.dictionary_page_offset
        data[start : start + chunk.total_compressed_size] = b"\xff" * chunk.total_compressed_size
    path.write_bytes(data)
    rows = all_rows(sources=[{"path": path, "where": "meta.n >= 88", "text": text}], shuffle=False)
    assert texts_of(rows) == [(text or "{text}").format(**record) for record in RECORDS[88:]]


@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet", "list"])
@pytest.mark.parametrize("keys", [{"where": "score > 1 or scor > 1"}, {"text": "{title} {scor}"}])
@pytest.mark.parametrize("build", [lambda sources: make_loader(sources=sources), tl.records])
def test_a_field_that_is_named_must_exist(tmp_path, format, keys, build):
    with pytest.raises(tl.RecipeError, match="names the field 'scor'.* 'title', 'text', 'score', 'lang'"):
        build([{"path": saved(tmp_path, format), **keys}])


def test_a_csv_column_may_differ_in_case_where_it_is_asked_for(tmp_path):
    (tmp_path / "a.csv").write_text("TITLE,Score\none,1\ntwo,2\n")
    source = {"path": tmp_path / "a.csv", "where": "score > 1", "text": "{title}"}
    assert texts_of(all_rows(sources=[source])) == ["two"]
    with pytest.raises(tl.RecipeError, match="'TITLE', 'Score'"):
        tl.records([source])


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
@pytest.mark.parametrize("template", ["chat", "completion", "tokens"])
def test_where_goes_before_any_template(tmp_path, format, template):
    records = [
        {"prompt": r["title"], "completion": r["text"], "input_ids": [n + 1], "n": n}
        for n, r in enumerate(RECORDS)
    ]
    records[5] |= {"prompt": None, "completion": None, "input_ids": None}
    keys = {"seq_len": 128, "shuffle": False}
    source = {"path": saved(tmp_path, format, records), "template": template}
    expected = all_rows(keys, sources=[{**source, "path": records[80:]}])
    assert all_rows(keys, sources=[{**source, "where": "n >= 80"}]) == expected


@pytest.mark.parametrize("by", [None, "title"])
def test_a_holdout_parts_what_they_give(by):
    formatted = [{**r, "text": f"{r['lang']} {r['text']}"} for r in RECORDS if r["score"] > 1]
    holdout = {"fraction": 0.3, "part": "validation", "by": by}
    source = {"path": RECORDS, "where": "score > 1", "text": "{lang} {text}", "holdout": holdout}
    rows = all_rows(sources=[source], shuffle=False)
    assert rows == all_rows(sources=[{"path": formatted, "holdout": holdout}], shuffle=False)
    assert [record["text"] for record in tl.records([source], shuffle=False)] == texts_of(rows)


def test_a_format_puts_in_nothing_for_a_field_that_a_record_lacks():
    records = [{"a": "x\ud800", "b": "y"}, {"a": None, "b": "z"}, {"c": 1}, {"a": [], "b": "w"}]
    job = Job({"sources": [{"path": records, "text": "{a}-{b}"}], "shuffle": False, "on_error": "skip"})
    assert texts_of(job.take()) == ["x\ufffd-y", "-z"]
    assert [job.loaders[0].stats()[count] for count in ("skipped", "lone_surrogates")] == [2, 1]


@pytest.mark.parametrize(
    "keys, message",
    [({"field": "title"}, "place of `field`"), ({"template": "chat"}, "formats `prompt` and `completion`")],
)
def test_text_is_for_plain_text_alone(keys, message):
    with pytest.raises(tl.RecipeError, match=message):
        make_loader(sources=[{"path": RECORDS, "text": "{title}", **keys}])


@pytest.mark.parametrize("order", ["streaming", "indexed"])
@pytest.mark.parametrize("key, value", [("where", "score > 1"), ("text", "{title}")])
def test_a_store_is_refused_with_the_command_that_helps(tmp_path, order, key, value):
    tokenize(saved(tmp_path, "jsonl"), out=tmp_path / "store")
    with pytest.raises(tl.RecipeError) as refusal:
        make_loader(sources=[{"path": tmp_path / "store", key: value}], order=order)
    assert f"tokenloom tokenize FILES --{key} '{value}'" in str(refusal.value)


def test_a_source_that_is_wholly_filtered_says_so():
    with pytest.raises(tl.DataError, match="its `where` left out 90"):
        all_rows(sources=[{"path": RECORDS, "where": "score > 9"}], epochs=None)


def test_peek_and_stats_show_them(tmp_path):
    saved(tmp_path, "csv")
    (tmp_path / "recipe.yaml").write_text(
        f"tokenizer: {SMALL_TOKENIZER}\nseq_len: 64\nshuffle: false\nsources:\n"
        '  - path: a.csv\n    where: score > 4 and lang in ("de", "ja")\n    text: "{lang}/{title}"\n'
    )
    shown = run("peek", tmp_path / "recipe.yaml")[1]
    assert "a.csv:6" in shown and "de/{title} 4" in shown and "filtered on the way" in shown
    assert "records filtered by `where` 78" in " ".join(run("stats", tmp_path / "recipe.yaml")[1].split())
