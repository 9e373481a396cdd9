"""The keys of the tokenizer mapping, and their checks."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import RecipeError
from ..recipe.checks import check_choice, check_keys, whole_number

_ID_LIMIT = 2**31
_MOST_EXTRA_IDS = 1_000_000


def _as_int(value: Any) -> int | None:
    return operator.index(value) if hasattr(value, "__index__") and not isinstance(value, bool) else None


def _is_token(value: Any) -> bool:
    return isinstance(value, str) and bool(value) and not any("\ud800" <= c <= "\udfff" for c in value)


def _refuse(key: str, value: Any, expected: str) -> RecipeError:
    return RecipeError(f"tokenizer: {key} must be {expected}, not {value!r}")


def _revision(key: str, value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    raise _refuse(key, value, "a branch, tag or commit as a string")


def _add_tokens(key: str, value: Any) -> list[str]:
    if value is None or (isinstance(value, (list, tuple)) and all(map(_is_token, value))):
        return list(value or ())
    raise _refuse(key, value, "a list of strings that are not empty")


def _extra_ids(key: str, value: Any) -> int:
    return 0 if value is None else whole_number(value, f"tokenizer: {key}", 0, _MOST_EXTRA_IDS)


def _token_or_id(key: str, value: Any) -> str | int | None:
    if value is None or _is_token(value):
        return value  # type: ignore[no-any-return]
    number = _as_int(value)
    if number is None or not 0 <= number < _ID_LIMIT:
        raise _refuse(key, value, "a token, an id from 0 up, or null for none")
    return number


def _pattern(key: str, value: Any) -> str | None:
    if value is None or _is_token(value):
        return value  # type: ignore[no-any-return]
    raise _refuse(key, value, "a regular expression as a string")


def _special_tokens(key: str, value: Any) -> dict[str, int] | list[str] | None:
    if not isinstance(value, Mapping):
        return None if value is None else _add_tokens(key, value)
    if not all(map(_is_token, value)):
        raise _refuse(key, value, "a mapping from tokens to their ids")
    return {
        token: whole_number(id, f"tokenizer: {key}[{token!r}]", 0, 2**24 - 1) for token, id in value.items()
    }


def _special_text(key: str, value: Any) -> str:
    check_choice(value, ("plain", "match"), f"tokenizer: {key}")
    return str(value)


def _via(key: str, value: Any) -> str:
    check_choice(value, ("file", "transformers"), f"tokenizer: {key}")
    return str(value)


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "revision": _revision,
    "via": _via,
    "pattern": _pattern,
    "special_tokens": _special_tokens,
    "add_tokens": _add_tokens,
    "extra_ids": _extra_ids,
    "bos": _token_or_id,
    "eos": _token_or_id,
    "pad": _token_or_id,
    "mask": _token_or_id,
    "special_text": _special_text,
}


def checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Every key but `path`, with plain Python values."""
    check_keys(settings, ["path", *_CHECKS], "tokenizer")
    return {key: _CHECKS[key](key, value) for key, value in settings.items()}
