"""The output formats: how each frames a document, and how its files are written."""

from __future__ import annotations

import json
import os
import struct
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _core
from .._log import warn
from ..errors import RecipeError
from ..store.manifest import TEXT_VERSION
from ..tokenizer import details
from .files import create, finish

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer

STORE_SHARD_BYTES = 128 << 20
STORE_SHARD_DOCUMENTS = 1 << 20
HF_FILE_BYTES = 500_000_000
LLMC_FILE_TOKENS = 10**8

_MEGATRON_UINT16_VOCABULARY = 65_500
_LLMC_MAGIC_AND_VERSION = {2: (20240520, 1), 4: (20240801, 7)}
_LLMC_HEADER_BYTES = 1024
# `List` would be today's name, but datasets 3 rejects it.
_HF_FEATURES = {
    "input_ids": {"feature": {"dtype": "int32", "_type": "Value"}, "_type": "Sequence"},
    "bits_per_token": {"dtype": "float64", "_type": "Value"},
}


class Framing(NamedTuple):
    id_bytes: int
    prefix: list[int]
    suffix: list[int]
    version: int = TEXT_VERSION  # Of the shards that are read, and of a store that is written.

    @property
    def tokens(self) -> int:
        return len(self.prefix) + len(self.suffix)


class Stretch(NamedTuple):
    """Positions [begin, end) of the output: the work of one task."""

    path: str
    begin: int
    end: int

    @property
    def weight(self) -> int:
        return self.end - self.begin


def id_bytes_for(id_count: int) -> int:
    return 2 if id_count <= 1 << 16 else 4


def choose_framing(format: str, tokenizer: Tokenizer, version: int) -> Framing:
    if version != TEXT_VERSION:
        return Framing(4, [], [], version)
    options = details(tokenizer).settings  # This command's, over those that an input store recorded.
    if format == "store":
        return Framing(id_bytes_for(tokenizer.vocab_size), [], [])
    if format == "hf":
        if options.keys() & {"bos", "eos"}:
            warn("--bos and --eos have no effect on --format hf: rows get the tokenizer's own special tokens")
        prefix, suffix = details(tokenizer).special_wrap
        return Framing(4, list(prefix), list(suffix))
    if (eos_id := details(tokenizer).require_eos()) is None:
        raise RecipeError(f"--format {format} marks documents with an EOS token. Give one with --eos.")
    eos = [eos_id]
    bos = [tokenizer.bos_id] if "bos" in options and tokenizer.bos_id is not None else []
    prefix, suffix = (bos or eos, []) if format == "llmc" else (bos, eos)
    id_count = max(tokenizer.vocab_size, max(prefix + suffix) + 1)
    if format == "megatron":
        return Framing(2 if id_count < _MEGATRON_UINT16_VOCABULARY else 4, prefix, suffix)
    if format == "bin" and id_bytes_for(id_count) == 4:
        warn(f"ids up to {id_count - 1:,} do not fit in uint16, so train.bin holds uint32")
    if format == "llmc" and id_bytes_for(id_count) == 4:
        warn(
            f"ids up to {id_count - 1:,} do not fit in uint16, so the files hold uint32. In llm.c only "
            "train_llama3.py reads those: the C trainers refuse them"
        )
    return Framing(id_bytes_for(id_count), prefix, suffix)


def cut_into_stretches(format: str, folder: str, documents: int, size: int) -> list[Stretch]:
    """Stretches hold equally many documents, so that cutting needs no look at them. `size` is in bytes."""
    if format == "store":
        count = max(-(-size // STORE_SHARD_BYTES), -(-documents // STORE_SHARD_DOCUMENTS))
        name = "shard-{index:06d}-0000.tokens"
    elif format == "hf":
        count, name = -(-size // HF_FILE_BYTES), "data-{index:05d}-of-{count:05d}.arrow"
    else:
        count, name = 1, {"megatron": "data", "bin": "train.bin", "llmc": "train"}[format]
    count = max(1, min(count, documents))
    paths = [os.path.join(folder, name.format(index=index, count=count)) for index in range(count)]
    return [
        Stretch(path, documents * i // count, documents * (i + 1) // count) for i, path in enumerate(paths)
    ]


class Written(NamedTuple):
    paths: list[str]  # Synced and published. The last makes a reader take them for whole.
    checksum: int = 0


def _write_store(stretch: Stretch, batches: Iterable[_core.DocumentBatch], framing: Framing) -> Written:
    shard = _core.ShardWriter(os.fsencode(stretch.path), framing.id_bytes, framing.version)
    for batch in batches:
        shard.add(batch)
    footer = shard.finish()
    finish(shard.file)
    return Written([stretch.path], footer.checksum)


def _write_bin(stretch: Stretch, batches: Iterable[_core.DocumentBatch], framing: Framing) -> Written:
    file = create(stretch.path)
    for batch in batches:
        file.append(batch.ids)
    finish(file)
    return Written([stretch.path])


def _write_megatron(stretch: Stretch, batches: Iterable[_core.DocumentBatch], framing: Framing) -> Written:
    paths = [stretch.path + ".bin", stretch.path + ".idx"]
    ids_file, index_file = map(create, paths)
    index = _core.MegatronIndexWriter(index_file, stretch.end - stretch.begin, framing.id_bytes)
    for batch in batches:
        ids_file.append(batch.ids)
        index.add(batch)
    finish(ids_file)
    finish(index_file)
    return Written(paths)


def _write_llmc(stretch: Stretch, batches: Iterable[_core.DocumentBatch], framing: Framing) -> Written:
    id_bytes = framing.id_bytes
    paths: list[str] = []
    views = (batch.ids for batch in batches)
    ids = next(views, None)
    while ids is not None:
        paths.append(f"{stretch.path}_{len(paths):06d}.bin")
        file = create(paths[-1])
        file.append(bytes(_LLMC_HEADER_BYTES))
        room = LLMC_FILE_TOKENS * id_bytes
        while ids is not None and room:
            part = ids[:room]
            file.append(part)
            room -= len(part)
            ids = ids[len(part) :] if len(part) < len(ids) else next(views, None)
        tokens = LLMC_FILE_TOKENS - room // id_bytes
        file.write_at(0, struct.pack("<3i", *_LLMC_MAGIC_AND_VERSION[id_bytes], tokens))
        finish(file)
    return Written(paths)


class _ArrowSink:
    """As much of a file object as pyarrow asks for."""

    closed = False

    def __init__(self, file: _core.OutputFile) -> None:
        self.write = file.append


def _write_hf(stretch: Stretch, batches: Iterable[_core.DocumentBatch], framing: Framing) -> Written:
    import pyarrow as pa

    schema = pa.schema(
        {"input_ids": pa.list_(pa.int32()), "bits_per_token": pa.float64()},
        metadata={"huggingface": json.dumps({"info": {"features": _HF_FEATURES}})},
    )
    file = create(stretch.path)
    with pa.ipc.new_stream(pa.PythonFile(_ArrowSink(file), mode="w"), schema) as stream:
        for batch in batches:
            offsets, bits = map(pa.py_buffer, batch.arrow_columns())
            ids = pa.Array.from_buffers(pa.int32(), batch.tokens, [None, pa.py_buffer(batch.ids)])
            columns = [
                pa.Array.from_buffers(schema.types[0], len(batch), [None, offsets], children=[ids]),
                pa.Array.from_buffers(schema.types[1], len(batch), [None, bits]),
            ]
            stream.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema))
    finish(file)
    return Written([stretch.path])


def describe_hf(names: list[str], fingerprint: str) -> dict[str, Any]:
    """The JSON files that make Arrow files a `save_to_disk` folder."""
    state: dict[str, Any] = {
        "_data_files": [{"filename": name} for name in names],
        "_fingerprint": fingerprint,
        "_format_columns": None,
        "_format_kwargs": {},
        "_format_type": None,
        "_output_all_columns": False,
        "_split": None,
    }
    return {"dataset_info.json": {"features": _HF_FEATURES}, "state.json": state}


WRITERS = {
    "store": _write_store,
    "hf": _write_hf,
    "megatron": _write_megatron,
    "bin": _write_bin,
    "llmc": _write_llmc,
}
