"""Sample conversations, and how a template wants them spelled."""

from __future__ import annotations

import itertools
import json
from typing import Any

from .. import _core
from ..errors import DataError, RecipeError
from .template import CompiledTemplate

Message = dict[str, Any]

# Digits, which no template takes for anything else.
ASK, REPLY, ASK_AGAIN, LAST_REPLY, RESULT, ARGUMENT, THOUGHT, SYSTEM, ABOUT_TOOL, _UNREAD = (
    f"5550123{digit}4321" for digit in "0123456789"
)
TOOL_NAME = "look_up_key"
_ROLES = ("system", "user", "assistant", "tool", "any other")  # As the engine numbers them.
_OTHER_ROLE_NAMES = {"function": "tool", "ipython": "tool", "developer": "system"}
_PARAMETERS = {
    "type": "object",
    "properties": {"key": {"type": "string", "description": "A key"}},
    "required": ["key"],
}
_SCHEMA = {"name": TOOL_NAME, "description": ABOUT_TOOL, "parameters": _PARAMETERS}
_TOOLS = [{"type": "function", "function": _SCHEMA}]
_CALL_ID = "call00001"


class Samples:
    """Renders conversations whose words are known. One that the template refuses gives an empty text."""

    def __init__(self, template: CompiledTemplate, channel: _core.JinjaChannel) -> None:
        self._template, self._channel = template, channel
        self.written = ""  # All that it has rendered.
        self._is_first = True
        self._as_parts: set[str] = set()
        self._needs_tools = self._needs_system = False
        self._arguments: Any = {"key": ARGUMENT}
        self.plain = self._find_plain()

    def say(self, role: str, text: str, as_parts: bool | None = None) -> Message:
        """A template that writes a part whole, and not its text, shows the part's last key."""
        as_parts = role in self._as_parts if as_parts is None else as_parts
        content = [{"type": "text", "text": text, "note": _UNREAD}] if as_parts else text
        return {
            "role": role,
            "content": content,
            **({"name": TOOL_NAME, "tool_call_id": _CALL_ID} if text == RESULT else {}),
        }

    def call(self, arguments: Any = None, is_bare: bool = False) -> Message:
        function = {"name": TOOL_NAME, "arguments": arguments or self._arguments}
        call = function if is_bare else {"type": "function", "function": function}
        return {"role": "assistant", "tool_calls": [{"id": _CALL_ID, **call}]}

    def render(self, *messages: Message, tools: list[Any] | None = None, prompt: bool = False) -> str:
        calls = any("tool_calls" in message for message in messages)
        if self._needs_system and messages[0]["role"] == "user":
            messages = (self.say("system", SYSTEM), *messages)
        tools = tools or (_TOOLS if calls or self._needs_tools else None)
        text = ""
        blanks: list[Message] = [{}, {"content": None}, {"content": ""}, {"content": []}]
        for blank in blanks if calls else blanks[:1]:
            filled = [{**blank, **message} for message in messages]
            try:
                text = self._template.render(
                    self._channel, messages=filled, tools=tools, add_generation_prompt=prompt
                )
            except DataError as error:
                if self._is_first and any(words in str(error) for words in ("is unsafe", "the limit of")):
                    raise RecipeError(f"a plain conversation was tried, and it fails: {error}") from None
            self._is_first = False
            if ARGUMENT in text:
                break
        self.written += text
        return text

    def _shows(self, word: str, *messages: Message, tools: list[Any] | None = None) -> bool:
        text = self.render(*messages, tools=tools)
        return word in text and _UNREAD not in text

    def _find_plain(self) -> str:
        """Two exchanges, or else one, in the first form of which the template shows all."""
        forms = ({"user", "assistant", "system"}, {"user"}, {"assistant"})
        for words in ((ASK, REPLY, ASK_AGAIN, LAST_REPLY), (ASK, LAST_REPLY)):
            for self._needs_system, self._needs_tools, self._as_parts in itertools.product(
                (False, True), (False, True), (set(), *forms)
            ):
                text = self.render(*map(self.say, itertools.cycle(("user", "assistant")), words))
                places = [text.rfind(word) for word in words]
                if min(places) >= 0 and places == sorted(places) and _UNREAD not in text:
                    return text
        self._needs_system, self._needs_tools, self._as_parts = False, False, set()
        return ""

    def find_spelling(self) -> _core.ChatSpelling:
        spelling = _core.ChatSpelling()
        ask, reply = self.say("user", ASK), self.say("assistant", LAST_REPLY)
        self._find_arguments(spelling, ask)

        def shows(role: str, name: str, as_parts: bool) -> bool:
            word = {"system": SYSTEM, "user": ASK, "assistant": LAST_REPLY, "tool": RESULT}[role]
            said = self.say(name, word, as_parts)
            around = {"system": [said, ask, reply], "user": [said, reply], "assistant": [ask, said]}
            return self._shows(word, *around.get(role, [ask, self.call(), said, reply]))

        forms = {role: (shows(role, role, False), shows(role, role, True)) for role in _ROLES[:-1]}
        usual = forms["user"] if any(forms["user"]) else (True, True)
        settled = [forms[role] if any(forms.get(role, ())) else usual for role in _ROLES]
        spelling.takes_text, spelling.takes_parts = (
            [text for text, _ in settled],
            [parts for _, parts in settled],
        )
        self._as_parts = {
            role for role, (takes_text, _) in zip(_ROLES, settled, strict=True) if not takes_text
        }
        spelling.role_names = {
            name: role
            for name, role in _OTHER_ROLE_NAMES.items()
            if any(forms[role]) and not shows(role, name, role in self._as_parts)
        }
        spelling.takes_bare_calls = self._shows(ARGUMENT, ask, self.call(is_bare=True)) or not self._shows(
            ARGUMENT, ask, self.call()
        )
        spelling.takes_bare_tools = self._shows(ABOUT_TOOL, ask, reply, tools=[_SCHEMA]) or not self._shows(
            ABOUT_TOOL, ask, reply, tools=_TOOLS
        )
        return spelling

    def _find_arguments(self, spelling: _core.ChatSpelling, ask: Message) -> None:
        """An object is preferred, as servers give one. JSON text may stay only if it comes out the same."""
        as_json = json.dumps(self._arguments)
        of_object, of_text = (self.render(ask, self.call(form)) for form in (self._arguments, as_json))
        if ARGUMENT in of_object and str(self._arguments) not in of_object:
            spelling.takes_argument_text = "".join(of_text.split()) == "".join(of_object.split())
        elif ARGUMENT in of_text:
            spelling.takes_argument_objects = False
            self._arguments = as_json
