"""encode, encode_batch and decode: their arguments, threads, forks and signals."""

import json
import subprocess
import sys

import numpy as np
import pytest
from support.data import SMALL_TOKENIZER
from support.vocabularies import Reference, assert_encodes_alike, sample_texts, tokenizer_file, write_file

import tokenloom as tl


@pytest.fixture(scope="module")
def small():
    return tl.Tokenizer.load(SMALL_TOKENIZER)


def run(script):
    start = "import os, signal, sys, threading, time, tokenloom\nt = tokenloom.Tokenizer.load(sys.argv[1])\n"
    return subprocess.check_output(
        [sys.executable, "-c", start + script, SMALL_TOKENIZER], text=True, timeout=60
    )


def test_a_batch_is_rows_over_flat_arrays(small):
    batch = small.encode_batch(text for text in ["one", "", "two words"])
    assert len(batch) == 3 and len(batch[1]) == 0
    assert batch[-1].tolist() == small.encode("two words").tolist() == batch[1:][1].tolist()
    assert np.concatenate(list(batch)).tolist() == batch.ids.tolist()
    assert batch.offsets.tolist() == [0, len(batch[0]), len(batch[0]), len(batch.ids)]
    assert len(small.encode_batch([])) == len(small.encode_batch([], add_special_tokens=True).ids) == 0
    with pytest.raises(IndexError):
        batch[3]


def test_threads_change_nothing(small):
    texts = sample_texts() * 30
    alone, together = small.encode_batch(texts), small.encode_batch(texts, threads=5)
    assert np.array_equal(alone.ids, together.ids) and np.array_equal(alone.offsets, together.offsets)


def test_every_way_that_python_stores_a_string(small):
    class Text(str):
        pass

    texts = [f"{'x' * size}{char}{'y' * 20}" for char in "aéЖ語😀" for size in range(34)]
    for _ in range(2):  # The reference leaves its UTF-8 in each string.
        rows = [row.tolist() for row in small.encode_batch(texts + [Text(text) for text in texts])]
        assert rows == Reference(SMALL_TOKENIZER / "tokenizer.json").encode(texts) * 2
    assert small.decode(small.encode("a\ud800b\udfff😀")) == "a\ufffdb\ufffd😀"


def test_wrong_arguments(small):
    for call in (
        lambda: small.encode(b"x"),
        lambda: small.encode_batch("x"),
        lambda: small.encode_batch([None]),
    ):
        with pytest.raises(TypeError, match="text"):
            call()
    for ids in ([[1, 2]], [1.5], "ab"):
        with pytest.raises(TypeError, match="one sequence of integers"):
            small.decode(ids)
    for id in (-100, small.vocab_size, 2**40):
        with pytest.raises(tl.DataError, match=f"cannot decode the id {id}"):
            small.decode([5, id])
    with pytest.raises(tl.RecipeError, match="threads"):
        small.encode_batch(["x"], threads=0)
    assert small.decode([]) == ""
    assert small.decode(np.array([70, 0, 71], np.uint16)[::2]) == small.decode([70, 71])


@pytest.mark.parametrize("family", ["unigram", "wordpiece"])
def test_long_runs_of_one_thing(tmp_path, family):
    path = write_file(tmp_path, tokenizer_file(family, normalizer={"type": "NFC"}))
    texts = [unit * 40_000 for unit in ("a", " ", "7", "\u0301\u0323", "語")]
    assert_encodes_alike(tl.Tokenizer.load(path), Reference(path), texts)


def test_a_child_forked_in_the_middle_of_a_call_can_encode():
    script = """
texts = ["some words and more " * 1000] * 200
expected = t.encode_batch(texts).ids.tolist()
def spin():
    while busy: t.encode_batch(texts, threads=2)
busy = True
thread = threading.Thread(target=spin)
thread.start()
for _ in range(5):
    time.sleep(0.01)
    if (child := os.fork()) == 0:
        same = t.encode_batch(texts, threads=2).ids.tolist() == expected
        os._exit(0 if same else 1)
    print(os.waitpid(child, 0)[1], end="")
busy = False
"""
    assert run(script) == "00000"


def test_ctrl_c_ends_a_long_batch():
    # Finishing would take minutes: the text is 400 GB of spaces, which BERT's rules turn into no ids.
    file = tokenizer_file("wordpiece", {"vocab": {"[UNK]": 0}})
    script = f"""
import tokenizers
t = tokenloom.Tokenizer.load(tokenizers.Tokenizer.from_str({json.dumps(file)!r}))
t.encode("warm")
texts = [" " * 1_000_000] * 400_000
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    t.encode_batch(texts, threads=2)
except KeyboardInterrupt:
    print(t.encode("still works"))
"""
    assert run(script) == "[0 0]\n"
