"""Which rule puts the rows in sequence."""

from __future__ import annotations

from dataclasses import dataclass

from .checks import Option, whole_number

LATEST_STREAMING_VERSION = 2


@dataclass(frozen=True, kw_only=True)
class Streaming(Option):
    """Documents are read, shuffled in windows, mixed and packed as they come.

    Without a `version`, a new run takes 2 where lanes share text, and else 1.
    """

    kind = "streaming"
    version: int | None = None

    def __post_init__(self) -> None:
        if self.version is not None:
            self._set(
                "version", whole_number(self.version, "the order's version", most=LATEST_STREAMING_VERSION)
            )


ORDERS = (Streaming,)
