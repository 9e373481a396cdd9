"""Reads the file that `exclude` names."""

from __future__ import annotations

import contextlib
import os

from . import _core
from .catalog import resolve
from .errors import DataError, RecipeError
from .host import Host

_LONGEST_LINE = 4096


def read_id_list(path: str) -> _core.IdList:
    """It is read as a source of `format: lines` is, so it may be compressed, remote or several files."""
    if os.path.isfile(path) and not os.path.getsize(path):
        return _core.IdList()
    try:
        listing = resolve(path, format="lines")
        with contextlib.closing(Host(1)) as host:
            return _core.IdList.read(host.open(listing, None, _LONGEST_LINE))
    except (DataError, RecipeError) as error:
        raise RecipeError(f"exclude: {error}") from None
