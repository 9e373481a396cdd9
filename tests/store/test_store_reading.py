import json
import os
import pickle
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tokenizers
from support.data import SMALL_TOKENIZER, read_texts, write_jsonl
from support.stores import SAMPLE, make_texts, run, tokenize, tree, write_sparse_store

import tokenloom as tl
from tokenloom.store.documents import StoreDocuments
from tokenloom.tokenizer import details

VERSION_1 = Path(__file__).parents[1] / "compat" / "version-1"


def reference_ids(texts, folder=SMALL_TOKENIZER):
    reference = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    return [encoding.ids for encoding in reference.encode_batch_fast(texts, add_special_tokens=False)]


@pytest.fixture
def folder(tmp_path):
    tokenize(SAMPLE / "en", SAMPLE / "ja", out=tmp_path / "store")
    return tmp_path / "store"


def test_a_store_is_a_sequence_of_bare_ids(folder):
    texts = read_texts(SAMPLE / "en") + read_texts(SAMPLE / "ja")
    expected = reference_ids(texts)
    store = tl.Store(folder)
    assert [ids.tolist() for ids in store] == expected
    assert (len(store), store.num_tokens) == (len(texts), sum(map(len, expected)))
    assert store[-1].tolist() == expected[-1]
    assert store[np.int64(-len(texts))].tolist() == expected[0]
    assert store.tokenizer.decode(store[3]) == texts[3]
    for index in (len(texts), -len(texts) - 1, 2**70):
        with pytest.raises(IndexError):
            store[index]
    with pytest.raises(TypeError):
        store[1.0]
    store[0][:] = 0
    assert store[0].tolist() == expected[0]


def test_a_store_survives_pickling_and_a_change_of_directory(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    store = tl.Store("store")
    monkeypatch.chdir("/")
    pickled = pickle.dumps(store)
    assert pickle.loads(pickled)[5].tolist() == store[5].tolist()

    tokenize(SAMPLE / "zh", SAMPLE / "en", "--overwrite", out=folder)
    with pytest.raises(tl.DataError, match="replaced"):
        pickle.loads(pickled)
    with pytest.raises(tl.DataError, match="replaced"):
        store[-1]  # Its shard was not yet mapped, and now has other bytes.


def test_a_store_of_version_1_opens_whole():
    store = tl.Store(VERSION_1 / "store")
    store.verify()
    texts = read_texts(VERSION_1 / "input")
    assert [store.tokenizer.decode(ids) for ids in store] == texts
    assert (len(store), store.num_tokens) == (5, sum(len(text.encode()) for text in texts))
    documents = StoreDocuments(str(VERSION_1 / "store"))
    assert [documents.core.text_bytes(i) for i in range(5)] == [len(text.encode()) for text in texts]
    assert documents.core.text_hash(0) == 0xC5985A2B47E4B5FD
    assert documents.core.locate(4).startswith("b.jsonl:3 ")
    assert store.tokenizer.eos_id == documents.eos_id == 256
    assert details(store.tokenizer).fingerprint == documents.tokenizer_fingerprint


def test_version_1_is_what_is_written(tmp_path):
    tokenize(VERSION_1 / "input", out=tmp_path / "store", tokenizer=VERSION_1 / "store" / "tokenizer")
    assert tree(tmp_path / "store") == tree(VERSION_1 / "store")


def test_verify_finds_any_flipped_bit(tmp_path):
    folder = Path(shutil.copytree(VERSION_1 / "store", tmp_path / "store"))
    rng = random.Random(0)
    for name, original in tree(folder).items():
        bits = range(8 * len(original))
        with open(folder / name, "r+b", buffering=0) as file:
            for bit in (
                bits
                if name.endswith(".tokens")
                else [*rng.sample(bits, 16), *bits[-300::3], *bits[::53][:200]]
            ):
                os.pwrite(file.fileno(), bytes([original[bit // 8] ^ 1 << bit % 8]), bit // 8)
                with pytest.raises(tl.DataError, match=Path(name).name):
                    tl.Store(folder).verify()
                os.pwrite(file.fileno(), original[bit // 8 :][:1], bit // 8)
    tl.Store(folder).verify()


def test_verify_covers_every_block_of_a_long_shard(tmp_path):
    tokenize(write_jsonl(tmp_path / "a.jsonl", make_texts(9000)), out=tmp_path / "store")
    (shard,) = (tmp_path / "store").glob("*.tokens")
    original = shard.read_bytes()
    assert len(original) > 3 << 18
    for at in range(7, len(original), 100_003):
        shard.write_bytes(original[:at] + bytes([original[at] ^ 4]) + original[at + 1 :])
        assert run("verify", tmp_path / "store")[0] == 1


def test_the_verify_command_names_every_damaged_file(folder):
    status, stdout, _ = run("verify", folder, "--json")
    assert (status, json.loads(stdout)["documents"]) == (0, len(tl.Store(folder)))
    first, second = sorted(folder.glob("*.tokens"))
    first.unlink()
    second.write_bytes(second.read_bytes() + b"\0")
    status, stdout, stderr = run("verify", folder)
    assert (status, stdout) == (1, "")
    assert first.name in stderr and second.name in stderr
    status, stdout, _ = run("verify", folder, "--json")
    assert (status, json.loads(stdout)["ok"], len(json.loads(stdout)["errors"])) == (1, False, 2)


def test_what_is_no_whole_store_does_not_open(folder, tmp_path):
    with pytest.raises(tl.DataError, match="no such folder"):
        tl.Store(tmp_path / "absent")
    with pytest.raises(tl.DataError, match="not a token store"):
        tl.Store(SAMPLE)
    shard = next(folder.glob("*.tokens"))
    shard.write_bytes(shard.read_bytes()[:-1])
    with pytest.raises(tl.DataError, match=f"{shard.name}: the shard is damaged"):
        tl.Store(folder)
    manifest = folder / "tokenloom-store.json"
    manifest.write_text(manifest.read_text().replace('"version": 1', '"version": 4'))
    with pytest.raises(tl.DataError, match=r"version 4.*Upgrade"):
        tl.Store(folder)
    for content in ("", "[]", "{}", "[" * 100_000):
        manifest.write_text(content)
        with pytest.raises(tl.DataError, match="manifest is damaged"):
            tl.Store(folder)


def test_a_loader_refuses_a_store_of_another_tokenizer(folder):
    with pytest.raises(tl.RecipeError, match="tokenizer"):
        tl.Loader(sources=[folder], tokenizer=VERSION_1 / "store" / "tokenizer", seq_len=8)


def test_a_sparse_store_of_ten_billion_tokens_starts_light(tmp_path):
    folder = write_sparse_store(tmp_path / "store", shards=50, documents=100_000, length=2000)
    store = tl.Store(folder)
    assert (store.num_tokens, len(store[-1])) == (10**10, 2000)
    # A large index is read at first and mapped later. Both give the same.
    shuffled = StoreDocuments(str(folder), shuffled=True).core
    assert {len(shuffled.ids(index)) for index in range(0, len(store), 1250)} == {2000}
    if sys.platform != "linux":
        pytest.skip("reads its peak memory from /proc")
    script = f"""
import tokenloom as tl
with tl.Loader(sources=[{str(folder)!r}], seq_len=1024, batch_size=32) as loader:
    assert next(iter(loader))["input_ids"].shape == (32, 1024)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 150_000


@pytest.mark.parametrize(
    ("corpus", "name"), [("en/en-003.jsonl.zst", "gpt2"), ("code/code-001.jsonl.zst", "qwen3")]
)
def test_ids_equal_the_reference_on_real_text(data, tmp_path, corpus, name):
    path, vocabulary = data / "corpus" / corpus, data / "tokenizers" / name
    summary = tokenize(path, "--special-text", "match", out=tmp_path / "store", tokenizer=vocabulary)
    texts, store = read_texts(path), tl.Store(tmp_path / "store")
    assert (summary["documents"], summary["bytes"]) == (len(texts), sum(len(text.encode()) for text in texts))
    assert [store[i].tolist() for i in range(0, len(texts), 8)] == reference_ids(texts[::8], vocabulary)
