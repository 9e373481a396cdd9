"""Finds the assistant's turns in a rendered conversation.

A template's headers and end markers are learned by rendering conversations whose words are known. Users'
words cannot pass for them, since any that they typed are disguised. Offsets count bytes of UTF-8.
"""

from __future__ import annotations

import bisect
import contextlib
import re
from collections.abc import Callable, Collection, Iterator
from typing import AnyStr, NamedTuple

from ..errors import DataError, RecipeError
from .codes import GENERATION_BEGIN, GENERATION_END, any_of
from .conversation import Message
from .jinja import JinjaTemplate

# Digits, which no template takes for anything else.
_ASK, _REPLY, _ASK_AGAIN, _LAST_REPLY, _RESULT = (f"5550123{digit}4321" for digit in "56789")
_PROBE: list[Message] = [
    {"role": role, "content": content}
    for role, content in zip(["user", "assistant"] * 2, (_ASK, _REPLY, _ASK_AGAIN, _LAST_REPLY), strict=True)
]
_GENERATION = re.compile(f"{GENERATION_BEGIN}(.*?){GENERATION_END}".encode(), re.DOTALL)
_FIX = "put {% generation %} tags around the assistant's part of it, or set loss: all"

Render = Callable[[list[Message]], bytes]


class Turn(NamedTuple):
    begin: int
    marker: int  # Where its end marker starts, or `end` if that is no token.
    end: int


def _shared(first: AnyStr, second: AnyStr) -> AnyStr:
    """What both start with."""
    size = bisect.bisect_left(range(len(first)), True, key=lambda at: first[: at + 1] != second[: at + 1])
    return first[:size]


def _between(text: str, first: str, second: str | None = None) -> str:
    after = text.rpartition(first)[2]
    return after.partition(second)[0] if second else after


def probe_text(template: JinjaTemplate) -> str:
    """Some of what the template writes, for the tokens that it puts together from parts."""
    texts = []
    for first in ([], [{"role": "system", "content": _RESULT}]):
        with contextlib.suppress(DataError):
            texts.append(template.render([*first, *_PROBE], prompt=True))
    return "".join(texts)


class TaggedTurns:
    """For a template that marks them itself."""

    spellings: Collection[str] = ()

    def __init__(self, tokens: Collection[str]) -> None:
        self._last_token = re.compile(f"(?:{any_of(tokens)})\\Z".encode())

    def find(self, text: bytes, messages: list[Message], render: Render) -> list[Turn]:
        turns = []
        for block in _GENERATION.finditer(text):
            begin, end = block.span(1)
            marker = self._last_token.search(text, begin, end)
            turns.append(Turn(begin, marker.start() if marker else end, end))
        return turns


class LearnedTurns:
    """For a template with no generation tags. `tokens` are the spellings of the tokens that it may write."""

    def __init__(self, template: JinjaTemplate, tokens: Collection[str]) -> None:
        self._template = template
        self._token = re.compile(any_of(tokens))
        try:
            text = template.render(_PROBE)
        except DataError as error:
            raise RecipeError(f"a plain conversation was tried, and {error}") from None
        if not 0 <= text.rfind(_ASK) < text.rfind(_REPLY) < text.rfind(_ASK_AGAIN) < text.rfind(_LAST_REPLY):
            raise RecipeError(f"the chat template does not write each message's content in order: {_FIX}")

        after_reply, self._last_tail = _between(text, _REPLY, _ASK_AGAIN), _between(text, _LAST_REPLY)
        self._tail = _shared(after_reply, self._last_tail)
        ends = [found[0] for tail in (after_reply, self._last_tail) if (found := self._token.search(tail))]
        # A token that ends only the last reply cannot show where the others end.
        self._ends = set(ends) if self._token.search(after_reply) else set()
        header = self._learn_header(_between(text, _ASK, _REPLY))
        self._space = header[len(header.rstrip()) :].encode()
        self._headers = {header.strip()} - {""}
        self._learn_tool_turns()
        self.spellings: Collection[str] = self._headers | self._ends
        self._header = re.compile(any_of(self._headers).encode())
        self._edge = re.compile(f"({any_of(self._headers)})|{any_of(self._ends)}".encode())
        self._next_token = re.compile(f"\\s*({any_of(tokens)})".encode())

    def _learn_header(self, gap: str) -> str:
        """`gap` lies between a user's words and the reply's."""
        try:
            closed, prompted = (
                _between(self._template.render(_PROBE[:1], prompt=on), _ASK) for on in (False, True)
            )
        except DataError:
            closed = prompted = ""
        if prompted != closed and (shared := _shared(gap, prompted)):
            # What the prompt leaves out, such as a channel's name, is the model's to write.
            starts = (token.start() for token in self._token.finditer(gap) if token.end() > len(shared))
            gap = gap[: min(len(shared), next(starts, len(gap)))]
        first = self._token.search(gap)
        if first and first[0] in self._ends and gap[first.end() :].strip():
            return gap[first.end() :]
        return gap.removeprefix(closed) if gap.removeprefix(closed).strip() else gap

    def _learn_tool_turns(self) -> None:
        """A call may have its own end marker, and the reply to its result another header."""
        for messages in _tool_probes():
            try:
                called, whole = self._template.render(messages[:2]), self._template.render(messages)
            except DataError:
                continue
            reply = re.split(any_of(self._headers), _between(called, _ASK))[-1]
            if self._ends and self._ends.isdisjoint(tokens := self._token.findall(reply)):
                self._ends.update(tokens[-1:])
            gap = _between(whole, _RESULT, _LAST_REPLY)
            if _RESULT in whole and not any(header in gap for header in self._headers):
                self._headers.update(set(self._token.findall(gap)[-1:]) - self._ends)
            self._ends -= self._headers
            return

    def find(self, text: bytes, messages: list[Message], render: Render) -> list[Turn]:
        replies = sum(message["role"] == "assistant" for message in messages)
        turns = self._scan(text, replies) if self._ends else []
        return turns if len(turns) == replies else self._compare(text, messages, render)

    def _after_header(self, text: bytes, header: re.Match[bytes]) -> int:
        return header.end() + len(self._space) * text.startswith(self._space, header.end())

    def _scan(self, text: bytes, replies: int) -> list[Turn]:
        turns: list[Turn] = []
        merged: list[Turn] = []  # One message may have several blocks, as for reasoning and its answer.
        header = None
        for edge in self._edge.finditer(text):
            if edge[1]:
                header = edge
            elif header:
                turns.append(Turn(self._after_header(text, header), *edge.span()))
                follows = merged and not text[merged[-1].end : header.start()].strip()
                merged.append(turns[-1]._replace(begin=merged.pop().begin) if follows else turns[-1])
                header = None
        return merged if len(turns) > replies else turns

    def _compare(self, text: bytes, messages: list[Message], render: Render) -> list[Turn]:
        """For replies with no header or end marker: sees what changes when each is replaced."""
        turns: list[Turn] = []
        for index, message in enumerate(messages):
            if message["role"] != "assistant":
                continue
            other = render(
                [*messages[:index], {"role": "assistant", "content": _REPLY}, *messages[index + 1 :]]
            )
            done = turns[-1].end if turns else 0
            before, found, after = other.rpartition(_REPLY.encode())
            begin = len(_shared(text, before))
            if not found or begin < done or not text.endswith(after[len(self._tail.encode()) :]):
                raise DataError(
                    f"message {index + 1} cannot be found in what the chat template renders: {_FIX}"
                )
            stop = max(begin, len(text) - len(_shared(text[::-1], after[::-1])))
            for header in self._header.finditer(text, done, begin):
                begin = min(self._after_header(text, header), stop)
            turns.append(Turn(begin, *self._end_after(text, stop)))
        return turns

    def _end_after(self, text: bytes, stop: int) -> tuple[int, int]:
        if token := self._next_token.match(text, stop):
            return token.span(1)
        if text[stop:] == self._last_tail.encode():
            return len(text), len(text)
        end = stop + len(_shared(text[stop:], self._tail.encode()))
        return end, end


def _tool_probes() -> Iterator[list[Message]]:
    """Templates take a call's arguments either as an object or as its JSON."""
    arguments: object
    for arguments in ({"x": 1}, '{"x": 1}'):
        call = {"id": "call00001", "type": "function", "function": {"name": "look", "arguments": arguments}}
        result = {"role": "tool", "tool_call_id": call["id"], "name": "look", "content": _RESULT}
        yield [_PROBE[0], {"role": "assistant", "tool_calls": [call]}, result, _PROBE[-1]]
