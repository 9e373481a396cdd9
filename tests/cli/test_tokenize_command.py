import collections
import gzip
import json
import os
import pty
import random
import shutil
import subprocess
import sys

import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.stores import (
    SAMPLE,
    command,
    make_texts,
    refusal,
    run,
    tokenize,
    tokenize_args,
    tree,
    write_corpus,
)

import tokenloom as tl
from tokenloom.cli.console import Console
from tokenloom.prepare import formats, tokenizing
from tokenloom.store.documents import StoreDocuments


def texts_of(folder):
    store = tl.Store(folder)
    return [store.tokenizer.decode(ids) for ids in store]


@pytest.mark.parametrize(
    "flags", [[], ["--shuffle"], ["--format", "hf"], ["--format", "megatron", "--shuffle"]]
)
def test_bytes_depend_on_neither_threads_nor_paths(tmp_path, monkeypatch, flags):
    monkeypatch.setattr(tokenizing, "SHARD_BYTES", 50_000)
    write_corpus(tmp_path / "here", files=4, documents=1500)
    shutil.copytree(tmp_path / "here", tmp_path / "a" / "there", copy_function=shutil.copy)
    shutil.copytree(SMALL_TOKENIZER, tmp_path / "vocabulary")
    tokenize(tmp_path / "here", "--threads", 1, *flags, out=tmp_path / "one")
    tokenize(
        tmp_path / "a" / "there",
        "--threads",
        7,
        *flags,
        out=tmp_path / "seven",
        tokenizer=tmp_path / "vocabulary",
    )
    assert tree(tmp_path / "one") == tree(tmp_path / "seven")


def test_many_small_files_share_shards_and_keep_their_order(tmp_path):
    texts = make_texts(400)
    for number, text in enumerate(texts):
        write_jsonl(tmp_path / "in" / f"{number:04}.jsonl", [text])
    tokenize(tmp_path / "in", out=tmp_path / "store")
    assert texts_of(tmp_path / "store") == texts
    assert len(list((tmp_path / "store").glob("*.tokens"))) == 1
    assert StoreDocuments(str(tmp_path / "store")).core.locate(321).startswith("0321.jsonl:1 ")


def test_odd_records_are_counted(tmp_path):
    eos = tl.Tokenizer.load(SMALL_TOKENIZER).eos_id
    spelling = tl.Tokenizer.load(SMALL_TOKENIZER).id_to_token(eos)
    lines = [
        '{"text": ""}',
        "{broken",
        json.dumps({"text": f"a{spelling}"}),
        r'{"text": "\ud800 \udc00"}',
        '{"text": 3}',
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    assert "a.jsonl:2: " in refusal(1, tmp_path / "a.jsonl", out=tmp_path / "plain")
    assert not (tmp_path / "plain").exists()

    status, stdout, stderr = run(
        *tokenize_args(tmp_path / "a.jsonl", "--on-error", "skip", out=tmp_path / "plain")
    )
    counts = {"documents": 3, "skipped": 2, "empty": 1, "special_text": 1, "lone_surrogates": 2}
    assert status == 0 and counts.items() <= json.loads(stdout).items()
    assert "a.jsonl:2: " in stderr and "a.jsonl:5: " in stderr and "--special-text match" in stderr
    assert texts_of(tmp_path / "plain") == ["", f"a{spelling}", "\ufffd \ufffd"]
    assert eos not in tl.Store(tmp_path / "plain")[1]

    tokenize(tmp_path / "a.jsonl", "--on-error", "skip", "--special-text", "match", out=tmp_path / "match")
    assert tl.Store(tmp_path / "match")[1][-1] == eos


def test_an_input_with_no_document_is_an_error(tmp_path):
    (tmp_path / "blank.jsonl").write_text("\n\n")
    assert "no record" in refusal(1, tmp_path / "blank.jsonl", out=tmp_path / "store")
    stderr = refusal(1, SAMPLE / "en", "--field", "body", "--on-error", "skip", out=tmp_path / "store")
    assert "all 16 records are bad" in stderr and "body" in stderr
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_a_truncated_gzip_publishes_nothing(tmp_path, on_error):
    whole = gzip.compress(write_jsonl(tmp_path / "a.jsonl", make_texts(3000)).read_bytes())
    (tmp_path / "a.jsonl.gz").write_bytes(whole[: len(whole) // 2])
    stderr = refusal(
        1, SAMPLE / "en", tmp_path / "a.jsonl.gz", "--on-error", on_error, out=tmp_path / "store"
    )
    assert "a.jsonl.gz" in stderr
    with pytest.raises(tl.DataError):
        tl.Store(tmp_path / "store")
    assert not list((tmp_path / "store").glob("*.tokens"))


def test_flags_reach_the_source_and_the_tokenizer(tmp_path):
    write_jsonl(tmp_path / "a.data", [{"page": {"body": "one <new>"}}, {"page": {"body": "x" * 3000}}])
    flags = [
        "--input-format",
        "jsonl",
        "--field",
        "page.body",
        "--max-record-bytes",
        "2K",
        "--on-error",
        "skip",
    ]
    tokens = [
        "--add-token",
        "<new>",
        "--add-token",
        "<start>",
        "--bos",
        "<start>",
        "--eos",
        "7",
        "--special-text",
        "match",
    ]
    assert tokenize(tmp_path / "a.data", *flags, *tokens, out=tmp_path / "store")["skipped"] == 1
    store, size = tl.Store(tmp_path / "store"), tl.Tokenizer.load(SMALL_TOKENIZER).vocab_size
    assert (store[0][-1], store.tokenizer.bos_id, store.tokenizer.eos_id) == (size, size + 1, 7)


def test_a_shuffle_moves_every_document_and_remembers_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "STORE_SHARD_BYTES", 30_000)
    texts = write_corpus(tmp_path / "in", files=3, documents=700)
    tokenize(tmp_path / "in", out=tmp_path / "plain")
    tokenize(tmp_path / "in", "--shuffle", out=tmp_path / "0")
    tokenize(tmp_path / "in", "--shuffle", "--seed", 1, out=tmp_path / "1")
    shuffled = texts_of(tmp_path / "0")
    assert sorted(shuffled) == sorted(texts) and texts != shuffled != texts_of(tmp_path / "1")
    assert all(70 < count < 130 for count in collections.Counter(text[0] for text in shuffled[:300]).values())
    tl.Store(tmp_path / "0").verify()

    before, after = (StoreDocuments(str(tmp_path / name)).core for name in ("plain", "0"))
    for position, text in enumerate(shuffled):
        file, line = map(int, text.split()[0].split("-"))
        assert after.locate(position).startswith(f"{file:03}.jsonl{'.zst' * (file % 2)}:{line + 1} ")
        assert after.text_hash(position) == before.text_hash(700 * file + line)


def test_lines_are_counted_across_the_splits_of_a_large_file(tmp_path):
    # Blank lines lie wherever the file is cut, and belong to no record.
    with open(tmp_path / "a.jsonl", "w") as file:
        for number in range(140):
            file.write(json.dumps({"text": str(number)}) + "\n" + (" " * 9999 + "\n") * 100)
    tokenize(tmp_path / "a.jsonl", out=tmp_path / "store")
    documents = StoreDocuments(str(tmp_path / "store"))
    assert len(documents.manifest.origins) > 1
    assert [documents.core.locate(i).split()[0] for i in range(140)] == [
        f"a.jsonl:{101 * i + 1}" for i in range(140)
    ]


class TestWeights:
    @pytest.fixture
    def inputs(self, tmp_path):
        sizes = {"a": (4000, 10), "b": (150, 200), "c": (1000, 40)}
        return [
            write_jsonl(tmp_path / f"{name}.jsonl", make_texts(count, seed, words))
            for seed, (name, (count, words)) in enumerate(sizes.items())
        ]

    @pytest.mark.parametrize("flags", [[], ["--shuffle"]])
    def test_shares_of_tokens_hold_and_nothing_is_lost(self, inputs, tmp_path, flags):
        summary = tokenize(*inputs, "--weights", "0.2,0.5,0.3", *flags, out=tmp_path / "mix")
        texts, store = texts_of(tmp_path / "mix"), tl.Store(tmp_path / "mix")
        tokens = collections.Counter()
        for text, ids in zip(texts, store, strict=True):
            tokens[text[0]] += len(ids)
        assert [tokens[key] / store.num_tokens for key in "012"] == pytest.approx([0.2, 0.5, 0.3], abs=0.003)
        assert len(set(texts)) == 5150
        assert (summary["repeated"], summary["unused"]) == (len(texts) - 5150, 0)
        assert {text[0] for text in texts[:100]} == {text[0] for text in texts[-100:]} == set("012")
        repeats = collections.Counter(text for text in texts if text[0] == "1").values()
        assert max(repeats) - min(repeats) <= 1

    def test_shares_of_documents_can_stop_at_the_first_end(self, inputs, tmp_path):
        flags = ["--weights", 3, 1, 0, "--mix-by", "documents", "--stop", "first_exhausted"]
        summary = tokenize(*inputs, *flags, out=tmp_path / "mix")
        assert [text for text in texts_of(tmp_path / "mix") if text[0] == "0"] == make_texts(450, 0, 10)
        assert (summary["documents"], summary["repeated"], summary["unused"]) == (600, 0, 3550)

    def test_stores_mix_as_their_texts_do(self, inputs, tmp_path):
        flags = ["--weights", "1,2,3", "--shuffle"]
        tokenize(*inputs, *flags, out=tmp_path / "direct")
        tokenize(inputs[1], out=tmp_path / "b")
        tokenize(inputs[0], tmp_path / "b", inputs[2], *flags, out=tmp_path / "converted", tokenizer=None)
        assert tree(tmp_path / "converted") == tree(tmp_path / "direct")

    def test_an_input_that_cannot_fill_its_share_is_an_error(self, inputs, tmp_path):
        empty = write_jsonl(tmp_path / "empty.jsonl", [""])
        assert "empty.jsonl has no tokens" in refusal(
            1, inputs[0], empty, "--weights", "1,1", out=tmp_path / "mix"
        )
        assert "too often" in refusal(
            2, *inputs[:2], "--weights", "1e-30,1", "--overwrite", out=tmp_path / "mix"
        )


def test_stores_of_another_tokenizer_are_refused(tmp_path):
    tokenize(SAMPLE / "en", "--add-token", "<new>", out=tmp_path / "store")
    assert "another tokenizer" in refusal(2, tmp_path / "store", out=tmp_path / "copy")
    assert "--special-text" in refusal(
        2, tmp_path / "store", "--special-text", "match", out=tmp_path / "copy", tokenizer=None
    )
    assert "inside --out" in refusal(
        2, tmp_path / "store", "--overwrite", out=tmp_path / "store", tokenizer=None
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--weights", "1,2"], "2 weights"),
        (["--weights", "0"], "above 0"),
        (["--weights", "nan"], "0 or more"),
        (["--threads", "0"], "whole number"),
        (["--seed", "-1"], "whole number"),
        (["--format", "npy"], "invalid choice"),
        (["--max-record-bytes", "big"], "not a size"),
        (["--eos", "<absent>"], "<absent>"),
        (["--field", ""], "--field"),
        (["--ray", ""], "empty"),
        (["--shuf"], "unrecognized"),
    ],
)
def test_bad_usage_exits_with_2(tmp_path, flags, message):
    assert message in refusal(2, SAMPLE / "en", *flags, out=tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_an_output_url_is_not_taken_for_a_local_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "cannot be written to" in refusal(2, SAMPLE / "en", out="https://127.0.0.1/store")
    assert not os.listdir()


def test_text_needs_a_tokenizer(tmp_path):
    assert "--tokenizer" in refusal(2, SAMPLE / "en", out=tmp_path / "store", tokenizer=None)


def test_file_names_stay_text(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "\x1b[31m.jsonl").write_text("{")
    stderr = refusal(1, tmp_path / "in", out=tmp_path / "store")
    assert "\x1b" not in stderr and r"\x1b[31m.jsonl:1" in stderr


def test_help_and_the_plain_job_import_nothing_heavy(tmp_path):
    for args, unwanted in (
        (["--help"], {"tokenloom._core"}),
        (tokenize_args(SAMPLE / "en", out=tmp_path / "store"), set()),
    ):
        setup = "import atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
        result = subprocess.run(command(args, setup), capture_output=True, text=True, check=True)
        assert not {"numpy", "pyarrow", "fsspec", "huggingface_hub", *unwanted} & set(result.stderr.split())


def test_the_bar_is_drawn_only_on_a_terminal(tmp_path):
    args = [
        sys.executable,
        "-m",
        "tokenloom",
        *map(str, tokenize_args(SAMPLE / "en", "--overwrite", out=tmp_path / "store")),
    ]
    assert b"\r" not in subprocess.run(args, capture_output=True, check=True).stderr
    screen, terminal = pty.openpty()
    stdout = subprocess.run(args, stdout=subprocess.PIPE, stderr=terminal, check=True).stdout
    assert b"\rtokenizing [" in os.read(screen, 1 << 16)
    assert json.loads(stdout)["documents"] == 16
    os.close(screen)
    os.close(terminal)


def test_a_tilde_that_the_shell_left_means_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    tokenize(SAMPLE / "en", out="~/store")
    assert os.listdir() == ["home"] and len(tl.Store("~/store")) == 16
    assert run("verify", "~/store")[0] == 0
    assert "inside --out" in refusal(2, "~/store", "--overwrite", out="~/store")


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.zst"])
def test_progress_moves_inside_a_file(tmp_path, monkeypatch, name):
    # The job stops at the bad line, and more follows than it reads ahead, so the file never ends.
    tail = [random.Random(line).randbytes(50_000).hex() for line in range(400)]
    path = write_jsonl(tmp_path / name, [*make_texts(40_000), {}, *tail])
    shares = []
    monkeypatch.setattr(Console, "progress", lambda self, step, share, *_: shares.append(share))
    monkeypatch.setattr(tokenizing, "SHARD_BYTES", 1 << 20)
    refusal(1, path, "--threads", "2", out=tmp_path / "store")
    assert shares == sorted(shares) and 0 < shares[-1] < 1
