"""The multilingual recipe gives the local files' rows from an unreliable Hub and S3, across a resume."""

import gzip
import itertools
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from support.data import ROOT, write_jsonl
from support.loaders import make_texts, small_tokenizer, split_rows
from support.servers import unreliable

import tokenloom as tl

RECIPE = ROOT / "recipes" / "multilingual.yaml"
LANGUAGES = ["en", "ja", "zh"]
CARD = {"configs": [{"config_name": name, "data_files": f"{name}/*"} for name in LANGUAGES]}


@pytest.fixture
def corpus(tmp_path, split_bytes):
    split_bytes(50_000)
    for language, part in itertools.product(LANGUAGES, range(2)):
        texts = make_texts(f"{language}{part}-", 60, words=(20, 600))
        path = tmp_path / "corpus" / language / f"{language}_part_{part:05}"
        plain = write_jsonl(
            path.with_suffix(".jsonl.zst" if (language, part) == ("zh", 0) else ".jsonl"), texts
        )
        if language == "ja":
            pq.write_table(pa.table({"text": texts}), path.with_suffix(".parquet"), row_group_size=10)
            plain.unlink()
        elif (language, part) == ("zh", 1):
            path.with_suffix(".json.gz").write_bytes(gzip.compress(plain.read_bytes()))
            plain.unlink()
    return tmp_path / "corpus"


def load(under=None, **keys):
    """The recipe as it stands, or with its sources in the folders `under` a path."""
    if under:
        sources = yaml.safe_load(RECIPE.read_text())["sources"]
        keys["sources"] = [
            {"name": s["name"], "path": f"{under}/{s['config']}", "weight": s["weight"]} for s in sources
        ]
    return tl.Loader.from_recipe(RECIPE, tokenizer=small_tokenizer(), shuffle={"documents": 60}, **keys)


def take(loader, steps=None):
    return [row for batch in itertools.islice(loader, steps) for row in split_rows(batch)]


def check_streams(corpus, under, before_resuming=lambda: None):
    with load(corpus) as local:
        expected = take(local)
    assert len(expected) > 250
    with load(under) as loader:
        rows = take(loader, 13)
        state = json.loads(json.dumps(loader.state_dict()))
    before_resuming()
    with load(under) as loader:
        loader.load_state_dict(state)
        assert rows + take(loader) == expected
    return state, expected[len(rows) :]


def test_from_the_hub(corpus, hub, tmp_path):
    commit = hub.commit(corpus, CARD)
    hub.token = "hf_test"
    hub.api.fault, hub.cdn.fault = unreliable(), unreliable()

    def publish_other_data():
        for language in LANGUAGES:
            write_jsonl(tmp_path / "later" / language / "a.jsonl", ["other"])
        hub.commit(tmp_path / "later", CARD)

    state, _ = check_streams(corpus, None, publish_other_data)
    assert commit in json.dumps(state)


def test_from_s3(corpus, s3):
    client, proxy = s3
    client.create_bucket(Bucket="bucket")
    client.put_object(Bucket="bucket", Key="corpus/en/", Body=b"")
    for path in corpus.glob("*/*"):
        client.upload_file(path, "bucket", f"corpus/{path.relative_to(corpus)}")
    with pytest.raises(tl.DataError, match="s3://bucket/corpus/de: there is no such"):
        tl.records("s3://bucket/corpus/de")
    assert len(list(tl.records("s3://bucket/corpus/*/*0.json*"))) == 120

    # s3fs waits 0.1 s after each fault even so, so every other request is spared.
    faults, turns = unreliable(300), itertools.count()
    proxy.fault = lambda request: faults(request) if next(turns) % 2 else None
    state, rest = check_streams(corpus, "s3://bucket/corpus")
    with load(corpus) as moved:
        moved.load_state_dict(state)
        assert take(moved) == rest
