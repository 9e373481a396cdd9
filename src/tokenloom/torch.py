"""PyTorch and the `transformers` Trainer. Importing this imports torch, and not transformers."""

from .adapters.torch import Loader, collate
from .adapters.transformers.trainer import TrainerMixin

__all__ = ["Loader", "TrainerMixin", "collate"]
