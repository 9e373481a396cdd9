"""Checks the recipes for models with an encoder, and derives what the engine needs for them.

These are masked language modelling, seq2seq, and texts with a second text or a label.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..errors import RecipeError
from ..inputs import Input
from ..recipe.checks import parse_option
from ..recipe.layouts import Concat, Crop, Layout, Pad, pads_left
from ..recipe.objectives import MLM, Causal, Seq2Seq
from ..recipe.recipe import Recipe
from ..recipe.templates import TEMPLATES, Completion, Text
from ..tokenizer import details, text_form
from .mlm import derive_mlm
from .vocabulary import Vocabulary

_LEAST_WIDTH = 3  # A token between a BOS and an EOS.


def formed_template(source: Input) -> Text | None:
    """The source's text template, or its store's, if that has a second text or a label."""
    stored = source.documents.templates if source.documents else ()
    templates = [
        parse_option(
            {key: value for key, value in one.items() if key != "fingerprint"}, TEMPLATES, "template"
        )
        for one in stored
        if one["kind"] == Text.kind
    ]
    formed = [one for one in templates or [source.template] if isinstance(one, Text) and one.is_formed]
    if len({(one.pair_field is None, _labels_of(one)) for one in formed}) > 1 or 0 < len(templates) < len(
        stored
    ):
        raise RecipeError(f"the stores of source {source.name!r} have unlike templates: make them one store")
    return formed[0] if formed else None


def _labels_of(template: Text) -> tuple[str | None, Sequence[str | int] | None]:
    kind = template.label_field and ("score" if template.regression else "class")
    return kind, template.classes


def takes_one_record_a_row(recipe: Recipe, sources: Sequence[Input]) -> bool:
    return isinstance(recipe.objective, Seq2Seq) or any(map(formed_template, sources))


def derive_encoder_task(
    recipe: Recipe, layout: Layout, vocabulary: Vocabulary, sources: Sequence[Input]
) -> dict[str, Any]:
    """For the Spec's `derived` part. Empty for any other recipe."""
    objective = recipe.objective
    derived: dict[str, Any] = {}
    if any(map(formed_template, sources)):
        derived |= _derive_text_pairs(recipe, layout, vocabulary, sources)
    if isinstance(objective, Seq2Seq):
        return _derive_seq2seq(recipe, objective, layout, sources)
    if isinstance(objective, MLM):
        unfit = {
            "next_token_targets": recipe.next_token_targets,
            "unit: chars": layout == Crop(unit="chars"),
        }
        _refuse("objective 'mlm'", unfit)
        _check_width(
            "seq_len", recipe.seq_len, _LEAST_WIDTH + (isinstance(layout, Concat) and layout.row_bos)
        )
        derived |= derive_mlm(objective, vocabulary)
    return derived


def _refuse(task: str, keys: dict[str, bool]) -> None:
    for key, is_set in keys.items():
        if is_set:
            raise RecipeError(f"{task} takes no {key}: remove it")


def _check_width(key: str, width: int, least: int) -> None:
    if width < least:
        raise RecipeError(
            f"{key} {width} leaves no room for text beside the special tokens: use {least} or more"
        )


def _check_one_a_row(task: str, recipe: Recipe, layout: Layout) -> None:
    if not isinstance(layout, Pad):
        raise RecipeError(f"{task} takes one record a row: use layout pad, not {layout.kind}")
    _refuse(task, {"boundaries": recipe.boundaries, "next_token_targets": recipe.next_token_targets})


def _derive_seq2seq(
    recipe: Recipe, objective: Seq2Seq, layout: Layout, sources: Sequence[Input]
) -> dict[str, Any]:
    task = "objective 'seq2seq'"
    for source in sources:
        if source.documents:
            raise RecipeError(
                f"{task} tokenizes a prompt and its completion apart, and source {source.name!r} holds them "
                "as one text: read its records, with template: completion and order: streaming"
            )
        if not isinstance(source.template, Completion):
            raise RecipeError(
                f"{task} needs a prompt and a completion: give source {source.name!r} the template "
                "`completion`, whose `prompt` and `completion` may be formats such as '{instruction} {input}'"
            )
        _refuse(task, {"loss: all": source.template.loss == "all"})
    _check_one_a_row(task, recipe, layout)
    _refuse(task, {"side: left": pads_left(layout)})
    targets_len = objective.targets_len or recipe.seq_len
    _check_width("seq_len", recipe.seq_len, 2)
    _check_width("targets_len", targets_len, 2)
    return {"targets_len": targets_len}


def _check_stored_marks(fingerprint: str, sources: Sequence[Input]) -> None:
    for source in sources:
        if source.documents and any(one["fingerprint"] != fingerprint for one in source.documents.templates):
            raise RecipeError(
                f"the store of source {source.name!r} has other special tokens around its texts than the "
                "recipe's tokenizer puts there. Use the store's tokenizer, or tokenize the records again"
            )


def _derive_text_pairs(
    recipe: Recipe, layout: Layout, vocabulary: Vocabulary, sources: Sequence[Input]
) -> dict[str, Any]:
    task = "a text with a pair_field or a label_field"
    templates = list(map(formed_template, sources))
    first = next(filter(None, templates))
    for source, template in zip(sources, templates, strict=True):
        if template is None or _labels_of(template) != _labels_of(first):
            raise RecipeError(
                f"every row of a batch needs the same kind of label, and source {source.name!r} differs from "
                "another: give all of them a text template with a label_field and the same `classes` and "
                "`regression`, or all a pair_field alone"
            )
    _check_one_a_row(task, recipe, layout)
    label_kind, classes = _labels_of(first)
    if recipe.objective != Causal() and (label_kind or not isinstance(recipe.objective, MLM)):
        raise RecipeError(f"{task} takes no objective, except mlm where it has no label: remove `objective`")

    forms: dict[bool, dict[str, Any]] = {}
    pairs = [bool(template and template.pair_field) for template in templates]
    for is_pair in set(pairs):
        form = text_form(details(vocabulary.tokenizer), is_pair)
        _check_stored_marks(
            str(form.marks), [one for one, own in zip(sources, pairs, strict=True) if own == is_pair]
        )
        parts = {"before": form.before, "between": form.between, "after": form.after}
        _check_width("seq_len", recipe.seq_len, sum(map(len, parts.values())) + 1)
        forms[is_pair] = {"is_pair": is_pair, "first_type": form.first_type, "second_type": form.second_type}
        forms[is_pair] |= {f"{name}_types": [token.type for token in part] for name, part in parts.items()}
    return {"text_forms": [forms[is_pair] for is_pair in pairs], "label_kind": label_kind, "classes": classes}
