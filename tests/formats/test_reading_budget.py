"""A reader's budget decides its memory and its open files, and never its records."""

import csv
import json
import os
import random
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import write_jsonl
from support.reading import drain, opened

from tokenloom import DataError

SMALL = 32 << 10


def write(path, texts):
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"text": texts}), path, row_group_size=150)
    elif path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([["id", "text"], *enumerate(texts)])
    elif path.suffix == ".json":
        path.write_text(json.dumps([{"text": text} for text in texts], indent=1))
    else:
        write_jsonl(path, texts)
    return path


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.zst", "a.jsonl.gz", "a.json", "a.csv", "a.parquet"])
def test_the_budget_bounds_blocks_and_changes_no_record(tmp_path, split_bytes, name):
    rng = random.Random(name)
    texts = [f'"{rng.randbytes(rng.randrange(2000)).hex()}"' for _ in range(400)]
    texts[200] = "long " * 30_000
    split_bytes(300_000)
    with opened(write(tmp_path / name, texts)) as core:
        splits = range(core.split_count)
        expected = [list(drain(core.open(split))) for split in splits]
        assert sum(map(len, expected)) == len(texts)
        for budget in (0, SMALL, 100_000):
            for split, records in zip(splits, expected, strict=True):
                assert list(drain(core.open(split, buffer_bytes=budget))) == records
                if records:
                    middle = rng.randrange(len(records))
                    assert list(drain(core.open(split, records[middle][3], budget))) == records[middle + 1 :]
        first_block = core.open(0, buffer_bytes=SMALL).read()
        assert SMALL // 2 < sum(len(record[1]) for record in first_block) <= SMALL


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.zst", "a.parquet"])
def test_small_readers_keep_no_file_open(tmp_path, name):
    texts = [random.Random(index).randbytes(1000).hex() for index in range(300)]
    with opened(write(tmp_path / name, texts)) as core:
        before = len(os.listdir("/proc/self/fd"))
        readers = [core.open(0, buffer_bytes=SMALL) for _ in range(50)]
        assert all(reader.read() for reader in readers)
        assert len(os.listdir("/proc/self/fd")) <= before


@pytest.mark.parametrize("budget", [SMALL, 2 << 20])
def test_appending_to_the_file_being_read_is_an_error(tmp_path, budget):
    path = write(tmp_path / "a.jsonl", ["word " * 1000] * 1000)
    with opened(path) as core:
        reader = core.open(0, buffer_bytes=budget)
        assert reader.read()
        with path.open("a") as file:
            file.write('{"text": "more"}\n')
        with pytest.raises(DataError, match=r"a\.jsonl.*has changed from"):
            list(drain(reader))
