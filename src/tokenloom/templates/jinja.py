"""Runs chat templates in Jinja2's sandbox, with the globals and filters that transformers gives them."""

from __future__ import annotations

import datetime
import json
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.nodes
import jinja2.parser
import jinja2.sandbox

from ..errors import DataError, RecipeError
from .codes import GENERATION_BEGIN, GENERATION_END
from .conversation import Message


class _Generation(jinja2.ext.Extension):
    """`{% generation %}`, which a template may put around what the model is to learn."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> jinja2.nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method("_mark"), [], [], body, lineno=line)

    def _mark(self, caller: Callable[[], str]) -> str:
        return GENERATION_BEGIN + caller() + GENERATION_END


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    """Jinja2's own filter escapes for HTML."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


class JinjaTemplate:
    def __init__(self, source: str, variables: Mapping[str, Any], date: str) -> None:
        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, jinja2.ext.loopcontrols]
        )
        day = datetime.datetime.fromisoformat(date)
        environment.filters["tojson"] = _to_json
        environment.globals.update(
            raise_exception=_raise_exception, strftime_now=lambda form: day.strftime(form)
        )
        try:
            self._template = environment.from_string(source)
            self.has_generation_tags = any(
                node.name == "_mark"
                for node in environment.parse(source).find_all(jinja2.nodes.ExtensionAttribute)
            )
        except jinja2.TemplateSyntaxError as error:
            raise RecipeError(
                f"line {error.lineno} of the chat template is not valid: {error.message}"
            ) from None
        self._variables = {"documents": None, **variables}

    def render(self, messages: list[Message], tools: list[Any] | None = None, prompt: bool = False) -> str:
        """`prompt` asks for the start of the assistant's next turn."""
        attempts = [messages]
        if any("content" not in message for message in messages):
            # Templates disagree on what a message that only calls a tool holds.
            attempts += [[{"content": blank, **message} for message in messages] for blank in (None, "")]
        for attempt in attempts:
            try:
                return self._template.render(
                    self._variables, messages=attempt, tools=tools, add_generation_prompt=prompt
                )
            except Exception as error:  # A template is a program, and can fail in any way.
                cause = (
                    str(error)
                    if isinstance(error, jinja2.TemplateError)
                    else f"{type(error).__name__}: {error}"
                )
        raise DataError(f"the chat template refuses this conversation: {cause[:300]}")
