"""What the rest of the package may know of a tokenizer, beyond what users see."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _core
from .._log import logger, printable, warn
from .._threads import Service
from ..errors import RecipeError
from . import _files, _transformers
from ._loading import Loaded

if TYPE_CHECKING:
    from ._reference import Reference

_KEPT_KEYS = ("bos", "eos", "pad", "mask", "special_text")


class OpenTokenizer:
    """A tokenizer as the engine takes it. `close` cancels the calls that wait for the reference library."""

    def __init__(self, core: _core.Tokenizer, service: Service | None = None) -> None:
        self.core = core
        self._service = service

    def close(self) -> None:
        if self._service is not None:
            self._service.close()


class Details:
    """A loaded tokenizer with its special ids settled. `details(tokenizer)` gives it."""

    def __init__(self, files: _files.Files, as_loaded: Loaded, settings: Mapping[str, Any]) -> None:
        self.files = files
        self.as_loaded = as_loaded
        self.loaded = loaded = as_loaded.vocabulary
        self.native = loaded.native()
        self.settings = {key: settings[key] for key in _KEPT_KEYS if key in settings}
        self.config = files.config
        self.via = _transformers.via_of(files)
        self.special_text: str = settings.get("special_text", "plain")
        self.special_wrap = (loaded.ids_before, loaded.ids_after)
        self.fingerprint = f"{as_loaded.fingerprint:016x}"
        self.base_fingerprint = f"{loaded.base_fingerprint:016x}"
        self.bos_id = self._choose("bos", next(iter(loaded.ids_before), None))
        usual = map(self.token_to_id, ("<|endoftext|>", "</s>"))
        named = [self.from_config("eos_token"), loaded.eos_id, *loaded.ids_after[:1]]
        self.eos_id = self._choose("eos", *named, *usual)
        self.pad_id = self._choose("pad", self.from_config("pad_token"), loaded.pad_id, self.eos_id)
        self.mask_id = self._choose(
            "mask", self.from_config("mask_token"), *map(self.token_to_id, ("[MASK]", "<mask>"))
        )

    def token_to_id(self, token: str) -> int | None:
        try:
            token.encode()
        except UnicodeEncodeError:
            return None
        return self.loaded.token_to_id(token)

    def id_to_token(self, id: int) -> str | None:
        return self.loaded.id_to_token(id) if 0 <= id < self.loaded.vocab_size else None

    def require_eos(self) -> int | None:
        """The EOS for documents: None only if the user asked for none."""
        if self.eos_id is None and "eos" not in self.settings:
            raise RecipeError(
                f"tokenizer: {self.files.name} names no EOS token. Give one, as in "
                "`tokenizer: {path: ..., eos: '[SEP]'}` or `--eos`, or set `eos: null` for none"
            )
        return self.eos_id

    @functools.cached_property
    def sentinel_ids(self) -> list[int]:
        """The ids of <extra_id_0>, <extra_id_1> and so on, up to the first that is missing."""
        ids: list[int] = []
        while (id := self.loaded.sentinel_id(len(ids))) is not None:
            ids.append(id)
        return ids

    @functools.cached_property
    def added_tokens(self) -> list[tuple[str, int, bool]]:
        """Each added token's spelling, its id, and whether it is special."""
        return self.loaded.added_tokens()

    @property
    def chat_templates(self) -> dict[str, str]:
        return _files.named_templates(self.config)

    def open(self, threads: int = 1) -> OpenTokenizer:
        if self.native is not None:
            return OpenTokenizer(self.native)
        channel = _core.TokenizerChannel()
        service = Service(channel, functools.partial(self.reference.serve, channel), threads)
        return OpenTokenizer(self.loaded.hosted(channel), service)

    def save(self, folder: str | os.PathLike[str]) -> None:
        _files.save(self.files, self.saved_settings(), Path(folder))

    def saved_settings(self) -> dict[str, Any]:
        return {**self.settings, "add_tokens": self.as_loaded.additions}

    @functools.cached_property
    def reference(self) -> Reference:
        from ._reference import open_reference

        return open_reference(self.files, self.loaded)

    def from_config(self, key: str) -> int | None:
        token = self.config.get(key)
        if isinstance(token, dict):
            token = token.get("content")
        return self.token_to_id(token) if isinstance(token, str) else None

    def _choose(self, key: str, *defaults: int | None) -> int | None:
        if key not in self.settings:
            return next((id for id in defaults if id is not None), None)
        given: str | int | None = self.settings[key]
        if not isinstance(given, str):
            return given
        if (id := self.token_to_id(given)) is None:
            raise RecipeError(
                f"tokenizer: {key} is {given!r}, which is not a token of {self.files.name}. "
                "List it in add_tokens, or give an id"
            )
        return id

    def announce(self, is_new: bool) -> None:
        def shown(id: int | None) -> str:
            return "none" if id is None else f"{id} ({self.id_to_token(id) or 'not in the vocabulary'})"

        choices = f"BOS {shown(self.bos_id)}, EOS {shown(self.eos_id)}, padding {shown(self.pad_id)}"
        if self.config.get("add_bos_token") and self.bos_id is None and "bos" not in self.settings:
            choices += ". Its config has add_bos_token, but the file itself adds none: set `bos` to get one"
        logger.info("%s", printable(f"tokenizer {self.files.name}: {choices}"))
        if self.native is None:
            reference = self.reference  # Opening it reports a damaged file now.
            if is_new:
                warn(
                    f"tokenizer {self.files.name}: {self.loaded.unsupported} is not implemented natively, "
                    f"so `{reference.library}` does the tokenizing. The ids are the same{reference.caveat}, "
                    "but it is much slower"
                )
