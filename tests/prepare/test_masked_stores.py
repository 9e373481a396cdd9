"""Stores that keep the loss mask give what their records give."""

import itertools
import json
import random
import struct
import subprocess
import warnings

import numpy as np
import pytest
from support.data import SMALL_TOKENIZER, write_jsonl
from support.loaders import WORDS, Job, all_rows, make_loader, tokens_of
from support.stores import SAMPLE, command, refusal, run, shard_stamps, tokenize, tokenize_args, tree

import tokenloom as tl
from tokenloom.prepare import formats, inputs, tokenizing

pytestmark = pytest.mark.filterwarnings("ignore:.*dropped as too long")

TOKENIZER = {"path": SMALL_TOKENIZER, "add_tokens": ["<s>", "<user>", "<ai>"], "bos": "<s>"}
FLAGS = ["--add-token", "<s>", "--add-token", "<user>", "--add-token", "<ai>", "--bos", "<s>"]
TEMPLATES = {
    "chat": "chat",
    "chat-last": {"kind": "chat", "loss": "last"},
    "chat-all": {"kind": "chat", "loss": "all"},
    "chat-each": {"kind": "chat", "turns": "each"},
    "chat-prompts": {"kind": "chat", "generation_prompt": True},
    "instruction": "instruction",
    "completion": "completion",
    "completion-all": {"kind": "completion", "loss": "all"},
    "tokens": "tokens",
}
LAYOUTS = [
    {},
    {"boundaries": True, "next_token_targets": True},
    {"layout": "concat", "seq_len": 37},
    {"layout": "pad", "seq_len": 34},
    {"layout": "crop", "seq_len": 22},
    {"layout": {"kind": "best_fit", "overflow": "split"}, "seq_len": 24},
    {"objective": {"kind": "causal", "features": "seqio"}},
]


def make_records(kind, count=120, seed=0):
    """Some are empty, some have nothing to train on, and each prompt has several answers."""
    rng = random.Random(seed)

    def words(most=12):
        return " ".join(rng.choices(WORDS, k=rng.randrange(most)))

    def record(number):
        prompt = f"{number // 4} of" if number % 11 else ""
        if kind == "chat":
            texts = [prompt, *(words() for _ in range(rng.randrange(5)))]
            return {
                "messages": [
                    {"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(texts)
                ]
            }
        if kind == "instruction":
            return {"instruction": prompt, "output": words()}
        if kind == "completion":
            return {"prompt": prompt, "completion": words()}
        ids = [rng.randrange(1, 300) for _ in range(rng.choice([0, 1, 2, 9, 30, 2500]))]
        labels = [id if rng.random() < 0.2 else -100 for id in ids]
        return {"input_ids": ids, "labels": labels} if number % 3 else {"input_ids": ids}

    return [record(number) for number in range(count)]


@pytest.fixture(scope="module", params=TEMPLATES)
def pair(request, tmp_path_factory):
    """The keys of a source of records, and of the store that was made from them."""
    folder, template = tmp_path_factory.mktemp("pair"), TEMPLATES[request.param]
    records = write_jsonl(folder / "records.jsonl", make_records(request.param.partition("-")[0]))
    tokenize(records, "--template", json.dumps(template), *FLAGS, out=folder / "store")
    return {"path": records, "name": "a", "template": template}, {"path": folder / "store", "name": "a"}


@pytest.fixture
def chats(tmp_path):
    return write_jsonl(tmp_path / "chats.jsonl", make_records("chat"))


def recipe_of(source, **keys):
    return {"sources": [source], "tokenizer": TOKENIZER, "seq_len": 64, "shuffle": False, **keys}


def documents_of(path):
    with tl.Store(path) as store:
        return [(tuple(store[i]), tuple(store.loss_mask(i))) for i in range(len(store))]


def test_the_rows_and_counts_are_those_of_the_records(pair):
    for keys in LAYOUTS:
        if keys.get("layout") == "concat" and pair[0]["template"] == TEMPLATES["chat-prompts"]:
            continue  # It is refused, since it would cut them.
        of_records, of_store = (Job(recipe_of(source, batch_size=64, **keys)) for source in pair)
        assert of_store.take() == of_records.take() != [], keys
        for count in ("documents", "tokens", "documents_dropped", "tokens_cut", "empty"):
            assert of_store.loaders[0].stats()[count] == of_records.loaders[0].stats()[count], (keys, count)


def test_ranks_and_a_resume_share_a_shuffled_store(pair):
    recipe = {"sources": [pair[1]], "tokenizer": None, "seq_len": 64, "layout": "pad"}
    job = Job(recipe, 3)
    rows = job.take(4) + Job(recipe, 2, job.state()).take()
    assert sorted(rows) == sorted(all_rows(recipe_of(pair[0], layout="pad")))


def test_a_holdout_parts_the_store_as_it_parts_the_records(pair):
    has_prompts = pair[0]["template"] != "tokens"
    for part, by in itertools.product(("train", "validation"), (None, "prompt") if has_prompts else [None]):
        holdout = {"fraction": 0.3, "part": part, "by": by}
        of_records, of_store = (
            all_rows(recipe_of({**one, "holdout": holdout}, layout="pad")) for one in pair
        )
        assert of_store == of_records != []
    with pytest.raises(tl.RecipeError, match="read its records instead"):
        make_loader(sources=[{**pair[1], "holdout": {**holdout, "by": "id" if has_prompts else "prompt"}}])


def test_the_indexed_order_gives_the_same_documents(pair):
    def documents(source, **keys):
        rows = map(dict, all_rows(recipe_of(source, seq_len=4096, boundaries=True, **keys)))
        tokens = [zip(row["segment_ids"], row["input_ids"], row["labels"], strict=True) for row in rows]
        groups = (group for row in tokens for group in itertools.groupby(row, lambda token: token[0]))
        return sorted([token[1:] for token in group] for segment, group in groups if segment)

    for by in (None, None if pair[0]["template"] == "tokens" else "prompt"):
        records, store = ({**one, "holdout": tl.Holdout(0.3, "train", by)} for one in pair)
        assert documents(store, order="indexed", shuffle=True) == documents(records) != []
    if pair[0]["template"] == TEMPLATES["chat-prompts"]:
        return
    # Its windows keep documents that have no loss, so they hold all of the store.
    windows = tokens_of(all_rows(recipe_of(pair[1], order="indexed", layout="concat", batch_size=64)))
    stream = iter(windows)
    assert all(id in stream for id in tokens_of(all_rows(recipe_of(pair[0], layout="concat", batch_size=64))))
    assert len(windows) >= tl.Store(pair[1]["path"]).num_tokens


def test_objectives_take_the_store_only_if_they_take_its_records(pair):
    keys = {"objective": "prefix_lm", "batch_size": 64}
    if pair[0]["template"] == "tokens":
        assert all_rows(recipe_of(pair[1], **keys)) == all_rows(recipe_of(pair[0], **keys))
    else:
        with pytest.raises(tl.RecipeError, match="would break up the prompts and replies"):
            make_loader(recipe_of(pair[1], **keys))


def test_the_mask_covers_the_replies_and_lies_where_the_format_says(tmp_path):
    messages = [{"role": "user", "content": "the loom"}, {"role": "assistant", "content": "salt water"}]
    source = write_jsonl(tmp_path / "one.jsonl", [{"messages": messages}])
    assert tokenize(source, "--template", "chat", out=tmp_path / "store")["messages_omitted"] == 0
    store = tl.Store(tmp_path / "store")
    ids, mask = store[0], store.loss_mask(-1)
    assert store.tokenizer.decode(ids[mask]) == "salt water<|im_end|>"

    data = next((tmp_path / "store").glob("*.tokens")).read_bytes()
    assert np.frombuffer(data, "<u4", len(ids)).tolist() == (ids + (~mask * 2**31)).tolist()
    assert struct.unpack("<2I", data[-48:-40]) == (mask.argmax(), 1 + 2 + 4)
    assert struct.unpack("<8s2I2Q", data[-40:-8]) == (b"TOKNLOOM", 2, 4, 1, len(ids))


def test_plain_text_stays_version_1_and_is_all_trained_on(tmp_path):
    tokenize(SAMPLE / "en", out=tmp_path / "a")
    tokenize(SAMPLE / "en", "--template", "text", out=tmp_path / "b")
    assert tree(tmp_path / "a") == tree(tmp_path / "b")
    manifest = json.loads((tmp_path / "a" / "tokenloom-store.json").read_text())
    assert manifest["version"] == 1 and "templates" not in manifest
    assert all(all(mask) and len(mask) == len(ids) for ids, mask in documents_of(tmp_path / "a"))


def test_shuffling_weighting_and_joining_keep_each_mask(tmp_path, chats, monkeypatch):
    monkeypatch.setattr(formats, "STORE_SHARD_BYTES", 3000)
    pairs = write_jsonl(tmp_path / "pairs.jsonl", make_records("completion"))
    tokenize(chats, "--template", "chat", out=tmp_path / "a")
    tokenize(pairs, "--template", "completion", out=tmp_path / "b")
    a, b = documents_of(tmp_path / "a"), documents_of(tmp_path / "b")

    tokenize(chats, "--template", "chat", "--shuffle", out=tmp_path / "shuffled")
    assert sorted(shuffled := documents_of(tmp_path / "shuffled")) == sorted(a) and shuffled != a
    weights = ["--weights", "1,2", "--mix-by", "documents"]
    tokenize(tmp_path / "a", pairs, "--template", "completion", *weights, out=tmp_path / "mixed")
    assert sorted(documents_of(tmp_path / "mixed")) == sorted(a + b + b)

    tokenize(tmp_path / "a", tmp_path / "b", out=tmp_path / "joined", tokenizer=None)
    keys = {"layout": "pad", "seq_len": 64, "shuffle": False}
    records = [tl.Source(chats, template="chat"), tl.Source(pairs, template="completion")]
    assert all_rows(sources=[tmp_path / "joined"], **keys) == all_rows(sources=records, **keys)


def test_a_killed_job_is_finished_by_the_same_command_alone(tmp_path, chats, monkeypatch):
    monkeypatch.setattr(tokenizing, "SHARD_BYTES", 3000)
    monkeypatch.setattr(inputs, "MIN_GROUP_BYTES", 1)
    tokenize(chats, "--template", "chat", out=tmp_path / "whole")
    dies_after_two_shards = """
import os
from tokenloom.prepare import inputs, tokenizing
tokenizing.SHARD_BYTES, inputs.MIN_GROUP_BYTES = 3000, 1
publish = tokenizing.Tokenizing._publish
def dying(self, group, shard, start):
    publish(self, group, shard, start)
    if shard.part == 1:
        os.kill(os.getpid(), 9)
tokenizing.Tokenizing._publish = dying
"""
    out = tmp_path / "out"
    args = tokenize_args(chats, "--template", "chat", out=out)
    assert subprocess.run(command(args, dies_after_two_shards), check=False).returncode == -9
    kept = shard_stamps(out)
    for other in (["--template", "{kind: chat, loss: all}"], []):
        assert "--template" in refusal(2, chats, *other, out=out)
    assert tokenize(chats, "--template", "chat", out=out)["reused_shards"] == 2
    assert tree(out) == tree(tmp_path / "whole") and kept < shard_stamps(out)


def test_verify_notices_a_changed_mask_and_stats_shows_the_template(tmp_path, chats):
    out = tmp_path / "store"
    summary = tokenize(chats, "--template", "chat", out=out)
    stats = json.loads(run("stats", out, "--json", "--html", tmp_path / "page.html")[1])
    assert (stats["tokens"], stats["templates"][0]["kind"]) == (summary["tokens"], "chat")
    assert run("verify", out)[0] == 0
    shard = next(out.glob("*.tokens"))
    data = bytearray(shard.read_bytes())
    data[3] ^= 0x80
    shard.write_bytes(data)
    status, _, message = run("verify", out)
    assert status == 1 and "checksum is wrong" in message


def test_the_templates_counts_and_warnings_reach_the_summary(tmp_path):
    template = tmp_path / "no-system.jinja"
    template.write_text(
        "{% for m in messages if m.role != 'system' %}"
        "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}"
    )
    messages = [{"role": role, "content": "the loom"} for role in ("system", "user", "assistant")]
    source = write_jsonl(
        tmp_path / "chats.jsonl", [{"messages": messages[1:]}, *[{"messages": messages}] * 3]
    )
    flag = f"{{kind: chat, chat_template: {template}}}"
    status, stdout, stderr = run(*tokenize_args(source, "--template", flag, out=tmp_path / "store"))
    assert (status, json.loads(stdout)["messages_omitted"]) == (0, 3)
    assert stderr.count("leaves out") == 1 and "chats.jsonl:2: the chat template leaves out" in stderr
    assert str(tmp_path) not in (tmp_path / "store" / "tokenloom-store.json").read_text()


def test_what_cannot_keep_a_mask_is_refused(tmp_path, chats):
    store, out = tmp_path / "store", tmp_path / "out"
    tokenize(chats, "--template", "chat", out=store)
    for format in ("hf", "megatron", "bin", "llmc"):
        for given in ([chats, "--template", "chat"], [store]):
            assert "cannot hold a template's loss mask" in refusal(2, *given, "--format", format, out=out)
    assert "is plain text" in refusal(2, store, SAMPLE / "en", out=out)
    assert "already tokenized" in refusal(2, store, "--template", "chat", out=out)
    assert "did you mean 'chat'" in refusal(2, chats, "--template", "chats", out=out)
    assert "not valid YAML" in refusal(2, chats, "--template", "{kind: chat", out=out)
    assert not out.exists()


def test_many_dropped_documents_give_one_warning_with_the_width_that_keeps_them(tmp_path):
    def told(lengths, **keys):
        records = [{"input_ids": [5] * length, "labels": [5] * length} for length in lengths]
        source = tl.Source(write_jsonl(tmp_path / "ids.jsonl", records), template="tokens")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            all_rows(sources=[source], **{"seq_len": 16, "batch_size": 64, "epochs": 2, **keys})
        return [str(warning.message) for warning in caught]

    (message,) = told([8] * 150 + [20] * 49 + [41])
    assert "50 of the 200 documents" in message and "(25%)" in message and "seq_len of 41 " in message
    assert "seq_len of 40 " in told([8] * 150 + [41] * 50, next_token_targets=True)[0]
    assert told([8] * 150 + [41] * 50, seq_len=41) == told([8] * 198 + [41] * 2) == []
