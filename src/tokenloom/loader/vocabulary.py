"""Decides which tokenizer and special ids a recipe uses, given its stores."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .._log import warn
from ..errors import RecipeError
from ..tokenizer import Tokenizer, details, warn_if_transformers_differs

if TYPE_CHECKING:
    from ..store.documents import Documents


class Vocabulary:
    """Stores alone need no tokenizer, so theirs is loaded only if something asks for it."""

    def __init__(self, given: Any, stores: Mapping[str, Documents], reads_text: bool) -> None:
        described = {name: store for name, store in stores.items() if store.tokenizer_fingerprint}
        self._store = next(iter(described.values()), None)
        self._given: Tokenizer | None = None
        if isinstance(given, Mapping) and "path" not in given and self._store:
            self._given = self._store.load_tokenizer(**given)
        elif given is not None:
            self._given = Tokenizer.load(given)
        elif reads_text:
            raise RecipeError("the recipe needs a tokenizer, since not every source is a token store")
        if self._given and reads_text and "transformers" in sys.modules:
            fix = "For AutoTokenizer's, give the tokenizer `via: transformers`; `via: file` ends this warning"
            warn_if_transformers_differs(self._given, fix)

        self.bos: int | None = None
        self.eos: int | None = None
        self.pad: int | None = None
        self.fingerprint: str | None = None
        self.special_text: str | None = None
        if known := self._given or self._store:
            self.bos, self.eos = known.bos_id, known.eos_id
            self.pad = known.eos_id if known.pad_id is None else known.pad_id
        if self._given:
            self.fingerprint, self.special_text = (
                details(self._given).fingerprint,
                details(self._given).special_text,
            )
        elif self._store:
            self.fingerprint, self.special_text = self._store.tokenizer_fingerprint, self._store.special_text
        for name, store in described.items():
            self._check(name, store)
        if any(store.needs_eos for store in stores.values()):
            self.require_eos()
        if known and known.vocab_size:
            for store in stores.values():
                store.limit_ids(known.vocab_size, self.bos, self.eos, self.pad)

    @property
    def _accepted(self) -> set[str | None]:
        return {self.fingerprint, details(self._given).base_fingerprint if self._given else None}

    def check_export(self, name: str, fingerprints: set[str]) -> None:
        if self.has_tokenizer and not fingerprints <= self._accepted:
            raise RecipeError(
                f"source {name!r} was exported with another tokenizer than the recipe's, so its ids would "
                "mean other tokens. Use the tokenizer that made it, or tokenize the text again"
            )

    def _check(self, name: str, store: Documents) -> None:
        if store.tokenizer_fingerprint not in self._accepted:
            other = "the recipe's" if self._given else "the first store's"
            raise RecipeError(
                f"the store of source {name!r} was made with another tokenizer than {other}, so its ids "
                "would mean other tokens. Use the store's tokenizer, or tokenize the text again"
            )
        if store.special_text != self.special_text:
            warn(
                f"the store of source {name!r} was made with special_text: {store.special_text}, which stays"
            )

    @property
    def has_tokenizer(self) -> bool:
        return bool(self._given or self._store)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        if self._given:
            return self._given
        if self._store:
            return self._store.load_tokenizer()
        raise RecipeError("this needs a tokenizer: the recipe names none, and its sources hold none")

    def require_eos(self) -> int | None:
        """None only where the user asked for no EOS."""
        if self.eos is None:  # An older store may record none, though its post-processor has one.
            self.eos = details(self.tokenizer).require_eos()
        return self.eos
