"""Writes tiny files for the Parquet fuzzer to start from: `python fuzz/parquet_seeds.py FOLDER`."""

import itertools
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

TEXTS = [
    None if row % 5 == 3 else "".join(f"the loom {row * word}" for word in range(row % 9))
    for row in range(24)
]


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    table = pa.table({"meta": [{"id": 1}] * len(TEXTS), "text": TEXTS})
    for codec, pages, checked in itertools.product(("none", "snappy", "zstd"), ("1.0", "2.0"), (False, True)):
        pq.write_table(
            table,
            folder / f"{codec}-{pages}{'-checked' * checked}",
            compression=codec,
            data_page_version=pages,
            write_page_checksum=checked,
            row_group_size=16,
            write_batch_size=4,
            dictionary_pagesize_limit=100,
            write_statistics=False,
            store_schema=False,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1], "parquet"))
