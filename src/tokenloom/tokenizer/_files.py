"""Finds a tokenizer's files: on disk, on the Hub, or inside a live object."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .._hub import LFS_POINTER, is_hub_name
from .._log import printable, warn
from ..errors import DataError, RecipeError
from . import _ranks

# In order of preference.
_VOCABULARIES = ("tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "spm.model")
_RANKS = "tokenloom_ranks.json"
# Looked for only where there is none of those.
_RANKED = (_RANKS, "tekken.json", "tiktoken.model")
_RANK_FILE_KEYS = ("pattern", "special_tokens")
_TIKTOKEN_NAME = re.compile(r"(r50k|p50k|cl100k|o200k)_(base|edit|harmony)")
_PICKLE = re.compile(rb"\x80[\x02-\x05]")
_CONFIG = "tokenizer_config.json"
_TOKEN_MAP = "special_tokens_map.json"
_TEMPLATE = "chat_template.jinja"
_NAMED_TEMPLATES = "additional_chat_templates"
_PROCESSOR_TEMPLATE = "chat_template.json"
_ADDED_TOKENS = "added_tokens.json"
_SIDE_FILES = (_CONFIG, _TOKEN_MAP, _TEMPLATE, _PROCESSOR_TEMPLATE, _ADDED_TOKENS)
_SETTINGS = "tokenloom_settings.json"
# Marks a live Unigram model. The reference reads a file's scores up to a bit off, and such bits decide ties.
EXACT_SCORES = b'"tokenloom_exact_scores":true,'
_UNIGRAM = b'"model":{"type":"Unigram",'
_CONVERT = (
    "to make one from other files, use transformers' AutoTokenizer.from_pretrained(...).save_pretrained(...)"
)


class Files(NamedTuple):
    name: str  # For messages.
    content: bytes
    is_json: bool
    config: dict[str, Any]
    home: str | None = None  # The folder from which AutoTokenizer could load it, until a `via` is chosen.


def find(source: Any, settings: Mapping[str, Any]) -> tuple[Files, dict[str, Any]]:
    """The files, and the settings that `save` left among them."""
    if not isinstance(source, (str, os.PathLike)):
        refuse_rank_file_keys(f"the {type(source).__name__} object", settings)
        return _from_live_object(source), {}
    path, revision = Path(os.path.expanduser(source)), settings.get("revision")
    if os.fspath(source) and os.path.exists(path):
        if revision is not None:
            warn(f"tokenizer: {path} is here on disk, so the Hub's revision {revision!r} is not used")
        if os.path.isdir(path):
            return _read(_vocabulary_in(path), settings), _read_object(path / _SETTINGS)
        return _read(path, settings), {}
    if isinstance(source, str) and _TIKTOKEN_NAME.fullmatch(source):
        raise RecipeError(
            f"tokenizer: {source!r} is a name of `tiktoken`'s, and no file here. Give the object "
            f"tiktoken.get_encoding({source!r}), or its rank file with `pattern` and `special_tokens`"
        )
    if not isinstance(source, str) or not _could_be_on_hub(source):
        raise RecipeError(
            f"tokenizer: there is no file or folder {os.fspath(source)!r}. Give a tokenizer.json, a "
            "SentencePiece .model, a folder that holds one, or a Hub name such as 'openai-community/gpt2'"
        )
    return _read(_download(source, revision), settings)._replace(name=source), {}


def refuse_rank_file_keys(name: str, settings: Mapping[str, Any]) -> None:
    for key in _RANK_FILE_KEYS:
        if settings.get(key) is not None:
            raise RecipeError(
                f"tokenizer: `{key}` is only for a tiktoken rank file, and {name} is not one. Leave it out, "
                "or give the path of the rank file. To append special tokens, use `add_tokens`"
            )


def save(files: Files, settings: Mapping[str, Any], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    names = (*_VOCABULARIES[:2], _RANKS)
    kept = _RANKS if _ranks.is_serialised(files.content) else names[0 if files.is_json else 1]
    for stale in set(names) - {kept}:
        (folder / stale).unlink(missing_ok=True)
    (folder / kept).write_bytes(files.content)
    # These hold paths on the machine that wrote the config.
    config = {k: v for k, v in files.config.items() if not k.endswith(("name_or_path", "_file"))}
    for name, value in ((_CONFIG, config), (_SETTINGS, settings)):
        (folder / name).write_bytes(json.dumps(value, indent=1, sort_keys=True).encode() + b"\n")


def damaged(files: Files, cause: BaseException) -> DataError:
    kind = "tokenizer.json" if files.is_json else "SentencePiece .model"
    return _unsound(files.name, "vocabulary" if _ranks.is_serialised(files.content) else kind, cause)


def _unsound(name: str, kind: str, cause: BaseException) -> DataError:
    return DataError(printable(f"{name} is not a sound {kind}: {cause}. Check the path, or fetch it again"))


def _could_be_on_hub(name: str) -> bool:
    is_in_local_folder = "/" in name and os.path.isdir(name.partition("/")[0])
    return (
        is_hub_name(name) and not name.endswith((".json", ".model", ".tiktoken")) and not is_in_local_folder
    )


def _vocabulary_in(folder: Path) -> Path:
    for name in _VOCABULARIES:
        if (folder / name).is_file():
            return folder / name
    models = sorted(folder.glob("*.model"))
    if len(models) != 1 and (ranked := [folder / name for name in _RANKED if (folder / name).is_file()]):
        return ranked[0]
    models = models or sorted(folder.glob("*.tiktoken"))
    if len(models) == 1:
        return models[0]
    if models:
        raise RecipeError(f"tokenizer: {folder} holds several {models[0].suffix} files; give the path of one")
    raise RecipeError(f"tokenizer: {folder} holds no tokenizer.json and no SentencePiece .model; {_CONVERT}")


def _read_bytes(path: Path) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from None
    if content.startswith(LFS_POINTER):
        raise DataError(f"{path} is a Git LFS pointer, not the file itself; run `git lfs pull`")
    return content


def _read_text(path: Path) -> str:
    try:
        return _read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is damaged: byte {error.start} is not UTF-8") from None


def _read_object(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        value = json.loads(_read_text(path))
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is damaged: {error}") from None
    if not isinstance(value, dict):
        raise DataError(f"{path} is damaged: it should hold a JSON object")
    return value


def _read_config(folder: Path) -> dict[str, Any]:
    """The config, with what the other side files say, in the order in which transformers prefers them."""
    config = _read_object(folder / _CONFIG)
    lists_tokens = "added_tokens_decoder" in config
    for key, value in _read_object(folder / _TOKEN_MAP).items():
        if config.get(key) is None or (value is not None and not lists_tokens):
            config[key] = value
    if not lists_tokens and (added := _read_object(folder / _ADDED_TOKENS)):
        config["added_tokens_decoder"] = {str(id): {"content": token} for token, id in added.items()}

    if (folder / _TEMPLATE).is_file():
        config["chat_template"] = _read_text(folder / _TEMPLATE)
    elif not config.get("chat_template"):
        config |= {
            k: v for k, v in _read_object(folder / _PROCESSOR_TEMPLATE).items() if k == "chat_template"
        }
    if named := {path.stem: _read_text(path) for path in sorted((folder / _NAMED_TEMPLATES).glob("*.jinja"))}:
        config["chat_template"] = named_templates(config) | named
    return config


def named_templates(config: Mapping[str, Any]) -> dict[str, str]:
    """A config's chat templates. One that has no name is "default"."""
    own = config.get("chat_template")
    if isinstance(own, list):
        own = {entry.get("name"): entry.get("template") for entry in own if isinstance(entry, dict)}
    named = own if isinstance(own, dict) else {"default": own}
    return {name: text for name, text in named.items() if isinstance(name, str) and isinstance(text, str)}


def _read(path: Path, settings: Mapping[str, Any]) -> Files:
    name, content, config = str(path), _read_bytes(path), _read_config(path.parent)
    is_json = path.suffix.lower() == ".json" or (path.suffix != ".model" and content.startswith(b"{"))
    if _PICKLE.match(content):
        raise DataError(
            f"{name} is a pickle, which tokenloom never opens, since one can run code. If you trust it, "
            "give the object that pickle.load returns as the tokenizer"
        )
    if path.suffix == ".tiktoken" or _ranks.is_rank_file(content):
        return _read_rank_file(name, content, config, settings)
    refuse_rank_file_keys(name, settings)
    home = str(path.absolute().parent) if path.name in _VOCABULARIES else None
    if is_json and (tekken := _serialise(name, "tekken.json", lambda: _ranks.from_tekken(content))):
        return Files(name, tekken, True, _ranks.TEKKEN_CONFIG | config)
    return Files(name, content, is_json, config, home)


def _read_rank_file(name: str, content: bytes, config: dict[str, Any], settings: Mapping[str, Any]) -> Files:
    if (pattern := settings.get("pattern")) is None:
        raise RecipeError(
            f"tokenizer: {name} is a tiktoken rank file, which does not say how to split a text. Give the "
            "model's regex and special tokens too: `tokenizer: {path: ..., pattern: ..., special_tokens: "
            "{...}}`, or `tokenloom tokenize --tokenizer-pattern`"
        )
    # Appending the config's tokens, as for other formats, would close the gaps between their ids.
    listed = config.pop("added_tokens_decoder", None)
    if (special := settings.get("special_tokens")) is None:
        entries = listed.items() if isinstance(listed, dict) else ()
        special = {
            entry["content"]: int(id)
            for id, entry in entries
            if id.isdecimal() and isinstance(entry, dict) and isinstance(entry.get("content"), str)
        }
    ranks = _serialise(name, "tiktoken rank file", lambda: _ranks.from_rank_file(content, pattern, special))
    return Files(name, ranks, True, config)


def _serialise(name: str, kind: str, read: Callable[[], _ranks.Ranks | None]) -> bytes:
    try:
        return ranks.serialised() if (ranks := read()) else b""
    except (ValueError, RecursionError) as error:
        raise _unsound(name, kind, error) from None


def _download(name: str, revision: str | None) -> Path:
    """The vocabulary's path in the Hub's cache, with the files that belong beside it."""
    import huggingface_hub as hub

    from ..transport.hub import list_files

    known = _VOCABULARIES + _RANKED
    try:
        held = (hub.try_to_load_from_cache(name, file, revision=revision) for file in known)
        listed = set(list_files("model", name, revision, brief=any(isinstance(path, str) for path in held)))
        vocabulary = next((file for file in known if file in listed), None)
        if vocabulary is not None:
            for file in listed:
                if file in _SIDE_FILES or (
                    file.startswith(f"{_NAMED_TEMPLATES}/") and file.endswith(".jinja")
                ):
                    hub.hf_hub_download(name, file, revision=revision)
            # Last, so that a cache which holds it holds the rest too.
            return Path(hub.hf_hub_download(name, vocabulary, revision=revision))
    except Exception as error:  # The Hub's client raises its own, its HTTP library's and the system's.
        for file in known:
            if isinstance(cached := hub.try_to_load_from_cache(name, file, revision=revision), str):
                # Another library may have fetched the vocabulary alone.
                if hub.try_to_load_from_cache(name, _CONFIG, revision=revision) is None:
                    warn(
                        f"tokenizer: the Hub did not give {name!r}, and its cache holds no {_CONFIG}. If the "
                        "Hub has one, the EOS, padding and chat template may differ from a run online"
                    )
                return Path(cached)
        cause = " ".join(str(error).split())[:300]
        suspects = "name" if revision is None else f"name and the revision {revision!r}"
        raise RecipeError(
            f"tokenizer: {name!r} is no file or folder here, and the Hub did not give it "
            f"({type(error).__name__}: {cause}). Check the {suspects}, and log in if the model is gated"
        ) from None
    raise RecipeError(f"tokenizer: {name} on the Hub has no tokenizer.json and no .model; {_CONVERT}")


def _from_live_object(source: Any) -> Files:
    name = f"the {type(source).__name__} object"
    if _ranks.is_encoding(source):
        ranks = _serialise(name, "vocabulary", lambda: _ranks.from_encoding(source))
        return Files(f"the tiktoken encoding {source.name!r}", ranks, True, {})
    config: dict[str, Any] = {}
    for key, token in getattr(source, "special_tokens_map", {}).items():
        config[key] = [str(item) for item in token] if isinstance(token, (list, tuple)) else str(token)
    if template := getattr(source, "chat_template", None):
        config["chat_template"] = template
    backend = getattr(source, "backend_tokenizer", source)
    if hasattr(backend, "to_str"):
        try:
            content = backend.to_str().encode()
        except Exception as error:  # `tokenizers` raises a bare Exception for a step written in Python.
            raise RecipeError(f"tokenizer: {name} cannot be serialised: {error}") from None
        return Files(name, content.replace(_UNIGRAM, _UNIGRAM + EXACT_SCORES), True, config)
    if hasattr(source, "serialized_model_proto"):
        return Files(name, source.serialized_model_proto(), False, config)
    raise RecipeError(
        f"tokenizer: cannot use {name}. Give a path, a Hub name, a mapping with `path`, or an object: "
        "a tokenizers.Tokenizer, a transformers tokenizer backed by one, a SentencePieceProcessor or a "
        "tiktoken.Encoding"
    )
