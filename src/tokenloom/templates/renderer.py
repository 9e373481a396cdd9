"""Renders one conversation: its text, the turns to train on, and the markers that its users typed."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._log import logger
from ..errors import DataError
from .codes import Decoded, Disguise, code_for
from .conversation import ROLES, Conversation, Message, with_joined_parts
from .jinja import JinjaTemplate
from .turns import LearnedTurns, TaggedTurns, Turn, probe_text

_SURROGATE = re.compile("[\ud800-\udfff]")
# Each renders the conversation twice. After this many, a marker is left to the template if another of its
# spelling, typed in the same role, had to be.
_MOST_SPLITS = 32
# Digits, which no filter changes.
_PROBE = "555012304321"


class Rendering(NamedTuple):
    """Offsets count bytes of `text`."""

    text: bytes
    typed: list[list[int]]
    turns: list[list[int]]
    lone_surrogates: int


class Renderer:
    """`tokens` holds each added token's spelling, its id, and whether it is special."""

    def __init__(
        self,
        source: str,
        variables: Mapping[str, Any],
        date: str,
        loss: str,
        tokens: Sequence[tuple[str, int, bool]],
    ) -> None:
        self._source = source
        self._loss = loss
        self._template = JinjaTemplate(source, variables, date)
        written = source + probe_text(self._template)
        # Some vocabularies have white space and plain words among their added tokens.
        self.markers = {
            spelling: id
            for spelling, id, is_special in tokens
            if is_special or (spelling in written and not spelling.isspace() and not spelling.isalnum())
        }
        self._turns: TaggedTurns | LearnedTurns | None = None
        if loss != "all" and self._template.has_generation_tags:
            self._turns = TaggedTurns(self.markers)
        elif loss != "all":
            self._turns = LearnedTurns(self._template, self.markers)
        self._disguise = Disguise([*self.markers, *(self._turns.spellings if self._turns else ())])
        self._takes_parts = self._reads_parts()
        self._unchecked = {"system messages", "tool messages", "tool calls", "tools"}

    def render(self, conversation: Conversation) -> Rendering:
        if not self._takes_parts:
            joined = [with_joined_parts(item, number) for number, item in enumerate(conversation.messages, 1)]
            conversation = dataclasses.replace(conversation, messages=joined)
        messages, tools, coded = self._render_disguised(conversation)
        decoded = Decoded(_utf8(coded))
        self._check_roles(conversation.messages)
        self._warn_of_ignored(conversation)
        turns = [Turn(0, len(decoded.text), len(decoded.text))]
        if self._turns:
            found = self._turns.find(
                _utf8(coded), messages, lambda other: _utf8(self._template.render(other, tools))
            )
            turns = [Turn(*map(decoded.locate, turn)) for turn in self._choose(found, conversation)]
        surrogates = 0 if coded.isascii() else len(_SURROGATE.findall(coded))
        return Rendering(decoded.text, decoded.typed, list(map(list, turns)), surrogates)

    def _render_disguised(self, conversation: Conversation) -> tuple[list[Message], Any, str]:
        """Hides every typed marker but those that the template takes apart, such as Qwen3's `</think>`."""
        parts: list[Any] = [*conversation.messages, conversation.tools]
        roles = [*(message["role"] for message in conversation.messages), None]
        typed = [
            (role, marker)
            for role, part in zip(roles, parts, strict=True)
            for marker in self._disguise.find(part)
        ]

        def render(hidden: set[int]) -> tuple[list[Message], Any, str]:
            *messages, tools = self._disguise.apply(parts, hidden) if typed else parts
            messages = [_with_seams(message) for message in messages]
            return messages, tools, self._template.render(messages, tools)

        best = render(set())
        if not typed:
            return best
        expected = Decoded(_utf8(best[2])).text
        hidden: set[int] = set()

        def try_to_hide(numbers: list[int]) -> bool:
            nonlocal best
            with contextlib.suppress(DataError):
                result = render(hidden.union(numbers))
                if Decoded(_utf8(result[2])).text == expected:
                    best = result
                    hidden.update(numbers)
                    return True
            return False

        if try_to_hide(list(range(len(typed)))):
            return best
        kinds: dict[tuple[str | None, str], list[int]] = {}
        for number, kind in enumerate(typed):
            kinds.setdefault(kind, []).append(number)
        in_doubt = [numbers for numbers in kinds.values() if not try_to_hide(numbers)]
        for _ in range(_MOST_SPLITS):
            if in_doubt and len(numbers := in_doubt.pop(0)) > 1:
                halves = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
                in_doubt += [half for half in halves if not try_to_hide(half)]
        return best

    def _reads_parts(self) -> bool:
        """Other templates fail on a list of parts, write nothing, or write it as Python spells it."""
        parts = [{"type": "text", "text": _PROBE}]
        try:
            text = self._template.render([{"role": "user", "content": parts}])
        except DataError:
            return False
        return _PROBE in text and str(parts) not in text

    def _leaves_out(self, messages: list[Message], tools: list[Any] | None = None) -> bool:
        """Whether the probe, which is somewhere in the arguments, is not rendered."""
        try:
            return _PROBE not in self._template.render(messages, tools)
        except DataError:
            return False

    def _check_roles(self, messages: list[Message]) -> None:
        """Many templates leave out, in silence, a message whose role they do not know."""
        tried = set(ROLES)
        for index, message in enumerate(messages):
            role = message["role"]
            if role in tried or re.search(f"['\"]{re.escape(role)}['\"]", self._source):
                continue
            tried.add(role)
            if self._leaves_out(_changed(messages, index, content=_PROBE)):
                raise DataError(
                    f"the chat template leaves out message {index + 1}, whose role is {role[:40]!r}: "
                    f"use one of {', '.join(ROLES)}"
                )

    def _warn_of_ignored(self, conversation: Conversation) -> None:
        """Tries the first of each kind. Such a record is not bad, since the model is served the same way."""
        messages, tools = conversation.messages, conversation.tools
        probes: dict[str, tuple[list[Message], list[Any] | None]] = {}
        if tools and "tools" in self._unchecked:
            probes["tools"] = messages, [_renamed(tools[0]), *tools[1:]]
        for index, message in enumerate(messages):
            calls = message.get("tool_calls")
            if (kind := f"{message['role']} messages") in self._unchecked and kind not in probes:
                probes[kind] = _changed(messages, index, content=_PROBE), tools
            if calls and isinstance(calls, list) and "tool calls" in self._unchecked:
                probes["tool calls"] = _changed(messages, index, tool_calls=[_renamed(calls[0])]), tools
        for kind, probe in probes.items():
            self._unchecked.discard(kind)
            if self._leaves_out(*probe):
                logger.warning(
                    "the chat template leaves out the %s of a conversation, so the model does not see them: "
                    "give a `chat_template` that writes them, or remove such records",
                    kind,
                )

    def _choose(self, turns: list[Turn], conversation: Conversation) -> list[Turn]:
        trained = conversation.trained_replies()
        if self._loss == "last":
            trained = [wanted and number == len(trained) for number, wanted in enumerate(trained, 1)]
        if all(trained):
            return turns
        if len(turns) != len(trained):
            raise DataError(
                f"the chat template has {len(turns)} generation blocks for {len(trained)} replies, so some "
                "of them cannot be left out of the loss: give it one block for each reply"
            )
        return [turn for turn, wanted in zip(turns, trained, strict=True) if wanted]


def _changed(messages: list[Message], index: int, **keys: Any) -> list[Message]:
    return [*messages[:index], {**messages[index], **keys}, *messages[index + 1 :]]


def _renamed(tool: Any) -> Any:
    """A tool's schema or a call, with the probe for its name."""
    if not isinstance(tool, dict):
        return _PROBE
    return (
        {**tool, "function": _renamed(tool["function"])} if "function" in tool else {**tool, "name": _PROBE}
    )


def _utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text).encode()


def _with_seams(message: Message) -> Message:
    """Hides the last character of each text part but the last, since a marker may be typed across two."""
    parts = message.get("content")
    if not isinstance(parts, list):
        return message

    def seam(part: Any) -> Any:
        text = part.get("text") if isinstance(part, dict) else None
        if (
            not isinstance(text, str)
            or not text
            or not text[-1].isprintable()
            or text[-1] in ' "\\0123456789'
        ):
            return part
        return {**part, "text": text[:-1] + code_for(text[-1])}

    return {**message, "content": [*map(seam, parts[:-1]), *parts[-1:]]}
