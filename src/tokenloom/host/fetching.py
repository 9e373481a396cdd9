"""Serves the engine the bytes of a remote file."""

from __future__ import annotations

import threading

from .. import _core
from ..catalog import File
from ..transport.ranges import RangeReader
from ..transport.remote_file import RemoteFile


class Fetching:
    def __init__(self, file: File, stop: threading.Event) -> None:
        self._file = RemoteFile(RangeReader(file.path, file.size, file.version, stop))

    def serve(self, channel: _core.SourceChannel, call: _core.SourceCall) -> None:
        self._file.expect([(call.begin, call.end)])
        self._file.seek(call.begin)
        channel.answer_bytes(call, self._file.read_chunks(call.size), False, False)

    def close(self) -> None:
        self._file.close()
