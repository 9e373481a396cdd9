"""Input past a limit is refused in one line, and reading can be stopped anywhere."""

import gzip
import signal
import subprocess
import sys
import time

import pytest
from support.data import SMALL_TOKENIZER, zstd
from support.reading import TEXT, Kind, opened, rows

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
