"""The chat template: Python renders batches of conversations, and the engine tokenizes them."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _core
from .._log import printable
from .._threads import Service
from ..errors import DataError, RecipeError
from ..recipe.templates import Chat, is_jinja
from ..tokenizer import details
from .conversation import parse_conversation
from .encoding import Encoding, field_names
from .renderer import Renderer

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


def plan_chat(template: Chat, field: str | None, tokenizer: Tokenizer) -> Encoding:
    sources = _template_sources(template, tokenizer)
    variables = {**_token_variables(tokenizer), **(template.variables or {})}
    renderers = {
        name: Renderer(source, variables, template.date, template.loss, details(tokenizer).added_tokens)
        for name, source in sources.items()
    }
    markers = sorted({id for renderer in renderers.values() for id in renderer.markers.values()})
    keeps_typed = details(tokenizer).special_text == "plain"
    fields = [
        field_names(field, "messages", "conversations", "conversation"),
        field_names(template.prompt_field, "prompt"),
        field_names(template.completion_field, "completion"),
        field_names(template.system_field, "system"),
        field_names(template.tools_field, "tools"),
    ]
    if not field and (template.prompt_field or template.completion_field):
        fields[0] = []

    def open_encoder(core: _core.Tokenizer, holdout: _core.Holdout, stack: ExitStack) -> _core.RecordEncoder:
        channel = _core.ChatChannel()

        def serve(call: _core.ChatCall) -> None:
            channel.answer(
                call, [_render(record, renderers, holdout, keeps_typed) for record in call.records]
            )

        stack.callback(Service(channel, serve).close)
        return _core.chat_encoder(core, channel, fields, markers)

    fingerprint = hashlib.sha256(json.dumps([sources, variables], sort_keys=True).encode()).hexdigest()[:16]
    return Encoding(fields, None, None, open_encoder, runs_python=True, fingerprint=fingerprint)


def _render(
    record: str, renderers: dict[str, Renderer], holdout: _core.Holdout, keeps_typed: bool
) -> _core.RenderedText:
    status, cause = _core.RecordStatus.bad, ""
    try:
        conversation = parse_conversation(record)
        if holdout.active and not holdout.keeps(conversation.holdout_text()):
            status = _core.RecordStatus.held_out
        elif not conversation.messages:
            status = _core.RecordStatus.empty
        else:
            renderer = renderers.get("tool_use" if conversation.tools else "default", renderers["default"])
            text, typed, turns, surrogates = renderer.render(conversation)
            return _core.rendered_text(
                _core.RecordStatus.document, text, typed * keeps_typed, turns, surrogates
            )
    except DataError as error:
        cause = str(error)
    except RecursionError:
        cause = "the conversation is nested too deeply to render"
    except ValueError as error:  # Python refuses integers of thousands of digits.
        cause = f"the conversation cannot be read: {error}"
    return _core.rendered_text(status, printable(cause).encode(), [], [], 0)


def _template_sources(template: Chat, tokenizer: Tokenizer) -> dict[str, str]:
    """The default template, and the one for conversations with tools where the tokenizer has one."""
    given = template.chat_template
    if given is not None:
        return {"default": given if isinstance(given, str) and is_jinja(given) else _read_template(given)}
    own: Any = details(tokenizer).config.get("chat_template")
    if isinstance(own, list):
        own = {entry.get("name"): entry.get("template") for entry in own if isinstance(entry, dict)}
    named = own if isinstance(own, dict) else {"default": own}
    sources = {name: named[name] for name in ("default", "tool_use") if isinstance(named.get(name), str)}
    if not sources.get("default"):
        raise RecipeError(
            "the tokenizer has no chat template: use the tokenizer of the instruction-tuned model, or give "
            "one as text or as a file, as in `template: {kind: chat, chat_template: chat.jinja}`"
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


def _token_variables(tokenizer: Tokenizer) -> dict[str, str]:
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
