"""One pool of threads serves all of a loader's sources."""

import contextlib
import gzip
import itertools
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.data import write_jsonl
from support.loaders import small_tokenizer
from support.reading import TEXT, drain

import tokenloom as tl
from tokenloom.catalog import resolve
from tokenloom.host import Host


@pytest.fixture
def host():
    with contextlib.closing(Host(threads=2)) as host:
        yield host


def count(source):
    return len(list(drain(source.open(0))))


@pytest.mark.parametrize(("suffix", "most"), [("jsonl", 1), ("jsonl.gz", 3)])
def test_many_sources_share_few_threads(tmp_path, suffix, most):
    paths = [tmp_path / f"{number}.{suffix}" for number in range(400)]
    for number, path in enumerate(paths):
        line = b'{"text": "%d"}\n' % number
        path.write_bytes(gzip.compress(line) if suffix.endswith("gz") else line)
    before = set(threading.enumerate())
    records = iter(tl.records([tl.Source(path) for path in paths], threads=2))
    texts = [next(records)["text"] for _ in paths]
    assert len(set(threading.enumerate()) - before) <= most
    assert sorted(map(int, texts)) == list(range(400))


def test_threads_end_with_the_host(host):
    before = set(threading.enumerate())
    assert count(host.open(resolve(["a b", "c d"]), TEXT)) == 2
    host.close()
    assert set(threading.enumerate()) <= before


def test_closing_wakes_a_waiting_reader(host):
    release = threading.Event()
    source = host.open(resolve(iter(release.wait, True)), TEXT)
    threading.Timer(0.05, host.close).start()
    with pytest.raises(tl.TokenloomError, match="stopped"):
        source.open(0).read()
    release.set()


def test_stalled_sources_starve_no_other(host, web, tmp_path):
    for name in ("slow", "quick"):
        write_jsonl(tmp_path / f"{name}.jsonl", [name])
    slow, quick = (host.open(resolve(f"{web.url}/{name}.jsonl"), TEXT) for name in ("slow", "quick"))
    release = threading.Event()
    web.fault = lambda request: release.wait() and None if "slow" in request.path else None
    stalled = [slow] * 30 + [host.open(resolve(iter(release.wait, True)), TEXT) for _ in range(5)]
    with ThreadPoolExecutor(len(stalled)) as pool:
        try:
            counts = pool.map(count, stalled)
            while len(web.requests) < 2 + 11:  # Blocked iterables count against the 16 downloads.
                time.sleep(0.01)
            others = [quick, *(host.open(resolve(data), TEXT) for data in (["a b"], iter(["a b"])))]
            assert list(map(count, others)) == [1, 1, 1]
        finally:
            release.set()
        assert list(counts) == [1] * 30 + [0] * 5


def test_an_iterable_is_drawn_by_one_thread_at_a_time(host):
    drawing = threading.Lock()

    class Shared:
        def __iter__(self):
            for _ in range(3):
                assert drawing.acquire(blocking=False)
                time.sleep(0.005)
                drawing.release()
                yield "a b"

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, [host.open(resolve(Shared()), TEXT)] * 4)) == [3] * 4


class Failing:
    def __init__(self, at_once):
        self.at_once = at_once

    def __iter__(self):
        return self.fail() if self.at_once else itertools.chain(["a b"], iter(self.fail, None))

    def fail(self):
        raise KeyError("mine")


@pytest.mark.parametrize("at_once", [False, True])
def test_an_iterables_own_exception_is_the_cause(at_once):
    loader = tl.Loader(sources=[tl.Source(Failing(at_once))], tokenizer=small_tokenizer(), seq_len=8)
    with pytest.raises(tl.DataError, match="KeyError") as caught, loader:
        list(loader)
    cause = caught.value.__cause__
    assert isinstance(cause, KeyError) and traceback.extract_tb(cause.__traceback__)[-1].name == "fail"
