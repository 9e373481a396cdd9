"""The figures of `stats` as one self-contained HTML page."""

from __future__ import annotations

from typing import Any

import jinja2

from . import charts, forecast_tables, row_text, tables
from .colours import colours_of
from .forecast_tables import Forecast
from .tables import Stats

SAMPLES = 3
SAMPLE_TOKENS = 512


def render(stats: Stats, title: str, samples: list[dict[str, Any]], forecast: Forecast | None = None) -> str:
    """`samples` are a recipe's first rows or a store's first documents."""
    # Every value is escaped, and users' text is only ever a value.
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["pct"] = lambda value: f"{value:.3f}%"
    return environment.get_template("page.html").render(
        stats=stats,
        forecast=forecast,
        title=row_text.one_line(title),
        samples=samples,
        colours=colours_of((forecast or stats).get("sources", {"store": {}})),
        charts=charts,
        tables=tables,
        forecast_tables=forecast_tables,
        text=row_text,
    )
