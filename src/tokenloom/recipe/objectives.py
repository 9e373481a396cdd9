"""What the model is asked to predict."""

from __future__ import annotations

from dataclasses import dataclass

from .checks import Option


@dataclass(frozen=True, kw_only=True)
class Causal(Option):
    """Each token from those before it."""

    kind = "causal"


Objective = Causal
OBJECTIVES: tuple[type[Objective], ...] = (Causal,)
