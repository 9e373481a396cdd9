"""`tokenize --out` to a bucket."""

import itertools
import uuid

import fsspec
import pytest
from support.stores import refusal, run, tokenize, tokenize_args, tree, write_corpus

import tokenloom as tl
from tokenloom.prepare.bucket import BucketOutput

MEMORY = fsspec.filesystem("memory")


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENLOOM_CACHE", str(tmp_path / "cache"))
    write_corpus(tmp_path / "texts", files=2, documents=30)
    return sorted((tmp_path / "texts").iterdir())


@pytest.fixture
def out():
    yield f"memory:///{(name := uuid.uuid4().hex)}/out"
    MEMORY.rm(MEMORY.glob(f"/{name}/**"))


def objects(url):
    system, root = fsspec.core.url_to_fs(url, skip_instance_cache=True)
    return {path.removeprefix(root + "/"): system.cat_file(path) for path in system.find(root)}


@pytest.mark.parametrize("flags", [(), ("--format", "megatron"), ("--ray", "local", "--shuffle")], ids=str)
def test_s3_gets_the_bytes_of_a_local_output(inputs, tmp_path, s3, flags):
    if "--ray" in flags:
        pytest.importorskip("ray")
    client, _ = s3
    client.create_bucket(Bucket=(bucket := uuid.uuid4().hex))
    fsspec.config.conf["s3"] = {"endpoint_url": client.meta.endpoint_url}  # The proxy only reads.
    tokenize(*inputs, *flags[2 * ("--ray" in flags) :], out=tmp_path / "local")
    tokenize(*inputs, *flags, out=f"s3://{bucket}/a/store")
    assert objects(f"s3://{bucket}/a/store") == tree(tmp_path / "local")
    assert tree(tmp_path / "cache") == {}


def test_nothing_is_overwritten_unasked(inputs, out, tmp_path):
    MEMORY.pipe(f"{out}/notes.txt", b"mine")
    assert "did not write" in refusal(2, *inputs, "--overwrite", out=out)
    assert objects(out) == {"notes.txt": b"mine"}
    MEMORY.rm(f"{out}/notes.txt")
    tokenize(*inputs, out=out)
    MEMORY.pipe(f"{out}/train.bin", b"mine")
    before = objects(out)
    assert "--overwrite replaces it" in refusal(2, inputs[0], out=out)
    assert objects(out) == before
    assert "train.bin was not written by tokenloom" in refusal(
        2, *inputs, "--format", "bin", "--overwrite", out=out
    )
    tokenize(inputs[0], "--overwrite", out=out)
    tokenize(inputs[0], out=tmp_path / "local")
    assert objects(out) == tree(tmp_path / "local") | {"train.bin": b"mine"}


@pytest.mark.parametrize("replacing", [False, True])
def test_a_job_that_is_cut_off_at_any_request_is_finished_by_the_same_command(
    inputs, out, tmp_path, monkeypatch, replacing
):
    tokenize(*inputs, out=tmp_path / "new")
    tokenize(inputs[1], out=tmp_path / "old")
    new, old = tree(tmp_path / "new"), tree(tmp_path / "old") if replacing else {}
    ask, flags, reused = BucketOutput._ask, ["--overwrite"] * replacing, []
    for last in itertools.count(1):
        place, requests = f"{out}{last}", itertools.count()
        MEMORY.pipe({f"{place}/{name}": data for name, data in old.items()})

        def ask_until_cut(*args, requests=requests, last=last):
            if next(requests) >= last:
                raise tl.DataError("cut off")
            return ask(*args)

        with monkeypatch.context() as patch:
            patch.setattr(BucketOutput, "_ask", ask_until_cut)
            if run(*tokenize_args(*inputs, *flags, out=place))[0] == 0:
                break
        found = objects(place)
        if "tokenloom-store.json" in found:
            assert new.items() <= found.items() or (old and old.items() <= found.items())
        reused.append(tokenize(*inputs, *flags, out=place)["reused_shards"])
        assert objects(place) == new
    assert len(reused) > 15
    assert max(reused) == 2
