import json
import struct
import warnings

import numpy as np
import pytest
import tokenizers
from support.data import SMALL_TOKENIZER, read_texts, write_jsonl
from support.stores import SAMPLE, make_texts, refusal, run, tokenize, tokenize_args, tree

import tokenloom as tl
from tokenloom.prepare import formats
from tokenloom.store.documents import MegatronDocuments

TEXTS = ["", *make_texts(500), "", *read_texts(SAMPLE / "ja")]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_jsonl(tmp_path_factory.mktemp("corpus") / "a.jsonl", TEXTS)


@pytest.fixture(scope="module")
def ids():
    reference = tokenizers.Tokenizer.from_file(str(SMALL_TOKENIZER / "tokenizer.json"))
    return [encoding.ids for encoding in reference.encode_batch(TEXTS, add_special_tokens=False)]


@pytest.fixture(scope="module")
def eos():
    return tl.Tokenizer.load(SMALL_TOKENIZER).eos_id


@pytest.fixture(scope="module")
def megatron():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return pytest.importorskip("megatron.core.datasets.indexed_dataset")


def rows(source):
    with tl.Loader(
        sources=[source], tokenizer=SMALL_TOKENIZER, seq_len=64, batch_size=8, shuffle=False
    ) as loader:
        return np.concatenate([batch["input_ids"] for batch in loader])


def mapped_by_datasets(texts, vocabulary):
    datasets = pytest.importorskip("datasets")
    reference = tokenizers.Tokenizer.from_file(str(vocabulary / "tokenizer.json"))

    def encode(batch):
        ids = [encoding.ids for encoding in reference.encode_batch_fast(batch["text"])]
        bits = [
            8 * len(text.encode()) / len(row) if row else 0.0
            for text, row in zip(batch["text"], ids, strict=True)
        ]
        return {"input_ids": ids, "bits_per_token": bits}

    return datasets.Dataset.from_dict({"text": texts}).map(encode, batched=True, remove_columns=["text"])


def test_datasets_opens_the_hf_export(corpus, tmp_path, monkeypatch):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(formats, "HF_FILE_BYTES", 30_000)
    tokenize(corpus, "--format", "hf", out=tmp_path / "hf")
    loaded, expected = datasets.load_from_disk(tmp_path / "hf"), mapped_by_datasets(TEXTS, SMALL_TOKENIZER)
    assert loaded.to_dict() == expected.to_dict() and loaded.features == expected.features
    files = tree(tmp_path / "hf")
    assert len(json.loads(files["state.json"])["_data_files"]) > 1
    assert not any(b'"List"' in content for content in files.values())


@pytest.mark.parametrize(
    ("name", "step"),
    [("gpt2", 12), ("mistral-v1", 60), ("t5", 60), pytest.param("gpt2", 1, marks=pytest.mark.slow)],
)
def test_hf_rows_equal_datasets_map_on_real_text(data, tmp_path, name, step):
    datasets = pytest.importorskip("datasets")
    texts = ["", *read_texts(data / "corpus" / ("en" if step == 1 else "en/en-000.jsonl.zst"))[::step]]
    vocabulary = data / "tokenizers" / name
    args = [write_jsonl(tmp_path / "a.jsonl", texts), "--format", "hf", "--special-text", "match"]
    tokenize(*args, out=tmp_path / "hf", tokenizer=vocabulary / "tokenizer.json")
    assert datasets.load_from_disk(tmp_path / "hf").data.table.equals(
        mapped_by_datasets(texts, vocabulary).data.table
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("last", "dtype"), [(65_498, np.uint16), (65_499, np.int32)])
def test_megatron_reads_the_export_and_would_write_the_same(corpus, ids, megatron, tmp_path, last, dtype):
    import torch

    tokenize(corpus, "--format", "megatron", "--eos", last, out=tmp_path / "ours")
    read = megatron.IndexedDataset(str(tmp_path / "ours" / "data"))
    assert [read[i].tolist() for i in range(len(read))] == [[*row, last] for row in ids]
    assert read[0].dtype == dtype == megatron.DType.optimal_dtype(last + 1)

    builder = megatron.IndexedDatasetBuilder(str(tmp_path / "data.bin"), dtype)
    for row in ids:
        builder.add_document(torch.tensor([*row, last]), [len(row) + 1])
    builder.finalize(str(tmp_path / "data.idx"))
    for name in ("data.bin", "data.idx"):
        assert (tmp_path / name).read_bytes() == (tmp_path / "ours" / name).read_bytes()


def test_bin_is_ids_and_eos(corpus, ids, eos, tmp_path):
    summary = tokenize(corpus, "--format", "bin", out=tmp_path / "plain")
    written = np.fromfile(tmp_path / "plain" / "train.bin", "<u2").tolist()
    assert written == [id for row in ids for id in (*row, eos)]
    assert (summary["tokens"], summary["written_tokens"]) == (len(written) - len(ids), len(written))
    tokenize(corpus, "--format", "bin", "--bos", 5, out=tmp_path / "bos")
    assert np.fromfile(tmp_path / "bos" / "train.bin", "<u2").tolist() == [
        id for row in ids for id in (5, *row, eos)
    ]


@pytest.mark.parametrize(
    ("last", "dtype", "magic"), [(65_535, "<u2", [20240520, 1]), (65_536, "<u4", [20240801, 7])]
)
def test_llmc_files_have_a_header_and_an_exact_size(corpus, ids, tmp_path, monkeypatch, last, dtype, magic):
    expected = [id for row in ids for id in (last, *row)]
    for size in (7001, len(expected)):
        monkeypatch.setattr(formats, "LLMC_FILE_TOKENS", size)
        tokenize(corpus, "--format", "llmc", "--eos", last, "--overwrite", out=tmp_path / "llmc")
        parts = [expected[at : at + size] for at in range(0, len(expected), size)]
        for path, part in zip(sorted((tmp_path / "llmc").glob("*.bin")), parts, strict=True):
            assert np.fromfile(path, "<i4", 256).tolist() == [*magic, len(part)] + [0] * 253
            assert np.fromfile(path, dtype, offset=1024).tolist() == part


@pytest.mark.parametrize("last", [65_535, 65_536])
def test_llmc_warns_of_ids_that_the_c_trainers_cannot_read(corpus, tmp_path, last):
    status, _, errors = run(*tokenize_args(corpus, "--format", "llmc", "--eos", last, out=tmp_path / "llmc"))
    assert (status, "only train_llama3.py reads those" in errors) == (0, last > 65_535)


@pytest.mark.parametrize(
    ("ids", "dtype"), [([65_535], "uint16"), ([65_535, 65_536], "uint32"), ([128_000, 1], "uint32")]
)
def test_large_ids_round_trip(tmp_path, ids, dtype):
    model = tokenizers.models.WordLevel({f"w{id}": id for id in range(max(ids) + 1)}, unk_token="w0")
    words = tokenizers.Tokenizer(model)
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    words.save(str(tmp_path / "words.json"))
    text = write_jsonl(tmp_path / "a.jsonl", [" ".join(f"w{id}" for id in ids)])
    assert tokenize(text, out=tmp_path / "store", tokenizer=tmp_path / "words.json")["dtype"] == dtype
    assert tl.Store(tmp_path / "store")[0].tolist() == ids

    assert "--eos" in refusal(2, tmp_path / "store", "--format", "bin", out=tmp_path / "bin", tokenizer=None)
    status, _, stderr = run(
        *tokenize_args(
            tmp_path / "store", "--format", "bin", "--eos", 2, out=tmp_path / "bin", tokenizer=None
        )
    )
    assert status == 0 and ("holds uint32" in stderr) == (dtype == "uint32")
    assert np.fromfile(tmp_path / "bin" / "train.bin", dtype).tolist() == [*ids, 2]


@pytest.mark.parametrize("format", ["hf", "megatron", "bin", "llmc"])
def test_a_store_converts_to_what_its_text_would(corpus, tmp_path, format):
    tokenize(corpus, out=tmp_path / "store")
    tokenize(corpus, "--format", format, "--shuffle", out=tmp_path / "direct")
    tokenize(tmp_path / "store", "--format", format, "--shuffle", out=tmp_path / "converted", tokenizer=None)
    direct, converted = tree(tmp_path / "direct"), tree(tmp_path / "converted")
    del (
        direct[".tokenloom-export.json"],
        converted[".tokenloom-export.json"],
    )  # The counts of odd records differ.
    assert converted == direct


@pytest.mark.parametrize("format", ["store", "hf", "megatron"])
def test_an_output_gives_the_loader_the_rows_of_its_text(tmp_path, format):
    text = write_jsonl(tmp_path / "a.jsonl", TEXTS)
    tokenize(text, "--format", format, out=tmp_path / "out")
    assert np.array_equal(rows(tmp_path / "out"), rows(text))


def write_index(prefix, lengths, starts, marks, code=8):
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, code, len(lengths), len(marks))
    body = np.array(lengths, "<i4").tobytes() + np.array([*starts, *marks], "<i8").tobytes()
    prefix.with_suffix(".idx").write_bytes(header + body)


def documents_of(*prefixes):
    core = MegatronDocuments([str(prefix) for prefix in prefixes]).core
    return [core.ids(i).tolist() for i in range(len(core))]


class TestMegatronSources:
    @pytest.fixture
    def prefix(self, tmp_path):
        np.arange(1, 7, dtype="<u2").tofile(tmp_path / "a.bin")
        return tmp_path / "a"

    @pytest.mark.parametrize(
        ("marks", "expected"),
        [
            ([0, 2, 2, 3], [[1, 2, 3], [], [4, 5, 6]]),
            ([0], [[1], [2, 3], [4, 5, 6]]),
            ([0, 1], [[1], [2, 3, 4, 5, 6]]),
        ],
    )
    def test_a_document_may_have_several_sequences_or_none(self, prefix, marks, expected):
        write_index(prefix, [1, 2, 3], [0, 2, 6], marks)
        assert documents_of(prefix) == expected
        assert documents_of(prefix, prefix) == expected * 2

    def test_a_folder_of_pairs_is_one_source(self, prefix, tmp_path):
        write_index(prefix, [6], [0], [0, 1])
        np.array([7, 8], "<u2").tofile(tmp_path / "b.v1.bin")
        write_index(tmp_path / "b.v1.bin", [2], [0], [0, 1])
        assert rows(tmp_path)[0, :8].tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
        assert "Megatron" in refusal(2, tmp_path, out=tmp_path.parent / "unwritten")

    @pytest.mark.parametrize(
        ("lengths", "starts", "marks", "code"),
        [
            ([1, 6], [0, 2], [0, 1, 2], 8),
            ([-1, 5], [0, 2], [0, 1, 2], 8),
            ([1, 5], [-2, 2], [0, 1, 2], 8),
            ([1, 5], [1, 2], [0, 1, 2], 8),
            ([1, 5], [0, 2], [0, 3, 2], 8),
            ([1, 4], [0, 4], [0, 2], 8),
            ([1], [0], [0, 1], 7),
        ],
    )
    def test_damage_is_an_error(self, prefix, lengths, starts, marks, code):
        write_index(prefix, lengths, starts, marks, code)
        with pytest.raises(tl.DataError, match=r"a\.idx"):
            documents_of(prefix)

    def test_an_index_cut_at_any_byte_is_an_error(self, prefix):
        write_index(prefix, [1, 5], [0, 2], [0, 1, 2])
        whole = prefix.with_suffix(".idx").read_bytes()
        for size in range(len(whole)):
            prefix.with_suffix(".idx").write_bytes(whole[:size])
            with pytest.raises(tl.DataError, match=r"a\.idx"):
                documents_of(prefix)

    def test_the_last_document_of_5_gib_reads_back(self, prefix):
        with open(prefix.with_suffix(".bin"), "wb") as file:
            file.seek(5 << 30)
            file.write(np.array([11, 12, 13], "<u2").tobytes())
        write_index(prefix, [1 << 29] * 5 + [3], [n << 30 for n in range(6)], range(7))
        core = MegatronDocuments([str(prefix)]).core
        assert (core.ids(5).tolist(), core.token_count) == ([11, 12, 13], (5 << 29) + 3)


@pytest.mark.parametrize("flags", [[], ["--shuffle"], ["--format", "megatron"]])
def test_a_damaged_store_is_not_copied(tmp_path, flags):
    tokenize(SAMPLE / "en", out=tmp_path / "store")
    (shard,) = (tmp_path / "store").glob("*.tokens")
    original = shard.read_bytes()
    shard.write_bytes(bytes([original[0] ^ 1]) + original[1:])
    assert f"{shard.name}: the shard is damaged" in refusal(
        1, tmp_path / "store", *flags, out=tmp_path / "copy"
    )
    assert not (tmp_path / "copy").exists()


@pytest.mark.parametrize("tokenizer", [None, SMALL_TOKENIZER])
def test_an_export_of_a_store_has_the_bos_and_eos_that_the_store_was_made_with(tmp_path, tokenizer):
    marks = ["--bos", 5, "--eos", 6]
    tokenize(SAMPLE / "en", *marks, out=tmp_path / "store")
    tokenize(SAMPLE / "en", *marks, "--format", "bin", out=tmp_path / "direct")
    tokenize(tmp_path / "store", "--format", "bin", out=tmp_path / "copy", tokenizer=tokenizer)
    assert tree(tmp_path / "copy") == tree(tmp_path / "direct")
    tokenize(tmp_path / "store", "--format", "bin", "--eos", 7, out=tmp_path / "other", tokenizer=tokenizer)
    assert np.fromfile(tmp_path / "other" / "train.bin", "<u2")[[0, -1]].tolist() == [5, 7]


@pytest.mark.parametrize("format", ["hf", "megatron"])
def test_a_loader_refuses_an_export_of_another_tokenizer(tmp_path, format):
    tokenize(SAMPLE / "en", "--format", format, "--add-token", "<a>", out=tmp_path / "out")
    recipe = {"sources": [tmp_path / "out"], "seq_len": 8}
    with pytest.raises(tl.RecipeError, match="another tokenizer"):
        tl.Loader(**recipe, tokenizer={"path": SMALL_TOKENIZER, "add_tokens": ["<b>"]})
    with tl.Loader(**recipe, tokenizer={"path": SMALL_TOKENIZER, "add_tokens": ["<a>"]}) as loader:
        assert next(iter(loader))["input_ids"].shape == (1, 8)
