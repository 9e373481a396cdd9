"""States in JSON files: a user's own, and the one that the Trainer mixin puts in each checkpoint."""

from __future__ import annotations

import json
import os
from typing import Any, NamedTuple

from ..errors import StateError

TRAINER_FILE = "tokenloom_state.json"


class StateFile(NamedTuple):
    states: Any  # What `load_state_dict` takes.
    step: int | None = None  # The optimizer steps and the epochs that the Trainer had finished.
    epoch: int = 0


def read_state_file(path: str) -> StateFile:
    """`path` may also be a Trainer's checkpoint folder."""
    if os.path.isdir(path):
        path = os.path.join(path, TRAINER_FILE)
    try:
        with open(path, "rb") as file:
            saved = json.load(file)
    except OSError as error:
        raise StateError(f"{path}: cannot read the state: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise StateError(
            f"{path}: the state is not JSON ({error}). Write it with json.dump(loader.state_dict(), file)"
        ) from None
    if not isinstance(saved, dict) or "states" not in saved:
        return StateFile(saved)
    if not all(isinstance(saved.get(key), int) for key in ("step", "epoch")):
        raise StateError(f"{path}: the state is damaged: its step and epoch must be whole numbers")
    return StateFile(saved["states"], saved["step"], saved["epoch"])
