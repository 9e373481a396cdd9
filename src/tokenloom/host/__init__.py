"""Serves the engine what it cannot read alone: URLs, most codecs, tables and iterables. Not public."""

from .host import Host

__all__ = ["Host"]
