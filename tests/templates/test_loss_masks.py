"""Tokenized records that say where their loss is with masks instead of labels."""

import pyarrow as pa
import pytest
from support.data import write_jsonl
from support.loaders import make_loader

import tokenloom as tl

IDS = [5, 6, 7, 8]


@pytest.mark.parametrize("as_table", [False, True])
@pytest.mark.parametrize(
    ("fields", "template", "labels"),
    [
        ({"completion_mask": [0, 0, 1, 1]}, tl.Tokens(), [-100, -100, 7, 8]),
        (
            {"assistant_masks": [0, 1, 1, 0], "completion_mask": [0, 0, 1, 1]},
            tl.Tokens(),
            [-100, -100, 7, -100],
        ),
        ({"assistant_masks": [0, 1, 1, 1], "labels": [5, 6, -100, 8]}, tl.Tokens(), [-100, 6, -100, 8]),
        ({"learn": [0, 1, 0, 0]}, tl.Tokens(loss_mask_field="learn"), [-100, 6, -100, -100]),
    ],
)
def test_masks_decide_the_labels(tmp_path, fields, template, labels, as_table):
    records = [{"input_ids": IDS, **fields}]
    path = pa.Table.from_pylist(records) if as_table else write_jsonl(tmp_path / "a.jsonl", records)
    (batch,) = make_loader(sources=tl.Source(path, template=template), seq_len=5)
    assert batch["labels"][0].tolist() == [*labels, -100]


def test_a_mask_of_another_length_is_an_error(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", [{"input_ids": IDS, "completion_mask": [1]}])
    with pytest.raises(tl.DataError, match=r'a\.jsonl:1: "completion_mask" has 1 items'):
        list(make_loader(sources=tl.Source(path, template="tokens")))
