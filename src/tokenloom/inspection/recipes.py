"""Reads the recipe that a command is given."""

from __future__ import annotations

from ..recipe.checks import parse_settings
from ..recipe.files import read_recipe
from ..recipe.recipe import Recipe


def load_recipe(path: str) -> Recipe:
    return parse_settings(read_recipe(path), Recipe, "the recipe")
