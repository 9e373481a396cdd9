"""A colour for each source: a hue for each group, and shades of it for the members."""

from __future__ import annotations

import colorsys
from typing import Any

from .forecast_tables import parts_of

_FIRST_HUES = (215, 29, 174, 334, 258, 51, 110, 292)
_HUE_SHIFT = 23  # Of each further round through those.
_MEMBER_LIGHTNESS = (0.52, 0.68, 0.42, 0.60, 0.76)


def _hex(hue: float, lightness: float) -> str:
    red, green, blue = colorsys.hls_to_rgb(hue % 360 / 360, lightness, 0.62)
    return "#" + "".join(f"{round(255 * part):02x}" for part in (red, green, blue))


def colours_of(sources: dict[str, Any]) -> dict[str, str]:
    """In the order in which charts stack them: a group's members side by side."""
    colours = {}
    for number, part in enumerate(parts_of(sources)):
        lap, first = divmod(number, len(_FIRST_HUES))
        hue = _FIRST_HUES[first] + lap * _HUE_SHIFT
        for place, name in enumerate(part.members):
            shade = place if part.is_group else lap
            colours[name] = _hex(hue, _MEMBER_LIGHTNESS[shade % len(_MEMBER_LIGHTNESS)])
    return colours
