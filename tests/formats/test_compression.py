"""Compressed files: known by their first bytes, read to the last member, and never silently cut short."""

import bz2
import gzip
import io
import itertools
import json
import lzma
import os
import random
import subprocess
import sys
import tarfile

import pytest
from support.data import ROOT, read_texts, zstd
from support.reading import check_reopening, drain, opened, raw_records, texts

from tokenloom import DataError
from tokenloom.host import decoders

CODECS = {"zst": zstd.compress, "gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
TEXTS = [f"document {index} 日本語 {random.Random(index).random()}" for index in range(60)]
RAW = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS).encode()
SKIPPABLE_FRAME = b"\x5a\x2a\x4d\x18\x03\0\0\0abc"


@pytest.fixture(params=CODECS)
def codec(request):
    return request.param


def test_every_member_is_read(tmp_path, codec):
    members = [CODECS[codec](part) for part in (RAW[:100], b"", RAW[100:1001], RAW[1001:])]
    if codec == "zst":
        members = [SKIPPABLE_FRAME, members[0], SKIPPABLE_FRAME, *members[1:]]
    path = tmp_path / f"a.jsonl.{codec}"
    path.write_bytes(b"".join(members) + (b"\0" * 8 if codec in ("gz", "xz") else b""))
    assert texts(path) == TEXTS
    check_reopening(path, every=7)


def test_members_and_steps_end_anywhere(tmp_path, codec):
    rng = random.Random(1)
    expected = [rng.randbytes(rng.choice([5, 3000])).hex() + " " * rng.choice([0, 9000]) for _ in range(300)]
    raw = "\n".join(expected).encode()
    cuts = [0, *sorted(rng.sample(range(len(raw) // 3), 40)), len(raw)]
    path = tmp_path / f"a.txt.{codec}"
    path.write_bytes(b"".join(CODECS[codec](raw[a:b]) for a, b in itertools.pairwise(cuts)))
    with opened(path, format="lines") as core:
        assert [record[1].decode() for record in drain(core.open(0, buffer_bytes=16 << 10))] == expected


def test_the_first_bytes_decide_and_not_the_name(tmp_path, split_bytes, codec):
    split_bytes(200)
    (tmp_path / "packed.jsonl").write_bytes(CODECS[codec](RAW))
    first, *others = raw_records(tmp_path / "packed.jsonl")
    assert len(first) == len(TEXTS) and others and not any(others)
    check_reopening(tmp_path / "packed.jsonl", every=20)
    for name, content in [("plain", RAW), ("twice", gzip.compress(CODECS[codec](RAW)))]:
        (tmp_path / f"{name}.JSONL.{codec.upper()}").write_bytes(content)
        assert texts(tmp_path / f"{name}.JSONL.{codec.upper()}") == TEXTS


def test_a_cut_at_any_byte_is_an_error(tmp_path, codec):
    whole = CODECS[codec](RAW[: RAW.index(b"\n", 150) + 1])
    path = tmp_path / f"a.jsonl.{codec}"
    for size in range(1, len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(DataError, match=rf"a\.jsonl\.{codec}.*truncated"):
            raw_records(path)


def test_truncation_names_the_record_and_keeps_those_before(tmp_path, codec):
    path = tmp_path / f"a.jsonl.{codec}"
    path.write_bytes(CODECS[codec](RAW + b'{"te') + CODECS[codec](RAW)[:11])
    read = []
    with opened(path) as core, pytest.raises(DataError, match=rf"a\.jsonl\.{codec}:61: .*truncated"):
        read.extend(drain(core.open(0)))
    assert len(read) == 60


def test_damage_is_an_error(tmp_path, codec):
    checked = {zstd.CompressionParameter.checksum_flag: 1}
    whole = zstd.compress(RAW, options=checked) if codec == "zst" else CODECS[codec](RAW)
    middle = len(whole) // 2
    path = tmp_path / f"a.jsonl.{codec}"
    for damaged in (
        whole[:middle] + b"????" + whole[middle + 4 :],
        whole + b"trailing rubbish",
        b"\xff\xff" + whole[2:],
    ):
        path.write_bytes(damaged)
        with pytest.raises(DataError, match=r"corrupt|truncated"):
            raw_records(path)


def test_a_text_may_start_like_bz2(tmp_path):
    (tmp_path / "a.txt").write_text("BZh9 is no archive")
    assert texts(tmp_path / "a.txt") == ["BZh9 is no archive"]


def test_a_tar_archive_is_refused(tmp_path):
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"), io.BytesIO())
    with pytest.raises(DataError, match="tar archive"):
        texts(tmp_path / "a.tar.gz", format="lines")


def test_the_engine_decodes_gzip_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(decoders, "Decoding", None)
    with (tmp_path / "a.jsonl.gz").open("wb") as file:
        for start in range(0, len(RAW), 40):  # Long headers, so that they lie across the ends of buffers.
            with gzip.GzipFile("name" * 500, "wb", fileobj=file) as member:
                member.write(RAW[start : start + 40])
    with opened(tmp_path / "a.jsonl.gz") as core:
        assert [
            json.loads(record[1])["text"] for record in drain(core.open(0, buffer_bytes=16 << 10))
        ] == TEXTS


@pytest.mark.parametrize("codec", ["zst", "gz"])
def test_without_the_engines_libraries(tmp_path, codec):
    whole = SKIPPABLE_FRAME * (codec == "zst") + CODECS[codec](RAW[:99]) + CODECS[codec](RAW[99:])
    (tmp_path / "a.jsonl").write_bytes(whole)
    (tmp_path / "cut.jsonl").write_bytes(whole[:-1])
    program = (
        "from support.reading import *; _core.load_isal(b'absent'); print(len(texts('a.jsonl')));"
        "assert not _core.has_native_zstd() and not _core.has_native_gzip(); texts('cut.jsonl')"
    )
    paths = os.pathsep.join([str(ROOT / "tests"), *sys.path])
    environment = {**os.environ, "TOKENLOOM_LIBZSTD": "", "PYTHONPATH": paths}
    command = [sys.executable, "-c", "from tokenloom import _core;" + program]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.stdout == "60\n"
    assert "truncated" in result.stderr


def test_the_real_corpus(data):
    assert texts(data / "corpus" / "zh") == read_texts(data / "corpus" / "zh")
