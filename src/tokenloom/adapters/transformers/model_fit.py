"""Refuses a model that would take a loader's batches without an error, and learn the wrong thing."""

from __future__ import annotations

from typing import Any

from ...errors import RecipeError
from ...loader.plan import Plan
from ...recipe.objectives import MLM, has_decoder_targets

_CAUSAL, _MASKED = "a causal language model", "a masked language model"
_ENCODER_DECODER, _CLASSIFIER = "an encoder-decoder", "a classifier"
_BY_SUFFIX = {
    "ForSequenceClassification": _CLASSIFIER,
    "ForMaskedLM": _MASKED,
    "ForCausalLM": _CAUSAL,
    "LMHeadModel": _CAUSAL,
}
_RECIPES = {
    _CAUSAL: "objective: causal, or a denoising objective with decoder_only: true",
    _MASKED: "objective: mlm",
    _ENCODER_DECODER: "objective: seq2seq with template: completion, or span_corruption or ul2",
    _CLASSIFIER: "a text template with a label_field",
}
_WITHOUT_TYPES = {"codegen", "ctrl", "gpt2", "gpt_bigcode", "gpt_neo", "gptj", "openai-gpt"}


def bare_model(model: Any) -> Any:
    model = getattr(model, "_orig_mod", model)  # From torch.compile.
    return model.get_base_model() if hasattr(model, "get_base_model") else model  # From peft.


def reads_types_as_words(model: Any) -> bool:
    """GPT-2 and its kin embed `token_type_ids` as if they were ids, and their tokenizers give them none."""
    return getattr(getattr(bare_model(model), "config", None), "model_type", None) in _WITHOUT_TYPES


def check_model(trainer: Any, plan: Plan) -> None:
    """It passes a model of no known kind, and a trainer whose user has written its `compute_loss`."""
    model = bare_model(trainer.model)
    kind, wanted = _kind_of(model), _kind_for(plan)
    if kind is None or wanted is None or _has_own_loss(trainer):
        return
    name = type(model).__name__
    if kind != wanted:
        raise RecipeError(
            f"{name} is {kind}, but the loader's batches are for {wanted}, so it would learn the wrong task. "
            f"For this model, give the recipe {_RECIPES[kind]}"
        )
    derived = plan.spec.derived
    is_score, classes = derived.get("label_kind") == "score", derived.get("classes")
    if is_score and model.config.num_labels != 1:
        raise RecipeError(
            f"the labels are scores, and {name} has {model.config.num_labels} outputs: give it num_labels=1, "
            "or give the template `regression: false`"
        )
    if classes and model.config.num_labels < len(classes):
        raise RecipeError(f"the labels have {len(classes)} classes: give {name} num_labels={len(classes)}")


def _has_own_loss(trainer: Any) -> bool:
    return any(
        "compute_loss" in vars(cls)
        and cls.__module__.partition(".")[0] not in ("tokenloom", "transformers", "trl")
        for cls in type(trainer).__mro__
    )


def _kind_of(model: Any) -> str | None:
    if not hasattr(model, "config"):
        return None
    names = [cls.__name__ for cls in type(model).__mro__]
    kind = next((kind for name in names for end, kind in _BY_SUFFIX.items() if name.endswith(end)), None)
    if kind is None and any(
        name.endswith(("ForConditionalGeneration", "MTModel", "EncoderDecoderModel")) for name in names
    ):
        return _ENCODER_DECODER if getattr(model.config, "is_encoder_decoder", False) else _CAUSAL
    return kind


def _kind_for(plan: Plan) -> str | None:
    objective, derived = plan.recipe.objective, plan.spec.derived
    if isinstance(objective, MLM):
        return _MASKED
    if has_decoder_targets(objective):
        return _ENCODER_DECODER
    if derived.get("label_kind"):
        return _CLASSIFIER
    return None if derived.get("preference") or "text_forms" in derived else _CAUSAL
