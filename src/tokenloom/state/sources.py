"""How a state describes its sources."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from ..recipe.checks import complete, parse_option, parse_settings, plain
from ..recipe.source import Holdout
from ..recipe.spec import Spec
from ..recipe.templates import TEMPLATES
from .file_history import History
from .sketch import Sketch

Description = dict[str, Any]

_LONGEST_NAME = 16
_KINDS = {"name": str, "key": int, "weight": int | float | None, "size": int | None, "revision": str | None}


def typed(mapping: Mapping[str, Any], key: str, kind: Any) -> Any:
    if not isinstance(value := mapping.get(key), kind):
        raise TypeError(f"its {key} is of type {type(value).__name__}")
    return value


def describe(spec: Spec) -> list[Description]:
    """A state of the indexed order stays small with thousands of sources, so it holds digests of them."""
    return [_abridged(source) if spec.is_indexed else dict(source) for source in spec.sources]


def digest(value: object, digits: int) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:digits]


def _abridged(source: Mapping[str, Any]) -> Description:
    name, identity = source["name"], source["identity"]
    if len(json.dumps(name)) > _LONGEST_NAME + 2:
        name = f"{name.encode('ascii', 'ignore').decode()[: _LONGEST_NAME - 9]}~{digest(name, 8)}"
    # Without its defaults, so that the digest outlasts new settings.
    holdout = identity.get("holdout") and plain(parse_settings(identity["holdout"], Holdout, "holdout"))
    return {
        **source,
        "name": name,
        "size": None,
        "identity": {"data": digest([identity["data"], holdout], 10)},
    }


def encode(source: Description, is_indexed: bool) -> Description | str:
    if not is_indexed:
        return {key: value for key, value in source.items() if key != "is_tokenized"}
    weight = "" if source["weight"] is None else f"{source['weight']:.12g}"
    return (
        f"{source['identity']['data']} {source['key']} {weight} {source['revision'] or ''} {source['name']}"
    )


def decode(saved: Description | str) -> Description:
    """Raises TypeError, ValueError, AttributeError or RecipeError if it is damaged."""
    if isinstance(saved, str):
        data, key, weight, revision, name = saved.split(" ", 4)
        source = {"name": name, "key": int(key), "weight": float(weight) if weight else None, "size": None}
        source |= {"revision": revision or None, "identity": {"data": data}}
    else:
        source = {key: typed(saved, key, kind) for key, kind in _KINDS.items()}
        source["identity"] = _complete_identity(typed(saved, "identity", dict))
    source["dealt_by_count"] = isinstance(saved, dict) and bool(saved.get("dealt_by_count"))
    source["files"], source["history"] = _files_of({} if isinstance(saved, str) else saved)
    if typed(source, "key", int) not in range(2**31):
        raise ValueError("a source's key is out of range")
    return source


def _files_of(saved: Description) -> tuple[str | None, History | None]:
    if (sketch := typed(saved, "files", str | None)) is not None:
        Sketch(sketch)
    return sketch, None if saved.get("history") is None else History.decode(saved["history"])


def _complete_identity(identity: Description) -> Description:
    typed(identity, "data", str)
    template = parse_option(identity.get("template", "text"), TEMPLATES, "template")
    holdout = (
        {"holdout": parse_settings(identity["holdout"], Holdout, "holdout")} if "holdout" in identity else {}
    )
    return dict(complete({**identity, "template": template, **holdout}))
