"""Files over HTTP give the very records of the local files, whatever the server does."""

import email.utils
import gzip
import json
import random
import subprocess
import sys
import threading
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import write_jsonl
from support.reading import TEXT, check_reopening, drain, opened, raw_records, texts
from support.servers import Reply, Server, serve_files, unreliable

from tokenloom import DataError, TokenloomError
from tokenloom.catalog import resolve
from tokenloom.host import Host

TEXTS = [f"{index} 日本語 " + random.Random(index).randbytes(1500).hex() for index in range(150)]


def write(path):
    table = pa.table({"id": range(150), "text": TEXTS})
    if path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=20)
    elif path.suffix == ".arrow":
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table, max_chunksize=20)
    elif path.suffix == ".json":
        path.write_text(json.dumps(table.to_pylist(), indent=1))
    else:
        write_jsonl(path, TEXTS)
        if "gz" in path.name:
            path.write_bytes(gzip.compress(path.read_bytes()))
    return path


NAMES = ["a b.jsonl", "a.jsonl.zst", "a.jsonl.gz", "gz-inside.jsonl", "a.json", "a.parquet", "a.arrow"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("resets", [False, True])
def test_faults_change_nothing(tmp_path, web, split_bytes, name, resets):
    split_bytes(150_000)
    path, url = write(tmp_path / name), f"{web.url}/{name}"
    web.fault, web.resets = unreliable(), resets
    assert raw_records(url) == raw_records(path)
    assert resolve(url).fingerprint == resolve(path).fingerprint
    check_reopening(url, every=70)


@pytest.mark.parametrize("name", NAMES)
def test_a_server_without_ranges(tmp_path, split_bytes, name):
    split_bytes(150_000)
    write(tmp_path / name)
    with serve_files(tmp_path, ranges=False) as server:
        assert texts(f"{server.url}/{name}") == TEXTS


def test_a_server_that_tells_no_size(tmp_path):
    content = write(tmp_path / "a.jsonl").read_bytes()
    with Server(lambda request: Reply(200, content, {"content-length": None})) as server:
        assert texts(f"{server.url}/a.jsonl") == TEXTS


def test_each_retry_goes_on_from_the_same_byte(tmp_path, web):
    size = write(tmp_path / "a.jsonl.zst").stat().st_size
    web.fault = lambda request: 10_000
    assert texts(f"{web.url}/a.jsonl.zst") == TEXTS
    asked = [request.headers["range"] for request in web.requests[1:]]
    assert asked == [f"bytes={begin}-{size - 1}" for begin in range(0, size, 10_000)]


@pytest.mark.parametrize("form", ["seconds", "date", "hub"])
def test_retry_after_is_obeyed(tmp_path, web, form):
    write(tmp_path / "a.jsonl")
    header, least = {
        "seconds": ({"retry-after": "0.3"}, 0.3),
        "date": ({"retry-after": email.utils.formatdate(time.time() + 1.5, usegmt=True)}, 0.2),
        "hub": ({"ratelimit": '"resolvers";r=0;t=1'}, 1),
    }[form]
    web.fault = lambda request: Reply(429, headers=header) if len(web.requests) == 2 else None
    assert texts(f"{web.url}/a.jsonl") == TEXTS
    assert web.requests[2].time - web.requests[1].time >= least


@pytest.mark.parametrize(("status", "tries"), [(404, 1), (403, 1), (503, 4)])
def test_lasting_failures_name_the_file_and_no_secret(tmp_path, web, monkeypatch, status, tries):
    monkeypatch.setenv("TOKENLOOM_RETRIES", "3")
    write(tmp_path / "a.jsonl")
    web.fault = lambda request: Reply(status) if len(web.requests) > 1 else None
    with pytest.raises(DataError, match=f"^{web.url}/a.jsonl: HTTP {status}") as caught:
        texts(web.url.replace("//", "//me:secret@") + "/a.jsonl?signature=secret")
    assert "secret" not in str(caught.value)
    assert len(web.requests) == 1 + tries
    assert web.requests[-1].headers["authorization"] == "Basic bWU6c2VjcmV0"
    assert web.requests[-1].path.endswith("?signature=secret")


def test_a_file_that_is_replaced_is_refused(tmp_path, web):
    path = write(tmp_path / "a.jsonl")

    def replace(request):
        if len(web.requests) == 3:
            path.write_bytes(path.read_bytes().swapcase())
        return 100_000

    web.fault = replace
    with pytest.raises(DataError, match="changed on the server"):
        raw_records(f"{web.url}/a.jsonl")


def test_closing_does_not_wait_out_a_retry(tmp_path, web):
    write(tmp_path / "a.jsonl")
    host = Host(threads=1)
    source = host.open(resolve(f"{web.url}/a.jsonl"), TEXT)
    web.fault = lambda request: Reply(429, headers={"retry-after": 3000})
    threading.Timer(0.1, host.close).start()
    with pytest.raises(TokenloomError, match="stopped"):
        source.open(0).read()


def test_only_the_wanted_columns_travel(tmp_path, web):
    rng = random.Random(0)
    blobs = [rng.randbytes(20_000) for _ in TEXTS]
    table = pa.table(
        {
            "blob": blobs,
            "doc": [{"text": text, "image": blob} for text, blob in zip(TEXTS, blobs, strict=True)],
        }
    )
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=50)
    [records] = raw_records(f"{web.url}/a.parquet", [["doc.text"]])
    assert [data.decode() for _, data, *_ in records] == TEXTS
    assert sum(request.sent for request in web.requests) < 1.3 * sum(map(len, TEXTS))


def test_small_row_groups_share_a_request(tmp_path, web):
    write(tmp_path / "a.parquet")
    assert texts(f"{web.url}/a.parquet") == TEXTS
    assert len(web.requests) == 3  # The size, the footer and the rows.


def test_reading_is_lazy_and_reopening_is_cheap(tmp_path, web):
    write_jsonl(tmp_path / "a.jsonl", TEXTS * 10)
    with opened(f"{web.url}/a.jsonl") as core:
        assert len(web.requests) == 1
        position = list(drain(core.open(0)))[-3][3]
        web.requests.clear()
        assert len(list(drain(core.open(0, position)))) == 2
    assert sum(request.sent for request in web.requests) < 100_000


def test_folders_globs_and_lists(tmp_path, web):
    for name, own in [
        ("c/a b.jsonl", ["a"]),
        ("c/d/e.jsonl.zst", ["e"]),
        ("c/empty.jsonl", []),
        ("c/README.txt", ["no"]),
    ]:
        write_jsonl(tmp_path / name, own)
    assert texts(f"{web.url}/c/") == texts(f"{web.url}/c/**/*.json*") == ["a", "e"]
    assert resolve(f"{web.url}/c/").fingerprint == resolve(tmp_path / "c").fingerprint
    assert texts([f"{web.url}/c/d/e.jsonl.zst", f"{web.url}/c/*.jsonl"]) == ["e", "a"]
    with pytest.raises(DataError, match="end a folder's URL with a slash"):
        resolve(f"{web.url}/c")


def test_any_fsspec_file_system(tmp_path):
    import fsspec

    memory = fsspec.filesystem("memory")
    for name in NAMES:
        memory.pipe(f"{tmp_path}/{name}", write(tmp_path / name).read_bytes())
    assert raw_records(f"memory://{tmp_path}") == raw_records(tmp_path)
    assert texts(f"memory://{tmp_path}/*.parquet") == texts(f"memory://{tmp_path}/a.json") == TEXTS
    memory.rm(str(tmp_path), recursive=True)


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.parquet"])
@pytest.mark.parametrize("trouble", ["none", "waiting to retry", "silence"])
def test_a_process_can_end_in_the_middle_of_a_download(tmp_path, web, name, trouble):
    write(tmp_path / name)
    ended = threading.Event()

    def fault(request):
        if len(web.requests) > 1 and trouble == "silence":
            ended.wait()
        return (
            Reply(429, headers={"retry-after": 3000}) if len(web.requests) > 1 and trouble != "none" else None
        )

    web.fault = fault
    program = f"""
import threading, time, tokenloom as tl
records = tl.records("{web.url}/{name}", epochs=None)
threading.Thread(target=lambda: [None for _ in records], daemon=True).start()
time.sleep(0.6)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=30)
    ended.set()
    assert result.returncode == 0, result.stderr


def test_an_index_pages_links_may_be_spelled_in_any_way(tmp_path, web):
    names = ["a", "b", "c d", "httpd", "sub/e"]
    for name in [*names, "../outside"]:
        write_jsonl(tmp_path / "my data" / f"{name}.jsonl", [name])
    links = [
        "./a.jsonl",
        "a.jsonl#top",
        "/my%20data/b.jsonl",
        f"{web.url}/my%20data/c%20d.jsonl",
        "httpd.jsonl",
    ]
    links += ["./sub/", "./", "../", "../outside.jsonl", "?C=N;O=D", "mailto:a.jsonl"]
    page = Reply(200, "".join(f'<a href="{link}">' for link in links).encode(), {"content-type": "text/html"})
    web.fault = lambda request: page if request.path == "/my%20data/" else None
    assert texts(f"{web.url}/my data/") == names


def test_a_listed_file_of_no_known_suffix_is_not_taken_for_empty(tmp_path, web):
    (tmp_path / "a.md").write_text("words")
    assert texts(f"{web.url}/", format="text") == ["words"]
