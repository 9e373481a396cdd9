"""A chat template in the engine, with the thread that does for it what only Jinja2 can."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from .. import _core
from .._log import logger
from .._threads import Service
from ..errors import DataError, RecipeError
from . import fallback
from .compiler import compile_template


class Fallback:
    """Serves the templates of one source."""

    def __init__(self, date: str) -> None:
        self.date = date
        self.was_used = False

    @contextmanager
    def serving(self) -> Iterator[_core.JinjaChannel]:
        channel = _core.JinjaChannel()

        def serve(call: _core.JinjaCall) -> None:
            request = call.request
            if not self.was_used:
                self.was_used = True
                logger.warning(
                    "the engine does not implement this use of the chat template's %s %r, so Jinja2 does "
                    "that part. The rows are the same, but it is much slower",
                    *json.loads(request)[:2],
                )
            channel.answer(call, fallback.answer(request, self.date))

        with closing(Service(channel, serve)):
            yield channel


class CompiledTemplate:
    def __init__(self, source: str, variables: Mapping[str, Any], date: str) -> None:
        self.source = source
        self.variables = variables
        program, self.has_generation_tags = compile_template(source, {"documents": None, **variables}, date)
        try:
            self.program = _core.jinja_program(program)
        except DataError as error:
            raise RecipeError(str(error)) from None

    def render(self, channel: _core.JinjaChannel, **variables: Any) -> str:
        """Raises DataError if the template refuses these values, or passes a limit."""
        return self.program.render(json.dumps(variables), channel)
