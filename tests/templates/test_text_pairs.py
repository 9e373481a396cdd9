"""The text template's `pair_field` and `label_field`."""

import csv
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenizers
from support.apart import ask, through_tokenizers_1
from support.data import SMALL_TOKENIZER, read_records, write_jsonl
from support.encoders import (
    COMPLETION,
    PAIRS,
    WORDPIECE,
    check_any_world_and_resume,
    loaders_of,
    make_records,
    rows_of,
    wordpiece,
    write_records,
)
from support.stores import tokenize
from tokenizers import processors

import tokenloom as tl

XLNET = processors.TemplateProcessing(
    single="$A:0 <s>:0 <c>:2", pair="$A:0 <s>:0 $B:1 <s>:1 <c>:2", special_tokens=[("<s>", 1), ("<c>", 2)]
)
FORMS = {
    "bert": ("bert-uncased", None),
    "t5": ("t5", None),
    "bare": ("gpt-neox", None),
    "roberta": ("gpt2", processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)),
    "old bert": ("bert-uncased", processors.BertProcessing(("[SEP]", 102), ("[CLS]", 101))),
    "in a sequence": ("bert-uncased", processors.Sequence([processors.ByteLevel(), XLNET])),
}


def labels_of(source, keys=None, **template):
    template = {"kind": "text", "field": "a", "label_field": "label", **template}
    sources = [{"path": source, "template": template, **(keys or {})}]
    [batch] = tl.Loader(sources, wordpiece(), 16, shuffle=False, batch_size=4)
    return batch["labels"]


def labelled(*labels):
    return [{"a": f"text {number}", "label": label} for number, label in enumerate(labels)]


def check_against(reference, tokenizer, records, is_pair, widths):
    template = tl.Text(field="a", pair_field="b" if is_pair else None, label_field="label")
    source = tl.Source([{**one, "label": 0} for one in records], template=template)
    for width in widths:
        reference.enable_truncation(width)
        expected = reference.encode_batch([(one["a"], one["b"]) if is_pair else one["a"] for one in records])
        rows = rows_of([tl.Loader([source], tokenizer, width, shuffle=False, batch_size=100)])
        found = [(row["input_ids"], row["token_type_ids"]) for row in rows]
        assert found == [(one.ids, one.type_ids) for one in expected if one.ids]


@pytest.fixture(scope="module")
def dolly(data):
    records = read_records(data / "corpus/instruct/dolly.jsonl")[:150]
    pairs = [{"a": one["instruction"], "b": one["output"]} for one in records]
    return [*pairs, {"a": "", "b": "x"}, {"a": "x " * 40, "b": ""}, {"a": "", "b": ""}]


@pytest.mark.parametrize("form", FORMS)
def test_ids_and_types_are_the_reference_s(data, dolly, form):
    name, processor = FORMS[form]
    reference = tokenizers.Tokenizer.from_file(str(data / "tokenizers" / name / "tokenizer.json"))
    reference.post_processor = processor or reference.post_processor
    tokenizer = tl.Tokenizer.load(reference)
    check_against(reference, tokenizer, dolly, True, [9, 32, 33, 512])
    check_against(reference, tokenizer, dolly, False, [12])


@pytest.mark.parametrize("name", ["FacebookAI/roberta-base", "google-bert/bert-base-uncased"])
def test_the_hub_s_bert_and_roberta(dolly, name):
    check_against(tokenizers.Tokenizer.from_pretrained(name), tl.Tokenizer.load(name), dolly, True, [31, 64])


def test_every_small_cut_is_the_reference_s():
    records = [{"a": "the " * first, "b": "of " * second} for first in range(10) for second in range(10)]
    reference = tokenizers.Tokenizer.from_file(str(WORDPIECE / "tokenizer.json"))
    check_against(reference, wordpiece(), records, True, range(4, 15))


def test_the_form_of_a_file_of_tokenizers_1(tmp_path):
    ask(through_tokenizers_1, [[WORDPIECE / "tokenizer.json", tmp_path / "tokenizer.json", ["the"]]])
    assert json.loads((tmp_path / "tokenizer.json").read_bytes())["version"] == "2.0"
    reference = tokenizers.Tokenizer.from_file(str(WORDPIECE / "tokenizer.json"))
    for is_pair in (True, False):
        check_against(reference, tl.Tokenizer.load(tmp_path), make_records(20), is_pair, [16])


def test_a_tokenizer_with_no_form_takes_the_marks_that_are_named():
    source = tl.Source([{"a": "a", "b": "b"}], template=tl.Text(field="a", pair_field="b"))
    tokenizer = tl.Tokenizer.load(SMALL_TOKENIZER, bos=1, eos=2)
    [row] = rows_of([tl.Loader([source], tokenizer, 8)])
    assert row["input_ids"] == [1, *tokenizer.encode("a"), 2, *tokenizer.encode("b"), 2]
    assert row["token_type_ids"] == [0, 0, 0, 1, 1]


def test_padding_on_the_left_and_counts(tmp_path):
    keys = {"sources": [{"path": write_records(tmp_path), "template": PAIRS}], "tokenizer": wordpiece()}
    loader = tl.Loader(**keys, seq_len=40, batch_size=3, layout=tl.Pad(side="left", width="longest"))
    batches = list(loader)
    rows = rows_of([batches])
    assert rows == rows_of([tl.Loader(**keys, seq_len=40)])
    assert all(batch["attention_mask"][:, -1].all() for batch in batches)
    whole = sum(len(row["input_ids"]) for row in rows_of([tl.Loader(**keys, seq_len=512)]))
    stats = loader.stats()
    assert (
        stats["tokens"] == sum(len(row["input_ids"]) for row in rows) == whole - stats["tokens_cut"] < whole
    )


@pytest.mark.parametrize(
    ("labels", "template", "expected"),
    [
        ([2, 0, 16777215], {}, [2, 0, 16777215, -100]),
        ([True, False, True], {}, [1, 0, 1, -100]),
        (["pos", "neg", "Other"], {}, [2, 1, 0, -100]),
        (["pos", "neg", "pos"], {"classes": ["pos", "none", "neg"]}, [0, 2, 0, -100]),
        ([1, -1, 1], {"classes": [-1, 1]}, [1, 0, 1, -100]),
        ([1.0, -1.0, 1.0], {"classes": [-1, 1]}, [1, 0, 1, -100]),
        (["+1", "-1", "+1"], {"classes": [-1, 1]}, [1, 0, 1, -100]),
        ([" 10", " 2", "+1 "], {}, [10, 2, 1, -100]),
        (["010", "002", "010"], {}, [1, 0, 1, -100]),
        ([".5", "+1.", " -.25 "], {}, [0.5, 1.0, -0.25, 0.0]),
        ([3, 0.25, -1e-2], {}, [3.0, 0.25, -0.01, 0.0]),
        ([3.0, 1.0, 0.0], {}, [3.0, 1.0, 0.0, 0.0]),
        ([3, 1, 5], {"regression": True}, [3.0, 1.0, 5.0, 0.0]),
        ([3.0, 1.0, 0.0], {"regression": False}, [3, 1, 0, -100]),
    ],
    ids=str,
)
@pytest.mark.parametrize("form", ["list", "jsonl", "csv", "parquet"])
def test_labels(tmp_path, form, labels, template, expected):
    source = records = labelled(*labels)
    if form == "jsonl":
        source = write_jsonl(tmp_path / "a.jsonl", records)
    elif form == "parquet":
        pq.write_table(pa.Table.from_pylist(records), source := tmp_path / "a.parquet")
    elif form == "csv":
        with open(source := tmp_path / "a.csv", "w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file).writerows([records[0].keys(), *(record.values() for record in records)])
    found = labels_of(source, **template)
    assert found.dtype == (np.float32 if isinstance(expected[0], float) else np.int64)
    assert found.tolist() == pytest.approx(expected)


def test_names_are_numbered_over_all_records_and_sources(tmp_path):
    first = write_jsonl(tmp_path / "a.jsonl", labelled(*["m"] * 1500, "b"))
    second = write_jsonl(tmp_path / "b.jsonl", labelled("z", "a"))
    template = tl.Text(field="a", label_field="label")
    for seed, holdout in enumerate([None, {"fraction": 0.5, "part": "validation"}]):
        sources = [tl.Source(first, template=template, holdout=holdout), tl.Source(second, template=template)]
        loader = tl.Loader(sources, wordpiece(), 8, seed=seed, batch_size=500, keep=["label"])
        assert all("abmz"[row["labels"]] == row["label"] for row in rows_of([loader]))
        assert loader.stats()["classes"] == ["a", "b", "m", "z"]


def test_a_name_among_scores_does_not_turn_them_into_classes():
    records = labelled("1.5", "N/A", "0.25")
    with pytest.raises(tl.RecipeError, match=r"scores, such as 0\.25, and names, such as 'N/A'"):
        labels_of(records)
    assert labels_of(records, regression=False).tolist() == [1, 2, 0, -100]
    assert labels_of(records, {"where": "label != 'N/A'"}, regression=True).tolist() == [1.5, 0.25, 0, 0]


def test_where_and_text_come_first():
    records = labelled("yes", "-", "no")
    assert labels_of(records, {"where": "label != '-'"}).tolist() == [1, 0, -100, -100]
    source = tl.Source(records, text="{a} {a}", template=tl.Text(pair_field="a", label_field="label"))
    row = rows_of([tl.Loader([source], wordpiece(), 64, shuffle=False)])[0]
    ids = wordpiece().encode("text 0").tolist()
    assert (row["input_ids"], row["labels"]) == ([2, *ids, *ids, 3, *ids, 3], 2)


@pytest.mark.parametrize(
    ("label", "template", "message"),
    [
        (-1, {}, "no class's number"),
        (2**24, {}, "no class's number"),
        (0.5, {}, "regression: true"),
        ("x", {}, '"x" is no number'),
        (None, {}, "a label"),
        ([1, 2], {}, "a label"),
        (float("nan"), {"regression": True}, "a label"),
        (1e39, {"regression": True}, "too large"),
        (2, {"classes": [0, 1]}, "not among the template's `classes`. If the labels are their classes'"),
    ],
    ids=str,
)
def test_a_bad_label_is_a_bad_record(tmp_path, label, template, message):
    path = write_jsonl(tmp_path / "a.jsonl", labelled(*[1] * 1000, label))
    sources = [tl.Source(path, template=tl.Text(field="a", label_field="label", **template))]
    with pytest.raises(tl.DataError, match=f"a.jsonl:1001: .*{message}"):
        list(tl.Loader(sources, wordpiece(), 8, batch_size=500))
    loader = tl.Loader(sources, wordpiece(), 8, batch_size=500, on_error="skip")
    assert len(list(loader)) == 2 and loader.stats()["skipped"] == 1


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_records(tmp_path_factory.mktemp("pairs"))


@pytest.fixture(scope="module")
def store(path):
    tokenize(path, "--template", json.dumps(PAIRS), out=path.parent / "store", tokenizer=WORDPIECE)
    return path.parent / "store"


@pytest.mark.parametrize(
    "layout", ["pad", {"kind": "pad", "width": "longest", "group_by_length": 6}], ids=str
)
@pytest.mark.parametrize("order", ["text", "lanes", "streaming", "indexed"])
def test_rows_are_the_same_on_any_ranks_and_after_a_resume(path, store, order, layout):
    of_text = {"sources": [{"path": path, "template": PAIRS}], "tokenizer": wordpiece(), "seq_len": 24}
    keys = {"epochs": 2} if order != "lanes" else {"lanes": 6, "epochs": None, "max_rows": 120}
    keys |= {"sources": store, "order": order} if order in ("streaming", "indexed") else {}
    rows = check_any_world_and_resume({**of_text, **keys, "layout": layout})
    assert {*map(str, rows)} == {*map(str, rows_of(loaders_of(of_text)))}


def test_a_holdout_parts_text_and_its_store_alike(path, store):
    holdout = {"fraction": 0.3, "part": "validation"}
    of_text, of_store = (
        sorted(map(str, rows_of([tl.Loader([{**source, "holdout": holdout}], wordpiece(), 24)])))
        for source in ({"path": path, "template": PAIRS}, {"path": store})
    )
    assert of_text == of_store and 5 < len(of_text) < 35


def test_a_dataset_has_the_labels(path):
    keys = {"sources": [{"path": path, "template": {**PAIRS, "label_field": "score"}}], "seq_len": 24}
    batch = tl.Dataset.collate(list(tl.Dataset(**keys, tokenizer=wordpiece())))
    [expected] = tl.Loader(**keys, tokenizer=wordpiece(), batch_size=60)
    assert batch.keys() == expected.keys()
    assert all(
        np.array_equal(batch[name], array) and batch[name].dtype == array.dtype
        for name, array in expected.items()
    )


def test_a_state_knows_its_classes(path):
    recipe = {"sources": [{"path": path, "template": PAIRS}], "tokenizer": wordpiece(), "seq_len": 24}
    state = tl.Loader(**recipe).state_dict()
    loaders_of(
        recipe, 1, state, sources=[{"path": path, "template": {**PAIRS, "classes": ["maybe", "no", "yes"]}}]
    )
    with pytest.raises(tl.StateError, match="classes"):
        loaders_of(
            recipe,
            1,
            state,
            sources=[{"path": path, "template": {**PAIRS, "classes": ["yes", "no", "maybe"]}}],
        )


@pytest.mark.parametrize(
    ("template", "keys", "message"),
    [
        ({"label_field": "lable"}, {}, "'lable', which none of its first records has. Their fields are 'a'"),
        ({"pair_field": "c"}, {}, "'c', which none of its first records has"),
        ({"classes": ["a", "a"]}, {}, "each once"),
        ({"classes": ["a", "b"], "regression": True}, {}, "not both"),
        ({"label_field": None, "regression": True}, {}, "needs a label_field"),
        ({}, {"layout": "concat"}, "use layout pad"),
        ({}, {"objective": "mlm"}, "remove `objective`"),
        ({}, {"objective": "ul2"}, "remove `objective`"),
        ({}, {"seq_len": 3}, "use 4 or more"),
    ],
    ids=str,
)
def test_refusals(path, template, keys, message):
    with pytest.raises(tl.RecipeError, match=message):
        tl.Loader([{"path": path, "template": PAIRS | template}], wordpiece(), **{"seq_len": 16, **keys})


def test_sources_must_have_one_kind_of_label(path):
    for other in ({"kind": "text", "field": "a"}, {**PAIRS, "classes": ["yes", "no", "maybe"]}):
        sources = [
            {"path": path, "template": PAIRS, "name": "one"},
            {"path": path, "template": other, "name": "two"},
        ]
        with pytest.raises(tl.RecipeError, match="same kind of label"):
            tl.Loader(sources, wordpiece(), 16)


def test_an_iterator_s_names_must_be_listed():
    records = [{"a": one["a"], "label": one["name"]} for one in make_records(3)]
    assert labels_of(iter(records), classes=["no", "yes", "maybe"]).tolist() == [1, 0, 2, -100]
    with pytest.raises(tl.DataError, match="list the names of all classes"):
        labels_of(iter(records))


@pytest.mark.parametrize("second", ["a dog", "", ["a", "dog"]])
def test_encode_takes_no_second_text(second):
    with pytest.raises(TypeError, match="pair_field"):
        wordpiece().encode("a cat", second)
    assert len(wordpiece().encode("a cat", 1)) == len(wordpiece().encode("a cat")) + 2


@pytest.mark.parametrize("keys", [{}, {"objective": "mlm"}, {"objective": "seq2seq"}], ids=str)
def test_a_cut_row_keeps_its_document_s_id_and_fields(path, keys):
    templates = {None: PAIRS, "mlm": {"kind": "text", "field": "a"}, "seq2seq": COMPLETION}
    sources = [{"path": path, "template": templates[keys.get("objective")]}]
    keys = {**keys, "layout": "pad", "document_ids": True, "keep": ["score"], "batch_size": 60}
    [cut], [whole] = (tl.Loader(sources, wordpiece(), width, **keys) for width in (8, 256))
    assert (
        np.array_equal(cut["document_ids"], whole["document_ids"][:, :8]) and cut["document_ids"][:, 0].all()
    )
    assert cut["score"].tolist() == whole["score"].tolist()
