"""Lightning. Importing this imports it."""

from .adapters.lightning import DataModule

__all__ = ["DataModule"]
