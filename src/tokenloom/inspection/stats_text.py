"""The figures of `stats` for a terminal."""

from __future__ import annotations

from . import tables
from .row_text import cells
from .tables import Stats, Table

_BAR_CELLS = 40


def render(stats: Stats) -> str:
    totals = [[name, figure] for name, figure in tables.totals(stats).items()]
    sections = [f"{tables.scope(stats)}\n{aligned(totals)}"]
    if stats["kind"] == "recipe":
        sections.append(f"{tables.mix_title(stats)}\n{aligned(tables.mix_table(stats))}")
    if stats["lengths"]:
        sections.append(f"Document lengths, in tokens\n{aligned(tables.length_table(stats))}")
        sections.append(_histogram(stats["lengths"]))
    exceptions = tables.exception_table(stats)
    sections.append(
        f"{tables.EXCEPTIONS_TITLE}\n{aligned(exceptions, words=2)}"
        if exceptions[1:]
        else tables.NO_EXCEPTIONS
    )
    return "\n\n".join(sections)


def aligned(table: Table, words: int = 1) -> str:
    """The first `words` columns are set left, and the figures right."""
    widths = [max(map(cells, column)) for column in zip(*table, strict=True)]

    def padded(column: int, text: str) -> str:
        room = " " * (widths[column] - cells(text))
        return text + room if column < words else room + text

    return "\n".join("  " + "  ".join(padded(*cell) for cell in enumerate(line)) for line in table)


def _histogram(lengths: Stats) -> str:
    bins = lengths["histogram"]
    tallest = max(bin["documents"] for bin in bins)
    table = [["tokens", "documents"], *([tables.bin_label(bin), f"{bin['documents']:,}"] for bin in bins)]
    bars = ["", *("#" * -(-bin["documents"] * _BAR_CELLS // tallest) for bin in bins)]
    lines = aligned(table, words=0).split("\n")
    return "\n".join(f"{line}  {bar}".rstrip() for line, bar in zip(lines, bars, strict=True))
