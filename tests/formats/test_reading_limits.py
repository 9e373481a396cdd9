"""Input past a limit is refused in one line, and reading can be stopped anywhere."""

import gzip
import json
import signal
import subprocess
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import SMALL_TOKENIZER, zstd
from support.reading import TEXT, Kind, opened, rows, texts

from tokenloom import DataError


def test_a_csv_row_of_too_many_cells_is_one_bad_record(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n1,a\n" + "," * 70_000 + "x\n2,b" + "," * 60_000 + "\n")
    first, bad, last = rows(tmp_path / "a.csv", TEXT)
    assert (first, last) == ("a", "b") and "more than 65,536 cells" in str(bad)


def test_a_csv_header_must_end_within_64_kib(tmp_path):
    (tmp_path / "a.csv").write_text("x" * 70_000 + ",text\n1,a\n")
    with pytest.raises(DataError, match=r"a\.csv: no header was found in the first 64 KiB"):
        rows(tmp_path / "a.csv")


def test_rows_that_repeat_a_long_header_come_a_few_at_a_time(tmp_path):
    name, count = "n" * 30_000, 1500
    (tmp_path / "a.csv").write_text(f"{name},b\n" + "".join(f"{row},x\n" for row in range(count)))
    with opened(tmp_path / "a.csv", None) as core:
        reader, line = core.open(0, buffer_bytes=1 << 16), 0
        while block := reader.read():
            for kind, record, *_ in block:
                assert (kind, record) == (Kind.json, f'{{"{name}":"{line}","b":"x"}}'.encode())
                line += 1
    assert line == count


def test_a_parquet_footer_past_the_limit_is_not_read(tmp_path):
    size = (256 << 20) + 1
    with (tmp_path / "a.parquet").open("wb") as file:
        file.write(b"PAR1")
        file.seek(4 + size)
        file.write(size.to_bytes(4, "little") + b"PAR1")
    with pytest.raises(DataError, match=r"a\.parquet.*footer is larger than the limit of 256 MiB"):
        rows(tmp_path / "a.parquet", TEXT)


def test_a_record_that_decompresses_without_end_is_refused_at_the_limit(tmp_path):
    (tmp_path / "a.txt.zst").write_bytes(zstd.compress(b"a" * (16 << 20)) * 60_000)  # A terabyte.
    with pytest.raises(DataError, match=r"a\.txt\.zst.*longer than the limit of 1 MiB"):
        rows(tmp_path / "a.txt.zst", TEXT, max_record_bytes=1 << 20)


def test_a_long_zstd_window_is_refused_only_once_a_tiny_file_fills_it(tmp_path):
    def write(blank_mib):
        packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
        # The compressor's header declares the window. Blocks of one repeated byte are quicker made by hand.
        start = packer.compress(b'{"text": "a"}\n', packer.FLUSH_BLOCK)
        spaces = (2 | 128 << 13).to_bytes(3, "little") + b" "
        line_end = (2 | 1 << 3).to_bytes(3, "little") + b"\n"
        (tmp_path / "a.jsonl.zst").write_bytes(start + (spaces * 8 + line_end) * blank_mib + b"\1\0\0")
        return tmp_path / "a.jsonl.zst"

    assert texts(write(4)) == ["a"]
    with pytest.raises(DataError, match=r"a\.jsonl\.zst.*expands more than 256 times.*without --long"):
        texts(write(2000))


@pytest.mark.parametrize("fields", [TEXT, None])
def test_a_tiny_parquet_file_cannot_ask_for_a_huge_page(tmp_path, fields, huge_page):
    (tmp_path / "a.parquet").write_bytes(huge_page)
    with pytest.raises(DataError, match=r"a\.parquet: a Parquet page expands from .* to 545,26\d,\d+ bytes"):
        rows(tmp_path / "a.parquet", fields)


def test_a_parquet_chunk_of_small_pages_may_expand_any_amount(tmp_path):
    (tmp_path / "a.parquet").write_bytes(repetitive_parquet(rows_a_page=1))
    with opened(tmp_path / "a.parquet", None) as core:
        assert json.loads(core.open(0).read()[0][1]) == {"text": "a" * 2**20}


def repetitive_parquet(rows_a_page):
    """520 MiB of text in one row group."""
    text = pa.array(["a" * 2**20] * rows_a_page)
    file = pa.BufferOutputStream()
    table = pa.table({"text": pa.chunked_array([text] * (520 // rows_a_page))})
    pq.write_table(
        table,
        file,
        compression="zstd",
        use_dictionary=False,
        write_statistics=False,
        data_page_size=rows_a_page << 20,
    )
    return file.getvalue().to_pybytes()


@pytest.fixture(scope="module")
def huge_page():
    return repetitive_parquet(rows_a_page=520)


PROGRAMS = {
    "loader": "with tl.Loader([path], tokenizer, 64) as loader: next(iter(loader))",
    "tokenize": "sys.exit(tl.cli.main(['tokenize', path, '--tokenizer', tokenizer, '--out', path + '.out']))",
}


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("codec", [zstd, gzip])
def test_ctrl_c_ends_the_reading_of_endless_blank_lines(tmp_path, codec, program):
    path = tmp_path / "a.jsonl"
    path.write_bytes(codec.compress(b"\n" * (16 << 20)) * 2000)  # Minutes' worth.
    setup = "import sys, tokenloom as tl, tokenloom.cli; _, path, tokenizer = sys.argv; print(flush=True)\n"
    command = [sys.executable, "-c", setup + PROGRAMS[program], path, SMALL_TOKENIZER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            process.stdout.readline()
            time.sleep(1)
            assert process.poll() is None
            process.send_signal(signal.SIGINT)
            assert process.wait(10) in (130, -signal.SIGINT)
        finally:
            process.kill()
