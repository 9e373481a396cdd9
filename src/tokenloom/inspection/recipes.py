"""Reads the recipe that a command is given, and guards its files."""

from __future__ import annotations

import os

from ..errors import RecipeError
from ..inputs import list_files
from ..recipe.files import read_recipe
from ..recipe.recipe import Recipe, make_recipe


def load_recipe(path: str) -> Recipe:
    return make_recipe(None, None, None, read_recipe(path))


def check_not_a_source(flag: str, path: str, recipe: Recipe) -> None:
    """Of a file that a command is about to write."""
    if not os.path.isfile(path):
        return
    real = os.path.realpath(path)
    for source in recipe.sources:
        if source.weight == 0 or "://" in str(source.path):
            continue
        if any(os.path.realpath(file.path) == real for file in list_files(source).files):
            raise RecipeError(f"{flag} {path} would overwrite a source's data: give another name")
