"""Finds a source's chat templates, and the tokens that they are given by name."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import RecipeError
from ..recipe.templates import ChatSettings, is_jinja
from ..tokenizer import details

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer

_TOKEN_VARIABLES = (
    "bos_token",
    "eos_token",
    "unk_token",
    "sep_token",
    "pad_token",
    "cls_token",
    "mask_token",
)


def template_sources(template: ChatSettings, tokenizer: Tokenizer) -> dict[str, str]:
    """The default template, and the one for conversations with tools where the tokenizer has one."""
    given = template.chat_template
    if given is not None:
        return {"default": given if isinstance(given, str) and is_jinja(given) else _read_template(given)}
    named = details(tokenizer).chat_templates
    sources: dict[str, str] = {name: named[name] for name in ("default", "tool_use") if name in named}
    if not sources.get("default"):
        raise RecipeError(
            "the tokenizer has no chat template: use the tokenizer of the instruction-tuned model, or give "
            "one as text or as a file, as in "
            f"`template: {{kind: {template.kind}, chat_template: chat.jinja}}`"
        )
    return sources


def _read_template(path: str | os.PathLike[str]) -> str:
    try:
        source = Path(path).expanduser().read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise RecipeError(
            f"chat_template {os.fspath(path)!r} has no Jinja tag, and cannot be read as a file: {cause}"
        ) from None
    if os.fspath(path).endswith(".json") or not is_jinja(source):
        raise RecipeError(f"chat_template {os.fspath(path)!r} must hold a Jinja template and nothing else")
    return source


def token_variables(tokenizer: Tokenizer) -> dict[str, str]:
    """As the tokenizer's config spells them, unless its settings chose others."""
    variables = {}
    for name in _TOKEN_VARIABLES:
        key = name.removesuffix("_token")
        token = details(tokenizer).config.get(name)
        token = token.get("content") if isinstance(token, dict) else token
        if key in details(tokenizer).settings or (token is None and key in ("bos", "eos")):
            id = getattr(tokenizer, f"{key}_id")
            if id is None and key not in details(tokenizer).settings:
                id = tokenizer.token_to_id("<s>") if key == "bos" else None  # A .model adds no BOS itself.
            token = "" if id is None else tokenizer.id_to_token(id)
        if isinstance(token, str):
            variables[name] = token
    return variables
