"""The tokenizer that users and the rest of the package see."""

from __future__ import annotations

import functools
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _core
from .._log import logger, printable, warn
from .._threads import Service
from ..errors import DataError, RecipeError
from ..recipe.checks import whole_number
from . import _files, _settings
from ._batch import EncodedBatch

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

    from ._reference import Reference

_KEPT_KEYS = ("bos", "eos", "pad", "special_text")


class OpenTokenizer:
    """A tokenizer as the engine takes it. `close` cancels the calls that wait for the reference library."""

    def __init__(self, core: _core.Tokenizer, service: Service | None = None) -> None:
        self.core = core
        self._service = service

    def close(self) -> None:
        if self._service is not None:
            self._service.close()


class Tokenizer:
    """Turns text into the ids that `tokenizers` or `sentencepiece` gives for the same file. Use `load`."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("make a tokenizer with tl.Tokenizer.load(name_or_path)")

    def _set_up(
        self, files: _files.Files, loaded: _core.LoadedTokenizer, settings: Mapping[str, Any]
    ) -> Tokenizer:
        self._files = files
        self._loaded = loaded
        self._native = loaded.native()
        self._settings = {key: settings[key] for key in _KEPT_KEYS if key in settings}
        self._config = files.config
        self._special_text: str = settings.get("special_text", "plain")
        self._special_wrap = (loaded.ids_before, loaded.ids_after)
        self._fingerprint = f"{loaded.fingerprint:016x}"
        self._base_fingerprint = f"{loaded.base_fingerprint:016x}"
        self._bos_id = self._choose("bos", next(iter(loaded.ids_before), None))
        usual = map(self.token_to_id, ("<|endoftext|>", "</s>"))
        self._eos_id = self._choose("eos", self._from_config("eos_token"), loaded.eos_id, *usual)
        self._pad_id = self._choose("pad", self._from_config("pad_token"), loaded.pad_id, self._eos_id)
        return self

    @classmethod
    def load(cls, source: Any = None, /, **settings: Any) -> Tokenizer:
        """Loads a tokenizer.json, a SentencePiece .model, a folder, a Hub name or a live object.

        The settings are `revision`, `add_tokens`, `extra_ids`, `bos`, `eos`, `pad` and `special_text`.
        `source` may also be a mapping of these and `path`, or a Tokenizer to take as the starting point.
        """
        if isinstance(source, Mapping):
            source, settings = None, {**source, **settings}
        if source is None:
            source = settings.pop("path", None)
        elif "path" in settings:
            raise RecipeError("tokenizer: `path` is given twice")
        settings = _settings.checked(settings)
        if source is None:
            raise RecipeError("tokenizer: `path` is missing; give a file, a folder or a Hub name")

        if isinstance(source, Tokenizer):
            if not settings:
                return source
            files, earlier = source._files, source._saved_settings()
        else:
            files, earlier = _files.find(source, settings.get("revision"))
            earlier = _settings.checked(earlier)
        if isinstance(source, Tokenizer) and not (settings.get("add_tokens") or settings.get("extra_ids")):
            loaded = source._loaded
        else:
            tokens = [*earlier.get("add_tokens", ()), *settings.get("add_tokens", ())]
            loaded = _load(files, tokens, settings.get("extra_ids", 0))
        tokenizer = object.__new__(cls)._set_up(files, loaded, {**earlier, **settings})
        tokenizer._announce(is_new=not isinstance(source, Tokenizer))
        return tokenizer

    @property
    def vocab_size(self) -> int:
        """The highest id plus one, counting added tokens."""
        return self._loaded.vocab_size

    @property
    def is_native(self) -> bool:
        """False where the reference library does the work."""
        return self._native is not None

    @property
    def bos_id(self) -> int | None:
        """What a document starts with: the `bos` setting, or else what the tokenizer adds itself."""
        return self._bos_id

    @property
    def eos_id(self) -> int | None:
        return self._eos_id

    @property
    def pad_id(self) -> int | None:
        return self._pad_id

    def token_to_id(self, token: str) -> int | None:
        try:
            token.encode()
        except UnicodeEncodeError:
            return None
        return self._loaded.token_to_id(token)

    def id_to_token(self, id: int) -> str | None:
        id = operator.index(id)
        return self._loaded.id_to_token(id) if 0 <= id < self.vocab_size else None

    def encode(self, text: str, add_special_tokens: bool = False) -> NDArray[np.int32]:
        """The ids of one text. A special token's spelling becomes that token, as in the reference."""
        return self.encode_batch((text,), add_special_tokens=add_special_tokens).ids

    def encode_batch(
        self, texts: Iterable[str], threads: int = 1, add_special_tokens: bool = False
    ) -> EncodedBatch:
        """As `encode`, for many texts. Other Python threads run meanwhile."""
        if isinstance(texts, (str, bytes)):
            raise TypeError("encode_batch takes a list of texts; use encode for one")
        if type(threads) is not int or threads < 1:  # The full check costs as much as encoding a short text.
            threads = whole_number(threads, "threads")
        if self._native is not None:
            batch = EncodedBatch(*self._native.encode(tuple(texts), False, threads))
        else:
            batch = EncodedBatch._from_rows(self._reference.match(list(texts)))
        return batch._wrapped(*self._special_wrap) if add_special_tokens else batch

    def decode(self, ids: ArrayLike, skip_special_tokens: bool = False) -> str:
        """The text of one sequence of ids. Raises DataError for an id that no token has."""
        import numpy as np

        array = np.asarray(ids)
        if array.ndim > 1 or (array.size and array.dtype.kind not in "iu"):
            raise TypeError(
                f"decode takes one sequence of integers, not {array.dtype} of shape {array.shape}"
            )
        array = np.ascontiguousarray(array, np.int64)
        if self._native is not None:
            return self._native.decode(array, bool(skip_special_tokens))
        self._loaded.check_ids(array)
        return self._reference.decode(array.tolist(), bool(skip_special_tokens))

    def __repr__(self) -> str:
        return f"Tokenizer({self._files.name!r}, vocab_size={self.vocab_size}, is_native={self.is_native})"

    def __reduce__(self) -> tuple[Callable[..., Tokenizer], tuple[Any, ...]]:
        return _unpickle, (self._files, self._saved_settings())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tokenizer) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[Any, ...]:
        return self._fingerprint, self._bos_id, self._eos_id, self._pad_id, self._special_text

    def _require_eos(self) -> int | None:
        """The EOS for documents: None only if the user asked for none."""
        if self._eos_id is None and "eos" not in self._settings:
            raise RecipeError(
                f"tokenizer: {self._files.name} names no EOS token. Give one, as in "
                "`tokenizer: {path: ..., eos: '[SEP]'}` or `--eos`, or set `eos: null` for none"
            )
        return self._eos_id

    @functools.cached_property
    def _sentinel_ids(self) -> list[int]:
        """The ids of <extra_id_0>, <extra_id_1> and so on, up to the first that is missing."""
        ids: list[int] = []
        while (id := self._loaded.sentinel_id(len(ids))) is not None:
            ids.append(id)
        return ids

    @functools.cached_property
    def _added_tokens(self) -> list[tuple[str, int, bool]]:
        """Each added token's spelling, its id, and whether it is special."""
        return self._loaded.added_tokens()

    def _open(self, threads: int = 1) -> OpenTokenizer:
        if self._native is not None:
            return OpenTokenizer(self._native)
        channel = _core.TokenizerChannel()
        service = Service(channel, functools.partial(self._reference.serve, channel), threads)
        return OpenTokenizer(self._loaded.hosted(channel), service)

    def _save(self, folder: str | os.PathLike[str]) -> None:
        _files.save(self._files, self._saved_settings(), Path(folder))

    @classmethod
    def _restore(cls, folder: str | os.PathLike[str], **settings: Any) -> Tokenizer:
        """What `_save` wrote. Further `add_tokens` and `extra_ids` come after the saved ones."""
        return cls.load(Path(folder), **settings)

    def _saved_settings(self) -> dict[str, Any]:
        return {**self._settings, "add_tokens": self._loaded.additions}

    @functools.cached_property
    def _reference(self) -> Reference:
        from ._reference import open_reference

        return open_reference(self._files, self._loaded)

    def _from_config(self, key: str) -> int | None:
        token = self._config.get(key)
        if isinstance(token, dict):
            token = token.get("content")
        return self.token_to_id(token) if isinstance(token, str) else None

    def _choose(self, key: str, *defaults: int | None) -> int | None:
        if key not in self._settings:
            return next((id for id in defaults if id is not None), None)
        given: str | int | None = self._settings[key]
        if not isinstance(given, str):
            return given
        if (id := self.token_to_id(given)) is None:
            raise RecipeError(
                f"tokenizer: {key} is {given!r}, which is not a token of {self._files.name}. "
                "List it in add_tokens, or give an id"
            )
        return id

    def _announce(self, is_new: bool) -> None:
        def shown(id: int | None) -> str:
            return "none" if id is None else f"{id} ({self.id_to_token(id) or 'not in the vocabulary'})"

        choices = f"BOS {shown(self._bos_id)}, EOS {shown(self._eos_id)}, padding {shown(self._pad_id)}"
        if self._config.get("add_bos_token") and self._bos_id is None and "bos" not in self._settings:
            choices += ". Its config has add_bos_token, but the file itself adds none: set `bos` to get one"
        logger.info("%s", printable(f"tokenizer {self._files.name}: {choices}"))
        if self._native is None:
            reference = self._reference  # Opening it reports a damaged file now.
            if is_new:
                warn(
                    f"tokenizer {self._files.name}: {self._loaded.unsupported} is not implemented natively, "
                    f"so `{reference.library}` does the tokenizing. The ids are the same{reference.caveat}, "
                    "but it is much slower"
                )


def _load(files: _files.Files, add_tokens: list[str], extra_ids: int) -> _core.LoadedTokenizer:
    try:
        return _core.load_tokenizer(files.content, files.is_json, add_tokens, extra_ids)
    except DataError as error:
        raise _files.damaged(files, error) from None


def _unpickle(files: _files.Files, settings: dict[str, Any]) -> Tokenizer:
    return object.__new__(Tokenizer)._set_up(files, _load(files, settings["add_tokens"], 0), settings)
