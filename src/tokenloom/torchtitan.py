"""torchtitan. Importing this imports it."""

from .adapters.torchtitan import Config, Loader

__all__ = ["Config", "Loader"]
