"""Plans the encoder of the chat template."""

from __future__ import annotations

import hashlib
import json
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from .. import _core
from ..chat import CompiledTemplate, Fallback, examine, template_sources, token_variables
from ..errors import RecipeError
from ..recipe.templates import Chat, ChatSettings
from ..tokenizer import details
from .encoding import Encoding, field_names
from .fields import LABEL_FIELDS, doubtful_fields, format_of, formatted_fields, ignored_fields

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer


class ChatTemplates:
    """A source's chat templates, compiled and tried out."""

    def __init__(self, settings: ChatSettings, tokenizer: Tokenizer) -> None:
        sources = template_sources(settings, tokenizer)
        variables = {**token_variables(tokenizer), **(settings.variables or {})}
        eos = None if tokenizer.eos_id is None else tokenizer.id_to_token(tokenizer.eos_id)
        self.fallback = Fallback(settings.date)
        with self.fallback.serving() as channel:
            self.found = {
                name: examine(
                    CompiledTemplate(source, variables, settings.date),
                    channel,
                    details(tokenizer).added_tokens,
                    eos,
                )
                for name, source in sources.items()
            }
        digest = hashlib.sha256(json.dumps([sources, variables], sort_keys=True).encode())
        self.fingerprint = digest.hexdigest()[:16]

    def add_to(self, options: _core.ChatOptions, stack: ExitStack) -> _core.ChatOptions:
        """A copy of `options` for one run of the engine."""
        usual = self.found["default"]
        return options.with_templates(
            usual.template,
            self.found.get("tool_use", usual).template,
            sorted({pair for findings in self.found.values() for pair in findings.markers.items()}),
            stack.enter_context(self.fallback.serving()),
        )


def plan_chat(template: Chat, field: str | None, tokenizer: Tokenizer, by_prompt: bool) -> Encoding:
    chat = ChatTemplates(template, tokenizer)
    if chat.found["default"].hides_content and template.loss != "all" and not template.generation_prompt:
        raise RecipeError(
            "the chat template does not write each message's content in order, so even {% generation %} tags "
            "cannot say whose a reply is: mend it, or set loss: all"
        )

    options = _core.ChatOptions()
    options.special_text = _core.SpecialText[details(tokenizer).special_text]
    options.fields = _record_fields(template, field)
    options.prompt, options.completion = format_of(template.prompt), format_of(template.completion)
    fields = options.fields + formatted_fields(template.prompt, template.completion)
    ignored = ignored_fields(
        ("input", "context"), fields, "put it in a format, as in `prompt: '{instruction} {input}'`"
    )
    options.ignored = _core.IgnoredFields(list(ignored.items()))
    options.system = template.system or ""
    options.loss = _core.ChatLoss[template.loss]
    options.splits_turns = template.turns == "each"
    options.prompts_only = template.generation_prompt
    options.holds_out_by_prompt = by_prompt

    def open_encoder(core: _core.Tokenizer, holdout: _core.Holdout, stack: ExitStack) -> _core.RecordEncoder:
        return _core.chat_encoder(core, chat.add_to(options, stack), holdout)

    def trace(record: bytes) -> str:
        with ExitStack() as stack:
            core = stack.enter_context(closing(details(tokenizer).open())).core
            return _core.trace_chat(open_encoder(core, _core.Holdout(0, False), stack), record)

    def is_flat(record: dict[str, Any]) -> bool:
        return not any(record.get(name) for name in fields[0])

    def needs_chosen(record: dict[str, Any]) -> bool:
        listed = next((record[name] for name in fields[0] if record.get(name)), None)
        if isinstance(listed, list) and isinstance(last := listed[-1], dict):
            return "chosen" in record and last.get("role", last.get("from")) not in ("assistant", "gpt")
        return "chosen" in record and not any(record.get(name) for name in fields[2])

    return Encoding(
        [names for names in fields if names not in (LABEL_FIELDS, ["chosen"])],
        None,
        None,
        open_encoder,
        runs_python=chat.fallback.was_used,
        fingerprint=chat.fingerprint,
        doubtful_fields={**doubtful_fields(ignored, is_flat), "chosen": needs_chosen},
        trace=trace,
    )


def _record_fields(template: Chat, field: str | None) -> list[list[str]]:
    """In the order of the engine's ChatRecord."""
    names_flat = template.prompt_field or template.completion_field or template.prompt or template.completion
    if field and (template.prompt or template.completion):
        raise RecipeError(
            "`prompt` and `completion` make a conversation of a flat record, so `field` cannot name one"
        )
    return [
        [] if names_flat and not field else field_names(field, "messages", "conversations", "conversation"),
        [] if template.prompt else field_names(template.prompt_field, "prompt"),
        [] if template.completion else field_names(template.completion_field, "completion"),
        field_names(template.system_field, "system"),
        field_names(template.tools_field, "tools"),
        ["chat_template_kwargs"],
        LABEL_FIELDS,
        ["chosen"],
        ["history"],
        ["functions"],
    ]
