"""How documents are laid into rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..errors import RecipeError
from .checks import Option, check_choice, check_flag, whole_number

_MOST_GROUP_ROWS = 16384  # 64 groups are in memory at a time.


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
    """One document a row, cut at its end. `side` is where the padding goes.

    With `width="longest"` a batch is as wide as its longest row, rounded up to `multiple_of`. With
    `group_by_length=N`, each N consecutive rows are of like length: take the global batch size.
    """

    kind = "pad"
    side: Literal["right", "left"] = "right"
    width: Literal["seq_len", "longest"] = "seq_len"
    multiple_of: int = 1
    group_by_length: int | None = None

    def __post_init__(self) -> None:
        check_choice(self.side, ("right", "left"), "side")
        check_choice(self.width, ("seq_len", "longest"), "width")
        self._set("multiple_of", whole_number(self.multiple_of, "multiple_of", most=2**27))
        if self.multiple_of > 1 and self.width != "longest":
            raise RecipeError(
                "multiple_of rounds up a batch's width: give `width: longest` too, or remove it"
            )
        if self.group_by_length is not None:
            name = "group_by_length (the global batch size)"
            self._set("group_by_length", whole_number(self.group_by_length, name, most=_MOST_GROUP_ROWS))


def pads_left(layout: Layout | None) -> bool:
    return isinstance(layout, Pad) and layout.side == "left"


def varies_in_width(layout: Layout | None) -> bool:
    return isinstance(layout, Pad) and layout.width == "longest"


Layout = Concat | Crop | BestFit | Pad
LAYOUTS: tuple[type[Layout], ...] = (Concat, Crop, BestFit, Pad)
