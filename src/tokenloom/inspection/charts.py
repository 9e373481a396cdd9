"""The shapes of the report's charts. This is numbers only: the template turns them into SVG."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .._log import abbreviate
from . import tables
from .forecast_tables import Forecast, parts_of
from .row_text import one_line
from .tables import Stats

Colours = dict[str, str]

_POSITION_COLOURS = {"loss": "#3c9d63", "no-loss": "#a5abb4", "padding": "#dd5c4c"}
_LABEL_PIXELS, _LETTER_PERCENT = 14, 1.0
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


@dataclass
class MixChart:
    height: int  # In pixels.
    ticks: list[tuple[float, str]]
    legend: list[tuple[str, str]]
    bars: list[Bar] = field(default_factory=list)
    labels: list[tuple[float, float, str]] = field(
        default_factory=list
    )  # On a group's band, where it has room.
    phases: list[tuple[float, str]] = field(default_factory=list)


def short(number: int) -> str:
    """A power of two, as context lengths are spoken of."""
    return (
        f"{number >> 20}M" if number >= 1 << 20 else f"{number >> 10}k" if number >= 1 << 10 else str(number)
    )


def mix(stats: Stats) -> dict[str, dict[str, Any]]:
    sources = stats["sources"]
    widest = max(max(own["weight"], own["share"]) for own in sources.values())
    return {
        name: {"number": number, "asked": 98 * own["weight"] / widest, "actual": 98 * own["share"] / widest}
        for number, (name, own) in enumerate(sources.items())
    }


def measured_mix(stats: Stats, colours: Colours) -> MixChart:
    points = [
        (point["rows"], dict(zip(stats["sources"], point[stats["mix_by"]], strict=True)))
        for point in stats["timeline"]
    ]
    return _mix_chart(stats["sources"], points, colours, "rows", lambda row: f"{row:,}")


def planned_mix(forecast: Forecast, colours: Colours) -> MixChart:
    points = [(point["rows"], point["drawn"]) for point in forecast["timeline"]]
    chart = _mix_chart(
        forecast["sources"], points, colours, "tokens", lambda row: abbreviate(row * forecast["seq_len"])
    )
    for number, phase in enumerate(forecast["phases"] if len(forecast["phases"]) > 1 else (), 1):
        left, width = (100 * phase[key] / forecast["rows"] for key in ("first_row", "rows"))
        if width:
            chart.phases.append((left, f"phase {number}" if width > 8 else str(number) if width > 2 else ""))
    return chart


def _mix_chart(
    sources: Stats,
    points: list[tuple[int, dict[str, int]]],
    colours: Colours,
    unit: str,
    spell: Callable[[int], str],
) -> MixChart:
    """A stack of the sources' shares for each stretch of rows. `points` have their totals up to a row."""
    parts, rows = parts_of(sources), points[-1][0]
    chart = MixChart(
        height=170 if len(sources) <= 8 else 340,
        ticks=[
            (25 * n, f"{spell(rows * n // 4)} {unit}" if n == 4 else spell(rows * n // 4)) for n in range(5)
        ],
        legend=[
            (colours[part.members[0]], one_line(part.name))
            for part in parts
            if any(map(points[-1][1].get, part.members))
        ],
    )
    roomiest: dict[str, Bar] = {}
    for (first, before), (end, now) in itertools.pairwise([(0, {}), *points]):
        gains = {name: now.get(name, 0) - before.get(name, 0) for name in sources}
        total, top = sum(gains.values()), 100.0
        left, width = 100 * first / rows, 100 * (end - first) / rows
        for part in parts:
            bottom = top
            for name in filter(gains.get, part.members):
                height = 100 * gains[name] / total
                top -= height
                where = f" in {one_line(part.name)}" if part.is_group else ""
                tip = f"{one_line(name)}{where}: {height:.1f}% of {unit} {spell(first)} to {spell(end)}"
                chart.bars.append(Bar(left, top, width, height, colours[name], tip))
            band = Bar(left, top, width, bottom - top, "", one_line(part.name))
            fits = (
                band.height * chart.height / 100 >= _LABEL_PIXELS
                and width >= _LETTER_PERCENT * len(band.tip) + 2
            )
            if fits and width > roomiest.setdefault(part.name, band).width:
                roomiest[part.name] = band
    chart.labels = [(bar.x + bar.width / 2, bar.y + bar.height / 2, bar.tip) for bar in roomiest.values()]
    return chart


def positions(name: str, counts: dict[str, int]) -> list[Bar]:
    loss = min(counts["loss"], counts["all"] - counts["padding"])
    parts = {"loss": loss, "no-loss": counts["all"] - counts["padding"] - loss, "padding": counts["padding"]}
    names = {
        "loss": "with loss",
        "no-loss": "text" if name == "inputs" else "without loss",
        "padding": "padding",
    }
    bars, left = [], 0.0
    for part, count in parts.items():
        if not count:
            continue
        width = 100 * count / counts["all"]
        tip = f"{names[part]} {tables.percent(count, counts['all'])}"
        bars.append(Bar(left, 0, width, 100, _POSITION_COLOURS[part], tip))
        left += width
    return bars


def histograms(stats: Stats, colours: Colours) -> list[dict[str, Any]]:
    """One for each source, all on one logarithmic axis."""
    bins = stats["lengths"]["histogram"]
    ends = [bins[0]["max"], bins[-1]["max"], *filter(None, [stats.get("seq_len")])]
    low, high = math.floor(math.log2(min(ends))) - 1, math.ceil(math.log2(max(ends)))

    def place(length: float) -> float:
        return 100 * (math.log2(length) - low) / (high - low)

    every = -(-(high - low) // _MOST_AXIS_LABELS)
    ticks = [(place(2**power), short(2**power)) for power in range(high, max(low, 0) - 1, -every)]
    charts = []
    for name, own in stats.get("sources", {"store": stats}).items():
        if not (lengths := own["lengths"]):
            continue
        tallest = max(bin["documents"] for bin in lengths["histogram"])
        bars = []
        for bin in filter(lambda bin: bin["documents"], lengths["histogram"]):
            height = max(1.0, 100 * bin["documents"] / tallest)
            share = tables.percent(bin["documents"], lengths["documents"])
            tip = f"{tables.bin_label(bin)} tokens: {tables.counted(bin['documents'], 'document')} ({share})"
            bars.append(
                Bar(place(bin["max"] / 2), 100 - height, 100 / (high - low), height, colours[name], tip)
            )
        charts.append(
            {
                "name": one_line(name),
                "bars": bars,
                "ticks": ticks,
                "peak": tables.percent(tallest, lengths["documents"]),
                "seq_len": place(stats["seq_len"]) if "seq_len" in stats else None,
            }
        )
    return charts
