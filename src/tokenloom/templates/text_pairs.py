"""The text template with a second text or a label."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING

from .. import _core
from ..recipe.templates import Text
from ..tokenizer import details, text_form
from .encoding import Encoding, field_names

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer


def plan_text_pair(template: Text, first: list[str], tokenizer: Tokenizer) -> Encoding:
    """`first` has the names of the first text's field."""
    marks = text_form(details(tokenizer), template.pair_field is not None).marks
    second, label = field_names(template.pair_field), field_names(template.label_field)

    def open_encoder(core: _core.Tokenizer, holdout: _core.Holdout, _: ExitStack) -> _core.RecordEncoder:
        options = _core.TextPairOptions()
        options.first, options.second, options.label = first, second, label
        options.before, options.between, options.after = marks
        options.classes = [str(name) for name in template.classes or ()]
        options.is_regression = bool(template.regression)
        options.special_text = _core.SpecialText[details(tokenizer).special_text]
        options.holdout = holdout
        return _core.text_pair_encoder(core, options)

    fields = [names for names in (first, second, label) if names]
    return Encoding(fields, None, None, open_encoder, fingerprint=str(marks))
