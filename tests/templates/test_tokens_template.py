import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.loaders import EOS, all_rows, make_loader, make_texts
from support.objectives import IGNORE, documents, extended, padded_loader, unpadded
from support.stores import run

import tokenloom as tl

WITH_BOS = extended("<s>", bos="<s>")
BOS = WITH_BOS.bos_id


@pytest.mark.parametrize("ids", [[7, 8], [BOS, 7, 8], [7, 8, EOS], [BOS, 7, 8, EOS]])
def test_ids_alone_are_a_text_document(ids):
    whole = [BOS, 7, 8, EOS]
    assert documents([{"input_ids": ids}], "tokens", tokenizer=WITH_BOS) == [(whole, whole)]


def test_nothing_is_added_to_labelled_ids(tmp_path):
    records = [{"input_ids": [7, 8, 9], "labels": [IGNORE, -1, 9]}, {"input_ids": [5], "labels": None}]
    path = write_jsonl(tmp_path / "ids.jsonl", records)
    assert documents(path, "tokens", tokenizer=WITH_BOS, ignore_index=-1) == [
        ([7, 8, 9], [-1, -1, 9]),
        ([BOS, 5, EOS], [BOS, 5, EOS]),
    ]


def test_padding_is_left_out():
    record = {"x": [0, 7, 8, 0], "y": [0, IGNORE, 8, 0], "real": [0, 1, 1, 0]}
    template = tl.Tokens(field="x", labels_field="y", attention_mask_field="real")
    assert documents([record], template) == [([7, 8], [IGNORE, 8])]


def test_records_with_nothing_to_learn_are_counted():
    records = [{"input_ids": []}, {"input_ids": [EOS]}, {"input_ids": [7, 8], "labels": [IGNORE] * 2}]
    loader = padded_loader([*records, {"input_ids": [7]}], "tokens")
    assert len(unpadded(loader)) == 1
    assert (loader.stats()["empty"], loader.stats()["documents_dropped"]) == (2, 1)


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"input_ids": [7, 768]}, "id 768 is not in the vocabulary of 768"),
        ({"input_ids": [-1]}, "id -1 is not in the vocabulary"),
        ({"input_ids": [2**32 + 7]}, "not in the vocabulary"),
        ({"input_ids": [7, 2**70]}, "item 2 .* is not an integer"),
        ({"input_ids": [7.5]}, "item 1 .* is not an integer"),
        ({"input_ids": [[7]]}, "item 1 .* is not an integer"),
        ({"input_ids": "7 8"}, "is a string, not a list of integers"),
        ({"input_ids": [7, 8], "labels": [8, 9]}, "must not be shifted"),
        ({"input_ids": [7, 8], "labels": []}, "equally long"),
        ({"text": "a"}, 'no field "input_ids"'),
    ],
)
def test_bad_records(tmp_path, record, words):
    with pytest.raises(tl.DataError, match=f"ids.jsonl:1: .*{words}"):
        documents(write_jsonl(tmp_path / "ids.jsonl", [record]), "tokens")


def test_a_preprocess_folder_is_text(tmp_path):
    texts = write_jsonl(tmp_path / "texts.jsonl", make_texts("a", 30, words=(0, 40)))
    run(
        "preprocess",
        "--dataset",
        "json",
        "--data_files",
        texts,
        "--tokenizer",
        SMALL_TOKENIZER,
        "--path",
        tmp_path / "out",
    )
    [folder] = {file.parent for file in (tmp_path / "out").rglob("state.json")}
    keys = {"layout": "pad", "seq_len": 256}
    assert sorted(all_rows(keys, sources=[folder])) == sorted(all_rows(keys, sources=[texts]))
    # Its documents are joined by default, so the long ones are not dropped.
    loader = make_loader(sources=[folder])
    list(loader)
    assert loader.stats()["documents"] == 30
