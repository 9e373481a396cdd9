"""`tokenize --where --text --exclude --dedup`."""

import random
import signal
import subprocess

import pytest
from support.data import write_jsonl
from support.loaders import all_rows, reference_ids
from support.stores import command, make_texts, refusal, run, tokenize, tokenize_args, tree

import tokenloom as tl
from tokenloom.prepare import inputs, tokenizing

TEXTS = random.Random(0).choices(["", *make_texts(150)], k=400)
FIRSTS = list(dict.fromkeys(TEXTS))


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    """Four files, which are four tasks of several shards."""
    monkeypatch.setattr(inputs, "MIN_GROUP_BYTES", 1)
    monkeypatch.setattr(tokenizing, "SHARD_BYTES", 5000)
    for file in range(4):
        records = [{"n": n, "text": TEXTS[n]} for n in range(100 * file, 100 * file + 100)]
        write_jsonl(tmp_path / "in" / f"{file}.jsonl", records)
    return tmp_path / "in"


def documents(folder):
    return [ids.tolist() for ids in tl.Store(folder)]


def ids_of(**source):
    rows = all_rows(sources=[source], layout="pad", seq_len=512, shuffle=False, document_ids=True)
    return [f"{dict(row)['document_ids'][0] % 2**64:016x}" for row in rows]


def test_where_and_text_give_the_loaders_documents(corpus, tmp_path):
    summary = tokenize(corpus, "--where", "150 <= n < 250", "--text", r"{n}\n\\n{text}", out=tmp_path / "out")
    assert documents(tmp_path / "out") == [reference_ids(f"{n}\n\\n{TEXTS[n]}") for n in range(150, 250)]
    assert (summary["documents"], summary["filtered"]) == (100, 300)
    assert ids_of(path=tmp_path / "out") == ids_of(path=corpus, where="150 <= n < 250", text="{n}\n\\n{text}")
    assert "300" in next(line for line in run("stats", tmp_path / "out")[1].split("\n") if "filtered" in line)


def test_dedup_keeps_the_first_whatever_the_threads(corpus, tmp_path):
    summary = tokenize(corpus, "--dedup", "--threads=1", out=tmp_path / "one")
    assert documents(tmp_path / "one") == list(map(reference_ids, FIRSTS))
    assert (summary["duplicates"], summary["empty"]) == (400 - len(FIRSTS), 1)
    line = TEXTS.index(FIRSTS[-1])
    (tmp_path / "recipe.yaml").write_text("{sources: [one], seq_len: 8, layout: pad, shuffle: false}")
    shown = run("peek", tmp_path / "recipe.yaml", "--row", len(FIRSTS) - 2)[1]
    assert f"{line // 100}.jsonl:{line % 100 + 1} " in shown
    tokenize(corpus, "--dedup", "--threads=5", out=tmp_path / "five")
    assert tree(tmp_path / "five") == tree(tmp_path / "one")
    assert run("verify", tmp_path / "one")[0] == 0


@pytest.mark.parametrize("flags", [["--shuffle"], ["--weights=1,2"], ["--format=bin"], ["--format=megatron"]])
def test_later_steps_see_only_what_is_kept(corpus, tmp_path, flags):
    first, second = set(TEXTS[:100]), dict.fromkeys(TEXTS[100:200])
    write_jsonl(tmp_path / "a.jsonl", dict.fromkeys(TEXTS[:100]))
    write_jsonl(tmp_path / "b.jsonl", [text for text in second if text not in first])
    tokenize(tmp_path / "a.jsonl", tmp_path / "b.jsonl", *flags, out=tmp_path / "clean")
    tokenize(corpus / "0.jsonl", corpus / "1.jsonl", "--dedup", *flags, out=tmp_path / "out")
    if flags[0].startswith("--format"):
        data = [
            [data for name, data in tree(tmp_path / out).items() if "json" not in name]
            for out in ("out", "clean")
        ]
        assert data[0] == data[1] != []
    else:
        assert documents(tmp_path / "out") == documents(tmp_path / "clean")


@pytest.mark.parametrize("from_store", [False, True])
def test_exclude_leaves_out_every_copy(corpus, tmp_path, from_store):
    listed = [text for text in FIRSTS[::4] if text]
    (tmp_path / "ids.txt").write_text("\n".join(ids_of(path=listed)))
    if from_store:
        tokenize(corpus, out=(corpus := tmp_path / "store"))
    summary = tokenize(corpus, "--exclude", tmp_path / "ids.txt", out=tmp_path / "out")
    assert documents(tmp_path / "out") == [reference_ids(text) for text in TEXTS if text not in listed]
    assert summary["excluded"] == sum(text in listed for text in TEXTS)


def test_dedup_tells_conversations_apart_by_all_their_tokens(tmp_path):
    def chat(*contents):
        roles = ["user", "assistant"] * 2
        return {
            "messages": [{"role": role, "content": text} for role, text in zip(roles, contents, strict=False)]
        }

    write_jsonl(tmp_path / "a.jsonl", [chat(*"abcd"), chat(*"abcd"), chat(*"ax")])
    flags = ["--template", "{kind: chat, turns: each}", "--dedup"]
    summary = tokenize(tmp_path / "a.jsonl", *flags, out=tmp_path / "out")
    assert (summary["documents"], summary["duplicates"]) == (3, 2)


@pytest.mark.parametrize("victim", ["tokenizing.Tokenizing._publish", "job._Job._describe_store"])
def test_a_killed_job_ends_as_one_that_was_not(corpus, tmp_path, victim):
    flags = [corpus, "--dedup", "--where", "n != 3"]
    setup = f"""
import os, itertools
from tokenloom.prepare import inputs, job, tokenizing
inputs.MIN_GROUP_BYTES, tokenizing.SHARD_BYTES = 1, 5000
def dying(*args, calls=itertools.count({5 if "job" in victim else 0}), real={victim}):
    return real(*args) if next(calls) < 5 else os.kill(os.getpid(), 9)
{victim} = dying
"""
    killed = subprocess.run(command(tokenize_args(*flags, out=tmp_path / "out"), setup), check=False)
    assert killed.returncode == -signal.SIGKILL
    assert "differs in: --where" in refusal(2, corpus, "--dedup", out=tmp_path / "out")
    summary = tokenize(*flags, out=tmp_path / "out")
    assert summary["reused_shards"] >= 5
    assert summary["duplicates"] == tokenize(*flags, out=tmp_path / "whole")["duplicates"]
    assert tree(tmp_path / "out") == tree(tmp_path / "whole")


def test_refusals(corpus, tmp_path):
    out = tmp_path / "out"
    assert "character 3" in refusal(2, corpus, "--where", "n = 1", out=out)
    assert "names the field 'm'" in refusal(2, corpus, "--where", "m > 1", out=out)
    assert "place of `field`" in refusal(2, corpus, "--text", "{n}", "--field", "text", out=out)
    assert "holds for none of the 400" in refusal(1, corpus, "--where", "n < 0", out=out)
    tokenize(corpus, "--where", "n == 1", out=tmp_path / "store")
    assert "has no fields" in refusal(2, tmp_path / "store", "--where", "n > 1", out=out)
    (tmp_path / "ids.txt").write_text(*ids_of(path=tmp_path / "store"))
    assert "are excluded" in refusal(1, tmp_path / "store", "--exclude", tmp_path / "ids.txt", out=out)
