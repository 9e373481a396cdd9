"""What a run draws from each source, and when: `mix`, `phases`, `group` and `max_epochs`."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import RecipeError
from .checks import Settings, check_choice, parse_settings, real_number, token_count
from .source import Source, source_names


def parse_mix(value: object, name: str) -> dict[str, float]:
    if not isinstance(value, Mapping) or not value:
        raise RecipeError(f"{name} must map names to shares, as in {{web: 0.8, code: 0.2}}, not {value!r}")
    for key in value:
        if not isinstance(key, str):
            raise RecipeError(f"the names in {name} must be strings: put {key!r} in quotes")
    mix = {key: real_number(share, f"the share of {key!r} in {name}") for key, share in value.items()}
    if not any(mix.values()):
        raise RecipeError(f"every share in {name} is 0, which leaves no source: raise one")
    return mix


@dataclass(frozen=True)
class Phase(Settings):
    """A stretch of the run with one mix. It ends once the whole run has had `until` tokens, or never."""

    until: int | str | None = None
    mix: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        if self.until is not None:
            self._set("until", token_count(self.until, "a phase's until"))
        self._set("mix", parse_mix(self.mix, "a phase's mix"))


def _parse_phase(entry: object, name: str) -> Phase:
    try:
        return parse_settings(entry, Phase, name)
    except RecipeError as error:  # A Phase does not know its number.
        raise RecipeError(str(error).replace("a phase's", f"{name}'s", 1)) from None


def parse_phases(value: object, name: str) -> tuple[Phase, ...]:
    if not isinstance(value, list | tuple) or not value:
        raise RecipeError(f"{name} must be a list such as [{{until: 1B, mix: {{web: 1}}}}], not {value!r}")
    phases = tuple(_parse_phase(entry, f"phase {number}") for number, entry in enumerate(value, 1))
    untils: list[Any] = [phase.until for phase in phases]
    for number, (start, until) in enumerate(itertools.pairwise(untils), 2):
        if start is None:
            raise RecipeError(f"phase {number - 1} needs an `until`: only the last may be endless")
        if until is not None and until <= start:
            raise RecipeError(
                f"phase {number} would end at {until:,} tokens, and it starts at {start:,}: `until` counts "
                "from the start of the run, not of the phase"
            )
    return phases


def rows_until(tokens: int, seq_len: int, token_offset: int = 0) -> int:
    """The first row that starts at or after `tokens`, if row k starts at `token_offset + k * seq_len`."""
    return min(2**62, max(0, -((token_offset - tokens) // seq_len)))


def row_limit(
    max_rows: int | None, token_limits: Sequence[int | None], seq_len: int, token_offset: int = 0
) -> int | None:
    ends = [rows_until(tokens, seq_len, token_offset) for tokens in token_limits if tokens is not None]
    return min(ends if max_rows is None else [max_rows, *ends], default=None)


def _parts_of(sources: Sequence[Source]) -> list[str]:
    """The name by which a mix knows each source: its group's, or else its own."""
    return [source.group or name for source, name in zip(sources, source_names(sources), strict=True)]


def all_capped(sources: Sequence[Source], phases: Sequence[Phase]) -> list[bool]:
    """For each phase, or else for the whole run: whether every source that it draws on has max_epochs."""
    is_endless = [source.weight != 0 and not source.max_epochs for source in sources]
    if not phases:
        return [not any(is_endless)]
    endless = set(itertools.compress(_parts_of(sources), is_endless))
    return [
        not any(share for part, share in (phase.mix or {}).items() if part in endless) for phase in phases
    ]


def check_mixes(sources: Sequence[Source], mixes: Mapping[str, Mapping[str, float]]) -> None:
    """`mixes` are keyed by what errors call them."""
    named = dict(zip(source_names(sources), sources, strict=True))
    members: dict[str, dict[str, Source]] = {}
    for part, (name, source) in zip(_parts_of(sources), named.items(), strict=True):
        members.setdefault(part, {})[name] = source
    for part, own in members.items():
        _check_members(part, own)
    for where, mix in mixes.items():
        for name, share in mix.items():
            if name not in members and name in named:
                raise RecipeError(
                    f"{where} names source {name!r}, which is in group {named[name].group!r}: name the "
                    "group, or take the source out of it"
                )
            check_choice(name, members, f"a name in {where}")
            if share and all(source.weight == 0 for source in members[name].values()):
                raise RecipeError(
                    f"{where} gives group {name!r} a share, and its every weight is 0: raise one"
                )


def _check_members(part: str, members: Mapping[str, Source]) -> None:
    if part in members and members[part].group is None:
        if len(members) > 1:
            raise RecipeError(f"{part!r} names both a group and a source outside it: rename one")
        if members[part].weight is not None:
            raise RecipeError(
                f"source {part!r} has a weight and no group. With mix or phases, its share is given there: "
                "remove its weight"
            )
    unweighted = [name for name, source in members.items() if source.weight is None]
    if 0 < len(unweighted) < len(members):
        raise RecipeError(
            f"source {unweighted[0]!r} has no weight: give weights for all of group {part!r} or for none"
        )


class Size(NamedTuple):
    """How large a source is, for sharing by size. A field that is not known is 0."""

    stored_bytes: int
    units: int = 0  # Of a store: its tokens, or its documents where shares are of those.


def _weights_among(sources: Sequence[Source], sizes: Sequence[Size]) -> list[float]:
    known = [size.units for size in sizes]
    known = known if all(known) else [size.stored_bytes for size in sizes]
    # A source of unknown size counts as an average one.
    usual = sum(known) / sum(map(bool, known)) if any(known) else 1.0
    weights = [source.weight or size or usual for source, size in zip(sources, known, strict=True)]
    largest = max(weights)
    return [weight / largest for weight in weights]


def _rounded(weight: float) -> float:
    """Rounding makes 4:3 and 0.4:0.3 one recipe."""
    return max(float(f"{weight:.12g}"), 1e-300)


@dataclass(frozen=True)
class Mixture:
    """A recipe's mix with every name looked up. One without `phases` has a single, endless phase.

    Its sources are those of the recipe but for any of `weight: 0`. Phases count from 0.
    """

    untils: tuple[int | None, ...]  # For each phase.
    weights: tuple[tuple[float, ...], ...]  # For each phase, each source's. The largest is 1.
    groups: tuple[int, ...]  # For each source: the number of the first in its group, which may be itself.
    max_epochs: tuple[float | None, ...]

    @classmethod
    def of(cls, sources: Sequence[Source], phases: Sequence[Phase], sizes: Sequence[Size]) -> Mixture:
        """`sources` have their names, and none has weight 0. With no phase, their own weights decide."""
        parts = [str(source.group or source.name) for source in sources]
        members: dict[str, list[int]] = {}
        for number, part in enumerate(parts):
            members.setdefault(part, []).append(number)
        within = [0.0] * len(sources)
        for numbers in members.values():
            own = _weights_among([sources[n] for n in numbers], [sizes[n] for n in numbers])
            total = math.fsum(own)
            for number, weight in zip(numbers, own, strict=True):
                within[number] = weight / total

        def weights_in(mix: Any) -> tuple[float, ...]:
            most = max(mix.values())
            weights = [mix.get(part, 0) / most * share for part, share in zip(parts, within, strict=True)]
            largest = max(weights)
            return tuple(weight and _rounded(weight / largest) for weight in weights)

        untils: list[Any] = [phase.until for phase in phases]
        return cls(
            tuple(untils) or (None,),
            tuple(weights_in(phase.mix) for phase in phases)
            or (tuple(map(_rounded, _weights_among(sources, sizes))),),
            tuple(members[part][0] for part in parts),
            tuple(source.max_epochs for source in sources),
        )

    def shares(self, phase: int) -> list[float]:
        """Each source's, before any has reached its max_epochs. They sum to 1."""
        total = sum(self.weights[phase])
        return [weight / total for weight in self.weights[phase]]

    def phase_at(self, tokens: int) -> int:
        """Of the row that starts after this many tokens. Past the run's end it is the last."""
        return bisect.bisect_right(self.untils, tokens, hi=len(self.untils) - 1)  # type: ignore[type-var]
