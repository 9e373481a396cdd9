"""Reads the recipe that a command is given."""

from __future__ import annotations

from ..recipe.files import read_recipe
from ..recipe.recipe import Recipe, make_recipe


def load_recipe(path: str) -> Recipe:
    return make_recipe(None, None, None, read_recipe(path))
