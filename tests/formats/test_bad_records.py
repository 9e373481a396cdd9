"""What a user sees of a bad record in each format: its file, line and cause, or a count."""

import gzip
import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import SMALL_TOKENIZER
from support.loaders import all_rows, make_loader, texts_of

import tokenloom as tl

GOOD = [f"good {index}" for index in range(40)]


def write(folder, name, bad):
    """The bad record is number 31."""
    path = folder / name
    if name.endswith(".parquet"):
        pq.write_table(pa.table({"text": [*GOOD[:30], bad, *GOOD[30:]]}), path, row_group_size=7)
        return path
    records = [
        text.encode() if name.endswith(".csv") else json.dumps({"text": text}).encode() for text in GOOD
    ]
    records.insert(30, bad)
    if name.endswith(".csv"):
        content = b"text,id\n" + b"".join(record + b",1\n" for record in records)
    else:
        content = b"[" + b",\n".join(records) + b"]" if name.endswith(".json") else b"\n".join(records)
    path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return path


@pytest.mark.parametrize(
    ("name", "bad", "message"),
    [
        ("a.jsonl", b'{"text": "cut', ":31: invalid JSON at column 14"),
        ("a.jsonl", b'{"text": "\xe9"}', ":31: invalid UTF-8"),
        ("a.jsonl", b'{"body": "a", "id": 1}', ':31: .*no field "text".*"body", "id"'),
        ("a.jsonl", b'{"messages": []}', ":31: .*template: chat"),
        ("a.jsonl.gz", b'{"text": 5}', ":31: .*is a number"),
        ("a.json", b'{"text": nul}', ":31: invalid JSON"),
        ("a.json", b"null", ":31: the record is null"),
        ("a.csv", b"one,too many", ":32: the row has 3 cells"),
        ("a.parquet", None, ':31: .*"text" is null'),
    ],
)
def test_fail_names_it_and_skip_counts_it(tmp_path, split_bytes, name, bad, message):
    split_bytes(200)
    path = write(tmp_path, name, bad)
    with pytest.raises(tl.DataError, match=name + message):
        all_rows(sources=[path])
    assert texts_of(all_rows(sources=[path], shuffle=False, on_error="skip")) == GOOD
    with make_loader(sources=[{"path": path, "name": "a"}], on_error="skip") as loader:
        list(loader)
        assert loader.stats()["sources"]["a"]["skipped"] == 1


def test_a_truncated_file_is_never_skipped_and_publishes_nothing(tmp_path):
    path = write(tmp_path, "a.jsonl.gz", b'{"text": "fine"}')
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(tl.DataError, match=r"a\.jsonl\.gz:\d+: .*truncated"):
        all_rows(sources=[path], on_error="skip")
    command = [
        "tokenize",
        path,
        "--tokenizer",
        SMALL_TOKENIZER,
        "--out",
        tmp_path / "out",
        "--on-error",
        "skip",
    ]
    result = subprocess.run([sys.executable, "-m", "tokenloom", *command], capture_output=True, text=True)
    assert result.returncode == 1 and "truncated" in result.stderr and "Traceback" not in result.stderr
    with pytest.raises(tl.DataError):
        tl.Store(tmp_path / "out")


def test_a_warning_counts_no_lines_before_its_split(tmp_path, split_bytes, caplog):
    line = json.dumps({"text": "a" * 987}) + "\n"
    (tmp_path / "a.jsonl").write_text(line * 5990 + "[".ljust(999) + "\n" + line * 9)
    split_bytes(3_000_000)
    assert sum(1 for _ in tl.records(tmp_path / "a.jsonl", shuffle=False, on_error="skip")) == 5999
    assert "a.jsonl (line 2991 of those that start from byte 3000000)" in caplog.text
    with pytest.raises(tl.DataError, match=r"a\.jsonl:5991: "):
        list(tl.records(tmp_path / "a.jsonl", shuffle=False))
