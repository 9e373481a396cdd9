"""The shapes of the report's charts. This is numbers only: the template turns them into SVG."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from . import tables
from .tables import Stats

COLOURS = 8  # How many the style sheet has. Further sources share a grey.
_MOST_AXIS_LABELS = 7


@dataclass(frozen=True)
class Bar:
    """Places are percentages of the plot, so that a chart fits any width and its text keeps its size."""

    x: float
    y: float
    width: float
    height: float
    colour: str
    tip: str


def colour(index: int) -> str:
    return f"c{index}" if index < COLOURS else "other"


def short(number: int) -> str:
    """A power of two, as context lengths are spoken of."""
    return (
        f"{number >> 20}M" if number >= 1 << 20 else f"{number >> 10}k" if number >= 1 << 10 else str(number)
    )


def mix(stats: Stats) -> list[dict[str, Any]]:
    sources = stats["sources"].values()
    widest = max(max(own["weight"], own["share"]) for own in sources)
    return [
        {"colour": colour(index), "asked": 98 * own["weight"] / widest, "actual": 98 * own["share"] / widest}
        for index, own in enumerate(sources)
    ]


def timeline(stats: Stats) -> list[Bar]:
    """A stack of the sources' shares for each stretch of rows."""
    names = [name for name, _ in tables.by_source(stats)]
    bars, first, before = [], 0, [0] * len(names)
    for point in stats["timeline"]:
        rows, now = point["rows"], point[stats["mix_by"]]
        gains = [new - old for new, old in zip(now, before, strict=True)]
        left, width, top = 100 * first / stats["rows"], 100 * (rows - first) / stats["rows"], 100.0
        for index, gain in enumerate(gains):
            if gain:
                height = 100 * gain / sum(gains)
                top -= height
                tip = f"{names[index]}: {height:.1f}% of rows {first:,} to {rows - 1:,}"
                bars.append(Bar(left, top, width, height, colour(index), tip))
        first, before = rows, now
    return bars


def positions(counts: dict[str, int]) -> list[Bar]:
    loss = min(counts["loss"], counts["all"] - counts["padding"])
    parts = {"loss": loss, "no-loss": counts["all"] - counts["padding"] - loss, "padding": counts["padding"]}
    names = {"loss": "with loss", "no-loss": "without loss", "padding": "padding"}
    bars, left = [], 0.0
    for part, count in parts.items():
        if not count:
            continue
        width = 100 * count / counts["all"]
        bars.append(Bar(left, 0, width, 100, part, f"{names[part]} {tables.percent(count, counts['all'])}"))
        left += width
    return bars


def histograms(stats: Stats) -> list[dict[str, Any]]:
    """One for each source, all on one logarithmic axis."""
    bins = stats["lengths"]["histogram"]
    ends = [bins[0]["max"], bins[-1]["max"], *filter(None, [stats.get("seq_len")])]
    low, high = math.floor(math.log2(min(ends))) - 1, math.ceil(math.log2(max(ends)))

    def place(length: float) -> float:
        return 100 * (math.log2(length) - low) / (high - low)

    every = -(-(high - low) // _MOST_AXIS_LABELS)
    ticks = [(place(2**power), short(2**power)) for power in range(high, max(low, 0) - 1, -every)]
    charts = []
    for index, (name, own) in enumerate(tables.by_source(stats)):
        if not (lengths := own["lengths"]):
            continue
        tallest = max(bin["documents"] for bin in lengths["histogram"])
        bars = []
        for bin in filter(lambda bin: bin["documents"], lengths["histogram"]):
            height = max(1.0, 100 * bin["documents"] / tallest)
            share = tables.percent(bin["documents"], lengths["documents"])
            tip = f"{tables.bin_label(bin)} tokens: {tables.counted(bin['documents'], 'document')} ({share})"
            bars.append(
                Bar(place(bin["max"] / 2), 100 - height, 100 / (high - low), height, colour(index), tip)
            )
        charts.append(
            {
                "name": name,
                "bars": bars,
                "ticks": ticks,
                "peak": tables.percent(tallest, lengths["documents"]),
                "seq_len": place(stats["seq_len"]) if "seq_len" in stats else None,
            }
        )
    return charts
