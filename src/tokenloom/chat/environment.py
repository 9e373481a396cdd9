"""Jinja2, set up as transformers sets it up for chat templates. It parses them, but never runs one whole."""

from __future__ import annotations

import functools
import json
from typing import Any

import jinja2.ext
import jinja2.parser
import jinja2.sandbox
from jinja2 import nodes

# No template can spell this name of a filter.
GENERATION = "{% generation %}"


class _Generation(jinja2.ext.Extension):
    """`{% generation %}`, which a template may put around what the model is to learn."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.FilterBlock(body, nodes.Filter(None, GENERATION, [], [], None, None), lineno=line)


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


@functools.cache
def environment() -> jinja2.sandbox.ImmutableSandboxedEnvironment:
    made = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, jinja2.ext.loopcontrols]
    )
    made.filters["tojson"] = _to_json
    del made.filters["random"]  # Rows must not depend on chance.
    return made
