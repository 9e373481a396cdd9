"""Which files a path means."""

import os
import pickle
import shutil

import pytest
from support.reading import texts

from tokenloom import DataError, RecipeError
from tokenloom.catalog import resolve
from tokenloom.host import Host


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Writes files into the current folder, and forbids the Hub."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tokenloom.catalog.hub.find_dataset", lambda *_, **__: pytest.fail("went to the Hub"))

    def make(*names, content='{"text": "a"}\n'):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)

    return make


def names(path, **options):
    return [file.name for file in resolve(path, **options).files]


def test_a_folder_means_its_data_files_in_order(make):
    data = ["B.JSONL", "a.jsonl.gz", "license.jsonl", "part-7.zst", "sub/deep/z.parquet", "sub/t.csv"]
    other = [
        ".hidden.jsonl",
        ".git/x.json",
        "README.md",
        "Readme.txt",
        "LICENSE.txt",
        "SHA256SUMS.txt",
        "a.jsonl.md5",
    ]
    other += [
        "dataset_infos.json",
        "_SUCCESS",
        "__MACOSX/a.jsonl",
        "make.py",
        "out/tokenloom-store.json",
        "out/a.json",
    ]
    make(*(f"c/{name}" for name in other + data[::-1]))
    os.symlink("..", "c/sub/loop")
    assert names("c") == names("c/") == names("c/*") == names("c/**") == data
    assert names("c", format="parquet") == ["sub/deep/z.parquet"]
    assert names("c", data_dir="sub") == data[-2:]


def test_globs_lists_and_odd_names(make):
    make("c/a[1].jsonl", "c/b.jsonl", "c/d/e.jsonl", "c/n.md", "x/y.dat")
    assert names("c/*.jsonl") == ["a[1].jsonl", "b.jsonl"]
    assert names("c/**/*.jsonl") == ["a[1].jsonl", "b.jsonl", "d/e.jsonl"]
    assert names("c/a[1].jsonl") == ["a[1].jsonl"]
    assert [file.format for file in resolve("c/*.md").files] == ["text"]
    assert names(["c/d", "x/y.dat", "c/b.jsonl"]) == ["c/d/e.jsonl", "x/y.dat", "c/b.jsonl"]
    assert texts("file://" + os.path.abspath("c/b.jsonl")) == texts("x", format="jsonl") == ["a"]
    with pytest.warns(UserWarning, match="listed 2 times"):
        resolve(["c", "c/b.jsonl"])


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="other systems insist on UTF-8 names")
def test_a_name_need_not_be_utf8(make):
    make(os.fsdecode(b"c/caf\xe9.jsonl"))
    assert texts("c") == ["a"]


def test_leaving_out_much_of_a_folder_is_a_warning(make):
    make("c/a.jsonl")
    make("c/b.jsonl.lz4", content="x" * 200_000)
    with pytest.warns(UserWarning, match=r"leaving out 1 file.*b\.jsonl\.lz4"):
        assert names("c") == ["a.jsonl"]


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("corpus/em", "no such file or folder"),
        ("corpsu/en", "did you mean corpus/en"),
        ("corpus/en/b.jsonl", "did you mean corpus/en/a.jsonl"),
        ("elsewhere/a.jsonl", "no such file"),
        ("elsewhere", "no such file"),
        ("./else/where", "no such file"),
        (["corpus/en", "typo"], "typo: there is no such"),
        ("corpus/*.csv", "matches no file"),
        ("scripts", "no data files.*set `format`"),
        ("links", "link to nothing"),
        ("/dev/null", "pipe or device"),
        ("half.bin", "needs both"),
    ],
)
def test_mistakes_are_explained_here(make, path, words):
    make("corpus/en/a.jsonl", "scripts/a.py", "links/a.jsonl", "half.bin")
    os.symlink("gone", "links/b.jsonl")
    with pytest.raises(DataError, match=words):
        resolve(path)


def test_an_unknown_format_lists_the_known(make):
    with pytest.raises(RecipeError, match="jsonl, json, text"):
        resolve("a.jsonl", format="xml")


def test_stores_and_megatron_pairs(make):
    make("s/tokenloom-store.json", "j/tokenloom-job.json", "m/a.v1.bin", "m/a.v1.idx", "m/b.bin", "m/b.idx")
    assert [(resolve(path).kind, resolve(path).root) for path in "sj"] == [
        ("store", os.path.abspath(path)) for path in "sj"
    ]
    for path in ["m/a.v1", "m/a.v1.bin", "m/a.v1.idx", ["m/a.v1.bin", "m/a.v1.idx"]]:
        assert (resolve(path).kind, names(path)) == ("megatron", ["a.v1.bin", "a.v1.idx"])
    assert len(names("m")) == len(names(["m/a.v1", "m/b"])) == len(names("m/*.bin")) == 4
    with pytest.raises(RecipeError, match="source of its own"):
        resolve(["s", "m"])


def test_the_fingerprint_survives_moving_and_not_changing(make):
    make("c/a.jsonl", "c/b.jsonl")
    listing = resolve("c")
    shutil.move("c", "moved")
    assert resolve("moved").fingerprint == listing.fingerprint
    assert pickle.loads(pickle.dumps(listing)) == listing
    assert resolve("moved", format="lines").fingerprint != listing.fingerprint
    make("moved/b.jsonl", content="{}")
    assert resolve("moved").fingerprint != listing.fingerprint


def test_the_cut_is_pinned_and_opens_nothing(make):
    sizes = {
        "a.jsonl": (128 << 20) + 1,
        "b.jsonl.gz": 2 * 10**9,
        "c.parquet": 64 << 20,
        "d.csv": 10**8,
        "e.json": 0,
    }
    for name, size in sizes.items():
        make(name)
        os.truncate(name, size)
    listing = resolve(".")
    assert [split[:3] for split in listing.splits] == [
        (0, 0, 44739243), (0, 44739243, 89478486), (0, 89478486, 134217729),
        (1, 0, 2 * 10**9), (2, 0, 64 << 20), (3, 0, 10**8), (4, 0, 0),
    ]  # fmt: skip
    assert [file.name for file in listing.large_compressed_files] == ["b.jsonl.gz"]
    for name in sizes:
        os.remove(name)
    host = Host(threads=1)
    assert host.open(listing, None).split_count == 7
    host.close()


CARD = """---
configs:
- config_name: no
  data_files: "no/*.jsonl"
- config_name: en
  default: true
  data_dir: en
  data_files:
  - {split: train, path: ["a.jsonl", "more/**"]}
  - {split: test, path: "t-*"}
---
# A dataset
"""


def test_configs_and_splits_of_a_cloned_dataset(make):
    make("d/no/a.jsonl", "d/en/a.jsonl", "d/en/more/x/b.jsonl", "d/en/t-0.jsonl")
    make("d/README.md", content=CARD)
    assert names("d", config="no") == ["no/a.jsonl"]
    assert names("d", split="train") == ["en/a.jsonl", "en/more/x/b.jsonl"]
    assert names("d", config="en", split="test") == ["en/t-0.jsonl"]
    with pytest.raises(RecipeError, match="no config 'de'; set `config` to one of: no, en"):
        resolve("d", config="de")


@pytest.mark.parametrize(
    "files",
    [
        ["data/train-00000-of-00001.parquet", "data/test-00000-of-00001.parquet"],
        ["train/test-like.jsonl", "testing/a.jsonl"],
        ["my_train.csv", "eval2.csv", "contest.csv"],
    ],
)
def test_splits_are_known_by_their_names(make, files):
    make(*(f"d/{name}" for name in files))
    assert names("d", split="train") + names("d", split="test") == files[:2]
    with pytest.raises(RecipeError, match="no split 'validation'"):
        resolve("d", split="validation")


def test_a_choice_that_would_be_ignored_is_refused(make):
    make("c/train/a.jsonl", "c/train/b.jsonl", "c/test/a.jsonl")
    for path, options in [
        ("c/*/*.jsonl", {"split": "train"}),
        ("c/*/*.jsonl", {"split": "test"}),
        ("c/train/a.jsonl", {"split": "test"}),
        ("c/*", {"data_dir": "train"}),
        ("c/train/a.jsonl", {"config": "ja"}),
        (["one text", "another text"], {"split": "test"}),
        (["one text", "another text"], {"config": "ja"}),
    ]:
        with pytest.raises(RecipeError, match=f"`{next(iter(options))}`"):
            resolve(path, **options)
    assert names("c/train/*", split="train") == ["a.jsonl", "b.jsonl"]
    assert names("c/test/a.jsonl", split="train") == names("c/test/*", split="test") == ["a.jsonl"]


@pytest.mark.parametrize("name", ["b.jsonl.1", "b.jsonl.gz.part", "b.parquet.snappy"])
def test_leaving_out_what_looks_like_data_is_a_warning(make, name):
    make("c/a.jsonl", "c/a.jsonl.idx", f"c/{name}")
    with pytest.warns(UserWarning, match=f"such as {name}"):
        assert names("c") == ["a.jsonl"]


def test_a_large_file_is_data_whatever_it_is_called(make):
    make("c/state.json", "c/tokenizer.json", content='{"text": "a"}\n' * 100_000)
    make("c/city.json", "c/config.json")
    assert names("c") == ["city.json", "state.json"]


@pytest.mark.parametrize(
    ("data", "other", "is_pointed_out"),
    [
        ("city.json", "state.json", True),
        ("letter.txt", "notice.txt", True),
        ("city.jsonl", "state.json", False),
        ("letter.txt", "README.txt", False),
    ],
)
def test_leaving_out_a_namesake_of_a_note_is_pointed_out(make, caplog, data, other, is_pointed_out):
    make(f"c/{data}", f"c/{other}")
    assert names("c") == [data]
    assert (f"such as {other}" in caplog.text) == is_pointed_out


def test_a_note_among_records_is_pointed_out(make, caplog):
    make("c/a.jsonl", "c/urls.txt")
    assert names("c") == ["a.jsonl", "urls.txt"]
    assert "such as urls.txt" in caplog.text


def test_a_cards_pattern_matches_files_and_not_folders(make):
    import datasets

    make("d/data/a.jsonl", "d/data/old/b.jsonl")
    make("d/README.md", content="---\nconfigs: [{config_name: default, data_files: data/*}]\n---\n")
    theirs = datasets.data_files.resolve_pattern("data/*", os.path.abspath("d"))
    assert [file.path for file in resolve("d", split="train").files] == theirs
    assert names("d", split="train") == ["data/a.jsonl"]


@pytest.mark.parametrize("path", ["c", "c/**/*.*"])
@pytest.mark.parametrize(
    "files",
    [
        ["train.jsonl", "test.jsonl"],
        ["train/a.csv", "validation/a.csv"],
        ["data/train_sft-00000-of-00001.parquet", "data/test_sft-00000-of-00001.parquet"],
        ["wiki.train.txt", "wiki.valid.txt"],
        ["00.jsonl.zst", "val.jsonl.zst"],
    ],
)
def test_reading_held_out_files_with_the_rest_is_a_warning(make, path, files):
    make(*(f"c/{name}" for name in files))
    with pytest.warns(UserWarning, match=f"test or validation split, such as {files[1]}"):
        assert names(path) == sorted(files)


@pytest.mark.filterwarnings("error")
def test_files_that_are_no_mixed_splits_give_no_warning(make):
    make("c/train.jsonl", "c/test.jsonl", "test/a.jsonl", "test/b.jsonl", "d/dev-notes.txt", "d/contest.txt")
    assert names("c", split="train") == ["train.jsonl"]
    for path in (["c/train.jsonl", "c/test.jsonl"], "test", "d"):
        assert len(names(path)) == 2
