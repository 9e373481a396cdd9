"""Raw text to language-model training batches."""

from __future__ import annotations

import importlib
from typing import Any

from .errors import DataError, RecipeError, StateError, TokenloomError

__version__ = "0.1.0"

# Imported on first use, so that the command line starts without NumPy and the core without PyTorch.
_HOMES = {
    "Store": "store",
    "Tokenizer": "tokenizer",
}

__all__ = ["DataError", "RecipeError", "StateError", "TokenloomError"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tokenloom' has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
