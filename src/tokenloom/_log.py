"""Where notices go: choices are logged at INFO, and what needs a user's attention is a warning."""

import logging
import re
import warnings

logger = logging.getLogger("tokenloom")

# Controls other than tab and line feed, and the characters that reorder text on screen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spells out what a terminal would obey, so that users' text stays text."""
    return _UNPRINTABLE.sub(lambda match: match.group().encode("unicode_escape").decode(), text)


def warn(message: str) -> None:
    warnings.warn(printable(message), UserWarning, stacklevel=2)


def abbreviate(count: float) -> str:
    """As a recipe writes tokens, to three digits: 1.5B."""
    for unit in ("", "K", "M", "B"):
        if count < 999.5:
            return f"{count:.3g}{unit}" if unit else f"{count:.0f}"
        count /= 1000
    return f"{count:.3g}T" if count < 999.5 else f"{count:,.0f}T"
