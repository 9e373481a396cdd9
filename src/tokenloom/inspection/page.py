"""The figures of `stats` as one self-contained HTML page."""

from __future__ import annotations

from importlib import resources
from typing import Any

import jinja2

from . import charts, row_text, tables
from .tables import Stats

SAMPLES = 3
SAMPLE_TOKENS = 512


def render(stats: Stats, title: str, samples: list[dict[str, Any]]) -> str:
    """`samples` are a recipe's first rows or a store's first documents."""
    # Every value is escaped, and users' text is only ever a value.
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["pct"] = lambda value: f"{value:.3f}%"
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(
        stats=stats,
        title=row_text.one_line(title),
        samples=samples,
        charts=charts,
        tables=tables,
        text=row_text,
    )
