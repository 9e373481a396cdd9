"""Fork, spawn, pickle, Ctrl-C, exit and close(), each in a process of its own."""

import copy
import gc
import itertools
import json
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import time

import psutil
import pytest
from support.data import SMALL_TOKENIZER
from support.loaders import Job, make_loader, small_tokenizer, split_rows, write_source

import tokenloom as tl

PRELUDE = """
import itertools, multiprocessing, os, pickle, sys, threading, time
import tokenloom as tl

def make(sources=sys.argv[1:2], **keys):
    return tl.Loader(sources, sys.argv[2], **{"seq_len": 16, "epochs": None, **keys})

def take(loader, steps=3):
    return [batch["input_ids"].tolist() for batch in itertools.islice(loader, steps)]

def stalled():
    yield "one document"
    print("stalled", flush=True)
    time.sleep(600)

if __name__ == "__main__":
"""


@pytest.fixture(params=[".jsonl.zst", ".jsonl.gz"], ids=["native", "served by Python"])
def source(tmp_path, request):
    import gzip

    folder = write_source(tmp_path, "a", [300, 300], suffix=request.param)
    for file in folder.glob("*.gz"):
        file.write_bytes(gzip.compress(file.read_bytes()))
    return folder


def start(source, body):
    script = source.parent / "script.py"
    script.write_text(PRELUDE + textwrap.indent(textwrap.dedent(body), "    "))
    command = [sys.executable, "-W", "ignore::DeprecationWarning", script, source, SMALL_TOKENIZER]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    try:
        out, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    errors = [line for line in errors.splitlines() if "starts again" not in line]
    assert (process.returncode, errors) == (0, [])
    return out.split()


def test_a_forked_child_goes_on_from_the_position(source):
    body = """
    loader = make()
    batches = iter(loader)
    kept = next(batches)
    for _ in range(10):
        reader, writer = multiprocessing.Pipe(False)
        if (child := os.fork()) == 0:
            del kept
            writer.send(take(batches))
            sys.exit()
        print(reader.recv() == take(batches), os.waitpid(child, 0)[1])
    """
    assert finish(start(source, body)) == ["True", "0"] * 10


def test_a_spawned_child_goes_on_from_the_position(source):
    body = """
    loader = make()
    take(loader)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(take, [loader]) == take(loader))
    """
    assert finish(start(source, body)) == ["True"]


def test_exit_is_clean_with_loaders_running(source):
    body = """
    idle, dropped, busy = make(), make(), make()
    take(idle), take(dropped)
    del dropped
    def consume():
        try:
            for _ in busy:
                pass
        except tl.TokenloomError:
            pass
    threading.Thread(target=consume, daemon=True).start()
    time.sleep(0.1)
    print("done")
    """
    assert finish(start(source, body)) == ["done"]


@pytest.mark.parametrize("wait", ["take(make([stalled()]))", "make().skip(10**15)"])
def test_ctrl_c_ends_a_long_wait(tmp_path, wait):
    body = f"""
    print("ready", flush=True)
    try:
        {wait}
    except KeyboardInterrupt:
        print("interrupted")
    """
    process = start(write_source(tmp_path, "a", [300]), body)
    assert process.stdout.readline() == "ready\n"
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    assert finish(process)[-1] == "interrupted"


def test_the_core_imports_no_framework(source):
    body = """
    take(make())
    print(*{"torch", "jax", "transformers", "datasets", "tokenizers"} & set(sys.modules))
    """
    assert finish(start(source, body)) == []


def test_pickles_and_copies_keep_the_position(weighted):
    job = Job({"sources": weighted, "epochs": None, "lanes": 2}, 2)
    job.take(3)
    loader = job.loaders[1]
    copies = [pickle.loads(pickle.dumps(loader)), copy.deepcopy(loader), loader]
    first, *others = ([split_rows(batch) for batch in itertools.islice(one, 5)] for one in copies)
    assert others == [first, first]


def test_closing_or_dropping_a_loader_ends_its_threads_and_files(source):
    def held():
        gc.collect()
        process = psutil.Process(os.getpid())
        return process.num_threads(), process.num_fds()

    def settles_at(limits):
        deadline = time.monotonic() + 20
        while (
            any(now > limit for now, limit in zip(held(), limits, strict=True))
            and time.monotonic() < deadline
        ):
            time.sleep(0.01)
        return time.monotonic() < deadline

    loader = make_loader(sources=source, epochs=None)
    before = held()
    with loader:
        first = split_rows(next(iter(loader)))
        assert held()[0] > before[0]
    assert settles_at(before)
    assert first + split_rows(next(iter(loader))) == Job({"sources": source, "epochs": None}).take(2)
    del loader
    assert settles_at(before)


def test_a_rank_keeps_its_lanes_after_a_short_last_step(weighted):
    job = Job({"sources": weighted, "epochs": None, "lanes": 4, "max_rows": 7}, 2)
    job.take(4)
    for loader in job.loaders:
        copied = pickle.loads(pickle.dumps(loader))
        assert copied.state_dict() == loader.state_dict()
        loader.close()
        assert list(loader) == list(copied) == []
        assert len(list(loader)) == 4


@pytest.mark.parametrize("path", ["a", "a/*.jsonl", ["a/0000.jsonl", "a/0002.jsonl"]])
def test_a_pickle_keeps_its_files_and_counts_in_another_working_folder(three, tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chat.jinja").write_text("{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}")
    turns = [{"role": "user", "content": "salt"}, {"role": "assistant", "content": "water"}]
    (tmp_path / "chat.jsonl").write_text(json.dumps({"messages": turns}))
    chat = tl.Source("chat.jsonl", template=tl.Chat(chat_template="chat.jinja", loss="all"))
    recipe = {"sources": [path, chat], "tokenizer": small_tokenizer(), "seq_len": 32}
    loader, data = tl.Loader(**recipe), tl.Dataset(**recipe)
    loader.skip(2)
    write_source(tmp_path / "elsewhere", "a", [3, 3, 3])
    monkeypatch.chdir(tmp_path / "elsewhere")
    (tmp_path / "a" / "later.jsonl").write_text('{"text": "later"}')
    copied, copied_data = pickle.loads(pickle.dumps((loader, data)))
    assert copied.stats() == loader.stats()
    assert list(map(split_rows, copied)) == list(map(split_rows, loader)) != []
    assert split_rows(data.collate(list(copied_data))) == split_rows(data.collate(list(data)))


def test_a_pickled_dataset_refuses_a_file_that_has_changed(three):
    pickled = pickle.dumps(tl.Dataset(three, small_tokenizer(), 16))
    with (three[2] / "0000.jsonl").open("a") as file:
        file.write('{"text": "later"}\n')
    with pytest.raises(tl.TokenloomError, match="changed"):
        pickle.loads(pickled)


def test_many_sources_need_few_open_files_and_too_few_is_an_error_with_its_fix(tmp_path):
    body = """
    import resource
    loader = make([sys.argv[1]] * 60, shuffle={"documents": 60}, on_error="skip")
    resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
    print(len(take(loader)))
    loader.close()
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, 32))
    try:
        take(loader)
    except tl.DataError as error:
        print("ulimit -n" in str(error))
    """
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "large.jsonl").write_text((json.dumps({"text": "salt " * 200}) + "\n") * 5000)
    assert finish(start(tmp_path / "a", body)) == ["3", "True"]
