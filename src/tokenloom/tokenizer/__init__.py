"""Text to token ids, exactly as the reference libraries give them."""

from ._batch import EncodedBatch
from ._comparison import warn_if_transformers_differs
from ._details import Details
from ._forms import text_form
from ._tokenizer import Tokenizer, details, varied

__all__ = [
    "Details",
    "EncodedBatch",
    "Tokenizer",
    "details",
    "text_form",
    "varied",
    "warn_if_transformers_differs",
]
