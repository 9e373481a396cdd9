"""What preference data asks of a recipe."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import RecipeError
from ..inputs import Input
from ..recipe.checks import complete
from ..recipe.layouts import Pad
from ..recipe.objectives import Causal
from ..recipe.recipe import Recipe
from ..recipe.templates import Preference

_PAIRS, _LABELLED, _OTHER = "preference pairs", "labelled completions", "other documents"


def derive_preference(recipe: Recipe, sources: Sequence[Input]) -> dict[str, bool] | None:
    """For the Spec's `derived` part. None unless the sources are preference data."""
    templates = [(source.name, template) for source in sources for template in _templates_of(source)]
    holder_of = {_shape_of(template): name for name, template in templates}
    if len(holder_of) > 1:
        (shape, name), (other_shape, other), *_ = holder_of.items()
        raise RecipeError(
            f"source {name!r} has {shape} and source {other!r} has {other_shape}, whose batches differ: "
            "give each kind a loader of its own"
        )
    if _OTHER in holder_of:
        return None
    _check_keys(recipe)
    margins = any(template.get("margin_field") for _, template in templates)
    return {"paired": _PAIRS in holder_of, "margins": margins}


def _templates_of(source: Input) -> Sequence[Mapping[str, Any]]:
    stored = source.documents.templates if source.documents else ()
    return stored or [complete(source.template)]


def _shape_of(template: Mapping[str, Any]) -> str:
    if template["kind"] != Preference.kind:
        return _OTHER
    return _LABELLED if template.get("label_field") else _PAIRS


def _check_keys(recipe: Recipe) -> None:
    if recipe.layout and not isinstance(recipe.layout, Pad):
        raise RecipeError(
            f"layout {recipe.layout.kind} would cut or join the answers of preference data: use layout: pad"
        )
    other_forms = {
        "objective": recipe.objective != Causal(),
        "boundaries": recipe.boundaries,
        "next_token_targets": recipe.next_token_targets,
    }
    for key, is_set in other_forms.items():
        if is_set:
            raise RecipeError(f"the batches of preference data have a form of their own: remove {key}")
