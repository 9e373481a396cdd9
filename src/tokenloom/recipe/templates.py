"""How a record becomes a document."""

from __future__ import annotations

from dataclasses import dataclass

from .checks import Option, check_text


@dataclass(frozen=True, kw_only=True)
class Text(Option):
    """One string field: by default `text`, else `content`."""

    kind = "text"
    field: str | None = None

    def __post_init__(self) -> None:
        if self.field is not None:
            check_text(self.field, "field")


Template = Text
TEMPLATES: tuple[type[Template], ...] = (Text,)
