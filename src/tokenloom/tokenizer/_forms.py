"""The special tokens that a tokenizer puts around one text or two, and the type of each token."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..errors import RecipeError
from . import _ranks
from ._details import Details


class Token(NamedTuple):
    id: int | str  # "A" and "B" stand for the texts.
    type: int


class TextForm(NamedTuple):
    before: list[Token]
    between: list[Token]
    after: list[Token]
    first_type: int
    second_type: int

    @property
    def marks(self) -> list[list[int]]:
        """The ids before, between and after the texts."""
        return [[int(token.id) for token in part] for part in (self.before, self.between, self.after)]


def text_form(tokenizer: Details, is_pair: bool) -> TextForm:
    try:
        tokens = _from_post_processor(tokenizer, is_pair) or _from_marks(tokenizer, is_pair)
    except (AttributeError, KeyError, TypeError, ValueError):
        tokens = []
    texts = [at for at, token in enumerate(tokens) if isinstance(token.id, str)]
    if [tokens[at].id for at in texts] != ["A", "B"][: 1 + is_pair] or not all(
        type(token.type) is int and 0 <= token.type < 2**31 for token in tokens
    ):
        raise RecipeError(
            f"the post-processor of {tokenizer.files.name} has no form in which each text comes once, in "
            "order. Give it one with tokenizers.processors.TemplateProcessing"
        )
    first, last = texts[0], texts[-1]
    between = tokens[first + 1 : last]
    return TextForm(tokens[:first], between, tokens[last + 1 :], tokens[first].type, tokens[last].type)


def _steps(processor: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    if processor and "processors" in processor:
        yield from itertools.chain.from_iterable(map(_steps, processor["processors"]))
    elif processor and processor.get("type") != "ByteLevel":  # That one changes only offsets.
        yield processor


def _from_post_processor(tokenizer: Details, is_pair: bool) -> list[Token] | None:
    files = tokenizer.files
    steps = list(_steps(json.loads(files.content).get("post_processor"))) if files.is_json else []
    if not steps:
        return None
    [step] = steps
    if "single" in step:
        return [token for item in step["pair" if is_pair else "single"] for token in _expand(item, step)]
    cls, sep = step["cls"][1], step["sep"][1]
    single = [Token(cls, 0), Token("A", 0), Token(sep, 0)]
    if not is_pair:
        return single
    if step.get("type") == "RobertaProcessing" or "trim_offsets" in step:
        return [*single, Token(sep, 0), Token("B", 0), Token(sep, 0)]
    return [*single, Token("B", 1), Token(sep, 1)]


def _expand(item: dict[str, Any], step: dict[str, Any]) -> list[Token]:
    if "seq" in item or "ids" in item:  # As `tokenizers` 1 writes them.
        ids = map(int, item["ids"]) if item.get("ids") is not None else [str(item["seq"])]
        return [Token(id, item.get("type_id") or 0) for id in ids]
    if text := item.get("Sequence"):
        return [Token(str(text["id"]), text["type_id"])]
    special = item["SpecialToken"]
    return [Token(int(id), special["type_id"]) for id in step["special_tokens"][special["id"]]["ids"]]


def _from_marks(tokenizer: Details, is_pair: bool) -> list[Token]:
    """A tokenizer.json that adds nothing gets only the marks that its user names. Others have no form."""
    files = tokenizer.files
    has_eos = "eos" in tokenizer.settings or not files.is_json or _ranks.is_serialised(files.content)
    eos = tokenizer.eos_id if has_eos else None
    tokens = [(tokenizer.bos_id, 0), ("A", 0), (eos, 0), *([("B", 1), (eos, 1)] if is_pair else [])]
    return [Token(id, type) for id, type in tokens if id is not None]
