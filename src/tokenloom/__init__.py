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
    from .recipe.mixture import Phase
    from .recipe.objectives import MLM, UL2, Causal, Denoiser, Fim, PrefixLM, Seq2Seq, SpanCorruption
    from .recipe.orders import Indexed, Streaming
    from .recipe.recipe import Cache, Shuffle
    from .recipe.source import Holdout, Source
    from .recipe.templates import Chat, Completion, Instruction, Preference, Text, Tokens
    from .store import Store
    from .tokenizer import Tokenizer
    from .training import causal_mask, sequence_accuracy

__version__ = "0.1.0"

__all__ = [
    "MLM",
    "UL2",
    "BestFit",
    "Cache",
    "Causal",
    "Chat",
    "Completion",
    "Concat",
    "Crop",
    "DataError",
    "Dataset",
    "Denoiser",
    "Fim",
    "Holdout",
    "Indexed",
    "Instruction",
    "Loader",
    "Pad",
    "Phase",
    "Preference",
    "PrefixLM",
    "RecipeError",
    "Seq2Seq",
    "Shuffle",
    "Source",
    "SpanCorruption",
    "StateError",
    "Store",
    "Streaming",
    "Text",
    "Tokenizer",
    "TokenloomError",
    "Tokens",
    "causal_mask",
    "records",
    "sequence_accuracy",
]

# Imported on first use, so that the command line starts without NumPy and the core without PyTorch.
_HOMES = {
    "dataset": ["Dataset"],
    "loader.loader": ["Loader"],
    "loader.records": ["records"],
    "recipe.layouts": ["BestFit", "Concat", "Crop", "Pad"],
    "recipe.mixture": ["Phase"],
    "recipe.objectives": ["MLM", "UL2", "Causal", "Denoiser", "Fim", "PrefixLM", "Seq2Seq", "SpanCorruption"],
    "recipe.orders": ["Indexed", "Streaming"],
    "recipe.recipe": ["Cache", "Shuffle"],
    "recipe.source": ["Holdout", "Source"],
    "recipe.templates": ["Chat", "Completion", "Instruction", "Preference", "Text", "Tokens"],
    "store": ["Store"],
    "tokenizer": ["Tokenizer"],
    "training": ["causal_mask", "sequence_accuracy"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("lightning", "megatron", "torch", "torchtitan"):
            return importlib.import_module(f".{name}", __name__)
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f".{home}", __name__), name)
        raise AttributeError(f"module 'tokenloom' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
