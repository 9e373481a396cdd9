"""Gives each template its encoder in the engine."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING

from .. import _core
from ..errors import RecipeError
from ..recipe.templates import Chat, Completion, Instruction, Preference, Template, Text, Tokens
from ..tokenizer import details
from .encoding import Encoding, field_names, main_field
from .fields import (
    LABEL_FIELDS,
    NamedField,
    doubtful_fields,
    format_of,
    formatted_fields,
    ignored_fields,
    named_fields,
)
from .preference import plan_preference
from .text_pairs import plan_text_pair

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer

__all__ = ["TEXT_FIELDS", "Encoding", "NamedField", "named_fields", "plan_encoding", "text_fields"]

TEXT_FIELDS = ["text", "content"]
_USE_CHAT = "use `template: chat` with `prompt` and `completion` formats, which does"


def plan_encoding(
    template: Template,
    field: str | None,
    tokenizer: Tokenizer,
    crop_chars: int,
    ignore_index: int,
    hashed: bool,
    boundaries: bool,
    by_prompt: bool = False,
    apart: bool = False,
) -> Encoding:
    """`field` is the source's. `by_prompt` makes a holdout go by the prompt, if the template has one.

    `apart` keeps a completion apart from its prompt, as seq2seq does.
    """
    match template:
        case Text(is_formed=True):
            return plan_text_pair(template, text_fields(field, template), tokenizer)
        case Text():
            return _plan_text(main_field(field, template.field), tokenizer, crop_chars, hashed)
        case Tokens():
            return _plan_tokens(
                template, main_field(field, template.field), tokenizer, ignore_index, boundaries
            )
        case Chat():
            from .chat import plan_chat  # Jinja2 takes a while to import.

            return plan_chat(template, main_field(field, template.field), tokenizer, by_prompt)
    if field:
        reply = {"instruction": "output_field", "preference": "chosen_field"}.get(
            template.kind, "completion_field"
        )
        raise RecipeError(
            f"template {template.kind!r} reads several fields, so its source takes no `field`: rename them "
            f"in the template, as in {{kind: {template.kind}, {reply}: {field}}}"
        )
    if isinstance(template, Instruction):
        return _plan_instruction(template, tokenizer, by_prompt)
    if isinstance(template, Preference):
        return plan_preference(template, tokenizer, by_prompt)
    return _plan_completion(template, tokenizer, by_prompt, apart)


def text_fields(of_source: str | None, template: Text) -> list[str]:
    return field_names(main_field(of_source, template.field), *TEXT_FIELDS)


def _plan_text(field: str | None, tokenizer: Tokenizer, crop_chars: int, hashed: bool) -> Encoding:
    names = field_names(field, *TEXT_FIELDS)
    special_text = _core.SpecialText[details(tokenizer).special_text]
    bos, eos = tokenizer.bos_id, details(tokenizer).require_eos()
    return Encoding(
        [names],
        bos,
        eos,
        lambda core, holdout, _: _core.text_encoder(
            core, names, special_text, holdout, hashed, crop_chars, bos, eos
        ),
    )


def _plan_tokens(
    template: Tokens, field: str | None, tokenizer: Tokenizer, ignore_index: int, boundaries: bool
) -> Encoding:
    fields = [
        field_names(field, "input_ids"),
        field_names(template.labels_field, "labels"),
        field_names(template.attention_mask_field, "attention_mask"),
    ]
    loss_masks = [
        [name] for name in field_names(template.loss_mask_field, "completion_mask", "assistant_masks")
    ]
    bos, eos = tokenizer.bos_id, details(tokenizer).require_eos()
    return Encoding(
        fields + loss_masks + [[name] for name in _core.PACKING_FIELDS if boundaries],
        bos,
        eos,
        lambda _, holdout, __: _core.ids_encoder(
            fields, loss_masks, tokenizer.vocab_size, bos, eos, ignore_index, holdout, boundaries
        ),
    )


def _prompt_options(
    fields: list[list[str]],
    ignored: dict[str, str],
    loss: str,
    tokenizer: Tokenizer,
    holdout: _core.Holdout,
    by_prompt: bool,
) -> _core.PromptOptions:
    options = _core.PromptOptions()
    options.prompt, options.reply, options.label = fields[0], fields[1], LABEL_FIELDS
    options.ignored = _core.IgnoredFields(list(ignored.items()))
    options.loss_on_prompt = loss == "all"
    options.special_text = _core.SpecialText[details(tokenizer).special_text]
    options.holdout, options.holds_out_by_prompt = holdout, by_prompt
    return options


def _plan_instruction(template: Instruction, tokenizer: Tokenizer, by_prompt: bool) -> Encoding:
    markers = (template.user, template.assistant)
    user, assistant = (tokenizer.token_to_id(marker) if marker else None for marker in markers)
    if missing := [marker for marker in markers if marker and tokenizer.token_to_id(marker) is None]:
        raise RecipeError(
            f"an instruction's markers must be tokens: give the tokenizer `add_tokens: {missing}`, or "
            "set the template's `user` and `assistant` to tokens that it has, or to null for none"
        )
    fields = [
        field_names(template.instruction_field, "instruction"),
        field_names(template.output_field, "output", "response"),
        field_names(template.input_field, "input", "context"),
    ]
    ignored = ignored_fields(("system", "history"), fields, _USE_CHAT)
    return Encoding(
        fields,
        None,
        details(tokenizer).require_eos(),
        lambda core, holdout, _: _core.instruction_encoder(
            core,
            _prompt_options(fields, ignored, template.loss, tokenizer, holdout, by_prompt),
            fields[2],
            user,
            assistant,
        ),
        doubtful_fields=doubtful_fields(ignored),
    )


def _plan_completion(template: Completion, tokenizer: Tokenizer, by_prompt: bool, apart: bool) -> Encoding:
    fields = [
        [] if template.prompt else field_names(template.prompt_field, "prompt"),
        [] if template.completion else field_names(template.completion_field, "completion"),
        *formatted_fields(template.prompt, template.completion),
    ]
    bos, eos = tokenizer.bos_id, details(tokenizer).require_eos()
    fix = "put it in a format, as in `prompt: '{instruction} {input}'`"
    ignored = ignored_fields(("input", "context", "system"), fields, fix) | ignored_fields(
        ["history"], fields, _USE_CHAT
    )

    def open_encoder(core: _core.Tokenizer, holdout: _core.Holdout, _: ExitStack) -> _core.RecordEncoder:
        options = _prompt_options(fields, ignored, template.loss, tokenizer, holdout, by_prompt)
        options.prompt_format, options.reply_format = (
            format_of(template.prompt),
            format_of(template.completion),
        )
        return (
            _core.seq2seq_encoder(core, options, bos, eos)
            if apart
            else _core.completion_encoder(core, options)
        )

    marks = (None, None) if apart else (bos, eos)
    return Encoding(fields, *marks, open_encoder, doubtful_fields=doubtful_fields(ignored))
