"""What a flat file of ids says of itself: where its ids start, and their type."""

from __future__ import annotations

import contextlib
import os
import struct
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from .._log import warn
from ..catalog import File
from ..errors import DataError, RecipeError

_LLMC_TYPES = {struct.pack("<2i", 20240520, 1): "uint16", struct.pack("<2i", 20240801, 7): "uint32"}
_LLMC_HEADER_BYTES = 1024
_NPY_MAGIC = b"\x93NUMPY"


class FlatFile(NamedTuple):
    path: str
    label: str
    dtype: np.dtype[Any]
    header_bytes: int
    tokens: int


class _Header(NamedTuple):
    dtype: str | np.dtype[Any] | None = None
    size: int = 0
    tokens: int | None = None


def describe(file: File, dtype: str | None) -> FlatFile:
    """`dtype` is the recipe's."""
    try:
        with open(file.path, "rb") as opened:
            header = _read_header(file, opened)
    except OSError as error:
        raise DataError(f"{file.label}: cannot read: {error.strerror}") from None
    if (found := dtype if header.dtype is None else header.dtype) is None:
        raise RecipeError(
            f"{file.label} does not say what type its ids have. Give the source a `dtype`: usually uint16 "
            "for a vocabulary of up to 65,536 tokens, and else uint32"
        )
    stored = np.dtype(found)
    if dtype and np.dtype(dtype).itemsize != stored.itemsize:
        raise RecipeError(f"{file.label} says that its ids are {stored}, not {dtype}. Leave `dtype` out")
    tokens, rest = divmod(file.size - header.size, stored.itemsize)
    if header.tokens is not None and (tokens, rest) != (header.tokens, 0):
        raise DataError(
            f"{file.label}: its header lists {header.tokens:,} ids, but it holds {max(tokens, 0):,}, so it "
            "was cut short or added to. Copy or make it again."
        )
    if rest:
        raise DataError(
            f"{file.label}: its {file.size:,} bytes are no whole number of {stored} ids. Check `dtype`, and "
            "that the file is complete."
        )
    return FlatFile(file.path, file.label, stored, header.size, tokens)


def _read_header(file: File, opened: BinaryIO) -> _Header:
    head = opened.read(12)
    own_format = "llmc" if head[:8] in _LLMC_TYPES else "npy" if head.startswith(_NPY_MAGIC) else None
    if own_format not in (None, file.format):
        raise RecipeError(f"{file.label} has a header, which would be read as ids. Set format: {own_format}")
    if file.format == "llmc":
        if own_format is None or len(head) < 12:
            raise DataError(f"{file.label} has no llm.c header. For bare ids, set format: bin and `dtype`.")
        return _Header(_LLMC_TYPES[head[:8]], _LLMC_HEADER_BYTES, int.from_bytes(head[8:], "little"))
    if own_format == "npy":  # OLMo's have no header, despite their name.
        return _read_npy_header(file)
    return _read_datatrove_metadata(file) if file.format == "ds" else _Header()


def _read_npy_header(file: File) -> _Header:
    try:
        array = np.lib.format.open_memmap(file.path, mode="r")
    except (ValueError, EOFError, SyntaxError) as error:
        raise DataError(f"{file.label}: the NumPy file is damaged or cut short: {error}") from None
    if array.dtype.kind not in "iu" or not array.dtype.isnative or not array.flags.c_contiguous:
        order = "" if array.flags.c_contiguous else " in Fortran order"
        raise DataError(
            f"{file.label} holds {array.dtype}{order}. Save ids as little-endian integers, in C order."
        )
    return _Header(array.dtype, array.offset, array.size)


def _read_datatrove_metadata(file: File) -> _Header:
    """The first line of the file beside it is the tokenizer's name, a bar, and the bytes of an id."""
    if os.path.exists(file.path + ".loss"):
        warn("the .ds.loss files beside datatrove's .ds files are not read, so every token is trained on")
    with contextlib.suppress(FileNotFoundError), open(file.path + ".metadata", "rb") as metadata:
        width = metadata.readline(4096).strip().rpartition(b"|")[2]
        return _Header({b"2": "uint16", b"4": "uint32"}.get(width))
    return _Header()
