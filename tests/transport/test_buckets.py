"""Objects in buckets: S3 through s3fs and moto, and file systems that answer as gcsfs does."""

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from support.reading import TEXT, drain, opened, texts

from tokenloom import DataError
from tokenloom.catalog import resolve
from tokenloom.transport.ranges import RangeReader

LINE = b'{"text": "a"}\n'


@pytest.fixture
def memory(tmp_path, quick_retries):
    system = fsspec.filesystem("memory")
    system.pipe(f"{tmp_path}/a.jsonl", LINE)
    yield f"memory://{tmp_path}"
    system.rm(str(tmp_path), recursive=True)


def check_replacing_is_refused(folder, put):
    for path in (f"{folder}/a.jsonl", f"{folder}/", f"{folder}/*.jsonl"):
        for other in (LINE.upper(), LINE * 2, LINE[:5]):
            put(LINE)
            [file] = resolve(path).files
            reader = RangeReader(file.path, file.size, file.version)
            assert reader.read(0, 8) == LINE[:8]
            with opened(path, TEXT) as source:
                put(other)
                with pytest.raises(DataError, match=r"a\.jsonl: the file has changed"):
                    list(drain(source.open(0)))
            with pytest.raises(DataError, match="has changed"):
                reader.read(8, 14)


def test_a_replaced_object_is_refused_on_s3(s3):
    client, _ = s3
    client.create_bucket(Bucket="replaced")
    check_replacing_is_refused(
        "s3://replaced/c", lambda body: client.put_object(Bucket="replaced", Key="c/a.jsonl", Body=body)
    )


def test_a_cache_may_stand_before_s3(s3, tmp_path, monkeypatch):
    client, _ = s3
    monkeypatch.setitem(fsspec.config.conf, "simplecache", {"cache_storage": str(tmp_path)})
    client.create_bucket(Bucket="cached")
    client.put_object(Bucket="cached", Key="a.jsonl", Body=LINE)
    assert texts("simplecache::s3://cached/a.jsonl") == ["a"]


def test_a_replaced_object_is_refused_elsewhere(memory):
    check_replacing_is_refused(
        memory, lambda body: fsspec.filesystem("memory").pipe(f"{memory}/a.jsonl", body)
    )


def test_the_403_of_gcsfs_fails_at_once(memory, monkeypatch):
    def forbid(self, path, **_):
        raise OSError(f"Forbidden: {path}\nThe caller does not have storage.objects.get access")

    monkeypatch.setattr(MemoryFileSystem, "cat_file", forbid)
    with pytest.raises(DataError, match=r"a\.jsonl: HTTP 403: access is denied$"):
        texts(memory)


def test_an_object_that_google_would_inflate_is_refused_with_the_reason(memory, monkeypatch):
    info, find = MemoryFileSystem.info, MemoryFileSystem.find
    mark = {"contentEncoding": "gzip"}
    monkeypatch.setattr(MemoryFileSystem, "info", lambda *a, **k: info(*a, **k) | mark)
    monkeypatch.setattr(
        MemoryFileSystem, "find", lambda *a, **k: {name: one | mark for name, one in find(*a, **k).items()}
    )
    for path in (memory, f"{memory}/a.jsonl"):
        with pytest.raises(DataError, match=r"a\.jsonl: the object has the content encoding gzip"):
            resolve(path)
    monkeypatch.undo()
