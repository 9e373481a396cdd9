import errno
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import time

import pytest
from support.data import write_jsonl
from support.stores import (
    SAMPLE,
    command,
    make_texts,
    refusal,
    shard_stamps,
    tokenize,
    tokenize_args,
    tree,
    write_corpus,
)

import tokenloom as tl
from tokenloom.prepare import formats, inputs, tokenizing
from tokenloom.prepare.folder import OutputFolder

SMALL_SHARDS = """
from tokenloom.prepare import formats, inputs, tokenizing
tokenizing.SHARD_BYTES, inputs.MIN_GROUP_BYTES, formats.STORE_SHARD_BYTES = 60_000, 1, 100_000
"""


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    write_corpus(folder, files=5, documents=3000)
    return folder


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(tokenizing, "SHARD_BYTES", 60_000)
    monkeypatch.setattr(inputs, "MIN_GROUP_BYTES", 1)
    monkeypatch.setattr(formats, "STORE_SHARD_BYTES", 100_000)


def opens(folder):
    try:
        tl.Store(folder).verify()
    except tl.DataError as error:
        assert "unfinished" in str(error) or "not a token store" in str(error)
        return False
    return True


def wait_for_shards(process, folder, count):
    while process.poll() is None:
        if sum(name.endswith(".tokens") for _, _, names in os.walk(folder) for name in names) >= count:
            return
        time.sleep(0.001)


def finish_after_kill(args, out, expected, **keywords):
    """Returns how many shards the second run kept."""
    whole, before = opens(out), shard_stamps(out)
    if whole and not (out / "tokenloom-work" / "publish.json").exists():
        assert "--overwrite" in refusal(2, *args, out=out, **keywords)
    else:
        tokenize(*args, out=out, **keywords)
    assert tree(out) == expected
    assert "--shuffle" in args or before <= shard_stamps(out)
    return 0 if whole else len(before)


@pytest.mark.parametrize(("flags", "kills"), [([], 20), (["--shuffle"], 6)])
def test_a_killed_job_is_finished_by_running_it_again(corpus, tmp_path, small_shards, flags, kills):
    tokenize(corpus, *flags, out=tmp_path / "unbroken")
    expected, shards = tree(tmp_path / "unbroken"), len(shard_stamps(tmp_path / "unbroken"))
    rng, kept = random.Random(0), 0
    for attempt in range(kills):
        out = tmp_path / str(attempt)
        process = subprocess.Popen(command(tokenize_args(corpus, *flags, out=out), SMALL_SHARDS))
        wait_for_shards(process, out, rng.randint(1, shards * (1 + len(flags))))
        process.kill()
        process.wait()
        kept += finish_after_kill([corpus, *flags], out, expected)
    assert kept > 0


@pytest.mark.slow
def test_kills_at_random_moments_on_the_real_corpus(data, tmp_path):
    args, keywords = [data / "corpus" / "en"], {"tokenizer": data / "tokenizers" / "gpt2"}
    started = time.monotonic()
    subprocess.run(command(tokenize_args(*args, out=tmp_path / "unbroken", **keywords)), check=True)
    seconds, expected = time.monotonic() - started, tree(tmp_path / "unbroken")
    rng, kept = random.Random(0), []
    for attempt in range(20):
        out = tmp_path / str(attempt)
        process = subprocess.Popen(command(tokenize_args(*args, out=out, **keywords)))
        time.sleep(rng.uniform(0, seconds))
        process.kill()
        process.wait()
        kept.append(finish_after_kill(args, out, expected, **keywords))
        shutil.rmtree(out)
    print("shards kept:", kept)
    assert any(kept)


@pytest.mark.parametrize(("old", "new"), [("store", "store"), ("megatron", "store"), ("store", "megatron")])
def test_an_overwrite_can_be_cut_off_at_every_step(tmp_path, monkeypatch, old, new):
    class Cut(BaseException):
        pass

    def until(steps, function):
        def counted(*args, **keywords):
            if next(steps) <= 0:
                raise Cut
            return function(*args, **keywords)

        return counted

    new_args = [SAMPLE / "ja", "--format", new, "--overwrite"]
    tokenize(*new_args, out=tmp_path / "new")
    for allowed in itertools.count():
        out = tmp_path / str(allowed)
        tokenize(SAMPLE / "en", SAMPLE / "zh", "--format", old, out=out)
        steps = itertools.count(allowed, -1)
        try:
            # Every later step fails too, so nothing is tidied up, as after a kill.
            with monkeypatch.context() as patch:
                for name in ("replace", "unlink", "rmdir"):
                    patch.setattr(os, name, until(steps, getattr(os, name)))
                tokenize(*new_args, out=out)
            break
        except Cut:
            assert not opens(out) or len(tl.Store(out)) in (22, 6)
        tokenize(*new_args, out=out)
        assert tree(out) == tree(tmp_path / "new")
    assert allowed > 10


def test_a_publication_that_was_cut_off_needs_no_overwrite(tmp_path, monkeypatch):
    def fail(source, target):
        raise OSError(errno.EIO, "Input/output error", target)

    expected = tokenize(SAMPLE / "en", out=tmp_path / "unbroken")
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", fail)
        assert "Input/output error" in refusal(1, SAMPLE / "en", out=tmp_path / "store")
    assert tokenize(SAMPLE / "en", out=tmp_path / "store")["tokens"] == expected["tokens"]
    assert tree(tmp_path / "store") == tree(tmp_path / "unbroken")


@pytest.mark.parametrize("format", ["store", "hf", "megatron", "llmc"])
def test_a_full_disk_is_named_and_loses_nothing(corpus, tmp_path, format):
    args, out = [SAMPLE / "en", corpus, SAMPLE / "ja", "--format", format, "--threads", 1], tmp_path / "out"
    tokenize(*args, out=tmp_path / "unbroken")
    # For an export, the shards fit and the export does not.
    largest = max(map(len, tree(tmp_path / "unbroken").values()))
    setup = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({largest - 1},) * 2)"
    setup += "" if format == "store" else SMALL_SHARDS
    result = subprocess.run(command(tokenize_args(*args, out=out), setup), capture_output=True, text=True)
    assert result.returncode == 1 and "disk is full" in result.stderr and "Traceback" not in result.stderr
    assert sorted(os.listdir(out)) == ["tokenloom-job.json", "tokenloom-work"]
    assert not list(out.rglob("*.tmp"))
    kept = len(shard_stamps(out))
    result = subprocess.run(
        command(tokenize_args(*args, out=out), setup.partition("\n")[2]), capture_output=True, check=True
    )
    assert json.loads(result.stdout)["reused_shards"] == kept > 0
    if format != "hf":  # Its fingerprint stands for the shards, which are smaller here.
        assert tree(out) == tree(tmp_path / "unbroken")


class TestAnUnfinishedJob:
    @pytest.fixture
    def folder(self, tmp_path, small_shards):
        """Inputs whose last file has a bad line, and the job that stopped at it."""
        for seed, name in enumerate("abc"):
            write_jsonl(
                tmp_path / "in" / f"{name}.jsonl", make_texts(1500, seed) + [{"text": None}] * (name == "c")
            )
        assert "c.jsonl:1501" in refusal(1, tmp_path / "in", "--threads", 1, out=tmp_path / "out")
        assert not opens(tmp_path / "out")
        return tmp_path

    def finish(self, folder, *flags):
        summary = tokenize(folder / "in", *flags, out=folder / "out")
        tokenize(folder / "in", *flags, out=folder / "fresh")
        assert tree(folder / "out") == tree(folder / "fresh")
        return summary["reused_shards"]

    def test_is_no_source(self, folder):
        with pytest.raises(tl.TokenloomError, match="unfinished"):
            tl.Loader(sources=[folder / "out"], seq_len=8)

    def test_goes_on_inside_a_file_when_told_to_skip(self, folder):
        shards = len(shard_stamps(folder / "out"))
        assert self.finish(folder, "--on-error", "skip") == shards >= 8

    def test_keeps_the_other_files_shards_when_one_is_mended(self, folder):
        write_jsonl(folder / "in" / "c.jsonl", make_texts(900, 7))
        assert self.finish(folder) == len(list((folder / "out").glob("shard-00000[01]-*")))

    def test_notices_a_change_that_keeps_the_size(self, folder):
        path = folder / "in" / "a.jsonl"
        path.write_bytes(path.read_bytes().replace(b"e", b"o").replace(b'"toxt"', b'"text"'))
        assert self.finish(folder, "--on-error", "skip") > 0

    def test_notices_a_file_that_was_added_in_front(self, folder):
        write_jsonl(folder / "in" / "0.jsonl", ["first"])
        self.finish(folder, "--on-error", "skip")

    def test_makes_lost_or_cut_files_again(self, folder):
        first, second, *_ = sorted((folder / "out").rglob("*-0001.tokens"))
        first.write_bytes(b"")
        second.with_suffix(".tokens.receipt").write_bytes(b"\0" * 20)
        assert self.finish(folder, "--on-error", "skip") > 0

    @pytest.mark.parametrize(
        ("flags", "named"),
        [
            (["--add-token", "the"], "--tokenizer"),
            (["--special-text", "match"], "--special-text"),
            (["--field", "text"], "--field"),
        ],
    )
    def test_refuses_other_settings(self, folder, flags, named):
        before = tree(folder / "out")
        assert f"differs in: {named}." in refusal(2, folder / "in", *flags, out=folder / "out")
        assert tree(folder / "out") == before
        assert self.finish(folder, *flags, "--on-error", "skip", "--overwrite") == 0

    def test_does_not_pass_off_skipped_records_as_read(self, folder, monkeypatch):
        with monkeypatch.context() as patch:
            patch.setattr(OutputFolder, "publish", lambda *_: os.stat(folder / "absent"))
            refusal(1, folder / "in", "--on-error", "skip", out=folder / "out")
        assert "c.jsonl:1501" in refusal(1, folder / "in", out=folder / "out")


def test_an_input_that_changes_during_the_job_is_not_published(tmp_path, monkeypatch):
    path = write_jsonl(tmp_path / "a.jsonl", ["old"])
    run = tokenizing.Tokenizing.run
    with monkeypatch.context() as patch:
        patch.setattr(
            tokenizing.Tokenizing, "run", lambda *args: (run(*args), write_jsonl(path, ["newer"]))[0]
        )
        assert "a.jsonl changed" in refusal(1, path, out=tmp_path / "store")
    assert tokenize(path, out=tmp_path / "store")["bytes"] == 5


def test_only_our_own_files_are_replaced(tmp_path):
    out = tmp_path / "out"
    tokenize(SAMPLE / "en", "--format", "bin", out=out)
    (out / "val.bin").write_bytes(b"mine")
    (out / "data.idx").write_bytes(b"mine")
    before = tree(out)
    assert "--overwrite" in refusal(2, SAMPLE / "ja", out=out)
    assert tree(out) == before
    assert "data.idx" in refusal(2, SAMPLE / "ja", "--format", "megatron", "--overwrite", out=out)
    assert before.items() <= tree(out).items()
    tokenize(SAMPLE / "ja", "--overwrite", out=out)
    assert tree(out)["val.bin"] == b"mine" and "train.bin" not in tree(out)

    write_jsonl(tmp_path / "theirs" / "notes.jsonl", ["mine"])
    assert "never overwritten" in refusal(2, SAMPLE / "en", "--overwrite", out=tmp_path / "theirs")
    assert os.listdir(tmp_path / "theirs") == ["notes.jsonl"]
    assert "not a folder" in refusal(2, SAMPLE / "en", "--overwrite", out=out / "val.bin")


def test_a_failed_overwrite_leaves_the_old_store_usable(tmp_path):
    tokenize(SAMPLE / "en", out=tmp_path / "store")
    bad = write_jsonl(tmp_path / "bad.jsonl", [{}])
    refusal(1, SAMPLE / "ja", bad, "--overwrite", out=tmp_path / "store")
    assert opens(tmp_path / "store") and len(tl.Store(tmp_path / "store")) == 16
    with tl.Loader(sources=[tmp_path / "store"], seq_len=8) as loader:
        assert next(iter(loader))["input_ids"].shape == (1, 8)


def test_the_output_may_lie_inside_the_input_folder(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", ["one", "two"])
    for format in ("store", "store", "hf"):
        assert tokenize(tmp_path, "--format", format, "--overwrite", out=tmp_path / "out")["documents"] == 2
    assert "inside --out" in refusal(2, tmp_path, "--overwrite", out=tmp_path / "out")


def test_a_second_job_is_refused_and_ctrl_c_stops_the_first(corpus, tmp_path, small_shards):
    out = tmp_path / "out"
    # Slowed down, so that it is still running when the test needs it.
    setup = (
        SMALL_SHARDS + "import time, tokenloom.cli; tokenloom.cli.Console.progress = lambda *_: time.sleep(5)"
    )
    process = subprocess.Popen(
        command(tokenize_args(corpus, "--quiet", out=out), setup), stderr=subprocess.PIPE, text=True
    )
    try:
        while process.poll() is None and not out.joinpath("tokenloom-work").exists():
            time.sleep(0.005)
        assert "another command" in refusal(2, corpus, "--overwrite", out=out)
        wait_for_shards(process, out, 1)
    finally:
        process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == ("tokenloom: error: interrupted\n", 130)
    assert tokenize(corpus, out=out)["reused_shards"] > 0
    assert opens(out)


def test_a_kill_just_after_the_store_is_whole_needs_no_overwrite(tmp_path):
    args = tokenize_args(SAMPLE / "en", out=tmp_path / "store")
    setup = "import os, shutil\n"
    setup += "shutil.rmtree = lambda path, **_: 'input-' in path and os.kill(os.getpid(), 9)"
    assert subprocess.run(command(args, setup)).returncode == -signal.SIGKILL
    assert opens(tmp_path / "store")
    assert tokenize(SAMPLE / "en", out=tmp_path / "store")["documents"] == 16
    assert not list((tmp_path / "store").glob("tokenloom-[jw]*"))


def test_a_finished_job_leaves_no_teardown_in_which_to_be_killed(tmp_path):
    setup = """
import os, runpy
class KillsInTeardown:
    def __del__(self, kill=os.kill, process=os.getpid()):
        kill(process, 9)
sys.modules["tokenloom"].held = KillsInTeardown()
runpy.run_module("tokenloom", run_name="__main__")
"""
    args = tokenize_args(SAMPLE / "en", out=tmp_path / "store")
    assert json.loads(subprocess.check_output(command(args, setup)))["documents"] == 16
