"""Text to token ids, exactly as the reference libraries give them."""

from ._batch import EncodedBatch
from ._details import Details
from ._tokenizer import Tokenizer, details

__all__ = ["Details", "EncodedBatch", "Tokenizer", "details"]
