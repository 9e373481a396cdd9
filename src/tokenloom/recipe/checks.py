"""Checks of single settings, whose errors quote the bad value and give the fix."""

from __future__ import annotations

import dataclasses
import difflib
import math
import numbers
import re
from collections.abc import Collection, Iterable, Mapping
from fractions import Fraction
from typing import Any, ClassVar, TypeVar

from ..errors import RecipeError
from .limits import check_setting_size

LARGEST_ID = 2**32 - 1
_LARGEST_COUNT = 2**62


def _suggestion(name: object, known: Collection[str]) -> str:
    nearest = difflib.get_close_matches(str(name)[:100].lower().replace("-", "_"), known, n=1, cutoff=0.5)
    nearest = [key for key in known if str(name).startswith(f"{key}_token")] or nearest  # As in eos_token_id.
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    return f"{hint}Known: {', '.join(known)}" if known else "it takes none"


def check_keys(keys: Iterable[object], known: Collection[str], where: str) -> None:
    for key in keys:
        if key not in known:
            raise RecipeError(f"unknown key {key!r} in {where}: {_suggestion(key, known)}")


def check_choice(value: object, choices: Collection[str], name: str) -> None:
    if not isinstance(value, str) or value not in choices:
        raise RecipeError(f"{name} cannot be {value!r}: {_suggestion(value, choices)}")


def check_flag(value: object, name: str) -> None:
    if not isinstance(value, bool):
        raise RecipeError(f"{name} must be true or false, not {value!r}")


def check_text(value: object, name: str) -> None:
    if not isinstance(value, str) or not value:
        raise RecipeError(f"{name} must be a string that is not empty, not {value!r}")


def whole_number(value: Any, name: str, least: int = 1, most: int = _LARGEST_COUNT) -> int:
    """Takes NumPy's integers too, and floats such as 1e6 that are whole."""
    whole = isinstance(value, numbers.Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole:
        raise RecipeError(f"{name} must be a whole number, not {value!r}")
    if value < least:
        raise RecipeError(f"{name} must be at least {least}, not {value}")
    if value > most:
        raise RecipeError(f"{name} must be at most {most}, not {value}")
    return int(value)


def token_count(value: Any, name: str, least: int = 1) -> int:
    """A whole number, or a string such as 300M or 1.5B, in powers of 1,000."""
    if isinstance(value, str):
        parts = re.fullmatch(r"([0-9]{1,30}(?:\.[0-9]{1,30})?) ?([KMBT]?)", value.replace("_", "").upper())
        count = parts and Fraction(parts[1]) * 1000 ** ["", "K", "M", "B", "T"].index(parts[2])
        if count is None or count.denominator != 1:
            raise RecipeError(
                f"{name} must be a whole number of tokens, such as 256K, 300M, 1.5B or 8T, not {value!r}"
            )
        value = int(count)
    return whole_number(value, name, least)


def real_number(value: Any, name: str, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise RecipeError(f"{name} must be a finite number, not {value!r}")
    if not 0 <= float(value) <= most:
        bounds = "0 or more" if most == math.inf else f"from 0 to {most:g}"
        raise RecipeError(f"{name} must be {bounds}, not {value}")
    return float(value)


@dataclasses.dataclass(frozen=True)
class Settings:
    """A frozen group of settings, which a recipe spells as a mapping."""

    def __new__(cls, *positional: object, **named: object) -> Any:
        # This runs before any class's own checks, which may then quote, copy or walk what they are given.
        keys = (field.name for field in dataclasses.fields(cls))
        for key, value in [*zip(keys, positional, strict=False), *named.items()]:
            check_setting_size(key, value)
        return super().__new__(cls)

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults, so that a later release may add new ones."""
        values = ((field, getattr(self, field.name)) for field in dataclasses.fields(self))
        return {field.name: plain(value) for field, value in values if value != field.default}


@dataclasses.dataclass(frozen=True)
class Option(Settings):
    """One of several alternatives, which a recipe names by `kind`."""

    kind: ClassVar[str]


def flag_keys(cls: type[Settings] = Settings) -> set[str]:
    """The keys that take true or false, in any class of settings."""
    own = {f.name for f in dataclasses.fields(cls) if re.search(r"\b(bool|True|False)\b", str(f.type))}
    return own.union(*map(flag_keys, cls.__subclasses__()))


def plain(value: Any) -> Any:
    """A setting as a recipe would spell it in JSON."""
    if isinstance(value, Option):
        return {"kind": value.kind, **value._changed()} if value._changed() else value.kind
    if isinstance(value, Settings):
        return value._changed()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def complete(value: Any) -> Any:
    """A setting as JSON, with its defaults written out.

    >>> complete(Concat(stride=32))
    {'kind': 'concat', 'stride': 32, 'row_bos': False}
    """
    if isinstance(value, Settings):
        changed = value._changed()
        return ({"kind": value.kind} if isinstance(value, Option) else {}) | {
            field.name: complete(getattr(value, field.name) if field.name in changed else field.default)
            for field in dataclasses.fields(value)
        }
    if isinstance(value, Mapping):
        return {name: complete(item) for name, item in value.items()}
    return [complete(item) for item in value] if isinstance(value, list | tuple) else value


SettingsType = TypeVar("SettingsType", bound=Settings)
OptionType = TypeVar("OptionType", bound=Option)


def parse_settings(value: object, cls: type[SettingsType], name: str) -> SettingsType:
    if isinstance(value, cls):
        return value
    if not isinstance(value, Mapping):
        raise RecipeError(f"{name} must be a mapping or a tl.{cls.__name__}, not {value!r}")
    fields = dataclasses.fields(cls)
    check_keys(value, [field.name for field in fields], name)
    for field in fields:
        if field.default is dataclasses.MISSING and field.name not in value:
            raise RecipeError(f"{name} needs {field.name!r}")
    return cls(**value)


def parse_option(value: object, classes: Iterable[type[OptionType]], name: str) -> OptionType:
    """From an instance, a bare name, or a mapping with `kind`."""
    by_kind = {cls.kind: cls for cls in classes}
    for cls in by_kind.values():
        if isinstance(value, cls):
            return value
    settings: dict[str, Any] = dict(value) if isinstance(value, Mapping) else {"kind": value}
    if "kind" not in settings:
        raise RecipeError(f"{name} needs a 'kind': one of {', '.join(by_kind)}")
    kind = settings.pop("kind")
    check_choice(kind, by_kind, name)
    return parse_settings(settings, by_kind[kind], f"{name} {kind!r}")
