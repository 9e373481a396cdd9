"""The engine accepts exactly the JSON that Python does, and reads the same text from it."""

import json
import random
import re
import subprocess
import sys

import pytest
from support.data import SMALL_TOKENIZER
from support.loaders import reference
from support.reading import TEXT, opened, raw_records

import tokenloom as tl
from tokenloom import DataError

PIECES = [
    *(bytes([byte]) for byte in b'{}[]",:\\ \t\r-+.eE019u/\0\x1f\x7f\x80\xc0\xed\xff'),
    *(
        word.encode()
        for word in ["null", "true", "NaN", "-Infinity", "nan", '"text":', "日", "😀", "\u2028", "x" * 31]
    ),
    *(rb"\u" + digits for digits in [b"d83d", b"DE00", b"0000", b"00e9", b"65e5", b"12"]),
]


def random_value(rng, depth=0):
    kind = rng.randrange(6 if depth < 3 else 4)
    if kind < 2:
        return "".join(
            rng.choices(
                ["a", "x" * 30, '"', "\\", "\n", "\0", "é", "語", "😀", "\ud800", "\udc00"],
                k=rng.randrange(8),
            )
        )
    if kind < 4:
        return rng.choice([None, True, 0, -12, 1.5e-7, 10**30, float("nan"), float("-inf")])
    items = [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return items if kind == 4 else {rng.choice(["text", "k", "é"]): item for item in items}


def random_line(rng):
    record = {"a": random_value(rng), "text": random_value(rng, 3), "z": random_value(rng)}
    line = bytearray(json.dumps(record, ensure_ascii=rng.random() < 0.5).encode(errors="backslashreplace"))
    for _ in range(rng.randrange(3)):
        at = rng.randrange(1, len(line))
        line[at : at + rng.randrange(2)] = rng.choice([*PIECES, b"", b"", b""])
    return bytes(line)


def python_text(line):
    try:
        text = json.loads(line.decode()).get("text")
    except ValueError:
        return None
    return re.sub("[\ud800-\udfff]", "\ufffd", text) if isinstance(text, str) else None


def stored_texts(path, tmp_path):
    """The texts that `tokenize` finds, and how many records it skips."""

    command = [sys.executable, "-m", "tokenloom", "tokenize", path, "--tokenizer", SMALL_TOKENIZER]
    options = ["--out", tmp_path / "store", "--on-error", "skip", "--json"]
    report = json.loads(subprocess.run([*command, *options], capture_output=True, check=True).stdout)
    store = tl.Store(tmp_path / "store")
    return reference().decode_batch([store[index].tolist() for index in range(len(store))]), report["skipped"]


def test_mutated_records(tmp_path):
    rng = random.Random(0)
    lines = [b'{"text": "first"}', *(random_line(rng) for _ in range(40_000))]
    (tmp_path / "a.jsonl").write_bytes(b"\n".join(lines))
    expected = [text for text in map(python_text, lines) if text is not None]
    assert 0.2 < len(expected) / len(lines) < 0.8
    assert stored_texts(tmp_path / "a.jsonl", tmp_path) == (expected, len(lines) - len(expected))


def test_the_public_json_files(data, tmp_path):
    paths = sorted((data / "formats" / "json").glob("*.json"))
    assert len(paths) == 54
    wrapped = []
    for path in paths:
        value = json.loads(path.read_bytes())
        items = value if isinstance(value, list) else [value]
        if isinstance(value, str):
            with opened(path) as core, pytest.raises(DataError, match="is a string, not a JSON object"):
                core.scan(TEXT)
        else:
            assert list(tl.records(path, shuffle=False)) == [
                {"text": item} if isinstance(item, str) else item for item in items
            ]
        wrapped += [item for item in items if isinstance(value, list)]
    assert stored_texts(data / "formats" / "json" / "y_string_*", tmp_path) == (wrapped, 1)


@pytest.mark.parametrize(("depth", "is_read"), [(1000, True), (1001, False), (5_000_000, False)])
def test_the_limit_on_nesting(tmp_path, depth, is_read):
    nested = "[" * (depth - 1) + "]" * (depth - 1)
    (tmp_path / "a.jsonl").write_text(f'{{"text": "a", "deep": {nested}}}\n')
    assert len(raw_records(tmp_path / "a.jsonl")[0]) == 1
    with opened(tmp_path / "a.jsonl") as core:
        if is_read:
            assert core.scan(TEXT) == (1, 1)
        else:
            with pytest.raises(DataError, match="limit of 1,000"):
                core.scan(TEXT)
