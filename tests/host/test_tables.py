"""Parquet and Arrow files, against pyarrow's own reading."""

import datetime
import decimal
import json
import random
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.reading import (
    TEXT,
    check_reopening,
    drain,
    opened,
    raw_records,
    read_with_flipped_bits,
    rows,
    texts,
)

from tokenloom import DataError
from tokenloom.host import columns

TEXTS = [f"text {index} 日本語 " + 'x"\n' * (index % 9) for index in range(300)]


def write(path, table, **options):
    if path.suffix == ".parquet":
        pq.write_table(table, path, **options)
    else:
        with (pa.ipc.new_file if path.suffix == ".feather" else pa.ipc.new_stream)(
            path, table.schema
        ) as writer:
            writer.write_table(table, max_chunksize=options.get("row_group_size"))
    return path


def as_json_would(value):
    """pyarrow's Python values, in the forms that JSON has."""
    if isinstance(value, dict):
        return {key: as_json_would(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json_would(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value


@pytest.fixture(params=["a.parquet", "a.arrow", "a.feather"])
def path(request, tmp_path):
    return tmp_path / request.param


@pytest.mark.parametrize(
    "type_", [pa.string(), pa.large_string(), pa.binary(), pa.dictionary(pa.int16(), pa.string())], ids=str
)
def test_string_types_agree_and_nulls_keep_their_rows(path, type_):
    values = [None if index % 100 == 7 else text for index, text in enumerate(TEXTS)]
    table = pa.table({"id": range(300), "text": pa.array(values, type_)})
    write(path, table, row_group_size=64, write_statistics=False)
    assert texts(path) == values


def test_every_type_becomes_json(path):
    members = pa.struct([("role", pa.string()), ("n", pa.list_(pa.uint8()))])
    table = pa.table(
        {
            "null": pa.nulls(3),
            "bool": [True, None, False],
            "small": pa.array([-128, 0, None], pa.int8()),
            "huge": pa.array([2**64 - 1, 0, 1], pa.uint64()),
            "float": pa.array([0.1, float("inf"), 2.0], pa.float32()),
            'odd "name"': ["\0\x1f\\", "", None],
            "fixed": pa.array([b"ab", None, b"cd"], pa.binary(2)),
            "messages": pa.array([[{"role": "u", "n": [1, None]}, None], [], None], pa.large_list(members)),
            "pair": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.int32(), 2)),
            "map": pa.array([[(1, "a")], None, []], pa.map_(pa.int32(), pa.string())),
        }
    )
    assert rows(write(path, table)) == as_json_would(table.to_pylist())
    assert rows(table.slice(1)) == as_json_would(table.slice(1).to_pylist())


def test_views_and_json_columns():
    words = ["short", None, "longer than twelve bytes", "", "twelve bytes"]
    assert texts(pa.table({"text": pa.array(words, pa.string_view())}).slice(1)) == words[1:]
    assert rows(pa.table({"a": pa.array([[1], None, [2, 3]], pa.list_view(pa.int8()))})) == [
        {"a": [1]},
        {"a": None},
        {"a": [2, 3]},
    ]
    assert rows(pa.table({"a": pa.array(['{"b": [1]}'], pa.json_())})) == [{"a": {"b": [1]}}]


def test_times_and_decimals_become_strings(path):
    day = datetime.date(2020, 1, 2)
    table = pa.table({"day": [day], "inside": [{"days": [day], "price": decimal.Decimal("1.50")}]})
    assert rows(write(path, table)) == [
        {"day": "2020-01-02", "inside": {"days": ["2020-01-02"], "price": "1.50"}}
    ]


def test_nested_fields_and_alternatives(path):
    table = pa.table(
        {"doc": [{"id": 1, "body": "a"}, None, {"id": 3, "body": "c"}], "content": ["x", "y", "z"]}
    )
    write(path, table)
    assert rows(path, [["doc.body"]]) == ["a", {"doc.body": None}, "c"]
    assert rows(path, TEXT) == ["x", "y", "z"]
    assert rows(path, [["doc.id"], ["content"]])[2] == {"doc.id": 3, "content": "z"}
    assert rows(path, [["absent"]]) == [{"doc.id": None, "doc.body": None, "content": None}] * 3


@pytest.mark.parametrize("size", [300, 2000, 1 << 20])
def test_splits_positions_and_places(path, split_bytes, monkeypatch, size):
    split_bytes(size)
    monkeypatch.setattr(columns, "ANSWER_ROWS", 11)
    write(path, pa.table({"text": TEXTS}), row_group_size=25)
    assert texts(path) == TEXTS
    check_reopening(path, every=12)
    lines = [[line for _, _, line, _ in split] for split in raw_records(path)]
    assert (sum(map(bool, lines)) > 1) == (path.suffix == ".parquet" and size < 1 << 20)
    with opened(path) as core:
        places = [core.locate(split, line) for split, own in enumerate(lines) for line in own]
    assert places == [f"{path}:{row}" for row in range(1, 301)]


def test_limits_and_bytes_that_are_no_text(path):
    write(path, pa.table({"text": [b"ok", b"x" * 101, b"\xff"]}))
    good, long, binary = rows(path, max_record_bytes=100)
    assert good == {"text": "ok"} and "limit of 100" in str(long) and "not UTF-8" in str(binary)


def test_an_empty_table(path):
    assert texts(write(path, pa.table({"text": pa.array([], pa.string())}))) == []


def test_damaged_files_are_named(path):
    whole = write(path, pa.table({"text": TEXTS}), row_group_size=100).read_bytes()
    for content, cause in [
        (whole[: len(whole) // 2], "truncated|cannot be read"),
        (b"", "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ]:
        path.write_bytes(content)
        with pytest.raises(DataError, match=f"{path.name}.*({cause})"):
            texts(path)


def test_random_damage_never_crashes(path):
    table = pa.table({"text": TEXTS[:20], "list": [[text] for text in TEXTS[:20]]})
    write(path, table, compression="none")
    assert len(list(read_with_flipped_bits(path, random.Random(0), 150, None))) < 150


def test_page_checksums_are_checked(tmp_path):
    path = write(
        tmp_path / "a.parquet", pa.table({"text": TEXTS}), compression="none", write_page_checksum=True
    )
    path.write_bytes(path.read_bytes().replace(b"text 150", b"TEXT 150"))
    with pytest.raises(DataError, match=r"a\.parquet:1: .*CRC"):
        texts(path)


def test_the_public_parquet_files_read_as_pyarrow_reads_them(data):
    paths = sorted((data / "formats" / "parquet").glob("*.parquet"))
    assert len(paths) == 30
    refused = set()
    for path in paths:
        table = pq.ParquetFile(path).read()
        for index, field in enumerate(table.schema):
            if pa.types.is_timestamp(field.type):
                table = table.set_column(index, field.name, table.column(index).cast(pa.string()))
        for row, expected in zip(rows(path), table.to_pylist(), strict=True):
            if isinstance(row, ValueError):
                refused.add(path.name)
                assert "not UTF-8" in str(row)
                with pytest.raises(UnicodeDecodeError):
                    as_json_would(expected)
            else:
                assert json.dumps(row) == json.dumps(as_json_would(expected)), path.name
        for field in table.schema:
            if pa.types.is_string(field.type):
                found = [
                    row if isinstance(row, str) else row[field.name] for row in rows(path, [[field.name]])
                ]
                assert found == table.column(field.name).to_pylist()
    assert refused == {"binary_truncated_min_max.parquet"}


@pytest.mark.slow
def test_a_row_group_of_more_than_two_gigabytes(tmp_path):
    piece = pa.array([f"{index:04}" + "x" * (1 << 20) for index in range(100)])
    table = pa.table({"text": pa.chunked_array([piece] * 22)})
    write(tmp_path / "a.parquet", table, compression="zstd", use_dictionary=False, write_batch_size=4)
    with opened(tmp_path / "a.parquet") as core:
        starts = [int(data[:4]) for _, data, *_ in drain(core.open(0))]
    assert starts == list(range(100)) * 22


def test_parquet_is_read_without_the_private_module(tmp_path, monkeypatch):
    pq.write_table(pa.table({"text": ["a", "b"]}), tmp_path / "a.parquet", compression="gzip")
    monkeypatch.setitem(sys.modules, "pyarrow._parquet", None)
    assert texts(tmp_path / "a.parquet") == ["a", "b"]
