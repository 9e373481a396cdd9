"""Refuses releases of a framework that an adapter is known to be wrong on."""

from __future__ import annotations

import importlib

from ..errors import RecipeError


def is_at_least(package: str, version: str) -> bool:
    from packaging.version import Version  # Every framework depends on it.

    return Version(importlib.import_module(package).__version__).release >= Version(version).release


def require_version(package: str, oldest: str, user: str) -> None:
    if not is_at_least(package, oldest):
        found = importlib.import_module(package).__version__
        raise RecipeError(
            f"{user} needs {package} {oldest} or later, and this is {found}: run "
            f"`pip install '{package}>={oldest}'`"
        )
