"""Gives each template its encoder in the engine."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _core
from ..errors import RecipeError
from ..recipe.templates import Chat, Completion, Instruction, Template, Text, Tokens
from ..tokenizer import details
from .encoding import Encoding, field_names, main_field

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer

__all__ = ["TEXT_FIELDS", "Encoding", "plan_encoding"]

TEXT_FIELDS = ["text", "content"]


def plan_encoding(
    template: Template,
    field: str | None,
    tokenizer: Tokenizer,
    crop_chars: int,
    ignore_index: int,
    hashed: bool,
    boundaries: bool,
) -> Encoding:
    """`field` is the source's."""
    match template:
        case Text():
            return _plan_text(main_field(field, template.field), tokenizer, crop_chars, hashed)
        case Tokens():
            return _plan_tokens(
                template, main_field(field, template.field), tokenizer, ignore_index, boundaries
            )
        case Chat():
            from .chat import plan_chat  # Jinja2 takes a while to import.

            return plan_chat(template, main_field(field, template.field), tokenizer)
    if field:
        reply = "output_field" if isinstance(template, Instruction) else "completion_field"
        raise RecipeError(
            f"template {template.kind!r} reads several fields, so its source takes no `field`: rename them "
            f"in the template, as in {{kind: {template.kind}, {reply}: {field}}}"
        )
    if isinstance(template, Instruction):
        return _plan_instruction(template, tokenizer)
    return _plan_completion(template, tokenizer)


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
    fields: list[list[str]], loss: str, tokenizer: Tokenizer, holdout: _core.Holdout
) -> _core.PromptOptions:
    special_text = _core.SpecialText[details(tokenizer).special_text]
    return _core.PromptOptions(fields[0], fields[1], loss == "all", special_text, holdout)


def _plan_instruction(template: Instruction, tokenizer: Tokenizer) -> Encoding:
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
    return Encoding(
        fields,
        None,
        details(tokenizer).require_eos(),
        lambda core, holdout, _: _core.instruction_encoder(
            core, _prompt_options(fields, template.loss, tokenizer, holdout), fields[2], user, assistant
        ),
    )


def _plan_completion(template: Completion, tokenizer: Tokenizer) -> Encoding:
    fields = [
        field_names(template.prompt_field, "prompt"),
        field_names(template.completion_field, "completion"),
    ]
    return Encoding(
        fields,
        tokenizer.bos_id,
        details(tokenizer).require_eos(),
        lambda core, holdout, _: _core.completion_encoder(
            core, _prompt_options(fields, template.loss, tokenizer, holdout)
        ),
    )
