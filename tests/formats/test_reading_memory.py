"""Memory, open files and threads stay flat, however many files there are and however they are cut."""

import json
import os
import random
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import write_jsonl

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

PROGRAM = """
import json, os, re, sys
import pyarrow, tokenloom as tl

def usage():
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
    return peak, len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))

window = {"documents": 100, "bytes": 1 << 20}
records = tl.records([sys.argv[1]], shuffle=window, threads=2)
print(json.dumps([usage() for number, _ in enumerate(records) if number % int(sys.argv[2]) == 0]))
"""


def watch(path, every):
    """Peak MiB, open files and threads, at every so many records."""
    command = [sys.executable, "-c", PROGRAM, str(path), str(every)]
    return list(
        zip(*json.loads(subprocess.run(command, capture_output=True, check=True).stdout), strict=True)
    )


@pytest.mark.parametrize("name", ["a.jsonl.zst", "a.parquet", "remote.parquet"])
def test_500_shards(tmp_path, web, name):
    texts = [random.Random(index).randbytes(8000).hex() for index in range(20)]
    first = tmp_path / name
    pq.write_table(pa.table({"text": texts}), first) if name.endswith(".parquet") else write_jsonl(
        first, texts
    )
    (tmp_path / "shards").mkdir()
    for index in range(500):
        os.link(first, tmp_path / "shards" / f"{index:03}{name}")
    peaks, files, threads = watch(f"{web.url}/shards/" if "remote" in name else tmp_path / "shards", 100)
    assert len(peaks) == 100
    # Keeping the last 400 shards would take 120 MiB.
    assert peaks[-1] - peaks[20] < 25
    assert max(files) < 40 and max(threads) < 40


@pytest.mark.parametrize(
    ("row_bytes", "use_dictionary"),
    [
        (4000, True),
        (10**7, False),
        pytest.param(4000, False, marks=pytest.mark.slow),
        pytest.param(10**7, True, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize(
    "compression", [pytest.param("snappy", id="engine"), pytest.param("lz4", id="pyarrow")]
)
def test_one_huge_row_group(tmp_path, row_bytes, use_dictionary, compression):
    # A page is decoded whole, and pyarrow closes one only between the batches that it writes.
    options = {"write_batch_size": 1} if row_bytes > 10**6 else {}
    options |= {"row_group_size": 1 << 24, "use_dictionary": use_dictionary, "compression": compression}
    piece = pa.array([f"{index} " + "word " * (row_bytes // 5) for index in range(10**7 // row_bytes)])
    peaks = []
    for pieces in (15, 60):
        table = pa.table({"text": pa.chunked_array([piece] * pieces)})
        pq.write_table(table, tmp_path / "a.parquet", **options)
        peaks.append(watch(tmp_path / "a.parquet", len(piece))[0][-1])
    # The second file holds 450 MB more.
    assert peaks[1] - peaks[0] < 80
