"""Raw text to language-model training batches."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from .errors import DataError, RecipeError, StateError, TokenloomError

if TYPE_CHECKING:
    from .dataset import Dataset
    from .loader.loader import Loader
    from .loader.records import records
    from .recipe.layouts import BestFit, Concat, Crop, Pad
    from .recipe.objectives import Causal
    from .recipe.recipe import Shuffle
    from .recipe.source import Holdout, Source
    from .recipe.templates import Text
    from .store import Store
    from .tokenizer import Tokenizer

__version__ = "0.1.0"

__all__ = [
    "BestFit",
    "Causal",
    "Concat",
    "Crop",
    "DataError",
    "Dataset",
    "Holdout",
    "Loader",
    "Pad",
    "RecipeError",
    "Shuffle",
    "Source",
    "StateError",
    "Store",
    "Text",
    "Tokenizer",
    "TokenloomError",
    "records",
]

# Imported on first use, so that the command line starts without NumPy and the core without PyTorch.
_HOMES = {
    "dataset": ["Dataset"],
    "loader.loader": ["Loader"],
    "loader.records": ["records"],
    "recipe.layouts": ["BestFit", "Concat", "Crop", "Pad"],
    "recipe.objectives": ["Causal"],
    "recipe.recipe": ["Shuffle"],
    "recipe.source": ["Holdout", "Source"],
    "recipe.templates": ["Text"],
    "store": ["Store"],
    "tokenizer": ["Tokenizer"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "torch":
            return importlib.import_module(".torch", __name__)
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f".{home}", __name__), name)
        raise AttributeError(f"module 'tokenloom' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
