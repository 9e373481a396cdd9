"""The engine's own reader of Parquet text columns, against pyarrow."""

import base64
import random
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import SMALL_TOKENIZER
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
from support.servers import Reply

from tokenloom import DataError
from tokenloom.host import fetching, tables


@pytest.fixture
def handed_over(monkeypatch):
    """The rows from which pyarrow was asked to read a file."""
    starts = []
    open_table = tables.open_table

    def watched(file, call, *rest):
        if not file.path.endswith("?pyarrow"):
            starts.append(call.skip)
        return open_table(file, call, *rest)

    monkeypatch.setattr(tables, "open_table", watched)
    return starts


@pytest.fixture
def by_pyarrow(web, monkeypatch):
    """The raw records of a.parquet. The engine is served zeros for it, so it hands the whole file over."""

    def zeros(self, channel, call):
        channel.answer_bytes(call, [bytes(call.size)], False, False)

    def read(**options):
        with monkeypatch.context() as patch:
            patch.setattr(fetching.Fetching, "serve", zeros)
            return raw_records(f"{web.url}/a.parquet?pyarrow", **options)

    return read


def make_values(rng, count, nulls):
    words = ["", "a", "loom ", "日本語", '"\n', "ab" * 50, rng.randbytes(200).hex()]
    pool = ["".join(rng.choices(words, k=rng.randrange(12))) for _ in range(rng.choice([1, 3, 40, 600]))]
    return [None if rng.random() < nulls else rng.choice(pool) for _ in range(count)]


@pytest.mark.parametrize("seed", range(60))
def test_records_and_positions_are_pyarrows(tmp_path, web, split_bytes, handed_over, by_pyarrow, seed):
    rng = random.Random(seed)
    count, nulls = rng.choice([0, 1, 9, 700, 700]), rng.choice([0, 0, 0.02, 0.5, 1])
    values = make_values(rng, count, nulls)
    type_ = rng.choice([pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())])
    columns = [
        (pa.field("text", type_, nullable=nulls > 0 or rng.random() < 0.5), values),
        (pa.field("meta", pa.struct([("text", pa.list_(pa.int8()))])), [{"text": [1]}] * count),
        (pa.field("id", pa.int64()), range(count)),
    ]
    rng.shuffle(columns)
    path = tmp_path / "a.parquet"
    pq.write_table(
        pa.table({field.name: list(own) for field, own in columns}, pa.schema(field for field, _ in columns)),
        path,
        compression=("none", "snappy", "zstd")[seed % 3],
        data_page_version=rng.choice(["1.0", "2.0"]),
        version=rng.choice(["1.0", "2.6"]),
        use_dictionary=rng.random() < 0.6,
        dictionary_pagesize_limit=rng.choice([2000, 1 << 20]),
        data_page_size=rng.choice([100, 1 << 20]),
        write_batch_size=rng.choice([7, 1024]),
        row_group_size=rng.choice([50, 1000]),
        write_page_checksum=rng.random() < 0.5,
        write_statistics=rng.random() < 0.5,
        write_page_index=rng.random() < 0.5,
    )
    split_bytes(path.stat().st_size // rng.choice([1, 4]) + 1)
    assert texts(path) == values
    records = raw_records(path, max_record_bytes=900)
    assert records == by_pyarrow(max_record_bytes=900)
    assert records == raw_records(f"{web.url}/a.parquet", max_record_bytes=900)
    check_reopening(path, every=97)
    assert handed_over == []


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
def test_real_text(data, tmp_path, handed_over, compression):
    values = [text for name in ("ja", "zh") for text in texts(data / "corpus" / name)[:300]]
    values += ["x" * (5 << 20), "".join(values)]
    pq.write_table(pa.table({"text": values}), tmp_path / "a.parquet", compression=compression)
    assert texts(tmp_path / "a.parquet") == values and handed_over == []


@pytest.mark.parametrize(
    ("column", "options"),
    [
        (pa.array(["a", None]), {"compression": "gzip"}),
        (pa.array(["a", None]), {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
        (pa.array([b"a", None]), {}),
        (pa.array(['{"a": 1}'], pa.json_()), {}),
        (pa.array([["a"], []]), {}),
        (pa.array([1, 2]), {}),
    ],
    ids=str,
)
def test_other_columns_are_handed_over(tmp_path, web, handed_over, by_pyarrow, column, options):
    pq.write_table(pa.table({"text": column}), tmp_path / "a.parquet", **options)
    assert raw_records(tmp_path / "a.parquet") == raw_records(f"{web.url}/a.parquet") == by_pyarrow()
    assert handed_over == [0, 0]


@pytest.mark.parametrize(("unread_bytes", "requests"), [(10, 2), (400_000, 7)])
def test_a_download_runs_on_through_small_gaps(tmp_path, web, handed_over, unread_bytes, requests):
    rng = random.Random(0)
    values = [rng.randbytes(150_000).hex() for _ in range(6)]
    table = pa.table({"text": values, "blob": [rng.randbytes(unread_bytes) for _ in values]})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=1, write_statistics=False)
    with opened(f"{web.url}/a.parquet") as core:
        web.requests.clear()
        assert [record[1].decode() for record in drain(core.open(0))] == values
        assert len(web.requests) == requests
    check_reopening(f"{web.url}/a.parquet")
    assert handed_over == []


def test_a_failed_download_is_not_tried_again_through_pyarrow(tmp_path, web, handed_over):
    pq.write_table(pa.table({"text": ["a", "b"]}), tmp_path / "a.parquet")
    with opened(f"{web.url}/a.parquet") as core:
        web.requests.clear()
        web.fault = lambda request: Reply(403) if len(web.requests) > 1 else None
        with pytest.raises(DataError, match=r"a\.parquet:1: .*403"):
            core.open(0).read()
    assert handed_over == []


@pytest.mark.parametrize("padding", ["", "x", "xx"])
def test_strings_that_only_the_arrow_schema_marks_as_json(tmp_path, handed_over, padding):
    schema = pa.schema([pa.field("text", pa.json_())])
    table = pa.table({"text": ['{"a": 1}']})
    with pq.ParquetWriter(tmp_path / "a.parquet", table.schema, store_schema=False) as writer:
        writer.write_table(table)
        encoded = base64.b64encode(schema.serialize()).decode()
        shifted = base64.b64encode(padding.encode() + schema.serialize().to_pybytes()).decode()
        writer.add_key_value_metadata({"other": shifted} if padding else {"ARROW:schema": encoded})
    assert rows(tmp_path / "a.parquet", TEXT) == (['{"a": 1}'] if padding else [{"text": {"a": 1}}])
    assert handed_over == [0]


def test_a_path_into_a_struct_comes_before_a_later_name(tmp_path):
    pq.write_table(pa.table({"doc": [{"body": "inner"}], "text": ["outer"]}), tmp_path / "a.parquet")
    assert rows(tmp_path / "a.parquet", [["doc.body", "text"]]) == ["inner"]


def test_a_passing_failure_costs_no_row(tmp_path, handed_over, monkeypatch):
    values = [f"{index:03}" + "x" * 100_000 for index in range(100)]
    path, away = tmp_path / "a.parquet", tmp_path / "away"
    pq.write_table(pa.table({"text": values}), path, row_group_size=30)
    open_table = tables.open_table
    monkeypatch.setattr(tables, "open_table", lambda *call: away.rename(path) and open_table(*call))
    with opened(path) as core:
        reader = core.open(0, buffer_bytes=1 << 18)  # It opens the file for each read.
        first = reader.read()
        path.rename(away)
        records = [*first, *drain(reader)]
    assert handed_over == [30] and records == raw_records(path)[0]
    assert [record[1].decode() for record in records] == values


def test_damage_is_named_at_the_row_that_the_engine_reached(tmp_path, handed_over):
    values = [f"text {index}" for index in range(90)]
    values[50] = "z" * 100_000
    path = tmp_path / "a.parquet"
    options = {"use_dictionary": False, "data_page_size": 1, "write_batch_size": 10, "compression": "none"}
    pq.write_table(pa.table({"text": values}), path, write_page_checksum=True, **options)
    path.write_bytes(path.read_bytes().replace(b"z" * 1000, b"y" * 1000, 1))
    with opened(path) as core:
        reader = core.open(0)
        assert [record[1].decode() for record in reader.read()] == values[:50]
        with pytest.raises(DataError, match=r"a\.parquet:51: .*CRC"):
            reader.read()
    assert handed_over == [50]


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
def test_a_damaged_file_gives_what_pyarrow_gives_or_the_true_text(tmp_path, compression):
    rng = random.Random(compression)
    values = make_values(rng, 30, 0.2)
    path = tmp_path / "a.parquet"
    options = {"row_group_size": 16, "dictionary_pagesize_limit": 500, "write_batch_size": 4}
    pq.write_table(pa.table({"text": values}), path, compression=compression, store_schema=False, **options)
    true = [record[1] for record in raw_records(path)[0]]
    for [records] in read_with_flipped_bits(path, rng, 300):
        found = [record[1] for record in records]
        assert len(found) == len(true)
        table = pq.ParquetFile(path).read() if found != true else None
        if table is not None and table.column_names == ["text"] and table.schema.types == [pa.string()]:
            stored = table["text"].cast(pa.binary()).to_pylist()
            assert found == [b'{"text":null}' if value is None else value for value in stored]


@pytest.mark.parametrize("fields", [TEXT, None], ids=["engine", "pyarrow"])
def test_no_damage_to_the_footer_ends_the_process_or_loses_rows(tmp_path, fields):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"text": ["a", None, "b"]}), path, row_group_size=2, store_schema=False)
    whole = path.read_bytes()
    for at in range(len(whole) - 8 - int.from_bytes(whole[-8:-4], "little"), len(whole)):
        for bit in (1, 2, 32):
            path.write_bytes(whole[:at] + bytes([whole[at] ^ bit]) + whole[at + 1 :])
            try:
                assert len(raw_records(path, fields)[0]) == 3, (at, bit)
            except DataError as error:
                assert path.name in str(error)


def test_a_long_footer(tmp_path, web):
    table = pa.table({"text": ["a", "b"]}, metadata={"note": "x" * 200_000})
    pq.write_table(table, tmp_path / "a.parquet")
    assert texts(tmp_path / "a.parquet") == texts(f"{web.url}/a.parquet") == ["a", "b"]


def test_the_usual_file_needs_no_pyarrow(tmp_path):
    pq.write_table(pa.table({"text": ["a", "b"]}), tmp_path / "a.parquet")
    program = (
        "import sys, tokenloom as tl\n"
        "sys.modules['pyarrow'] = None\n"
        "keys = {'seq_len': 8, 'batch_size': 1, 'layout': 'pad', 'epochs': 1}\n"
        "print(sum(1 for _ in tl.Loader(sources=[sys.argv[1]], tokenizer=sys.argv[2], **keys)))"
    )
    command = [sys.executable, "-c", program, tmp_path / "a.parquet", SMALL_TOKENIZER]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "2\n"
