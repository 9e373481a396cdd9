import collections
import json

import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.stores import make_texts, run, tree

import tokenloom as tl

datasets = pytest.importorskip("datasets")


def preprocess(out, *flags, tokenizer=SMALL_TOKENIZER):
    status, _, stderr = run("preprocess", *flags, "--tokenizer", tokenizer, "--path", out)
    assert status == 0, stderr
    return datasets.load_from_disk(out).to_dict()


def decoded(rows):
    return list(map(tl.Tokenizer.load(SMALL_TOKENIZER).decode, rows["input_ids"]))


def test_the_vectors_of_gpt2(data, tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", ["hello world", "日本語", "", "<|endoftext|>"])
    rows = preprocess(
        tmp_path / "out", "--dataset", "json", "--data_files", path, tokenizer=data / "tokenizers" / "gpt2"
    )
    found = dict(zip(rows["bits_per_token"], rows["input_ids"], strict=True))
    assert len(found.pop(12.0)) == 6
    assert found == {44.0: [31373, 995], 0.0: [], 104.0: [50256]}


def test_the_tokenizers_marks_are_told_once(tmp_path):
    flags = ["--dataset", "json", "--data_files", write_jsonl(tmp_path / "a.jsonl", ["a"])]
    _, _, stderr = run("preprocess", *flags, "--tokenizer", SMALL_TOKENIZER, "--path", tmp_path / "out")
    assert stderr.count(", EOS ") == 1 and "EOS 0" in stderr


def test_one_dataset_is_shuffled_fully_by_the_seed_alone(tmp_path):
    texts = make_texts(300)
    flags = ["--dataset", "json", "--data_files", write_jsonl(tmp_path / "a.jsonl", texts)]
    rows = preprocess(tmp_path / "default", *flags)
    assert list(rows) == ["input_ids", "bits_per_token"]
    assert sorted(decoded(rows)) == sorted(texts) and decoded(rows) != texts
    preprocess(
        tmp_path / "same",
        *flags,
        "--seed",
        42,
        "--streaming",
        "--num_workers",
        64,
        "--batch_size",
        7,
        "--dataset_split",
        "train",
    )
    assert tree(tmp_path / "same") == tree(tmp_path / "default")
    assert preprocess(tmp_path / "other", *flags, "--seed", 0) != rows
    with tl.Loader(
        sources=[tmp_path / "default"], tokenizer=SMALL_TOKENIZER, seq_len=4, shuffle=False
    ) as loader:
        assert next(iter(loader))["input_ids"][0].tolist() == rows["input_ids"][0][:4]


@pytest.mark.parametrize(
    ("probs", "counts"),
    [(["--data_probs", "0.75,0.25"], [600, 200]), ([], [600, 600]), (["--data_probs", ","], [600, 600])],
)
def test_several_are_mixed_by_documents_until_all_are_exhausted(tmp_path, probs, counts):
    first = write_jsonl(tmp_path / "a.jsonl", make_texts(600, 0))
    datasets.Dataset.from_dict({"content": make_texts(70, 1)}).to_parquet(tmp_path / "b.parquet")
    flags = [
        "--dataset",
        "json,parquet",
        "--data_files",
        f"{first},{tmp_path / 'b.parquet'}",
        "--dataset_name",
        ",",
    ]
    texts = decoded(preprocess(tmp_path / "out", *flags, *probs))
    assert [count for _, count in sorted(collections.Counter(text[0] for text in texts).items())] == counts
    assert len(set(texts)) == 670
    assert len(set([text for text in texts if text[0] == "1"][:70])) == 70


def test_a_folder_can_be_the_dataset(tmp_path):
    write_jsonl(tmp_path / "set" / "en" / "a.jsonl", ["one"])
    write_jsonl(tmp_path / "set" / "fr" / "a.jsonl", ["un"])
    for number, (flags, expected) in enumerate(
        [
            (["--dataset", tmp_path / "set"], ["one", "un"]),
            (["--dataset", tmp_path / "set", "--data_dir", "fr"], ["un"]),
            (["--dataset", tmp_path / "set", "--data_files", "en/*.jsonl"], ["one"]),
            (["--dataset", "json", "--data_dir", tmp_path / "set" / "fr"], ["un"]),
            (
                [
                    "--dataset",
                    "json",
                    "--data_dir",
                    tmp_path / "set",
                    "--data_files",
                    "en/a.jsonl,fr/a.jsonl",
                ],
                ["one", "un"],
            ),
        ]
    ):
        assert sorted(decoded(preprocess(tmp_path / str(number), *flags))) == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--dataset"),
        (["--dataset", "json"], "--data_files"),
        (["--dataset", "json,json", "--data_files", "a.jsonl"], "1 entry"),
        (["--dataset", "json,json", "--data_files", "a,b", "--data_probs", "1"], "--data_probs"),
        (["--dataset", "json,", "--data_files", "a,b"], "empty"),
    ],
)
def test_bad_usage_exits_with_2(tmp_path, flags, message):
    status, _, stderr = run("preprocess", *flags, "--tokenizer", SMALL_TOKENIZER, "--path", tmp_path / "out")
    assert status == 2 and message in stderr


def test_the_default_path_is_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_jsonl(tmp_path / "a.jsonl", ["one"])
    _, stdout, _ = run(
        "preprocess", "--dataset", "json", "--data_files", "a.jsonl", "--tokenizer", SMALL_TOKENIZER, "--json"
    )
    assert json.loads(stdout)["documents"] == len(datasets.load_from_disk("data")) == 1
