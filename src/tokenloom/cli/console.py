"""What a command prints: its result on standard output, and all else on standard error."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import sys
import time
import warnings
from typing import Any

from .._log import abbreviate, logger, printable

_REDRAW_SECONDS = 0.1
_BAR_CELLS = 20


class Console(logging.Handler):
    """While entered, it also prints the package's log and all warnings, clear of the progress bar."""

    def __init__(self, *, as_json: bool, quiet: bool) -> None:
        super().__init__(logging.WARNING if quiet else logging.INFO)
        self._as_json = as_json
        self._shows_bar = not quiet and sys.stderr.isatty()
        self._step = ""
        self._step_started = self._drawn_at = 0.0
        self._bar_is_up = False
        self._undo = contextlib.ExitStack()

    def __enter__(self) -> Console:
        self._undo.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: self._say(f"warning: {message}")
        self._undo.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.INFO)
        self._undo.callback(logger.removeHandler, self)
        logger.addHandler(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self._clear_bar()
        self._undo.close()

    def emit(self, record: logging.LogRecord) -> None:
        self._say(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())

    def error(self, message: str) -> None:
        self._say(f"tokenloom: error: {message}")

    def result(self, data: dict[str, Any], text: str) -> None:
        """Prints `data` under --json, else `text`, in which users' words must be printable already."""
        self._clear_bar()
        encoding = sys.stdout.encoding or "utf-8"
        print(
            json.dumps(data) if self._as_json else text.encode(encoding, "backslashreplace").decode(encoding)
        )

    def progress(self, step: str, share: float, documents: int = 0, tokens: int = 0) -> None:
        if not self._shows_bar:
            return
        now = time.monotonic()
        if step != self._step:
            self._step, self._step_started = step, now
        elif now - self._drawn_at < _REDRAW_SECONDS:
            return
        self._drawn_at = now
        cells = round(share * _BAR_CELLS)
        line = f"{step} [{'#' * cells}{'.' * (_BAR_CELLS - cells)}] {share:4.0%}"
        if documents:
            line += f"  {abbreviate(documents)} docs  {abbreviate(tokens)} tokens"
            if now > self._step_started:
                line += f"  {abbreviate(tokens / (now - self._step_started))}/s"
        # A line that wraps could not be redrawn.
        columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        print(f"\r{line[: columns - 1]}\x1b[K", end="", file=sys.stderr, flush=True)
        self._bar_is_up = True

    def _clear_bar(self) -> None:
        if self._bar_is_up:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._bar_is_up = False

    def _say(self, message: str) -> None:
        self._clear_bar()
        print(printable(message), file=sys.stderr)
