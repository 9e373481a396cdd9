"""Finds out which text of a template's own is a header or a closer, and which tokens a reply may hold.

Who wrote each word of a real conversation is never guessed: the engine traces that. These findings only say
where to cut the template's text between two messages (cpp/chat/turns.hpp).
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .. import _core
from .fallback import shared_start
from .samples import ARGUMENT, ASK, ASK_AGAIN, LAST_REPLY, REPLY, RESULT, THOUGHT, TOOL_NAME, Samples
from .template import CompiledTemplate


@dataclass(frozen=True)
class Findings:
    template: _core.ChatTemplate
    markers: dict[str, int]  # The added tokens that it writes, or that a reply may hold.
    hides_content: bool  # It renders conversations, but not their messages' words in order.


def examine(
    template: CompiledTemplate,
    channel: _core.JinjaChannel,
    tokens: Sequence[tuple[str, int, bool]],
    eos: str | None,
) -> Findings:
    """`tokens` holds each added token's spelling, its id, and whether it is special."""
    samples = Samples(template, channel)
    hides_content = not samples.plain and bool(samples.written)
    spelling = samples.find_spelling()
    ask, reply = samples.say("user", ASK), samples.say("assistant", LAST_REPLY)
    thought = samples.render(
        ask, {**reply, **dict.fromkeys(("reasoning_content", "thinking", "reasoning"), THOUGHT)}
    )
    samples.render(ask, prompt=True)

    written = template.source + samples.written
    special = {text for text, _, is_special in tokens if is_special}
    # Some vocabularies have white space and plain words among their added tokens.
    own = {
        text
        for text, _, _ in tokens
        if text in written and (text in special or not (text.isspace() or text.isalnum()))
    }
    own |= special.intersection(value for value in template.variables.values() if isinstance(value, str))
    frame = _Frame(samples, own, eos)
    reply_markers = frame.reply_markers(thought, special, {text for text, _, _ in tokens})
    return Findings(
        _core.chat_template(
            template.program,
            spelling,
            frame.marks,
            reply_markers,
            frame.added_stop,
            template.has_generation_tags,
        ),
        {text: id for text, id, _ in tokens if text in own or text in reply_markers},
        hides_content,
    )


def _between(text: str, first: str, second: str | None = None) -> str:
    after = text.rpartition(first)[2] if first in text else ""
    return after.partition(second)[0] if second else after


def _any_of(spellings: Iterable[str]) -> re.Pattern[str]:
    """It prefers the longest."""
    return re.compile(
        "|".join(map(re.escape, sorted(spellings, key=lambda text: (-len(text), text)))) or "(?!)"
    )


def _closing(token: str) -> str:
    """`</think>` for `<think>`, and `[/THINK]` for `[THINK]`."""
    return re.sub(r"^(\W+)(?<!/)(?=\w)", r"\1/", token)


class _Frame:
    """What the template writes around replies."""

    def __init__(self, samples: Samples, tokens: set[str], eos: str | None) -> None:
        self._samples, self._tokens, self._eos = samples, tokens, eos
        self._token = _any_of(tokens)
        self._ask = samples.say("user", ASK)
        plain = samples.plain
        self._last_tail = _between(plain, LAST_REPLY)
        self._after_reply = _between(plain, REPLY, ASK_AGAIN) if REPLY in plain else self._last_tail
        self._before_reply = _between(plain, ASK, REPLY if REPLY in plain else LAST_REPLY)
        self._called = samples.render(self._ask, samples.call())
        answered = samples.render(
            self._ask, samples.call(), samples.say("tool", RESULT), samples.say("assistant", LAST_REPLY)
        )

        self.marks = _core.TurnMarks()
        self.added_stop = ""
        self._closers = self._find_reply_closers()
        self._find_header()
        if self._closers:
            self.marks.call_closer = self._find_call_closer(answered)
        self.marks.closers = self._closers
        if self.marks.header not in (gap := _between(answered, RESULT, LAST_REPLY)):
            self.marks.result_header = [gap.strip(), *self._token.findall(gap)][-1]

    def _find_reply_closers(self) -> list[str]:
        tail = shared_start(self._after_reply, self._last_tail)
        own = [token[0] for token in self._token.finditer(self._after_reply) if token.end() <= len(tail)]
        if own:
            # A token that closes only the text may come before the one that ends every turn.
            ends_turn = [self._eos, *self._token.findall(self._before_reply)[:1]]
            return [next((token for token in ends_turn if token and token in own), own[0])]
        going_on, at_end = (self._token.findall(text)[:1] for text in (self._after_reply, self._last_tail))
        if not going_on:
            self.marks.plain_closer = tail
        elif not at_end:  # The next message's header is what stops the model.
            self.added_stop = self._eos or going_on[0]
        return going_on + at_end

    def _find_call_closer(self, answered: str) -> str:
        """A call may end with a token of its own, or with the one that begins its result."""
        last_tail = _between(self._called, ARGUMENT if ARGUMENT in self._called else TOOL_NAME)
        before_result = (RESULT in answered and _between(answered, ARGUMENT, RESULT)) or last_tail
        tail = shared_start(before_result, last_tail)
        tokens = list(self._token.finditer(before_result))
        own = [token[0] for token in tokens if token.end() <= len(tail)]
        if not set(own).isdisjoint(self._closers):
            return ""
        if self._eos and self._eos in own:
            return self._eos
        is_whole = own == self._token.findall(last_tail) and not self.added_stop
        return "".join(own[-1:] if is_whole else [token[0] for token in tokens[len(own) :][:1]])

    def _find_header(self) -> None:
        gap = self._before_reply
        closed, prompted = (_between(self._samples.render(self._ask, prompt=on), ASK) for on in (False, True))
        if prompted != closed and (shared := shared_start(gap, prompted)):
            # What the prompt leaves out, such as a channel's name, is the model's to write.
            starts = (token.start() for token in self._token.finditer(gap) if token.end() > len(shared))
            gap = gap[: min(len(shared), next(starts, len(gap)))]
        first = self._token.search(gap)
        if first and first[0] in self._closers and gap[first.end() :].strip():
            gap = gap[first.end() :]
        elif gap.removeprefix(closed).strip():
            gap = gap.removeprefix(closed)
        self.marks.header, self.marks.space = gap.strip(), gap[len(gap.rstrip()) :]
        self.marks.header_token = first[0] if (first := self._token.match(gap.strip())) else ""

    def reply_markers(self, thought: str, special: set[str], added: set[str]) -> dict[str, str]:
        """The tokens of the model's own format, each with the one that ends what it begins, if there is one.

        Those that part one message from the next are never among them.
        """
        closings = {
            token: _closing(token) for token in added if _closing(token) != token and _closing(token) in added
        }
        paired = {*closings, *closings.values()}
        in_replies = set(self._token.findall(_between(thought, ASK) + _between(self._called, ASK)))
        unwritten = (paired & special) - set(self._token.findall(self._samples.written))
        framing = {
            *self._token.findall(self._after_reply + self._last_tail),
            *self._token.findall(self._before_reply)[:1],
            *(set(self._token.findall(self.marks.header)) - paired),
            *self._closers,
            *(token for token, closing in closings.items() if closing == self._eos),
            self.marks.header_token,
            self.marks.call_closer,
            self._eos,
        }
        markers = (in_replies | unwritten | (self._tokens - special)) - framing
        return {token: closings.get(token, "") for token in markers}
