"""Loads a vocabulary with the tokens that its user adds, and those that only its config names."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import _core
from .._log import warn
from ..errors import DataError
from ._files import Files, damaged, named_templates

_NAMED = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")


class Loaded(NamedTuple):
    vocabulary: _core.LoadedTokenizer
    # What a store or a state knows it by, and what must be saved to make it again. Both leave out tokens
    # that came last from the config, which move no other id and which the first release did not read.
    fingerprint: int
    additions: list[str]


def load(files: Files, saved: list[str], given: list[str], extra_ids: int) -> Loaded:
    """`saved` are an earlier load's additions, whose ids stay. The config's go before those newly `given`."""
    known = vocabulary = _load(files, saved + given, extra_ids)
    listed = _config_tokens(files, known)
    found = _found(files, known, listed)
    if missing := [token for token in listed if token["content"] not in found]:
        if stripping := [token["content"] for token in missing if token.get("lstrip") or token.get("rstrip")]:
            warn(
                f"tokenizer {files.name}: only its config names {stripping[0]!r}, so white space beside it "
                "is not stripped. Save the tokenizer again with transformers, which mends tokenizer.json"
            )
        wanted = {*given, *(token["content"] for token in missing)}
        from_config = [token["content"] for token in listed if token["content"] in wanted]
        vocabulary = _load(files, saved + from_config + given, extra_ids)
        known = vocabulary if given or extra_ids else known
    return Loaded(vocabulary, known.fingerprint, known.additions)


def _load(files: Files, add_tokens: list[str], extra_ids: int) -> _core.LoadedTokenizer:
    try:
        return _core.load_tokenizer(files.content, files.is_json, add_tokens, extra_ids)
    except DataError as error:
        raise damaged(files, error) from None


def _found(files: Files, loaded: _core.LoadedTokenizer, tokens: list[dict[str, Any]]) -> set[str]:
    """Those that already come out as one token. A .model has its markers among its pieces."""
    if files.is_json:
        return {spelling for spelling, _, _ in loaded.added_tokens()}
    return {token["content"] for token in tokens if loaded.token_to_id(token["content"]) is not None}


def _entries(value: Any) -> Iterator[dict[str, Any]]:
    """A config spells a token as text, or as an object with `content`."""
    if isinstance(value, str):
        value = {"content": value}
    if isinstance(value, dict) and isinstance(text := value.get("content"), str):
        if text and not any("\ud800" <= character <= "\udfff" for character in text):
            yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _entries(item)


def _config_tokens(files: Files, loaded: _core.LoadedTokenizer) -> list[dict[str, Any]]:
    """In the order in which transformers adds them."""
    config = files.config
    by_id = config.get("added_tokens_decoder")
    ids = sorted(filter(str.isdecimal, by_id), key=int) if isinstance(by_id, dict) else []
    tokens = list(_entries([config["added_tokens_decoder"][id] for id in ids]))
    ends = list(_entries([config.get("bos_token"), config.get("eos_token")]))
    if not files.is_json:
        # A .model keeps the ids of `sentencepiece` unless a template, the BOS or the EOS needs more tokens.
        # Those without an id are never added: their order depends on the model's class.
        uses = [*named_templates(config).values(), *(token["content"] for token in ends)]
        missing = (token["content"] for token in tokens if loaded.token_to_id(token["content"]) is None)
        return tokens if any(token in use for token in missing for use in uses) else []
    extra = list(_entries([config.get("extra_special_tokens"), config.get("additional_special_tokens")]))
    named = list(_entries([config.get(key) for key in _NAMED]))
    # A padding token that the vocabulary lacks is, alone, no reason to go beyond the model's embeddings.
    if all(loaded.token_to_id(token["content"]) is not None for token in extra + ends):
        return tokens
    return tokens + [
        token
        for token in named + extra
        if token["content"] in loaded.additions or loaded.token_to_id(token["content"]) is None
    ]
