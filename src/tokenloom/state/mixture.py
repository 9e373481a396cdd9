"""How a state describes `mix`, `phases` and caps: in digests, and only as far as the run has come."""

from __future__ import annotations

from typing import NamedTuple

from ..recipe.spec import Spec
from .sources import digest

_DIGITS = 12


class MixSoFar(NamedTuple):
    phase: int  # Of the last row.
    earlier: str  # The phases before it.
    weights: str
    caps: str


def mix_so_far(spec: Spec, tokens: int, seq_len: int) -> MixSoFar | None:
    """For a run that has had `tokens`, and whose last row had `seq_len`."""
    if (mixture := spec.mixture) is None:
        return None
    phase = mixture.phase_at(tokens - seq_len)
    # Groups matter only when a cap is reached. Apart from that they show in the weights.
    caps = (mixture.max_epochs, mixture.groups) if any(mixture.max_epochs) else None
    parts = ((mixture.untils[:phase], mixture.weights[:phase]), mixture.weights[phase], caps)
    return MixSoFar(phase, *(digest(part, _DIGITS) for part in parts))


def mix_differences(old: MixSoFar | None, new: MixSoFar | None) -> list[str]:
    if old == new:
        return []
    if old is None or new is None:
        return [f"only the {'recipe' if old is None else 'saved run'} has mix, phases or max_epochs"]
    found = ["a source's max_epochs or group differs"] * (old.caps != new.caps)
    if old.phase != new.phase:
        found.append(f"its last row was in phase {old.phase + 1}, and would now be in phase {new.phase + 1}")
    elif old.weights != new.weights:
        found.append(f"the sources' shares differ in phase {old.phase + 1}, which the run has begun")
    elif old.earlier != new.earlier:
        found.append(f"the mix or the end of a phase before phase {old.phase + 1} differs")
    return found
