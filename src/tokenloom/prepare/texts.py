"""An input of records, as a job tokenizes it."""

from __future__ import annotations

import dataclasses
from typing import Any

from .. import _core
from ..inputs import Input, Services
from ..recipe.checks import complete
from ..recipe.templates import is_running_text
from ..templates import Encoding
from ..tokenizer import Tokenizer


@dataclasses.dataclass
class TextInput(Input):
    _encoding: Encoding | None = None

    @property
    def is_plain(self) -> bool:
        return is_running_text(self.template)

    def encoding(self, tokenizer: Tokenizer) -> Encoding:
        """Planned once in a process, since that tries a chat template out and may warn."""
        if self._encoding is None:
            # A store may be read with `boundaries`, and cannot tell then that a record was packed.
            self._encoding = self.plan_encoding(tokenizer, hashed=True, boundaries=True)
        return self._encoding

    def open_for(
        self, tokenizer: Tokenizer, services: Services
    ) -> tuple[_core.RecordInput, _core.RecordEncoder]:
        return self.open(self.encoding(tokenizer), services, hashed=True)

    def describe_template(self, tokenizer: Tokenizer) -> dict[str, Any]:
        """For the manifest. A chat template's text stands in it as a fingerprint, never as a path."""
        return {**complete(self.template), "fingerprint": self.encoding(tokenizer).fingerprint}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_encoding": None}
