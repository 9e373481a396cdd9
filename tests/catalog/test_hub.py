"""Hub datasets, through the real huggingface_hub and a loopback stand-in for its server."""

import contextlib
import pickle
import threading
import time

import pytest
from support.data import write_jsonl
from support.reading import texts
from support.servers import Reply, unreliable

import tokenloom as tl
from tokenloom import DataError, RecipeError
from tokenloom.catalog import resolve

NAME = "uonlp/CulturaX"
URL = f"hf://datasets/{NAME}"
CARD = {"configs": [{"config_name": name, "data_files": f"{name}/*.jsonl"} for name in ("en", "ja")]}


@pytest.fixture
def folder(tmp_path):
    for name in ["en/part 0", "en/part 1", "ja/part 0"]:
        write_jsonl(tmp_path / "first" / f"{name}.jsonl", [name])
    (tmp_path / "first" / "ja" / "checksum.sha256").write_text("0")
    return tmp_path / "first"


@pytest.mark.parametrize("card", ["in the reply", "in the README", "none"])
def test_a_dataset_by_name_config_and_split(hub, folder, card):
    if card == "in the README":
        (folder / "README.md").write_text(f"---\n{CARD}\n---\n")
    commit = hub.commit(folder, CARD if card == "in the reply" else None)
    listing = resolve(NAME, config="ja", split="train")
    assert (listing.revision, listing.is_remote) == (commit, True)
    assert listing.fingerprint == resolve(folder / "ja").fingerprint
    assert pickle.loads(pickle.dumps(listing)) == listing
    assert len(hub.listing_requests) == 2
    assert texts(NAME, config="ja") == texts(NAME, data_dir="ja") == ["ja/part 0"]


def test_a_mirror_need_not_list_the_files_with_the_commit(hub, folder, monkeypatch):
    from huggingface_hub import HfApi, hf_api

    (folder / "README.md").write_text(
        "---\nconfigs: [{config_name: japanese, data_files: ja/*.jsonl}]\n---\n"
    )
    commit = hub.commit(folder)
    monkeypatch.setattr(HfApi, "repo_info", lambda *_, **__: hf_api.DatasetInfo(id=NAME, sha=commit))
    assert texts(NAME, config="japanese") == ["ja/part 0"]


def test_urls(hub, folder):
    commit = hub.commit(folder, CARD)
    for url in [f"{URL}/en", f"{URL}/en/", f"{URL}@main/e*/*.jsonl", f"{URL}@{commit}/en/*"]:
        assert texts(url) == ["en/part 0", "en/part 1"]
    assert texts(URL, config="ja") == texts(f"{URL}/ja/part 0.jsonl") == ["ja/part 0"]
    hub.api.requests.clear()
    assert resolve([f"{URL}/en/part 1.jsonl", f"{URL}/en/part 0.jsonl"]).revision == commit
    assert len(hub.listing_requests) == 1


def test_a_pinned_revision_outlives_a_new_commit_and_needs_no_listing(hub, folder, tmp_path):
    hub.commit(folder, CARD)
    pinned = resolve(NAME, config="ja").revision
    hub.commit(write_jsonl(tmp_path / "second" / "ja" / "new.jsonl", ["new"]).parents[1], CARD)
    hub.api.requests.clear()
    assert texts(NAME, config="ja", revision=pinned) == ["ja/part 0"]
    assert hub.listing_requests == []
    assert texts(NAME, config="ja") == ["new"]


def test_a_list_over_two_commits_pins_both(hub, folder, tmp_path):
    old = hub.commit(folder)
    hub.commit(write_jsonl(tmp_path / "second" / "ja" / "new.jsonl", ["new"]).parents[1])
    urls = [f"{URL}/ja", f"{URL}@{old}/ja"]
    pinned = resolve(urls).revision
    hub.commit(folder)
    assert texts(urls, revision=pinned) == ["new", "ja/part 0"]


def test_many_files_take_few_requests_and_survive_faults(hub, folder):
    for index in range(2500):
        (folder / "ja" / f"more-{index}.jsonl").touch()
    hub.commit(folder, CARD)
    assert len(resolve(NAME, config="ja").files) == 2501
    assert len(hub.api.requests) == 1 + 3 and hub.cdn.requests == []
    hub.api.fault, hub.cdn.fault = unreliable(5), unreliable(5)
    assert texts(NAME, config="en") == ["en/part 0", "en/part 1"]


def test_a_listing_that_is_cut_is_asked_for_again(hub, folder):
    hub.commit(folder, CARD)
    hub.api.fault = lambda request: 20 if len(hub.api.requests) == 2 else None
    assert len(resolve(NAME, config="en").files) == 2


def test_a_dataset_has_one_format(hub, folder):
    (folder / "en" / "notes.txt").write_text("notes")
    hub.commit(folder)
    with pytest.warns(UserWarning, match="several formats"):
        assert texts(NAME, config="en") == ["en/part 0", "en/part 1"]
    assert texts(NAME, config="en", format="text") == ["notes"]


def test_a_gated_dataset_gets_the_token_and_its_file_server_does_not(hub, folder, monkeypatch):
    hub.commit(folder, CARD)
    hub.token = "hf_test"
    assert texts(NAME, config="ja") == ["ja/part 0"]
    assert hub.cdn.requests and not any("authorization" in request.headers for request in hub.cdn.requests)
    monkeypatch.setenv("HF_TOKEN", "hf_other")
    with pytest.raises(DataError, match=r"part 0\.jsonl: .*accept its terms.*HF_TOKEN"):
        texts(NAME, config="ja")


@pytest.mark.parametrize(
    ("path", "options", "error", "words"),
    [
        (NAME, {}, RecipeError, "several configs; set `config` to one of: en, ja"),
        (NAME, {"config": "jp"}, RecipeError, "no config 'jp'"),
        (NAME, {"config": "ja", "split": "test"}, RecipeError, "no split 'test'"),
        (NAME, {"revision": "v9"}, RecipeError, "no revision 'v9'"),
        ("nobody/nothing", {}, DataError, "no such file or folder.*Hub dataset: it does not exist"),
        (f"{URL}/de/*.jsonl", {}, DataError, "matches no file"),
        (f"{URL}/en/absent.jsonl", {}, DataError, "no data files"),
    ],
)
def test_mistakes(hub, folder, path, options, error, words):
    hub.commit(folder, CARD)
    with pytest.raises(error, match=words):
        resolve(path, **options)


def test_a_name_that_may_be_a_typo_is_not_retried_when_no_hub_answers(hub):
    hub.api.__exit__()
    with pytest.raises(DataError, match="no such file or folder") as caught:
        resolve("nobody/nothing")
    assert "tried" not in str(caught.value)


def test_only_the_hubs_own_word_makes_a_folder_empty(hub, folder):
    hub.commit(folder, CARD)
    hub.api.fault = lambda request: Reply(404) if "/tree/" in request.path else None
    with pytest.raises(DataError, match="HTTP 404"):
        resolve(NAME, config="ja")
    hub.api.fault = lambda request: None
    assert texts(NAME, config="ja") == ["ja/part 0"]


def test_the_default_config_is_its_folder_if_there_is_one(hub, folder, tmp_path):
    for config in ("default", "other"):
        write_jsonl(tmp_path / "converted" / config / "train" / "0000.jsonl", [config])
    hub.commit(tmp_path / "converted")
    assert texts(NAME, config="default") == ["default"]
    hub.commit(folder / "ja")
    assert texts(NAME, config="default") == ["ja/part 0"]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("name", "settings", "options", "words"),
    [
        ("a.txt", {}, {}, "one for each line. Set `format` to lines"),
        ("a.txt", {"sample_by": "paragraph"}, {}, "Set `format` to paragraphs"),
        ("a.txt", {"sample_by": "document"}, {}, None),
        ("a.txt", {}, {"format": "text"}, None),
        ("a.json", {"field": "data"}, {}, r"not applied \(field: 'data'\)"),
        ("a.csv", {"sep": ";", "column_names": ["text"]}, {}, r"not applied \(column_names"),
        ("a.csv", {"sep": ";", "encoding": "UTF-8"}, {}, None),
    ],
)
def test_records_that_differ_from_those_of_datasets_are_a_warning(
    hub, folder, name, settings, options, words
):
    (folder / name).touch()
    hub.commit(folder, {"configs": [{"config_name": "default", "data_files": name, **settings}]})
    with pytest.warns(UserWarning, match=words) if words else contextlib.nullcontext():
        assert [file.name for file in resolve(NAME, **options).files] == [name]


@pytest.mark.parametrize("route", ["/api/", "/tree/"])
def test_a_stalled_listing_times_out(hub, folder, monkeypatch, route):
    monkeypatch.setattr("tokenloom.transport.hub.PATIENT_SECONDS", 0.3)
    monkeypatch.setenv("TOKENLOOM_RETRIES", "0")
    hub.commit(folder, CARD)
    hub.api.fault = lambda request: time.sleep(3) if route in request.path else None
    with pytest.raises(DataError, match="Timeout"):
        resolve(NAME, config="ja")


@pytest.mark.parametrize("route", ["/api/", "/tree/", "/resolve/"])
def test_a_refusal_quotes_the_hub(hub, folder, route):
    hub.commit(folder, CARD)
    refusal = Reply(403, headers={"x-error-message": "Your request is awaiting a review"})
    hub.api.fault = lambda request: refusal if route in request.path else None
    with pytest.raises(DataError, match="HTTP 403: Your request is awaiting a review"):
        texts(NAME, config="ja")


def test_a_model_may_be_named_with_its_prefix(hub, folder):
    hub.kind = "model"
    hub.commit(folder)
    assert texts(f"hf://models/{NAME}/ja") == texts(f"hf://{NAME}/ja") == ["ja/part 0"]


def test_a_cached_tokenizer_loads_while_the_hub_stalls(hub, tmp_path, monkeypatch):
    from huggingface_hub import constants
    from tokenizers import Tokenizer, models

    cached = tmp_path / "hub" / f"models--{NAME.replace('/', '--')}"
    snapshot = cached / "snapshots" / ("0" * 40)
    snapshot.mkdir(parents=True)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(snapshot.name)
    (snapshot / "tokenizer_config.json").write_text("{}")
    Tokenizer(models.BPE({"a": 0, "b": 1}, [])).save(str(snapshot / "tokenizer.json"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("tokenloom.transport.hub.BRIEF_SECONDS", 0.3)
    ended = threading.Event()
    hub.api.fault = lambda request: ended.wait() and None
    try:
        assert list(tl.Tokenizer.load(NAME).encode("ba")) == [1, 0]
    finally:
        ended.set()
    assert len(hub.api.requests) == 1
