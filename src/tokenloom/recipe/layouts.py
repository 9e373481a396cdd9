"""How documents are laid into rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .checks import Option, check_choice, check_flag, whole_number


@dataclass(frozen=True, kw_only=True)
class Concat(Option):
    """Documents joined and cut into rows. A row starts `stride` tokens after the one before it."""

    kind = "concat"
    stride: int | None = None
    row_bos: bool = False

    def __post_init__(self) -> None:
        if self.stride is not None:
            self._set("stride", whole_number(self.stride, "stride"))
        check_flag(self.row_bos, "row_bos")


@dataclass(frozen=True, kw_only=True)
class Crop(Option):
    """One document a row: a random window if it is too long."""

    kind = "crop"
    unit: Literal["tokens", "chars"] = "tokens"

    def __post_init__(self) -> None:
        check_choice(self.unit, ("tokens", "chars"), "unit")


@dataclass(frozen=True, kw_only=True)
class BestFit(Option):
    """Whole documents packed with little padding. Long text is split by default, and templates dropped."""

    kind = "best_fit"
    overflow: Literal["split", "truncate", "drop"] | None = None

    def __post_init__(self) -> None:
        if self.overflow is not None:
            check_choice(self.overflow, ("split", "truncate", "drop"), "overflow")


@dataclass(frozen=True, kw_only=True)
class Pad(Option):
    """One document a row, cut at its end. `side` is where the padding goes."""

    kind = "pad"
    side: Literal["right", "left"] = "right"

    def __post_init__(self) -> None:
        check_choice(self.side, ("right", "left"), "side")


Layout = Concat | Crop | BestFit | Pad
LAYOUTS: tuple[type[Layout], ...] = (Concat, Crop, BestFit, Pad)
