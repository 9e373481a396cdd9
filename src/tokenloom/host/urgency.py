"""Lets the host's threads have the GIL promptly while they work.

A thread that wants the GIL waits for the interpreter's switch interval, 5 ms by default, before it asks a
busy thread to let go. Sockets and pyarrow give the GIL up in every call, and a TLS connection does so for
every 16 KB, so beside a training loop they would do little but wait. The interval is therefore short while
a request is being served.
"""

from __future__ import annotations

import os
import sys
import threading

_SHORT_SECONDS = 50e-6


class _Urgency:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._serving = 0
        self._usual = self._short = sys.getswitchinterval()

    def __enter__(self) -> None:
        with self._lock:
            self._serving += 1
            if self._serving == 1:
                self._usual = sys.getswitchinterval()
                _set_interval(min(self._usual, _SHORT_SECONDS))
                self._short = sys.getswitchinterval()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._serving -= 1
            if self._serving == 0:
                self._restore()

    def _restore(self) -> None:
        if sys.getswitchinterval() == self._short:  # Or else the program has set its own meanwhile.
            _set_interval(self._usual)

    def forget_threads(self) -> None:
        if self._serving:
            self._restore()
        self._lock, self._serving = threading.Lock(), 0


def _set_interval(seconds: float) -> None:
    """Python rounds down to microseconds, so what it gave would not always come back the same."""
    sys.setswitchinterval(seconds + 1e-7)


urgently = _Urgency()
os.register_at_fork(after_in_child=urgently.forget_threads)
