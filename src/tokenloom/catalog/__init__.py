"""Turns a source's path into a list of files, and reads none of their data. Not a public interface."""

from .listing import Fields, File, Listing
from .resolver import resolve

__all__ = ["Fields", "File", "Listing", "resolve"]
