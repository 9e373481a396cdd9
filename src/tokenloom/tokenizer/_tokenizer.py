"""The tokenizer that users see."""

from __future__ import annotations

import contextlib
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from .._log import warn
from ..errors import DataError, RecipeError
from ..recipe.checks import whole_number
from . import _files, _loading, _ranks, _settings, _transformers
from ._batch import EncodedBatch
from ._details import Details

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

_ORDINARY_TEXT = "Hello, world! It's 12345.6%  (x_y)\r\n\n\tcafé cafe\u0301 Привет 日本語です。 🙂 "


class Tokenizer:
    """Turns text into the ids that a vocabulary's own library gives. Use `load`."""

    _details: Details

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("make a tokenizer with tl.Tokenizer.load(name_or_path)")

    @classmethod
    def _of(cls, details: Details) -> Tokenizer:
        tokenizer = object.__new__(cls)
        tokenizer._details = details
        return tokenizer

    @classmethod
    def load(cls, source: Any = None, /, **settings: Any) -> Tokenizer:
        """Loads a vocabulary's file, a folder, a Hub name or a live object.

        The settings are `revision`, `via`, `add_tokens`, `extra_ids`, `bos`, `eos`, `pad`, `mask` and
        `special_text`. A tiktoken rank file also takes `pattern` and `special_tokens`.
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
            _files.refuse_rank_file_keys("a loaded tokenizer", settings)
            files, earlier = source._details.files, source._details.saved_settings()
        else:
            files, earlier = _files.find(source, settings)
            earlier = _settings.checked(earlier)
        is_rebuilt = settings.get("via") == "transformers" and not hasattr(source, "backend_tokenizer")
        if is_rebuilt:
            files = _transformers.rebuild(files, settings.get("revision"))
        if "via" in settings:
            files = files._replace(home=None)
        if isinstance(source, Tokenizer) and not (
            is_rebuilt or settings.get("add_tokens") or settings.get("extra_ids")
        ):
            loaded = source._details.as_loaded
        else:
            saved, given = earlier.get("add_tokens", []), settings.get("add_tokens", [])
            loaded = _loading.load(files, saved, given, settings.get("extra_ids", 0))
        tokenizer = cls._of(Details(files, loaded, {**earlier, **settings}))
        is_new = not isinstance(source, Tokenizer)
        tokenizer._details.announce(is_new)
        if is_new and _ranks.is_serialised(files.content):
            _warn_if_pattern_loses_text(tokenizer)
        return tokenizer

    @property
    def vocab_size(self) -> int:
        """The highest id plus one, counting added tokens."""
        return self._details.loaded.vocab_size

    @property
    def is_native(self) -> bool:
        """False where the reference library does the work."""
        return self._details.native is not None

    @property
    def bos_id(self) -> int | None:
        """What a document starts with: the `bos` setting, or else what the tokenizer adds itself."""
        return self._details.bos_id

    @property
    def eos_id(self) -> int | None:
        return self._details.eos_id

    @property
    def pad_id(self) -> int | None:
        return self._details.pad_id

    @property
    def mask_id(self) -> int | None:
        return self._details.mask_id

    def token_to_id(self, token: str) -> int | None:
        return self._details.token_to_id(token)

    def id_to_token(self, id: int) -> str | None:
        return self._details.id_to_token(operator.index(id))

    def encode(self, text: str, add_special_tokens: bool = False) -> NDArray[np.int32]:
        """The ids of one text. A special token's spelling becomes that token, as in the reference."""
        if isinstance(add_special_tokens, str | bytes | list | tuple):
            raise TypeError(
                "encode takes one text, and its second argument is add_special_tokens. For pairs of texts, "
                "give a loader `template: {kind: text, pair_field: ...}`"
            )
        return self.encode_batch((text,), add_special_tokens=add_special_tokens).ids

    def encode_batch(
        self, texts: Iterable[str], threads: int = 1, add_special_tokens: bool = False
    ) -> EncodedBatch:
        """As `encode`, for many texts. Other Python threads run meanwhile."""
        if isinstance(texts, (str, bytes)):
            raise TypeError("encode_batch takes a list of texts; use encode for one")
        if type(threads) is not int or threads < 1:  # The full check costs as much as encoding a short text.
            threads = whole_number(threads, "threads")
        if self._details.native is not None:
            batch = EncodedBatch(*self._details.native.encode(tuple(texts), False, threads))
        else:
            batch = EncodedBatch._from_rows(self._details.reference.match(list(texts)))
        return batch._wrapped(*self._details.special_wrap) if add_special_tokens else batch

    def decode(self, ids: ArrayLike, skip_special_tokens: bool = False) -> str:
        """The text of one sequence of ids. Raises DataError for an id that no token has."""
        import numpy as np

        array = np.asarray(ids)
        if array.ndim > 1 or (array.size and array.dtype.kind not in "iu"):
            raise TypeError(
                f"decode takes one sequence of integers, not {array.dtype} of shape {array.shape}"
            )
        array = np.ascontiguousarray(array, np.int64)
        if self._details.native is not None:
            return self._details.native.decode(array, bool(skip_special_tokens))
        self._details.loaded.check_ids(array)
        return self._details.reference.decode(array.tolist(), bool(skip_special_tokens))

    def __repr__(self) -> str:
        name = self._details.files.name
        return f"Tokenizer({name!r}, vocab_size={self.vocab_size}, is_native={self.is_native})"

    def __reduce__(self) -> tuple[Callable[..., Tokenizer], tuple[Any, ...]]:
        return _unpickle, (self._details.files, self._details.saved_settings())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tokenizer) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[Any, ...]:
        own = self._details
        return own.loaded.fingerprint, own.bos_id, own.eos_id, own.pad_id, own.mask_id, own.special_text


def details(tokenizer: Tokenizer) -> Details:
    return tokenizer._details


def varied(tokenizer: Tokenizer, **settings: Any) -> Tokenizer:
    """With other marks or `special_text`. It logs nothing, since the user did not choose them."""
    own = tokenizer._details
    return Tokenizer._of(Details(own.files, own.as_loaded, own.saved_settings() | settings))


def _warn_if_pattern_loses_text(tokenizer: Tokenizer) -> None:
    """`tiktoken` leaves out what its pattern does not match, so a mistyped one would lose text unseen."""
    with contextlib.suppress(DataError):  # The reference's failures are reported at the records.
        kept = tokenizer.decode(tokenizer.encode(_ORDINARY_TEXT))
        if lost := "".join(Counter(_ORDINARY_TEXT) - Counter(kept)):
            warn(
                f"tokenizer {details(tokenizer).files.name}: its pattern does not match all text, and what "
                f"it misses is left out of every document, such as {lost[:12]!r}. Give the model's whole "
                "regex as `pattern`; in YAML and in a shell, put it in single quotes"
            )


def _unpickle(files: _files.Files, settings: dict[str, Any]) -> Tokenizer:
    return Tokenizer._of(Details(files, _loading.load(files, settings["add_tokens"], [], 0), settings))
