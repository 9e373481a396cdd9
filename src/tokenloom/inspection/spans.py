"""Decodes tokens into spans of text that share one loss flag."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..tokenizer import details

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer

Span = dict[str, Any]


class SpanDecoder:
    """Without a tokenizer, as for Megatron files, the text is the ids."""

    def __init__(self, tokenizer: Tokenizer | None) -> None:
        self._tokenizer = tokenizer
        self._special: set[int | None] = set()
        self._lead: list[int] = []
        if tokenizer:
            self._lead = tokenizer.encode("a").tolist()
            self._special = {id for _, id, special in details(tokenizer).added_tokens if special}
            self._special |= {
                tokenizer.bos_id,
                tokenizer.eos_id,
                tokenizer.mask_id,
                *details(tokenizer).sentinel_ids,
            }

    def decode(self, ids: Sequence[int], loss: Sequence[bool]) -> list[Span]:
        spans: list[Span] = []
        for special, group in itertools.groupby(
            zip(ids, loss, strict=True), lambda pair: self._is_special(pair[0])
        ):
            tokens = list(group)
            if special:
                spans += [_span(self.spelling(id), 1, has_loss, True) for id, has_loss in tokens]
            else:
                spans += self._text_spans([id for id, _ in tokens], [has_loss for _, has_loss in tokens])
        return spans

    def _is_special(self, id: int) -> bool:
        return self._tokenizer is not None and (
            id in self._special or self._tokenizer.id_to_token(id) is None
        )

    def spelling(self, id: int) -> str:
        return (self._tokenizer and self._tokenizer.id_to_token(id)) or f"id {id}"

    def _text(self, ids: list[int]) -> str:
        if self._tokenizer is None:
            return "".join(f"{id} " for id in ids)
        # Many decoders drop a space that the first token has, so another token goes first.
        return self._tokenizer.decode(self._lead + ids).removeprefix(self._tokenizer.decode(self._lead))

    def _text_spans(self, ids: list[int], loss: list[bool]) -> list[Span]:
        """Spans decoded apart would break a character whose bytes lie in two."""
        whole = self._text(ids)
        spans, tokens, chars = [], 0, 0
        for has_loss, group in itertools.groupby(loss):
            count = len(list(group))
            tokens += count
            end = max(chars, _shared_length(self._text(ids[:tokens]), whole))
            spans.append(_span(whole[chars:end], count, has_loss, False))
            chars = end
        return spans


def _shared_length(head: str, whole: str) -> int:
    while not whole.startswith(head):
        head = head[:-1]
    return len(head)


def _span(text: str, length: int, loss: bool, special: bool) -> Span:
    return {"text": text, "length": length, "loss": loss, "special": special}
