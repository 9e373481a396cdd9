"""Records that bring their own BOS and EOS, or that are packed already."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenizers
from support.data import SMALL_TOKENIZER, write_jsonl
from support.stores import tokenize

import tokenloom as tl

REFERENCE = tokenizers.Tokenizer.from_file(str(SMALL_TOKENIZER / "tokenizer.json"))
EOS = tl.Tokenizer.load(SMALL_TOKENIZER).eos_id
MARK = REFERENCE.id_to_token(EOS)  # It serves as the BOS too.
TEXTS = [f"{MARK}one{MARK}", "two", f"three{MARK}", f"{MARK}four{MARK}five"]


def ids(text):
    return REFERENCE.encode(text, add_special_tokens=False).ids


def documents(source, tokenizer, **keys):
    with tl.Loader([source], tokenizer, 32, layout="pad", shuffle=False, **keys) as loader:
        return [batch["input_ids"][batch["attention_mask"] == 1].tolist() for batch in loader]


def test_a_text_gets_no_second_bos_or_eos(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", TEXTS)
    tokenizer = {"path": SMALL_TOKENIZER, "special_text": "match", "bos": EOS}
    expected = [ids(f"{MARK}{text}{MARK}") for text in ("one", "two", "three", f"four{MARK}five")]
    assert documents(path, tokenizer, batch_size=1) == expected
    tokenize(path, "--special-text", "match", "--bos", EOS, out=tmp_path / "store")
    assert documents(tmp_path / "store", None, batch_size=1) == expected
    assert documents(tmp_path / "store", None, batch_size=1, order="indexed") == expected
    assert [row.tolist() for row in tl.Store(tmp_path / "store")] == [ids(text) for text in TEXTS]


def test_an_export_that_adds_no_bos_keeps_a_texts_own(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", TEXTS)
    tokenize(path, "--special-text", "match", "--format", "bin", out=tmp_path / "out")
    expected = ids(f"{MARK}one{MARK}two{MARK}three{MARK}{MARK}four{MARK}five{MARK}")
    assert np.fromfile(tmp_path / "out" / "train.bin", "<u2").tolist() == expected


def count_rows(path, **keys):
    with tl.Loader(
        [tl.Source(path, template="tokens")], SMALL_TOKENIZER, 8, layout="best_fit", **keys
    ) as loader:
        return sum(1 for _ in loader)


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
@pytest.mark.parametrize(
    ("field", "packed", "single"),
    [
        ("seq_lengths", [2, 2], [4]),
        ("position_ids", [0, 1, 0, 1], [0, 1, 2, 3]),
        ("attention_mask", [1, 1, 2, 2], [1, 1, 1, 0]),
    ],
)
def test_boundaries_refuse_a_record_of_several_documents(tmp_path, name, field, packed, single):
    def write(value):
        record, path = {"input_ids": [5, 6, 7, 8], field: value}, tmp_path / name
        if name.endswith(".parquet"):
            pq.write_table(pa.Table.from_pylist([record]), path)
        else:
            path.write_text(json.dumps(record))
        return path

    assert count_rows(write(single), boundaries=True, batch_size=1) == 1
    assert count_rows(write(packed), batch_size=1) == 1
    with pytest.raises(tl.DataError, match=rf'{name}:1: its "{field}" shows .* packs several documents'):
        count_rows(write(packed), boundaries=True, batch_size=1)
