"""`via: transformers`: a tokenizer as AutoTokenizer loads it, which may rebuild the file's pipeline."""

from __future__ import annotations

import os

from .._log import printable
from ..errors import RecipeError
from . import _files

# Set in the config of a tokenizer that was loaded this way, so that a saved copy is never rebuilt again.
_MARK = "tokenloom_via"


def via_of(files: _files.Files) -> str:
    return str(files.config.get(_MARK, "file"))


def rebuild(files: _files.Files, revision: str | None) -> _files.Files:
    if via_of(files) == "transformers":
        return files
    if files.home is None:
        raise RecipeError(
            f"tokenizer: via: transformers needs a Hub name or a model's folder, and {files.name} is "
            "neither. Give one of those, or leave `via` out"
        )
    try:
        from transformers import AutoTokenizer
    except ImportError:
        raise RecipeError("tokenizer: via: transformers needs `pip install transformers`") from None
    # By its name, AutoTokenizer also finds the model's config.json, which may decide its class.
    place = files.home if os.path.exists(files.name) else files.name
    try:
        live = AutoTokenizer.from_pretrained(place, revision=revision, trust_remote_code=False)
    except Exception as error:  # It raises its own, the Hub client's and the system's.
        cause = " ".join(str(error).split())[:300]
        raise RecipeError(
            printable(
                f"tokenizer: transformers cannot load {place} ({type(error).__name__}: {cause}). Use via: "
                "file"
            )
        ) from None
    rebuilt, _ = _files.find(live, {})
    return rebuilt._replace(name=files.name, config={**rebuilt.config, _MARK: "transformers"})
