"""Running the commands, and making and comparing stores."""

import contextlib
import io
import json
import random
import struct
import sys
from pathlib import Path

from .data import ROOT, SMALL_TOKENIZER, read_texts, write_jsonl

SAMPLE = ROOT / "examples" / "sample"


def run(*args):
    """Runs a command in this process. Returns its exit status, standard output and standard error."""
    from tokenloom.cli import main

    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(arg) for arg in args])
        except SystemExit as stop:
            status = stop.code
    return status, out.getvalue(), err.getvalue()


def tokenize_args(*args, out, tokenizer=SMALL_TOKENIZER):
    return ["tokenize", *args, "--out", out, "--json", *(["--tokenizer", tokenizer] if tokenizer else [])]


def tokenize(*args, **keywords):
    """The summary of a `tokenize` that must succeed."""
    status, stdout, stderr = run(*tokenize_args(*args, **keywords))
    assert status == 0, stderr
    return json.loads(stdout)


def refusal(status, *args, **keywords):
    """The message of a `tokenize` that must end with this status."""
    found, stdout, stderr = run(*tokenize_args(*args, **keywords))
    assert (found, stdout) == (status, ""), stderr
    return stderr


def command(args, setup=""):
    """The command line of a process of its own, which first runs the Python in `setup`."""
    script = f"import sys\nfrom tokenloom.cli import main\n{setup}\nsys.exit(main())"
    return [sys.executable, "-c", script, *map(str, args)]


def tree(folder):
    """Every file's bytes, by name."""
    return {
        str(p.relative_to(folder)): p.read_bytes() for p in sorted(Path(folder).rglob("*")) if p.is_file()
    }


def shard_stamps(folder):
    """What changes if a shard is written again, but not if it is moved."""
    return {(p.name, p.stat().st_ino, p.stat().st_mtime_ns) for p in Path(folder).rglob("shard-*.tokens")}


def make_texts(count, seed=0, words=40):
    """Distinct texts of the sample's words."""
    rng = random.Random(seed)
    vocabulary = " ".join(read_texts(SAMPLE / "en")).split()
    return [f"{seed}-{i} " + " ".join(rng.choices(vocabulary, k=rng.randrange(words))) for i in range(count)]


def write_corpus(folder, files, documents, words=40):
    """Returns the texts."""
    texts = [make_texts(documents, seed, words) for seed in range(files)]
    for number, part in enumerate(texts):
        write_jsonl(Path(folder) / f"{number:03}.jsonl{'.zst' * (number % 2)}", part)
    return [text for part in texts for text in part]


def write_sparse_store(folder, shards, documents, length, links=0):
    """Each shard has `documents` of `length` ids, which are a hole in the file. Its checksums are wrong.

    `length` may be an array. With `links`, that many shards are links to the first, and take no room.
    """
    import numpy as np

    from tokenloom.store.manifest import MANIFEST_NAME, ShardEntry, read_manifest

    folder = Path(folder)
    tokenize(SAMPLE / "en", out=folder)
    manifest, _ = read_manifest(str(folder))
    for shard in manifest.shards:
        (folder / shard.name).unlink()
    index = np.zeros((documents, 4), "<u8")
    index[:, 0] = np.cumsum(np.broadcast_to(length, documents))
    tokens = int(index[-1, 0])
    entries = [
        ShardEntry(f"shard-{n:06}-0000.tokens", documents, tokens, 0, "0" * 16)
        for n in range(max(shards, links))
    ]
    for entry in entries[shards:]:
        (folder / entry.name).symlink_to(entries[0].name)
    for entry in entries[:shards]:
        with open(folder / entry.name, "wb") as file:
            file.seek(-(-2 * tokens // 64) * 64)
            file.write(index.tobytes() + struct.pack("<8s2I3Q", b"TOKNLOOM", 1, 2, documents, tokens, 0))
    (folder / MANIFEST_NAME).write_bytes(manifest._replace(shards=entries).encode())
    return folder
