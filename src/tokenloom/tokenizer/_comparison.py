"""Tells a user who comes from AutoTokenizer where it gives other ids than a tokenizer's own file."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import warnings

from .._cache import cache_folder
from .._log import warn
from ..errors import TokenloomError
from ._tokenizer import Tokenizer, details

# With these, or with no class, transformers takes the file as it is.
_PLAIN_CLASSES = (None, "PreTrainedTokenizerFast", "TokenizersBackend")
# Where pipelines differ: white space, digits, case, normal forms, and ties between two ways to cut a run.
_PROBES = [
    "Hello, world! It's WE'LL don't.",
    " leading and trailing ",
    "a   12",
    "1234567 3.14 ٣٤٥ x²",
    "one\n\n  two\r\n\tthree  \n",
    "def f(x):\n    return x_1 + 0x1F  # CamelCase",
    "café cafe\u0301 ﬁ Ａ İ ß\u00a0\u200b…",
    "日本語の文章。中文，한국어 Привет 🙂",
    *(f"a {mark * length} b" for mark in "-.=*_!#0a" for length in range(2, 24)),
]


def warn_if_transformers_differs(tokenizer: Tokenizer, fix: str, add_special_tokens: bool = False) -> None:
    """Silent if the user chose a `via`, or if transformers is not installed or cannot load the tokenizer."""
    files = details(tokenizer).files
    if files.home is None or files.config.get("tokenizer_class") in _PLAIN_CLASSES:
        return
    with contextlib.suppress(ImportError, OSError, TokenloomError):
        if text := _remembered_difference(tokenizer, files.home, add_special_tokens):
            warn(
                f"tokenizer {files.name}: transformers' AutoTokenizer gives other ids than the tokenizer's "
                f"own file for some texts, such as {text!r}. The file's are used. {fix}"
            )


def _remembered_difference(tokenizer: Tokenizer, home: str, add_special_tokens: bool) -> str:
    """Loading AutoTokenizer takes seconds, so what it showed is kept in the cache folder."""
    from importlib.metadata import version

    own = details(tokenizer)
    facts = [
        version("transformers"),
        own.fingerprint,
        own.config,
        sorted(os.listdir(home)),
        add_special_tokens,
        _PROBES,
    ]
    path = cache_folder() / "via" / hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]
    with contextlib.suppress(OSError, ValueError):
        return str(json.loads(path.read_bytes()))
    text = _find_difference(tokenizer, home, add_special_tokens)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(text))
    return text


def _find_difference(tokenizer: Tokenizer, home: str, add_special_tokens: bool) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They would be about a tokenizer that the user did not ask for.
        theirs = Tokenizer.load(home, via="transformers")
    rows = (one.encode_batch(_PROBES, add_special_tokens=add_special_tokens) for one in (tokenizer, theirs))
    return next((text for text, a, b in zip(_PROBES, *rows, strict=True) if a.tolist() != b.tolist()), "")
