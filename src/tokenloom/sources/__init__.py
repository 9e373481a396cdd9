"""Finds a source's files and serves the engine what it cannot read alone. Not a public interface."""

from .listing import Listing
from .resolver import resolve

__all__ = ["Listing", "resolve"]
