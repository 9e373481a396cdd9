"""PyTorch and the `transformers` Trainer. Importing this imports torch, and not transformers."""

from .loader import Loader, collate
from .trainer import TrainerMixin

__all__ = ["Loader", "TrainerMixin", "collate"]
