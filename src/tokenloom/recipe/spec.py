"""A recipe as one complete value: what the engine runs, and what a state is compared with."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from .checks import complete
from .mixture import Mixture, row_limit, rows_until
from .recipe import KEYS, Recipe

# A key that an earlier Spec lacks has its default, so this goes up only if a default changes.
SPEC_VERSION = 1
# The layout of `tl.records`, which no recipe can ask for.
RECORDS_LAYOUT = {"kind": "records"}

Keys = Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Spec:
    """Every value is JSON, with every default written out."""

    order: Keys  # Decides which tokens go in which row.
    sources: tuple[Keys, ...]  # So do these: each one's name, weight and `identity`.
    presentation: Keys  # Decides how a batch shows its rows.
    runtime: Keys  # Decides which rows this process takes, and how. It may differ on a resume.
    derived: Keys  # Follows from the rest and the tokenizer, such as sentinels' ids. No state holds it.
    mixture: Mixture | None = None  # With mix, phases or max_epochs. It stands in for the sources' weights.

    @classmethod
    def of(
        cls, recipe: Recipe, settled: Keys, sources: Sequence[Keys], derived: Keys, mixture: Mixture | None
    ) -> Spec:
        """`settled` has what the recipe left open, such as its layout, and the tokenizer's identity."""
        given = {name: getattr(recipe, name) for name, key in KEYS.items() if key.part != "given"}
        parts: dict[str, dict[str, Any]] = {"order": {}, "presentation": {}, "runtime": {}}
        for name, value in {**given, **settled}.items():
            parts[part_of(name).replace("fixed", "order")][name] = complete(value)
        frozen = {part: MappingProxyType(keys) for part, keys in parts.items()}
        return cls(sources=tuple(sources), derived=MappingProxyType(dict(derived)), mixture=mixture, **frozen)

    @property
    def is_indexed(self) -> bool:
        return bool(self.order["order"]["kind"] == "indexed")

    @property
    def settings(self) -> dict[str, Any]:
        """What a state holds and compares, apart from the sources."""
        return {**self.order, **self.presentation}

    def row_limit(self, token_offset: int) -> int | None:
        """Where max_rows, max_tokens or the last phase ends the run. `token_offset` is a Progress's."""
        limits = (self.runtime["max_tokens"], self.mixture.untils[-1] if self.mixture else None)
        return row_limit(self.runtime["max_rows"], limits, self.order["seq_len"], token_offset)

    def _mixture_in_rows(self, mixture: Mixture, token_offset: int) -> Keys:
        members = zip(mixture.groups, mixture.max_epochs, self.derived["reading"], strict=True)
        return {
            "sources": [{"group": group, "max_epochs": cap, **reading} for group, cap, reading in members],
            "phases": [
                {"end": until and rows_until(until, self.order["seq_len"], token_offset), "weights": weights}
                for until, weights in zip(mixture.untils, mixture.weights, strict=True)
            ],
        }

    def for_engine(self, token_offset: int = 0, **runtime: Any) -> str:
        """The engine counts rows, so counts of tokens are turned into those."""
        mixture = self.mixture and self._mixture_in_rows(self.mixture, token_offset)
        runtime = {"max_rows": self.row_limit(token_offset), "mixture": mixture, **runtime}
        parts = {"order": self.order, "presentation": self.presentation, "derived": self.derived}
        whole = {"version": SPEC_VERSION, "runtime": {**self.runtime, **runtime}, **parts}
        return json.dumps(whole, default=dict)


def part_of(name: str) -> str:
    of_tokenizer = {
        "tokenizer": "fixed",
        "special_text": "fixed",
        "bos": "order",
        "eos": "order",
        "pad": "presentation",
        "mask": "presentation",
    }
    return of_tokenizer.get(name) or KEYS[name].part


def complete_settings(saved: Keys) -> dict[str, Any]:
    """An earlier release's `Spec.settings`, with the keys that it left out or did not have yet."""
    compared = {name: key for name, key in KEYS.items() if key.part not in ("given", "runtime")}
    settings = {name: getattr(Recipe, name, None) for name in compared} | {"stop": "each_once", **saved}
    for name, key in compared.items():
        is_records = name == "layout" and settings[name] in ("records", RECORDS_LAYOUT)
        settings[name] = RECORDS_LAYOUT if is_records else complete(key.parse(settings[name], name))
    return settings
