"""The vocabularies that `tiktoken` runs: a live Encoding, a rank file and Mistral's tekken.json.

Each becomes one form of our own, which the engine reads and stores keep. It is laid out as a tokenizer.json,
with a version that `tokenizers` refuses, since it would give other ids.
"""

from __future__ import annotations

import binascii
import codecs
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_VERSION = "tokenloom-ranks-1"
_START = f'{{"version":"{_VERSION}"'.encode()
_LINE = re.compile(rb"\s*([A-Za-z0-9+/=]+)[ \t]+([0-9]{1,18})\s*")
_FIRST_LINE = re.compile(_LINE.pattern + rb"(?:[\r\n]|\Z)")
_UNPRINTABLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
# The character that ByteLevel writes for each byte.
_SPELLINGS = "".join(
    chr(0x100 + _UNPRINTABLE.index(byte) if byte in _UNPRINTABLE else byte) for byte in range(256)
)
_MOST_TEKKEN_SPECIALS = 1_000_000
# What a tekken.json that lists no special tokens starts with.
_FIRST_TEKKEN_SPECIALS = (
    "<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]",
    "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]", "[PREFIX]", "[MIDDLE]",
    "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]",
)  # fmt: skip
TEKKEN_CONFIG = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", "unk_token": "<unk>"}


class Ranks(NamedTuple):
    pattern: str
    ids: Mapping[bytes, int]
    special_tokens: Mapping[str, int]
    is_tekken: bool = False  # Then no text yields a special token, and `add_special_tokens` adds <s>.

    def serialised(self) -> bytes:
        """Raises ValueError for a vocabulary that is not sound."""
        self._check()
        split = {"type": "Split", "pattern": {"Regex": {"pattern": self.pattern, "syntax": "fancy_regex"}}}
        byte_level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
        vocab = {codecs.charmap_decode(token, None, _SPELLINGS)[0]: id for token, id in self.ids.items()}
        file = {
            "version": _VERSION,
            "added_tokens": [
                {"content": token, "id": id, "templates_only": self.is_tekken}
                for token, id in self.special_tokens.items()
            ],
            # `tiktoken` drops the text that its pattern does not match.
            "pre_tokenizer": {
                "type": "Sequence",
                "pretokenizers": [{**split, "behavior": "Removed", "invert": True}, byte_level],
            },
            "post_processor": self._post_processor(),
            "decoder": {"type": "ByteLevel"},
            "model": {"type": "BPE", "ignore_merges": True, "vocab": vocab, "merges": []},
        }
        return json.dumps(file, ensure_ascii=False, separators=(",", ":")).encode()

    def _post_processor(self) -> dict[str, Any] | None:
        if not self.is_tekken or "<s>" not in self.special_tokens:
            return None
        start = {"SpecialToken": {"id": "<s>", "type_id": 0}}
        first, second = ({"Sequence": {"id": id, "type_id": 0}} for id in "AB")
        return {
            "type": "TemplateProcessing",
            "single": [start, first],
            "pair": [start, first, start, second],
            "special_tokens": {"<s>": {"ids": [self.special_tokens["<s>"]]}},
        }

    def _check(self) -> None:
        taken = set(self.ids.values())
        if len(taken) < len(self.ids):
            raise ValueError("two tokens have the same rank")
        for byte in (*range(0xC0), *range(0xC2, 0xF5)):  # UTF-8 has no others.
            if bytes([byte]) not in self.ids:
                raise ValueError(f"the byte 0x{byte:02X} has no token")
        for token, id in self.special_tokens.items():
            if id in taken:
                raise ValueError(f"the special token {token!r} has the id {id}, which is an ordinary token's")


def is_serialised(content: bytes) -> bool:
    return content.startswith(_START)


def from_serialised(content: bytes) -> Ranks:
    file = json.loads(content)
    bytes_by_spelling = {ord(spelling): byte for byte, spelling in enumerate(_SPELLINGS)}
    return Ranks(
        file["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"]["pattern"],
        {
            token.translate(bytes_by_spelling).encode("latin-1"): id
            for token, id in file["model"]["vocab"].items()
        },
        {token["content"]: token["id"] for token in file["added_tokens"]},
        any(token["templates_only"] for token in file["added_tokens"]),
    )


def is_encoding(source: Any) -> bool:
    return hasattr(source, "_mergeable_ranks")


def from_encoding(encoding: Any) -> Ranks:
    """`tiktoken` has no public way to these, and its README shows this one."""
    return Ranks(encoding._pat_str, encoding._mergeable_ranks, encoding._special_tokens)


def is_rank_file(content: bytes) -> bool:
    return _FIRST_LINE.match(content[:4096].removeprefix(codecs.BOM_UTF8)) is not None


def from_rank_file(content: bytes, pattern: str, special_tokens: Mapping[str, int] | Sequence[str]) -> Ranks:
    ids = {}
    for number, line in enumerate(content.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        try:
            if found := _LINE.fullmatch(line):
                ids[binascii.a2b_base64(found[1])] = int(found[2])
            elif line.strip():
                raise ValueError
        except ValueError:
            shown = f"starts with {line[:24]!r}, which is not a token in Base64, a space and a rank"
            raise ValueError(f"line {number} {shown}, in UTF-8") from None
    if not isinstance(special_tokens, Mapping):
        first = max(ids.values(), default=0) + 1
        special_tokens = {token: id for id, token in enumerate(dict.fromkeys(special_tokens), first)}
    return Ranks(pattern, ids, special_tokens)


def from_tekken(content: bytes) -> Ranks | None:
    """None for any other JSON file."""
    if b'"default_num_special_tokens"' not in content or "model" in (file := json.loads(content)):
        return None
    try:
        config = file["config"]
        first, size = config["default_num_special_tokens"], config["default_vocab_size"]
        listed = file.get("special_tokens")
        if listed is None and int(config["version"].removeprefix("v")) > 7:
            raise ValueError("it lists no special tokens, as files after v7 must")
        names = _FIRST_TEKKEN_SPECIALS if listed is None else [token["token_str"] for token in listed]
        if not len(names) <= first <= min(size, _MOST_TEKKEN_SPECIALS) or first + len(file["vocab"]) < size:
            raise ValueError("the sizes in its config do not fit its tokens")
        entries = file["vocab"][: size - first]
        if any(
            entry["rank"] != rank for tokens in (entries, listed or []) for rank, entry in enumerate(tokens)
        ):
            raise ValueError("its tokens are not in the order of their ranks")
        return Ranks(
            config["pattern"],
            {binascii.a2b_base64(entry["token_bytes"]): first + entry["rank"] for entry in entries},
            {names[id] if id < len(names) else f"<SPECIAL_{id}>": id for id in range(first)},
            is_tekken=True,
        )
    except KeyError as error:
        raise ValueError(f"it lacks {error}") from None
    except (TypeError, AttributeError) as error:
        raise ValueError(f"a value has the wrong type ({error})") from None
