"""The files that the pinned runs read. Their bytes must never change, since states hold sizes and hashes.

Plain text is written anew for each test run, by arithmetic alone. What a library or tokenloom wrote is kept
in the release's folder.
"""

import csv
import hashlib
import json
import shutil
import sys
from pathlib import Path

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

RELEASE = Path(__file__).with_name("0.1.0")
MANY = 48
WORDS = ["the", "loom", "river", "of", "threads", "and", "salt", "water", "light", "川", "5 cm", 'a "warp",']


def sentence(name, most_words=14):
    """Starts with `name`, from which the rest follows."""
    length, *picks = hashlib.shake_128(name.encode()).digest(256)
    return " ".join([name, *(WORDS[pick % len(WORDS)] for pick in picks[: length % most_words])])


def texts(tag, count):
    """Most are short, and every ninth may be longer than a row."""
    return [sentence(f"{tag}{i}", 14 if i % 9 else 90) for i in range(count)]


def json_lines(records):
    lines = (json.dumps({"text": r} if isinstance(r, str) else r, ensure_ascii=False) for r in records)
    return "".join(f"{line}\n" for line in lines).encode()


def _conversation(i):
    roles = ["system"] * (i % 3 == 0) + ["user", "assistant"] * (1 + i % 2)
    return [{"role": role, "content": sentence(f"{role[0]}{i}.{n}", 6)} for n, role in enumerate(roles)]


def _share_gpt(i):
    names = {"system": "system", "user": "human", "assistant": "gpt"}
    return [{"from": names[turn["role"]], "value": turn["content"]} for turn in _conversation(i)]


def _instruction(i):
    given = sentence(f"i{i}", 5) if i % 3 else ""
    return {"instruction": sentence(f"q{i}", 8), "input": given, "output": sentence(f"o{i}", 25)}


def _ids(i):
    return [10 + byte for byte in hashlib.shake_128(b"%d" % i).digest(3 + i * 7 % 40)]


def _plain_files():
    for tag, sizes in {"a": [70, 55, 80, 64, 71, 60], "b": [120, 9], "c": [40]}.items():
        for number, size in enumerate(sizes):
            yield f"{tag}/{number}.jsonl", json_lines(texts(f"{tag}{number}.", size))
    for number in range(MANY):
        yield f"many/{number}.jsonl", json_lines(texts(f"m{number}.", 5 + number * 5 % 23))
    for number, text in enumerate(texts("t", 40)):
        yield f"text/{number:02}.txt", f"{text}\nand a second line\n".encode()
    yield "lines.txt", "\n".join(texts("l", 150)).encode()
    yield "paragraphs.txt", "\n\n".join(f"{text}\nand more" for text in texts("p", 100)).encode()
    yield "array.json", json.dumps([{"text": text} for text in texts("j", 150)], indent=1).encode()
    yield "nested.jsonl", json_lines({"id": i, "meta": {"body": t}} for i, t in enumerate(texts("n", 150)))
    untidy = [json_lines([text if i % 11 else ""]) for i, text in enumerate(texts("u", 150))]
    yield "untidy.jsonl", b"".join(line if i % 37 != 20 else b"{broken\n" for i, line in enumerate(untidy))

    count = range(120)
    pairs = ({"prompt": sentence(f"q{i}", 8), "completion": " " + sentence(f"r{i}", 20)} for i in count)
    yield "completion.jsonl", json_lines(pairs)
    yield "chat.jsonl", json_lines({"messages": _conversation(i)} for i in count)
    yield "sharegpt.jsonl", json_lines({"conversations": _share_gpt(i)} for i in count)
    yield "instruction.jsonl", json_lines(map(_instruction, count))
    yield "ids.jsonl", json_lines({"input_ids": _ids(i)} for i in count)
    labelled = ({"input_ids": _ids(i), "labels": [-100, -100, *_ids(i)[2:]]} for i in count)
    yield "labelled.jsonl", json_lines(labelled)


def write_plain(folder):
    for name, content in _plain_files():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    for name, delimiter in (("table.csv", ","), ("table.tsv", "\t")):
        with open(folder / name, "w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts("v", 150))])


def write_all(folder):
    shutil.copytree(RELEASE / "kept", folder, dirs_exist_ok=True)
    write_plain(folder)
    # These are mostly filler, so a few kilobytes unpack into files of several 64 MiB splits.
    for packed in (folder / "large").glob("*.zst"):
        with zstd.open(packed) as source, open(packed.with_suffix(""), "wb") as target:
            shutil.copyfileobj(source, target, 1 << 20)
