"""bz2 and xz, in few large calls that release the GIL; and gzip or zstd where the engine has no library."""

from __future__ import annotations

import sys
from typing import Any

from .. import _core
from ..errors import DataError

_SMALLEST_FEED = 64 << 10


def _new_decoder(codec: str) -> Any:
    if codec == "gzip":
        from isal import igzip_lib

        return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
    if codec == "bz2":
        import bz2

        return bz2.BZ2Decompressor()
    if codec == "xz":
        import lzma

        return lzma.LZMADecompressor()
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 31})


class Decoding:
    """One file's members or frames, one after another."""

    def __init__(self, codec: str) -> None:
        self._codec = codec
        self._decoder: Any = None  # None between members.
        self._input = b""
        self._used = 0
        self._feed = sys.maxsize
        self._failure: str | None = None

    def serve(self, channel: _core.SourceChannel, call: _core.SourceCall) -> None:
        if more := call.take_input():
            self._input, self._used = self._input[self._used :] + more, 0
        pieces: list[bytes] = []
        room = call.size
        while room > 0 and self._failure is None and (piece := self._step(room)) is not None:
            pieces.append(piece)
            room -= len(piece)
        starved = room > 0
        if starved and call.is_last and self._decoder is not None and self._failure is None:
            self._failure = "ends early, so the file is truncated; copy or download it again"
        if self._failure and room == call.size:
            raise DataError(f"the {self._codec} data {self._failure}")
        channel.answer_bytes(call, pieces, starved, starved and call.is_last and self._failure is None)

    def _step(self, room: int) -> bytes | None:
        """Decodes up to `room` bytes. Returns None when there is no input left to decode."""
        if self._decoder is None:
            # Archivers pad with zeros.
            if self._input.startswith(b"\0", self._used):
                self._input, self._used = self._input[self._used :].lstrip(b"\0"), 0
            if self._used == len(self._input):
                return None
            self._decoder = _new_decoder(self._codec)
        data = memoryview(b"")
        if self._decoder.needs_input:
            data = memoryview(self._input)[self._used :][: self._feed]
            if not data:
                return None
            self._used += len(data)
            self._feed = min(2 * self._feed, sys.maxsize)
        try:
            piece: bytes = self._decoder.decompress(data, room)
        except MemoryError:
            raise
        except Exception as error:  # Each library has its own kind.
            self._failure = f"is corrupt ({error}); copy or download the file again"
            return None
        if self._decoder.eof:
            self._end_member(self._decoder.unused_data, len(data))
        return piece

    def _end_member(self, unused: bytes, just_fed: int) -> None:
        if len(unused) <= self._used:
            self._used -= len(unused)
        else:
            self._input, self._used = unused + self._input[self._used :], 0
        # A decoder copies what it did not use, so many small members must be fed in small portions.
        self._feed = max(_SMALLEST_FEED, just_fed - len(unused))
        self._decoder = None

    def close(self) -> None:
        self._decoder, self._input = None, b""
