"""The figures of `plan` as words and tables of plain text, for the terminal and the page alike."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from .._log import abbreviate
from .row_text import one_line
from .tables import Table, counted, epochs_text, percent

Forecast = dict[str, Any]

NO_FLAGS = "No source is left undrawn, runs out or passes 4 epochs."


class Part(NamedTuple):
    """What a mix names: a group, or a source that is in none."""

    name: str
    members: list[str]
    is_group: bool


class Line(NamedTuple):
    """Of a table, in which each group's members follow it."""

    name: str
    kind: str  # "group", "member" or "source".
    sources: list[str]


def parts_of(sources: dict[str, Any]) -> list[Part]:
    members: dict[tuple[str, bool], list[str]] = {}
    for name, own in sources.items():
        members.setdefault((own.get("group") or name, bool(own.get("group"))), []).append(name)
    return [Part(name, names, is_group) for (name, is_group), names in members.items()]


def lines_of(sources: dict[str, Any]) -> Iterator[Line]:
    for part in parts_of(sources):
        yield Line(one_line(part.name), "group" if part.is_group else "source", part.members)
        if part.is_group:
            yield from (Line(one_line(name), "member", [name]) for name in part.members)


def flag_lines(forecast: Forecast) -> list[tuple[str, str]]:
    return [(one_line(flag["source"]), flag["message"]) for flag in forecast["flags"]]


def scope(forecast: Forecast) -> str:
    rows = f"{counted(forecast['rows'], 'row')} of {forecast['seq_len']:,}"
    size = f"{rows} ({abbreviate(forecast['tokens'])} tokens) in the {forecast['order']} order"
    if forecast["endless"]:
        return f"The run is endless. Shown is its start, until each source has been read through: {size}."
    return f"The run has {'about ' * (not forecast['exact_rows'])}{size}."


def phase_title(forecast: Forecast, number: int) -> str:
    phase = forecast["phases"][number]
    if not phase["rows"]:
        return f"Phase {number + 1}: not reached"
    start = abbreviate(phase["first_row"] * forecast["seq_len"])
    return f"Phase {number + 1}: {start} to {abbreviate(phase['until'])} tokens"


_RUN_COLUMNS = ["tokens", "error", "drawn", "share", "epochs", "capped at"]
PHASE_COLUMNS = ["asked", "share", "drawn", "epochs"]


def run_table(forecast: Forecast, lines: list[Line]) -> Table:
    """Without the names, and without a column that is empty."""
    rows = [_run_cells(forecast, line) for line in lines]
    columns = [column for column in zip(_RUN_COLUMNS, *rows, strict=True) if any(column[1:])]
    return [list(cells) for cells in zip(*columns, strict=True)]


def _run_cells(forecast: Forecast, line: Line) -> list[str]:
    members = [forecast["sources"][name] for name in line.sources]
    tokens, error, drawn = (
        sum(own[key] or 0 for own in members) for key in ("tokens", "tokens_error", "drawn")
    )
    cells = [
        "-" if all(own["tokens"] is None for own in members) else abbreviate(tokens),
        percent(error, tokens) if error else "",
        abbreviate(drawn),
        percent(drawn, forecast["drawn"]),
    ]
    if line.kind == "group":
        return [*cells, "", ""]
    [own] = members
    return [
        *cells,
        epochs_text(own["epochs"]),
        "" if own["capped_at"] is None else abbreviate(own["capped_at"]),
    ]


def phase_cells(phase: dict[str, Any], line: Line) -> list[str] | None:
    """None if the phase has no place for it."""
    members = [phase["sources"][name] for name in line.sources if name in phase["sources"]]
    weight, share, drawn, epochs = (
        sum(own[key] for own in members) for key in ("weight", "share", "drawn", "epochs")
    )
    if not weight:
        return None
    return [
        percent(weight),
        percent(share),
        abbreviate(drawn),
        "" if line.kind == "group" else epochs_text(epochs),
    ]
