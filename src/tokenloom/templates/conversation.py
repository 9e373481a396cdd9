"""Brings the usual shapes of a chat record to one."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from ..errors import DataError

Message = dict[str, Any]

ROLES = ("system", "user", "assistant", "tool")
_ALIASES = {
    "human": "user",
    "gpt": "assistant",
    "chatgpt": "assistant",
    "bing": "assistant",
    "bard": "assistant",
    "bot": "assistant",
    "model": "assistant",
    "observation": "tool",
}
_ALIASES |= {role: role for role in ROLES}
_REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")


@dataclass(frozen=True)
class Conversation:
    messages: list[Message]
    tools: list[Any] | None = None
    prompt_size: int = 0  # The first messages, which are never trained on.

    def trained_replies(self) -> list[bool]:
        """For each of the assistant's messages. OpenAI's files leave one out with `weight: 0`."""
        return [
            index >= self.prompt_size and message.get("weight") != 0
            for index, message in enumerate(self.messages)
            if message["role"] == "assistant"
        ]

    def holdout_text(self) -> str:
        return json.dumps(
            [[message["role"], message.get("content")] for message in self.messages], sort_keys=True
        )


def parse_conversation(record: str) -> Conversation:
    """`record` is the engine's JSON array of the fields."""
    listed, prompt, completion, system, tools = json.loads(record)
    if listed is None:
        messages = _turns(prompt, "user", "the prompt")
        prompt_size = len(messages)
        messages += _turns(completion, "assistant", "the completion")
    else:
        messages, prompt_size = _messages(_decoded(listed, "the messages"), "the messages"), 0
    if messages and system and messages[0]["role"] != "system":
        messages.insert(0, _message({"role": "system", "content": system}, "the system field"))
        prompt_size += 1
    tools = _decoded(tools, "the tools") if tools else None
    if tools is not None and not (isinstance(tools, list) and all(isinstance(tool, dict) for tool in tools)):
        raise DataError("the tools must be a list of JSON schemas")
    return Conversation(messages, tools or None, prompt_size)


def _decoded(value: Any, name: str) -> Any:
    """Tables often hold nested values as JSON in a string."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise DataError(f"{name} must be a list, or the JSON of one, not the text {value[:40]!r}") from None


def _turns(value: Any, role: str, name: str) -> list[Message]:
    if isinstance(value, list | dict):
        return _messages(value if isinstance(value, list) else [value], name)
    return [_message({"role": role, "content": value}, name)]


def _messages(value: Any, name: str) -> list[Message]:
    if not isinstance(value, list):
        raise DataError(f'{name} must be a list such as [{{"role": "user", "content": "..."}}]')
    return [_message(item, f"item {number} of {name}") for number, item in enumerate(value, 1)]


def _message(item: Any, place: str) -> Message:
    if not isinstance(item, dict):
        raise DataError(f'{place} must be an object such as {{"role": "user", "content": "..."}}')
    # Tables give every message every key, with null for those that it lacks.
    message = {key: value for key, value in item.items() if value is not None}
    for key, sharegpt_key in (("role", "from"), ("content", "value")):
        if key not in message and sharegpt_key in message:
            message[key] = message.pop(sharegpt_key)
    role, content = message.get("role"), message.get("content")
    if not isinstance(role, str):
        raise DataError(f'{place} has no "role" or "from" that is a string (its keys are {list(item)[:12]})')
    if role == "function_call":
        return _function_call(content, place)
    message["role"] = _ALIASES.get(role.lower(), role)
    if isinstance(content, int | float):
        message["content"] = json.dumps(content)
    elif isinstance(content, dict) and message["role"] != "tool":
        raise DataError(f"the content of {place} is an object: it must be text, or a list of parts")
    reasoning = next((message[key] for key in _REASONING_KEYS if key in message), None)
    if reasoning is not None:
        message = {"thinking": reasoning, **message, "reasoning_content": reasoning}
    if content is None and not message.get("tool_calls") and reasoning is None:
        raise DataError(f'{place} has no "content" or "value" (its keys are {list(item)[:12]})')
    return message


def with_joined_parts(message: Message, number: int) -> Message:
    """For a template that takes only text. A tool's result may be any list."""
    parts = message.get("content")
    if not isinstance(parts, list):
        return message
    texts = [part.get("text") if isinstance(part, dict) else None for part in parts]
    if all(isinstance(text, str) for text in texts):
        return {**message, "content": "".join(map(str, texts))}
    if message["role"] == "tool":
        return message
    raise DataError(
        f"the chat template takes only text, so the content of message {number} must be text, or parts "
        'such as {"type": "text", "text": "..."}'
    )


def _function_call(content: Any, place: str) -> Message:
    calls = _decoded(content, f"the calls in {place}")
    calls = calls if isinstance(calls, list) else [calls]
    if not all(isinstance(call, dict) and "name" in call for call in calls):
        raise DataError(f'{place} is a function_call, so it must hold {{"name": ..., "arguments": ...}}')
    return {"role": "assistant", "tool_calls": [{"type": "function", "function": call} for call in calls]}
