"""The figures of `plan` for a terminal."""

from __future__ import annotations

from . import forecast_tables as tables
from .forecast_tables import Forecast, Line
from .stats_text import aligned


def render(forecast: Forecast) -> str:
    flags = "\n".join(f"  {name} {message}" for name, message in tables.flag_lines(forecast))
    lines = list(tables.lines_of(forecast["sources"]))
    labels = ["source", *map(_label, lines)]
    whole = [[label, *cells] for label, cells in zip(labels, tables.run_table(forecast, lines), strict=True)]
    sections = [
        f"Flags\n{flags}" if flags else tables.NO_FLAGS,
        f"{tables.scope(forecast)}\n{aligned(whole)}",
    ]
    for number, phase in enumerate(forecast["phases"] if len(forecast["phases"]) > 1 else ()):
        own = [[_label(line), *cells] for line in lines if (cells := tables.phase_cells(phase, line))]
        table = f"\n{aligned([['source', *tables.PHASE_COLUMNS], *own])}" if phase["rows"] else ""
        sections.append(tables.phase_title(forecast, number) + table)
    return "\n".join(line.rstrip() for line in "\n\n".join(sections).split("\n"))


def _label(line: Line) -> str:
    return "  " * (line.kind == "member") + line.name
