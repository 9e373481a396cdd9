"""How a record becomes a document."""

from __future__ import annotations

import dataclasses
import datetime
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..errors import RecipeError
from .checks import Option, check_choice, check_flag, check_text
from .formats import check_format

_CHAT_VARIABLES = ("messages", "tools", "add_generation_prompt")


@dataclass(frozen=True, kw_only=True)
class _Template(Option):
    """A setting named `field` or `..._field` replaces the usual names of one of the record's fields."""

    def __post_init__(self) -> None:
        for setting in dataclasses.fields(self):
            if setting.name.endswith("field") and getattr(self, setting.name) is not None:
                check_text(getattr(self, setting.name), setting.name)


@dataclass(frozen=True, kw_only=True)
class Text(_Template):
    """One string field: by default `text`, else `content`.

    With `pair_field` or `label_field` it takes the tokenizer's own form for one text or two. Unless `classes`
    or `regression` says what the labels are, the records do.
    """

    kind = "text"
    field: str | None = None
    pair_field: str | None = None
    label_field: str | None = None
    classes: Sequence[str | int] | None = None
    regression: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.regression is not None:
            check_flag(self.regression, "regression")
        if not self.label_field and (self.classes is not None or self.regression is not None):
            raise RecipeError("a template with `classes` or `regression` needs a label_field")
        if self.classes is None:
            return
        if self.regression:
            raise RecipeError("give `classes` or `regression`, not both")
        names = self.classes if isinstance(self.classes, list | tuple) else ()
        if not names or len({str(name) for name in names if type(name) in (str, int)}) < len(names):
            raise RecipeError(
                "classes must list names or whole numbers, each once (quote yes, no, true and false in "
                f"YAML), not {self.classes!r}"
            )
        self._set("classes", tuple(names))
        self._set("regression", None)

    @property
    def is_formed(self) -> bool:
        """It takes the tokenizer's form, and is no running text."""
        return bool(self.pair_field or self.label_field)


@dataclass(frozen=True, kw_only=True)
class Instruction(_Template):
    """The `user` token, instruction and input, the `assistant` token, the output and EOS."""

    kind = "instruction"
    user: str | None = "<user>"
    assistant: str | None = "<ai>"
    loss: Literal["response", "all"] = "response"
    instruction_field: str | None = None
    input_field: str | None = None
    output_field: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for marker in ("user", "assistant"):
            if getattr(self, marker) is not None:
                check_text(getattr(self, marker), f"{marker} (a token, or null for none)")
        check_choice(self.loss, ("response", "all"), "loss")


@dataclass(frozen=True, kw_only=True)
class Completion(_Template):
    """A prompt and its completion as one text document, with no chat template."""

    kind = "completion"
    loss: Literal["response", "all"] = "response"
    prompt_field: str | None = None
    completion_field: str | None = None
    prompt: str | None = None
    completion: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_formats(self)
        check_choice(self.loss, ("response", "all"), "loss")


class ChatSettings(_Template):
    """The settings of the templates that render conversations. Each declares them, in its own order."""

    chat_template: str | os.PathLike[str] | None
    variables: Mapping[str, Any] | None
    date: str
    system: str | None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_formats(self)
        if self.system is not None:
            check_text(self.system, "system")
        if self.chat_template is not None and not isinstance(self.chat_template, os.PathLike):
            check_text(self.chat_template, "chat_template")
        try:
            self._set("date", datetime.date.fromisoformat(str(self.date)).isoformat())
        except ValueError:
            raise RecipeError(f"date must be a day such as '2025-01-01', not {self.date!r}") from None
        if self.variables is not None:
            self._set("variables", _checked_variables(self.variables))

    def _changed(self) -> dict[str, Any]:
        # A state compares the template's text, so that its file may move.
        return {key: value for key, value in super()._changed().items() if key != "chat_template"}


@dataclass(frozen=True, kw_only=True)
class Chat(ChatSettings):
    """A conversation as a chat template renders it: the tokenizer's, or one given as text or as a file."""

    kind = "chat"
    chat_template: str | os.PathLike[str] | None = None
    loss: Literal["response", "last", "all"] = "response"
    variables: Mapping[str, Any] | None = None
    date: str = "2025-01-01"
    field: str | None = None
    prompt_field: str | None = None
    completion_field: str | None = None
    system_field: str | None = None
    tools_field: str | None = None
    prompt: str | None = None
    completion: str | None = None
    system: str | None = None
    turns: Literal["together", "each"] = "together"
    generation_prompt: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.loss, ("response", "last", "all"), "loss")
        check_choice(self.turns, ("together", "each"), "turns")
        check_flag(self.generation_prompt, "generation_prompt")
        if self.generation_prompt and self.loss != "response":
            raise RecipeError("with generation_prompt there are no labels, so `loss` cannot be set")


@dataclass(frozen=True, kw_only=True)
class Preference(ChatSettings):
    """A `prompt` with a `chosen` and a `rejected` answer, as text or as messages.

    With `label_field`, a record has one `completion` instead, and that field says whether it is a good one.
    """

    kind = "preference"
    prompt_field: str | None = None
    chosen_field: str | None = None
    rejected_field: str | None = None
    margin_field: str | None = None
    label_field: str | None = None
    completion_field: str | None = None
    prompt: str | None = None
    as_chat: bool = False
    chat_template: str | os.PathLike[str] | None = None
    variables: Mapping[str, Any] | None = None
    date: str = "2025-01-01"
    system: str | None = None
    system_field: str | None = None
    tools_field: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flag(self.as_chat, "as_chat")
        if self.is_paired and self.completion_field:
            raise RecipeError("a single completion needs a label: give `label_field` too")
        for name in ("chosen_field", "rejected_field", "margin_field"):
            if not self.is_paired and getattr(self, name):
                raise RecipeError(
                    f"with `label_field` a record has one completion and no pair: remove it, or `{name}`"
                )

    @property
    def is_paired(self) -> bool:
        return self.label_field is None


@dataclass(frozen=True, kw_only=True)
class Tokens(_Template):
    """Records that hold `input_ids`: complete if they have `labels`, and text documents if not."""

    kind = "tokens"
    field: str | None = None
    labels_field: str | None = None
    attention_mask_field: str | None = None
    loss_mask_field: str | None = None


def _check_formats(template: Completion | ChatSettings) -> None:
    for name in ("prompt", "completion"):
        if getattr(template, name, None) is not None:
            check_format(getattr(template, name), name)
            if getattr(template, f"{name}_field") is not None:
                raise RecipeError(f"give `{name}` or `{name}_field`, not both")


def _checked_variables(variables: object) -> dict[str, Any]:
    try:
        if not isinstance(variables, Mapping):
            raise TypeError
        copy: dict[str, Any] = json.loads(json.dumps(dict(variables)))
    except (TypeError, ValueError):
        raise RecipeError(
            f"variables must map names to values that JSON can hold, not {variables!r}"
        ) from None
    for name in _CHAT_VARIABLES:
        if name in copy:
            raise RecipeError(f"variables cannot set {name!r}, which each record decides")
    return copy


def is_running_text(template: Template) -> bool:
    return isinstance(template, Text) and not template.is_formed


def is_jinja(text: str) -> bool:
    """Tells a chat template's text from the name of its file."""
    return "{{" in text or "{%" in text


Template = Text | Instruction | Chat | Completion | Preference | Tokens
TEMPLATES: tuple[type[Template], ...] = (Text, Instruction, Chat, Completion, Preference, Tokens)
