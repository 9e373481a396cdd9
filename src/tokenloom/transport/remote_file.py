"""A remote file as a file object, for readers that take it in small steps."""

from __future__ import annotations

import bisect
import io

from .ranges import RangeReader

# Reading through a gap this small is quicker than a new request.
_GAP_BYTES = 256 << 10
_MAX_DOWNLOADS = 8


class _Download:
    """A range that is under way."""

    def __init__(self, reader: RangeReader, begin: int, end: int) -> None:
        self.chunks = reader.stream(begin, end)
        self.position = begin
        self.end = end
        self._chunk = b""
        self._used = 0

    def take(self, most: int) -> bytes:
        if self._used == len(self._chunk):
            self._chunk, self._used = next(self.chunks), 0
        taken = self._chunk[self._used : self._used + most]
        self._used += len(taken)
        self.position += len(taken)
        return taken


class RemoteFile(io.RawIOBase):
    """Keeps several downloads open, since the columns of a table are read side by side."""

    def __init__(self, reader: RangeReader) -> None:
        self._reader = reader
        self._downloads: list[_Download] = []
        self._position = 0
        self._expected: list[tuple[int, int]] = []

    def expect(self, ranges: list[tuple[int, int]]) -> None:
        """Names the byte ranges that will be read, so that one request can cover each run of them."""
        self._expected = []
        for begin, end in sorted(ranges):
            if self._expected and begin <= self._expected[-1][1] + _GAP_BYTES:
                begin, earlier_end = self._expected.pop()
                end = max(end, earlier_end)
            self._expected.append((begin, min(end, self._reader.size)))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._reader.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        return b"".join(self.read_chunks(size))

    def read_chunks(self, size: int) -> list[bytes]:
        """As `read`, without the copy that joins them."""
        end = self._reader.size if size < 0 else min(self._position + size, self._reader.size)
        parts = []
        while self._position < end:
            download = self._download_up_to(end)
            try:
                while download.position < self._position:
                    download.take(self._position - download.position)
                parts.append(download.take(end - self._position))
            except BaseException:
                self._drop(download)
                raise
            self._position = download.position
            if download.position == download.end:
                self._drop(download)
        return parts

    def _download_up_to(self, end: int) -> _Download:
        at = self._position
        near = [one for one in self._downloads if at - _GAP_BYTES <= one.position <= at < one.end]
        if near:
            return max(near, key=lambda one: one.position)
        if len(self._downloads) >= _MAX_DOWNLOADS:
            self._drop(min(self._downloads, key=lambda one: one.position))
        run = bisect.bisect_right(self._expected, (at, self._reader.size + 1))
        self._downloads.append(
            _Download(self._reader, at, max(end, self._expected[run - 1][1] if run else 0))
        )
        return self._downloads[-1]

    def _drop(self, download: _Download) -> None:
        self._downloads.remove(download)
        download.chunks.close()

    def close(self) -> None:
        for download in list(self._downloads):
            self._drop(download)
        super().close()
