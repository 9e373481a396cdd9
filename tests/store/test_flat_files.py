"""Flat files of ids as sources, written here as nanoGPT, llm.c, OLMo and datatrove write them."""

import random
import struct

import numpy as np
import pytest
from support.data import SMALL_TOKENIZER
from support.stores import SAMPLE, tokenize

import tokenloom as tl
from tokenloom.catalog import resolve
from tokenloom.store import flat_edges, open_documents

TOKENIZER = tl.Tokenizer.load(SMALL_TOKENIZER)
EOS = TOKENIZER.eos_id
ORDERS = ["streaming", "indexed"]


@pytest.fixture(autouse=True)
def small_blocks(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENLOOM_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setattr(flat_edges, "_BLOCK_IDS", 97)


def make_documents(count=60, seed=0):
    rng = random.Random(seed)
    words = [id for id in range(TOKENIZER.vocab_size) if id != EOS]
    return [rng.choices(words, k=rng.randrange(1, 80)) for _ in range(count)]


def ended(documents):
    return [id for document in documents for id in [*document, EOS]]


def llmc(ids, dtype="<u2"):
    marks = (20240520, 1) if dtype == "<u2" else (20240801, 7)
    return struct.pack("<3i", *marks, len(ids)).ljust(1024, b"\0") + np.array(ids, dtype).tobytes()


def loader(source, **keys):
    return tl.Loader(sources=[source], tokenizer=TOKENIZER, **{"seq_len": 32, **keys})


def tokens(source, **keys):
    with loader(source, shuffle=False, **keys) as rows:
        return [id for batch in rows for id in batch["input_ids"][batch["attention_mask"] == 1].tolist()]


def opened(path, format=None, dtype=None, bos=None):
    documents = open_documents(resolve(path, format=format), dtype)
    documents.limit_ids(TOKENIZER.vocab_size, bos, EOS, None)
    return documents.core


def listed(core):
    return [core.ids(index).tolist() for index in range(len(core))]


def write_each_kind(folder, ids):
    for dtype in ("uint16", "uint32", "int64"):
        np.array(ids, dtype).tofile(path := folder / f"{dtype}.bin")
        yield {"path": path, "format": "bin", "dtype": dtype}
        np.save(path := folder / f"{dtype}.npy", np.array(ids, dtype))
        yield {"path": path, "format": "npy"}
    (folder / "olmo").mkdir()
    np.array(ids, "uint32").tofile(folder / "olmo/part-0-00000.npy")
    (folder / "olmo/part-0-00000.csv.gz").write_bytes(b"")
    yield {"path": folder / "olmo", "format": "npy", "dtype": "uint32"}
    (folder / "trove").mkdir()
    np.array(ids, "uint32").tofile(folder / "trove/00000.ds")
    (np.flatnonzero(np.array(ids) == EOS) + 1).astype("<u8").tofile(folder / "trove/00000.ds.index")
    (folder / "trove/00000.ds.metadata").write_text(f"a|b|4\n{len(ids)}\n2 kT")
    yield {"path": folder / "trove/*", "format": "ds"}


@pytest.mark.parametrize("order", ORDERS)
def test_no_token_is_lost_or_added(tmp_path, order):
    documents = make_documents()
    ids = ended(documents)[:-1]
    for source in write_each_kind(tmp_path, ids):
        assert tokens(source, order=order) == ids, source
        found = listed(opened(source["path"], source["format"], source.get("dtype")))
        assert found == [[*document, EOS] for document in documents[:-1]] + documents[-1:]


@pytest.mark.parametrize("dtype", ["<u2", "<u4"])
@pytest.mark.parametrize("seed", range(4))
def test_llmc_documents_start_with_their_delimiter_and_go_on_in_the_next_file(tmp_path, dtype, seed):
    documents = [[EOS, *document] for document in make_documents(12, seed)]
    documents[0] = [*documents[0][seed % 2 :], 5]
    ids = [id for document in documents for id in document]
    cuts = [0, *sorted([len(documents[0]), *random.Random(seed).choices(range(len(ids)), k=20)]), len(ids)]
    for number in range(len(cuts) - 1):
        (tmp_path / f"train_{number:06}.bin").write_bytes(llmc(ids[cuts[number] : cuts[number + 1]], dtype))
    assert listed(opened(tmp_path, "llmc")) == documents
    for order in ORDERS:
        assert tokens({"path": tmp_path / "*.bin", "format": "llmc"}, order=order) == ids


def test_llmc_documents_may_start_with_the_bos(tmp_path):
    documents = [[7, 8, 9], [7, 10], [7, 11, 12]]
    (tmp_path / "a.bin").write_bytes(llmc([id for document in documents for id in document], "<u4"))
    assert listed(opened(tmp_path / "a.bin", "llmc", bos=7)) == documents


def test_exports_read_back_as_the_megatron_one_does(tmp_path):
    for format in ("megatron", "bin", "llmc"):
        tokenize(SAMPLE / "en", "--format", format, out=tmp_path / format)
    megatron, flat = opened(tmp_path / "megatron"), opened(tmp_path / "bin", "bin", "uint16")
    assert listed(flat) == listed(megatron)
    assert [flat.text_hash(i) for i in range(len(flat))] == [megatron.text_hash(i) for i in range(len(flat))]
    assert listed(opened(tmp_path / "llmc", "llmc")) == [[EOS, *ids[:-1]] for ids in listed(megatron)]
    tokenize(SAMPLE / "en", "--format", "llmc", "--extra-ids", 1, out=tmp_path / "other")
    with pytest.raises(tl.RecipeError, match="exported with another tokenizer"):
        loader({"path": tmp_path / "other", "format": "llmc"})
    holdout = {"holdout": {"fraction": 0.3, "part": "train"}}
    sources = [
        {"path": tmp_path / "megatron"},
        {"path": tmp_path / "bin", "format": "bin", "dtype": "uint16"},
    ]
    for order in ORDERS:
        ours, theirs = ([b["input_ids"].tolist() for b in loader(s | holdout, order=order)] for s in sources)
        assert ours == theirs != []


@pytest.mark.parametrize("order", ORDERS)
def test_a_lone_eos_is_counted_as_an_empty_document(tmp_path, order):
    np.array([5, 6, EOS, EOS, 7, EOS], "uint16").tofile(tmp_path / "a.bin")
    source = {"path": tmp_path / "a.bin", "format": "bin", "dtype": "uint16"}
    assert tokens(source, order=order) == [5, 6, EOS, 7, EOS]
    with loader(source, order=order, shuffle=False) as rows:
        list(rows)
        assert rows.stats()["sources"]["a.bin"]["empty"] == 1


def test_the_pass_is_made_once_and_again_for_a_changed_file(tmp_path, monkeypatch):
    scans, scan = [], flat_edges._scan
    monkeypatch.setattr(flat_edges, "_scan", lambda *args: scans.append(args) or scan(*args))
    source = {"path": tmp_path / "a.bin", "format": "bin", "dtype": "uint16"}
    ids = ended(make_documents())
    np.array(ids, "uint16").tofile(source["path"])
    assert tokens(source) == tokens(source) == ids
    assert len(scans) == 1
    for kept in (tmp_path / ".cache/edges").iterdir():
        kept.write_bytes(kept.read_bytes()[8:])
    assert tokens(source) == ids
    with loader(source) as rows:
        state = rows.state_dict()
    ids[len(ids) // 2] = EOS
    np.array(ids, "uint16").tofile(source["path"])
    assert len(opened(source["path"], "bin", "uint16")) == 61
    with pytest.raises(tl.StateError), loader(source) as rows:
        rows.load_state_dict(state)


def test_a_wrong_or_missing_dtype_is_named(tmp_path):
    ids = ended(make_documents())[:1000]
    for dtype in ("uint16", "uint32", "int64"):
        np.array(ids, dtype).tofile(tmp_path / f"{dtype}.bin")
    np.array([*ids, TOKENIZER.vocab_size], "uint16").tofile(tmp_path / "outside.bin")
    np.save(tmp_path / "ids.npy", np.array(ids, "int32"))
    np.save(tmp_path / "negative.npy", np.array([*ids, -100], "int32"))
    np.save(tmp_path / "floats.npy", np.array(ids, "float32"))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "ids.npy").read_bytes()[:-4])
    (tmp_path / "llmc.bin").write_bytes(llmc(ids))
    (tmp_path / "cut.bin").write_bytes(llmc(ids)[:-2])
    for name, format, dtype, message in [
        ("uint16.bin", "bin", None, "Give the source a `dtype`"),
        ("uint16.bin", "bin", "float32", "dtype cannot be 'float32'"),
        ("uint16.bin", "json", "uint16", "only flat files of ids have a dtype"),
        ("uint16.bin", None, None, "set format: bin or llmc"),
        ("uint16.bin", "bin", "uint32", "token 0, read as uint32.*Check `dtype`"),
        ("uint32.bin", "bin", "uint16", "every other id.*Set dtype: uint32"),
        ("int64.bin", "bin", "uint16", "its ids are wider"),
        ("int64.bin", "bin", "uint32", "Set dtype: uint64"),
        ("outside.bin", "bin", "uint16", f"outside.bin: token 1,000.*the id {TOKENIZER.vocab_size}"),
        ("outside.bin", "bin", "uint32", "no whole number of uint32"),
        ("ids.npy", "npy", "uint16", "says that its ids are int32"),
        ("ids.npy", None, None, "set format: npy"),
        ("negative.npy", "npy", None, "the id -100"),
        ("floats.npy", "npy", None, "holds float32"),
        ("cut.npy", "npy", None, "cut short"),
        ("llmc.bin", "bin", "uint16", "Set format: llmc"),
        ("uint16.bin", "llmc", None, "no llm.c header"),
        ("cut.bin", "llmc", None, "lists 1,000 ids, but it holds 999"),
    ]:
        with pytest.raises(tl.TokenloomError, match=message):
            loader({"path": tmp_path / name, "format": format, "dtype": dtype})
    with pytest.raises(tl.RecipeError, match="needs a tokenizer"):
        tl.Loader(sources=[{"path": tmp_path / "ids.npy", "format": "npy"}], seq_len=8)


def test_a_file_with_no_eos_is_one_document_with_a_warning(tmp_path):
    [ids] = make_documents(1)
    np.save(tmp_path / "a.npy", np.array(ids))
    with pytest.warns(match="never holds the EOS"):
        assert tokens({"path": tmp_path / "a.npy", "format": "npy"}) == ids
