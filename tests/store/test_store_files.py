"""Stores and Megatron pairs whose files are damaged, overwritten, or too many to map."""

import shutil
import signal
import struct
import subprocess
import sys
import time

import numpy as np
import pytest
from support.data import SMALL_TOKENIZER
from support.stores import SAMPLE, tokenize, write_sparse_store

import tokenloom as tl

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenized")
    for format in ("store", "megatron"):
        tokenize(SAMPLE / "en", "--format", format, out=folder / format)
    return folder


@pytest.fixture
def store(originals, tmp_path):
    return shutil.copytree(originals / "store", tmp_path / "store")


@pytest.fixture
def pair(originals, tmp_path):
    return shutil.copytree(originals / "megatron", tmp_path / "pair")


def first_shard(store):
    return min(store.glob("*.tokens"))


def run(program, *arguments):
    command = [sys.executable, "-c", "import os, sys, tokenloom as tl\n" + program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


def read_rows(path, **keys):
    with tl.Loader([path], SMALL_TOKENIZER, 64, batch_size=8, **keys) as loader:
        return sum(1 for _ in loader)


def mappings_of(folder):
    with open("/proc/self/maps") as maps:
        return sum(str(folder) in line for line in maps)


@pytest.mark.parametrize("name", ["store/shard-000000-0000.tokens", "pair/data.bin", "pair/data.idx"])
def test_a_file_that_is_cut_short_under_a_loader_is_an_error(store, pair, tmp_path, name):
    path = tmp_path / name
    program = """
batches = iter(tl.Loader([os.path.dirname(sys.argv[1])], sys.argv[2], 64, epochs=None))
for _ in range(500):
    next(batches)
os.truncate(sys.argv[1], 0)
try:
    for _ in batches:
        pass
except tl.DataError as error:
    print(error)
"""
    done = run(program, path, SMALL_TOKENIZER)
    assert (done.returncode, done.stdout.partition(": ")[0]) == (0, str(path)), done.stderr


@pytest.mark.parametrize("change", ["the last page cut", "another of the same size"])
def test_a_change_that_raises_no_signal_is_an_error(store, change):
    opened, shard = tl.Store(store), first_shard(store)
    expected, whole = opened[0].tolist(), shard.read_bytes()
    with shard.open("r+b") as file:
        if change == "the last page cut":
            file.truncate(len(whole) - 8)
        else:
            file.write(b"\1\0" + whole[2:-8] + b"checksum")
    with pytest.raises(tl.DataError, match=shard.name):
        opened[0]
    shard.write_bytes(whole)
    assert opened[0].tolist() == expected


OWN_FAULT = """
import mmap
with open(sys.argv[1] + "/other", "w+b") as file:
    file.truncate(8192)
    other = mmap.mmap(file.fileno(), 0)
    file.truncate(0)
other[5000]
"""


@pytest.mark.parametrize(
    ("before", "after"), [("", ""), ("faulthandler.enable()", ""), ("", "faulthandler.enable()")]
)
def test_the_programs_own_faults_reach_its_own_handler(store, before, after):
    program = f"""
import faulthandler
{before}
store = tl.Store(sys.argv[1])
store[0]
{after}
for _ in range(600):
    store[0]
os.truncate(sys.argv[2], 0)
try:
    store[0]
except tl.DataError:
    print("refused", file=sys.stderr, flush=True)
"""
    done = run(program + OWN_FAULT, store, first_shard(store))
    assert done.returncode == -signal.SIGBUS and done.stderr.startswith("refused")
    assert done.stderr.count("Fatal Python error: Bus error") == bool(before or after)


def test_a_signal_that_is_sent_reaches_the_programs_handler(store):
    program = """
import signal
signal.signal(signal.SIGBUS, lambda *_: print("heard"))
tl.Store(sys.argv[1])[0]
for _ in range(2):
    signal.raise_signal(signal.SIGBUS)
"""
    assert run(program, store).stdout.split() == ["heard"] * 2


@needs_proc
def test_closing_releases_the_mappings(store):
    with tl.Store(store) as opened:
        expected = opened[0].tolist()
        assert mappings_of(store) == 1
    assert mappings_of(store) == 0
    with tl.Loader([store], seq_len=64) as loader:
        next(iter(loader))
        assert mappings_of(store) > 0
    assert mappings_of(store) == 0
    assert opened[0].tolist() == expected


@needs_proc
def test_mappings_are_bounded_and_released_when_idle(tmp_path):
    shards = 9000
    folder = write_sparse_store(tmp_path / "store", shards=shards, documents=1, length=3)
    opened = tl.Store(folder)
    assert sum(len(ids) for ids in opened) == 3 * shards
    assert 0 < mappings_of(folder) <= 8192
    for index in (-1, -2):  # Asking for a mapping releases those that were not read since the last time.
        time.sleep(2.1)
        opened[index]
    assert mappings_of(folder) <= 2
    with open("/proc/self/maps") as maps:
        assert sum("r--p 00000000 00:00 0" in line for line in maps) < 1000
    assert sum(len(ids) for ids in opened) == 3 * shards


@pytest.mark.parametrize("keys", [{}, {"layout": "best_fit"}, {"shuffle": False}])
def test_a_damaged_shard_gives_no_id_outside_the_vocabulary(store, keys):
    opened, shard = tl.Store(store), first_shard(store)
    size = opened.tokenizer.vocab_size
    with shard.open("r+b") as file:
        file.seek(2 * (len(opened[0]) + 5))
        file.write(struct.pack("<H", size))
    message = rf"{shard.name}.*document 1 .*id {size}, .* vocabulary of {size} "
    with pytest.raises(tl.DataError, match=message):
        opened[1]
    with pytest.raises(tl.DataError, match=message):
        read_rows(store, **keys)


def write_pair(folder, ids, lengths, starts=None, marks=None):
    ids.tofile(folder / "a.bin")
    starts = np.cumsum([0, *lengths[:-1]]) * ids.itemsize if starts is None else starts
    marks = range(len(lengths) + 1) if marks is None else marks
    header = struct.pack("<9sQBQQ", b"MMIDIDX", 1, 8 if ids.itemsize == 2 else 4, len(lengths), len(marks))
    body = np.array(lengths, "<i4").tobytes() + np.array([*starts, *marks], "<i8").tobytes()
    (folder / "a.idx").write_bytes(header + body)
    return folder / "a"


@pytest.mark.parametrize(("dtype", "id"), [("<u2", 768), ("<u2", 65535), ("<i4", 70_000), ("<i4", -1)])
def test_megatron_ids_outside_the_vocabulary_are_an_error(tmp_path, dtype, id):
    ids = np.full(1000, 767, dtype)
    assert read_rows(write_pair(tmp_path, ids, [400, 600])) > 0
    ids[700] = id
    with pytest.raises(tl.DataError, match=rf"document 1 of .*a\.bin holds the id {id}, which is not in"):
        read_rows(write_pair(tmp_path, ids, [400, 600]))


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ({"lengths": [300, 300]}, "ends at byte 1200, but the .bin file has 1800"),
        ({"lengths": [], "starts": [], "marks": [0]}, "ends at byte 0, but"),
        ({"lengths": [300] * 3, "starts": [0, 0, 1200]}, "repeated or left out"),
        ({"lengths": [300, 100, 300], "starts": [0, 600, 1200]}, "repeated or left out"),
        ({"lengths": [300] * 3, "starts": [0, 600, 0]}, "ends at byte 600, but"),
        ({"lengths": [300] * 2, "starts": [600, 1200]}, "does not start where"),
        ({"lengths": [300] * 3, "marks": [1, 2, 3]}, "does not start where"),
        ({"lengths": [300] * 3, "marks": [0, 2, 1, 3]}, "go backwards"),
    ],
)
def test_a_megatron_index_must_list_every_token_once(tmp_path, index, message):
    with pytest.raises(tl.DataError, match=rf"a\.idx: .*{message}"):
        read_rows(write_pair(tmp_path, np.ones(900, "<u2"), **index))


def test_marks_of_documents_that_stop_part_way_are_reported(tmp_path):
    with pytest.warns(UserWarning, match=r"a\.idx: .* last 2 sequences are read as one document"):
        assert read_rows(write_pair(tmp_path, np.ones(900, "<u2"), [300] * 3, marks=[0, 1])) > 0
