"""The keys of the tokenizer mapping, and their checks."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import RecipeError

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
    count = 0 if value is None else _as_int(value)
    if count is None or not 0 <= count <= _MOST_EXTRA_IDS:
        raise _refuse(key, value, f"a whole number from 0 to {_MOST_EXTRA_IDS:,}")
    return count


def _token_or_id(key: str, value: Any) -> str | int | None:
    if value is None or _is_token(value):
        return value  # type: ignore[no-any-return]
    number = _as_int(value)
    if number is None or not 0 <= number < _ID_LIMIT:
        raise _refuse(key, value, "a token, an id from 0 up, or null for none")
    return number


def _special_text(key: str, value: Any) -> str:
    if value not in ("plain", "match"):
        raise _refuse(key, value, "'plain' or 'match'")
    return str(value)


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "revision": _revision,
    "add_tokens": _add_tokens,
    "extra_ids": _extra_ids,
    "bos": _token_or_id,
    "eos": _token_or_id,
    "pad": _token_or_id,
    "special_text": _special_text,
}


def checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Every key but `path`, with plain Python values."""
    for key in settings:
        if key not in _CHECKS:
            import difflib

            known = ["path", *_CHECKS]
            nearest = [name for name in known if str(key).startswith(name)]  # As in eos_token.
            nearest += difflib.get_close_matches(str(key), known, n=1, cutoff=0.5)
            hint = f"did you mean {nearest[0]!r}?" if nearest else f"the keys are {', '.join(known)}"
            raise RecipeError(f"tokenizer: unknown key {key!r}; {hint}")
    return {key: _CHECKS[key](key, value) for key, value in settings.items()}
