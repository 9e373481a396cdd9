"""Finds the tokens of fill-in-the-middle."""

from __future__ import annotations

from typing import Any

from ..errors import RecipeError
from ..recipe.objectives import Fim
from ..tokenizer import Tokenizer, details

# What comes before the prefix, the suffix and the middle, and perhaps after the middle.
_USUAL_TOKENS = (
    ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),  # Qwen, CodeGemma
    ("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),  # StarCoder
    ("<fim-prefix>", "<fim-suffix>", "<fim-middle>"),  # SantaCoder
    ("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"),  # DeepSeek
    ("▁<PRE>", "▁<SUF>", "▁<MID>", "▁<EOT>"),  # Code Llama
)
# A tokenizer that gives these back, each tokenized alone, can cut a text anywhere.
_PARTS = ("def F(x):\n\t", "ret", "urn  x", " + '日本語", "\U0001f9f6' ", "\n")
_LEADS = ("", "\n", "\u263a")


def derive_fim(fim: Fim, tokenizer: Tokenizer, by_characters: bool) -> dict[str, Any]:
    sentinels, own = _sentinels(fim, tokenizer), details(tokenizer)
    are_ordinary = any(id in sentinels and not is_special for _, id, is_special in own.added_tokens)
    return {
        "sentinels": sentinels,
        "sentinels_in_text": own.special_text == "plain" and are_ordinary,
        "by_characters": by_characters,
        "lead": _lead(tokenizer) if by_characters else "",
    }


def _sentinels(fim: Fim, tokenizer: Tokenizer) -> list[int]:
    given = [
        token for token in (fim.prefix_token, fim.suffix_token, fim.middle_token, fim.end_token) if token
    ]
    for tokens in [given] if given else _USUAL_TOKENS:
        ids = [id for token in tokens if (id := tokenizer.token_to_id(token)) is not None]
        if len(ids) == len(tokens):
            return ids
    missing = [token for token in given or _USUAL_TOKENS[0] if tokenizer.token_to_id(token) is None]
    raise RecipeError(
        f"the tokenizer lacks fim's sentinels: give it `add_tokens: {missing}`, or name tokens that it has "
        "as fim's prefix_token, suffix_token and middle_token"
    )


def _lead(tokenizer: Tokenizer) -> str:
    """What to tokenize a part after, so that it gains no leading space."""
    for lead in _LEADS:
        skipped = len(tokenizer.encode(lead))
        ids = list(tokenizer.encode(_PARTS[0]))
        ids += [id for part in _PARTS[1:] for id in tokenizer.encode(lead + part)[skipped:]]
        if tokenizer.decode(ids) == "".join(_PARTS):
            return lead
    raise RecipeError(
        "the tokenizer's ids do not decode to the text that they came from, so fim cannot cut documents at "
        "characters: give it `unit: tokens`"
    )
