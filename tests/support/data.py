"""Test data: the optional real corpora, and small files written on the spot."""

import json
import os
import sys
from pathlib import Path

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("TOKENLOOM_TEST_DATA", ROOT.parent / "shared" / "data")).resolve()
# A small byte-level BPE with a chat template, which needs no outside data.
SMALL_TOKENIZER = ROOT / "examples" / "sample" / "tokenizer"


def read_records(path):
    """Every record of a JSON Lines file or folder, as Python's own libraries read them."""
    path = Path(path)
    records = []
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        raw = zstd.decompress(file.read_bytes()) if file.suffix == ".zst" else file.read_bytes()
        records += [json.loads(line) for line in raw.split(b"\n") if line.strip()]
    return records


def read_texts(path):
    return [record["text"] if "text" in record else record["content"] for record in read_records(path)]


def write_jsonl(path, records):
    """Strings become {"text": ...}; a name that ends in .zst is compressed."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps({"text": r} if isinstance(r, str) else r, ensure_ascii=False) for r in records)
    raw = "".join(line + "\n" for line in lines).encode()
    path.write_bytes(zstd.compress(raw) if path.suffix == ".zst" else raw)
    return path
