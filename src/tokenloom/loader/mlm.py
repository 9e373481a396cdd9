"""Finds what masked language modelling needs of a tokenizer: its mask, and the role of each id."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from ..errors import RecipeError
from ..recipe.objectives import MLM
from ..tokenizer import details
from .vocabulary import Vocabulary

_SPECIAL, _STARTS_WORD, _CONTINUES_WORD = "s", "w", "c"
_NAMED = ("unk_token", "sep_token", "cls_token", "bos_token", "eos_token", "pad_token")
# Thai, Lao, Chinese and Japanese have no spaces, so each of their characters may start a word, as in BERT.
# Byte-level vocabularies spell a space Ġ, a line feed Ċ, and those characters' first bytes à¸ to é.
_UNSPACED = "\u0e00-\u0eff\u3000-\u9fff"
_WORD_STARTS = {
    "##": "(?!##.)",
    "Ġ": "[ĠĊĉčã-é]|à[¸-»]",
    "▁": rf"[▁\s{_UNSPACED}]|<0x(0[9AD]|E[3-9])>",
}


def derive_mlm(objective: MLM, vocabulary: Vocabulary) -> dict[str, Any]:
    own = details(vocabulary.tokenizer)
    if own.mask_id is None:
        raise RecipeError(
            f"objective 'mlm' needs a mask token, and {own.files.name} names none. Give the tokenizer "
            "`mask: TOKEN`, or `add_tokens: ['<mask>']` for a new one"
        )
    spellings = [own.id_to_token(id) for id in range(own.loaded.vocab_size)]
    special = {id for _, id, is_special in own.added_tokens if is_special}
    special |= {*own.special_wrap[0], *own.special_wrap[1], *own.sentinel_ids}
    named = {own.mask_id, vocabulary.bos, vocabulary.eos, vocabulary.pad, *map(own.from_config, _NAMED)}
    for id in special | named:
        if id is not None and id < len(spellings):
            spellings[id] = None
    if not any(spellings):
        raise RecipeError(f"objective 'mlm' never masks special tokens, and {own.files.name} has no others")
    starts_word = _word_start(spellings, own.files.name).match if objective.whole_words else bool
    roles = (
        (_STARTS_WORD if starts_word(spelling) else _CONTINUES_WORD) if spelling else _SPECIAL
        for spelling in spellings
    )
    return {"token_roles": "".join(roles)}


def _word_start(spellings: Sequence[str | None], name: str) -> re.Pattern[str]:
    """By the marker that the most tokens begin with."""
    counts = {
        marker: sum(1 for spelling in spellings if spelling and spelling.startswith(marker))
        for marker in _WORD_STARTS
    }
    marker = max(counts, key=counts.__getitem__)
    if counts[marker] * 100 < len(spellings):
        raise RecipeError(
            f"the tokens of {name} do not show where words start, as WordPiece, byte-level BPE and "
            "SentencePiece do: remove whole_words"
        )
    return re.compile(_WORD_STARTS[marker])
