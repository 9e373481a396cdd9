"""Text to token ids, exactly as the reference libraries give them."""

from ._batch import EncodedBatch
from ._tokenizer import Tokenizer

__all__ = ["EncodedBatch", "Tokenizer"]
