"""Serves the engine what it cannot read alone: URLs, most codecs, tables and iterables. Not public."""

from .host import Host
from .shards import CacheLimits

__all__ = ["CacheLimits", "Host"]
