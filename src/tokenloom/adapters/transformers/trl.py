"""What TRL's trainers need beyond the Trainer: they check a data set's type, and prepare it again."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..._log import warn
from ...dataset import Dataset
from ...errors import RecipeError
from ...loader.loader import Loader, stepper_of
from ...recipe.templates import Chat
from ..torch import Batch
from ..versions import require_version


class _Needs(NamedTuple):
    oldest_trl: str  # Before it, the trainer took other keys.
    recipe: str


_PAIRS = "template: preference"
_TRAINERS = {
    "SFTTrainer": _Needs("0.29", "text, chat or completions, without next_token_targets"),
    "DPOTrainer": _Needs("0.29", _PAIRS),
    "RewardTrainer": _Needs("0.29", _PAIRS),
    "KTOTrainer": _Needs("1.8", "template: {kind: preference, label_field: label}"),
}
# Settings of TRL's own preparation, and what does their work in a recipe.
_REPLACED = {
    "packing": "layout: best_fit with boundaries: true",
    "padding_free": "boundaries: true",
    "assistant_only_loss": "template: chat",
    "completion_only_loss": "template: completion",
    "chat_template_path": "the template's chat_template",
    "eos_token": "the tokenizer's eos",
}


def _base_of(trainer: object) -> type | None:
    return next((base for base in type(trainer).__mro__ if base.__module__.startswith("trl.")), None)


def trainer_name(trainer: object) -> str | None:
    """The trainer of TRL's that this one is built on."""
    return base.__name__ if (base := _base_of(trainer)) else None


def in_its_own_order(initialize: Callable[..., None]) -> Callable[..., None]:
    """Names the positional arguments of a trainer of TRL's. Some take `ref_model` second."""

    @functools.wraps(initialize)
    def with_names(trainer: object, *arguments: Any, **keywords: Any) -> None:
        if (base := _base_of(trainer)) is None:
            return initialize(trainer, *arguments, **keywords)
        named = inspect.signature(base).bind_partial(*arguments).arguments
        return initialize(trainer, **named, **keywords)

    return with_names


def check_arguments(name: str, keywords: Mapping[str, Any]) -> None:
    held_out = keywords.get("eval_dataset")
    given = [
        keywords.get("train_dataset"),
        *(held_out.values() if isinstance(held_out, dict) else [held_out]),
    ]
    if any(isinstance(dataset, Dataset) for dataset in given):
        raise RecipeError(f"{name} cannot take a tl.Dataset: give it a tl.torch.Loader of the same recipe")
    if not any(isinstance(dataset, Loader) for dataset in given):
        return
    if name not in _TRAINERS:
        raise RecipeError(
            f"{name} tokenizes records itself: leave the mixin out, and give it tl.records(...).to_dataset()"
        )
    require_version("trl", _TRAINERS[name].oldest_trl, f"{name} with a loader")
    args = keywords.get("args")
    if getattr(args, "precompute_ref_log_probs", False):
        raise RecipeError("precompute_ref_log_probs needs a table to store them in: turn it off for a loader")
    if keywords.get("formatting_func"):
        warn("formatting_func is not applied to a loader's batches: use the source's `text` or `template`")
    for setting, replacement in _REPLACED.items():
        if getattr(args, setting, None):
            warn(f"{setting} has no effect on a loader's batches. In a recipe, that is {replacement}")


def stand_in(loader: Loader) -> Any:
    """For the trainer's checks. Seeing a conversation, SFT makes generation stop at the end of a turn."""
    import datasets

    is_chat = any(
        isinstance(source.template, Chat)
        or (source.documents and Chat.kind in source.documents.template_kinds)
        for source in stepper_of(loader).plan.sources
    )
    record = {"messages": [{"role": "user", "content": ""}]} if is_chat else {"text": ""}
    return datasets.Dataset.from_list([record])


def fit_batch(name: str, batch: Batch) -> Batch:
    """The batch as the trainer takes it. Another task's would be cut into halves that are no pairs."""
    if "completion_mask" not in batch:
        fits = name == "SFTTrainer" and "labels" in batch
    else:
        fits = name == "KTOTrainer" if "label" in batch else _TRAINERS[name].recipe == _PAIRS
    if not fits:
        raise RecipeError(
            f"{name} needs a loader of {_TRAINERS[name].recipe}, and this one gives {', '.join(batch)}"
        )
    # These two pass on to the model whatever they do not know.
    unknown = {"RewardTrainer": "completion_mask", "DPOTrainer": "margin"}.get(name)
    return {key: value for key, value in batch.items() if key != unknown}
