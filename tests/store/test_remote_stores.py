"""Stores behind URLs, read by ranges."""

import itertools
import json
import multiprocessing
import os
import pickle
import random
import shutil
import signal
import threading
import time

import pytest
from support.servers import Reply, serve_files
from support.stores import refusal, run, tokenize, tree, write_corpus, write_sparse_store

import tokenloom as tl


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("remote")
    write_corpus(root / "texts", files=3, documents=300, words=80)
    tokenize(*sorted((root / "texts").iterdir()), out=root / "store")
    return root / "store"


@pytest.fixture
def local(made, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENLOOM_CACHE", str(tmp_path / ".cache"))
    return shutil.copytree(made, tmp_path / "store")


@pytest.fixture
def url(local, web):
    """The server has no index pages."""
    web.fault = lambda request: None if "." in request.path else Reply(404)
    return f"{web.url}/store"


def loader(path, **keys):
    return tl.Loader(sources=[{"path": path, "name": "s"}], **{"seq_len": 512, "order": "indexed", **keys})


def rows(path, count=None, **keys):
    with loader(path, **keys) as opened:
        return [batch["input_ids"].tolist() for batch in itertools.islice(opened, count)]


def documents(store):
    return [ids.tolist() for ids in store]


def shard_bytes(server):
    return sum(request.sent for request in server.requests if request.path.endswith(".tokens"))


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize("layout", ["concat", "best_fit", "pad"])
def test_rows_equal_the_local_ones_though_connections_are_cut(local, url, web, layout):
    rng = random.Random(0)
    web.fault = lambda request: rng.randrange(3000) if rng.random() < 0.2 else None
    keys = {"layout": layout, "dp_rank": 1, "dp_size": 3, "batch_size": 2}
    assert rows(url, **keys) == rows(local, **keys) != []


def test_a_loss_mask_comes_with_the_ids_of_each_of_several_sources(local, url, web, tmp_path):
    records = [{"prompt": f"Say {n}.", "completion": f" {n}" * (n % 9 + 1)} for n in range(200)]
    (tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, records)))
    tokenize(tmp_path / "pairs.jsonl", "--template", "completion", out=tmp_path / "masked")

    def labels(root):
        sources = [f"{root}/masked", f"{root}/store"]
        with tl.Loader(
            sources=sources, seq_len=512, order="indexed", layout="best_fit", shuffle=False
        ) as opened:
            return [batch["labels"].tolist() for batch in opened]

    assert labels(web.url) == labels(tmp_path) != []
    with pytest.raises(tl.RecipeError, match="only one keeps a loss mask"):
        tl.Store([url, f"{web.url}/masked"])


def test_a_state_moves_between_a_remote_store_and_its_copy(local, url):
    with loader(url) as first, loader(local) as second:
        next(iter(first))
        second.load_state_dict(first.state_dict())
        assert next(iter(second))["input_ids"].tolist() == rows(local, 2)[1]


def test_store_reads_in_few_requests_and_hides_the_password(local, url, web):
    with tl.Store(url.replace("://", "://user:secret@")) as store:
        assert documents(store) == documents(tl.Store(local))
        assert len(web.requests) < 15
        assert store.tokenizer == tl.Store(local).tokenizer
        assert "secret" not in repr(store)
        store.close()
        assert store[-1].tolist() == pickle.loads(pickle.dumps(store))[-1].tolist()


def test_a_store_on_s3(local, s3):
    client, proxy = s3
    client.create_bucket(Bucket="stores")
    for name, data in tree(local).items():
        client.put_object(Bucket="stores", Key=f"all/one/{name}", Body=data)
    rng = random.Random(0)
    proxy.fault = lambda request: rng.randrange(2000) if rng.random() < 0.1 else None
    assert rows("s3://stores/all/one", dp_rank=0, dp_size=16) == rows(local, dp_rank=0, dp_size=16)
    assert documents(tl.Store("s3://stores/all")) == documents(tl.Store(local))
    store = tl.Store("s3://stores/all/one/")
    store[0]
    shard = min(local.glob("*.tokens"))
    client.put_object(Bucket="stores", Key=f"all/one/{shard.name}", Body=b"\1\1" + shard.read_bytes()[2:])
    with pytest.raises(tl.DataError, match=f"{shard.name}: the file has changed"):
        store[200]
    status, _, message = run("verify", "s3://stores/all/one")
    assert (status, f"{shard.name}: the shard is damaged" in message) == (1, True)


def test_a_store_on_the_hub_is_pinned_to_its_commit(local, hub):
    hub.commit(local)
    assert rows("hf://datasets/uonlp/CulturaX", 20) == rows(local, 20)
    hub.commit(local.parent)
    store = tl.Store("hf://datasets/uonlp/CulturaX/store")
    hub.commit(local / "tokenizer")
    store.verify()
    assert documents(pickle.loads(pickle.dumps(store))) == documents(tl.Store(local))


@pytest.mark.parametrize("name", ["short", "a-name-too-long-for-a-state-to-hold"])
def test_a_resume_reads_a_store_at_the_saved_commit(local, hub, tmp_path, name):
    recipe = {"sources": [{"path": "hf://datasets/uonlp/CulturaX", "name": name}], "order": "indexed"}
    hub.commit(local)
    with tl.Loader(**recipe, seq_len=512) as first:
        first.skip(3)
        state, expected = first.state_dict(), next(iter(first))["input_ids"].tolist()
    write_corpus(tmp_path / "later", files=1, documents=20, words=80)
    tokenize(tmp_path / "later", out=tmp_path / "later-store")
    hub.commit(tmp_path / "later-store")
    with tl.Loader(**recipe, seq_len=512) as second:
        second.load_state_dict(state)
        assert next(iter(second))["input_ids"].tolist() == expected


def test_a_rank_fetches_little_but_its_rows_of_many_shards(tmp_path, web):
    write_sparse_store(tmp_path / "big", shards=300, documents=2000, length=700)
    store = tl.Store(f"{web.url}/big")
    assert (len(store), len(web.requests)) == (600_000, 3)
    assert len(rows(f"{web.url}/big", seq_len=4096, dp_rank=3, dp_size=512, max_rows=512 * 60)) == 60
    assert shard_bytes(web) < 4 * 60 * 4096 * 2


@pytest.mark.parametrize("change", ["size", "version", "footer", "id", "gone"])
def test_damage_is_an_error_that_names_the_shard(local, url, change):
    shard = min(local.glob("*.tokens"))
    store = tl.Store(url)
    if change == "version":
        store[0]
        os.utime(shard, (1, 1))
    elif change == "gone":
        shard.unlink()
    else:
        size = shard.stat().st_size
        overwrite(shard, {"size": size, "footer": size - 2, "id": 20_000}[change], b"\xff\xff")
    cause = {"id": "not in the vocabulary", "gone": "no such file"}.get(change, "has changed")
    with pytest.raises(tl.DataError, match=f"{shard.name}.*{cause}"):
        documents(store)
    if change != "version":
        with pytest.raises(tl.DataError, match=f"{shard.name}.*{cause}"):
            rows(url)
        with pytest.raises(tl.DataError, match=shard.name):
            store.verify()


def test_the_disk_cache_is_shared_bounded_and_checked(local, url, web, tmp_path):
    expected, size = rows(local), sum(shard.stat().st_size for shard in local.glob("*.tokens"))
    cache = tl.Cache(path=tmp_path / "pages", bytes=10 * size)
    assert rows(url, cache=cache) == expected
    web.requests.clear()
    assert rows(url, cache=cache) == expected
    assert shard_bytes(web) < size / 10
    [file] = (tmp_path / "pages").iterdir()
    for offset in range(0, file.stat().st_size, 3001):
        overwrite(file, offset, b"\1")
    assert rows(url, cache=cache) == expected

    small = {"path": str(tmp_path / "pages"), "bytes": size // 2}
    with multiprocessing.get_context("fork").Pool(2) as pool:
        ranks = [pool.apply_async(rows, [url], {"cache": small}) for _ in range(2)]
        assert [rank.get(60) for rank in ranks] == [expected] * 2
    assert 0 < file.stat().st_size <= size // 2


def test_the_disk_cache_forgets_a_shard_that_was_mended(local, url, tmp_path):
    shard, expected = min(local.glob("*.tokens")), rows(local)
    whole = shard.read_bytes()
    overwrite(shard, 100, b"\xff\xff")
    with pytest.raises(tl.DataError, match="not in the vocabulary"):
        rows(url, cache={"path": tmp_path / "pages"})
    shard.write_bytes(whole)
    assert rows(url, cache={"path": tmp_path / "pages"}) == expected


def test_a_forked_child_reads_on(local, url):
    store, dataset = tl.Store(url), tl.Dataset(sources=[url], seq_len=64, order="indexed")
    store[0], dataset[0]
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    child = context.Process(
        target=lambda: answers.put((store[500].tolist(), dataset[700]["input_ids"].tolist()))
    )
    child.start()
    assert answers.get(timeout=60) == (tl.Store(local)[500].tolist(), dataset[700]["input_ids"].tolist())
    child.join()


def test_ctrl_c_and_close_do_not_wait_for_a_silent_server(url, web):
    store, dataset, opened = (
        tl.Store(url),
        tl.Dataset(sources=[url], seq_len=64, order="indexed"),
        loader(url),
    )
    answer = threading.Event()
    web.fault = lambda request: answer.wait(50) and None
    started = time.monotonic()
    for wait in (lambda: store[0], lambda: dataset[0], lambda: list(opened)):
        threading.Timer(0.2, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            wait()
    opened.close()
    store.close()
    assert time.monotonic() - started < 40
    web.fault = lambda request: None
    answer.set()


def test_what_cannot_work_is_refused_with_advice(local, url, tmp_path):
    with pytest.raises(tl.RecipeError, match="order: indexed"):
        loader(url, order="streaming")
    assert "Copy it to a local disk" in refusal(2, url, out=tmp_path / "out")
    write_sparse_store(tmp_path / "big", shards=1, documents=1, length=9 << 20)
    with serve_files(tmp_path, ranges=False) as server:
        with pytest.raises(tl.DataError, match="ignores ranges"):
            tl.Store(f"{server.url}/big")[0]
        (local / "tokenloom-store.json").rename(local / "tokenloom-job.json")
        with pytest.raises(tl.DataError, match="unfinished"):
            tl.Store(f"{server.url}/store/")
