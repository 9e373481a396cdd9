"""Which rule puts the rows in sequence."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from .checks import Option, whole_number


@dataclass(frozen=True, kw_only=True)
class _Order(Option):
    latest_version: ClassVar[int]
    version: int | None = None

    def __post_init__(self) -> None:
        if self.version is not None:
            name = f"the version of the {self.kind} order"
            self._set("version", whole_number(self.version, name, most=self.latest_version))


@dataclass(frozen=True, kw_only=True)
class Streaming(_Order):
    """Documents are read, shuffled, mixed and packed as they come.

    Without a `version`, a new run takes 2 where lanes share text, and else 1.
    """

    kind = "streaming"
    latest_version = 2


@dataclass(frozen=True, kw_only=True)
class Indexed(_Order):
    """Any row is computed from its number. Every source must be a store or a file of tokens."""

    kind = "indexed"
    latest_version = 1


Order = Streaming | Indexed
ORDERS: tuple[type[Order], ...] = (Streaming, Indexed)
