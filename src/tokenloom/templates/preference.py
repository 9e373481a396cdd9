"""Plans the encoder of preference data."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING

from .. import _core
from ..recipe.templates import Preference
from ..tokenizer import details
from .encoding import Encoding, field_names
from .fields import format_of, formatted_fields, ignored_fields

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer


def plan_preference(template: Preference, tokenizer: Tokenizer, by_prompt: bool) -> Encoding:
    answer = "chosen" if template.is_paired else "completion"
    fields = [  # In the order of the engine's PreferenceOptions.
        [] if template.prompt else field_names(template.prompt_field, "prompt"),
        field_names(template.chosen_field or template.completion_field, answer),
        field_names(template.rejected_field, "rejected") if template.is_paired else [],
        field_names(template.label_field or template.margin_field),
        field_names(template.system_field, "system"),
        field_names(template.tools_field, "tools"),
        ["chat_template_kwargs"],
    ]
    read = fields + formatted_fields(template.prompt)
    ignored = ignored_fields(["history"], read, "put the earlier turns in the prompt, as messages")
    if template.is_paired:
        ignored |= ignored_fields(["margin"], read, "give the template `margin_field: margin`")
    beside_text = ignored_fields(
        fields[4] + fields[5],
        formatted_fields(template.prompt),
        "the record is plain text. With `as_chat: true` it is a conversation",
    )

    options = _core.PreferenceOptions()
    options.is_paired, options.as_chat = template.is_paired, template.as_chat
    options.bos, options.eos = tokenizer.bos_id, tokenizer.eos_id
    options.eos_text = "" if tokenizer.eos_id is None else tokenizer.id_to_token(tokenizer.eos_id) or ""
    options.ignored_beside_text = _core.IgnoredFields(list(beside_text.items()))

    for_chat = _core.ChatOptions()
    for_chat.fields, for_chat.prompt = fields, format_of(template.prompt)
    for_chat.ignored = _core.IgnoredFields(list(ignored.items()))
    for_chat.special_text = _core.SpecialText[details(tokenizer).special_text]
    for_chat.system, for_chat.holds_out_by_prompt = template.system or "", by_prompt
    chat = None
    if template.as_chat or template.chat_template or details(tokenizer).chat_templates.get("default"):
        from .chat import ChatTemplates  # Jinja2 takes a while to import.

        chat = ChatTemplates(template, tokenizer)
    else:
        details(tokenizer).require_eos()

    def open_encoder(core: _core.Tokenizer, holdout: _core.Holdout, stack: ExitStack) -> _core.RecordEncoder:
        served = chat.add_to(for_chat, stack) if chat else for_chat
        return _core.preference_encoder(core, options, served, holdout)

    return Encoding(
        [names for names in read if names] + [[name] for name in ignored],
        None,
        None,
        open_encoder,
        runs_python=bool(chat and chat.fallback.was_used),
        fingerprint=chat.fingerprint if chat else None,
    )
