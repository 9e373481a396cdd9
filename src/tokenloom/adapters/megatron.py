"""Recipes as Megatron's external data loader."""

from __future__ import annotations

import functools
import glob
import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from .._log import warn
from ..errors import RecipeError, StateError
from ..loader.loader import stepper_of
from ..recipe.files import RecipeLike, override_recipe, read_recipe
from .pretraining import IGNORE_INDEX, positions_of, shifted_loader, with_seq_len
from .torch import Batch

_FOLDER = "tokenloom"  # Megatron wants a checkpoint's own folder empty when it starts to write.
_FLAGS_OF_ITS_OWN_DATA = ("reset_attention_mask", "reset_position_ids", "eod_mask_loss")


class Loader:
    """An iterator of this data-parallel rank's micro-batches. Keywords override the recipe's keys.

    Build it after `initialize_model_parallel`. `loader` is the `tl.torch.Loader` that it draws on.
    """

    def __init__(self, recipe: RecipeLike, /, **overrides: Any) -> None:
        from megatron.core import parallel_state

        if not parallel_state.model_parallel_is_initialized():
            raise RecipeError("the loader takes its rank from Megatron: call initialize_model_parallel first")
        self.loader = shifted_loader(
            override_recipe(recipe, overrides),
            dp_rank=parallel_state.get_data_parallel_rank(),
            dp_size=parallel_state.get_data_parallel_world_size(),
        )
        self._recipe = stepper_of(self.loader).plan.recipe
        self._check_chunks(parallel_state.get_context_parallel_world_size())
        self._batches: Iterator[Batch] | None = None
        # Megatron then writes one file, and not one for each rank.
        self.is_save_state_rank_independent = self._recipe.lanes == 1

    def _check_chunks(self, context_ranks: int) -> None:
        key = "pad_documents_to" if self._recipe.boundaries else "seq_len"
        if context_ranks > 1 and (getattr(self._recipe, key) or 1) % (2 * context_ranks):
            raise RecipeError(
                f"Megatron cuts each segment into two chunks for each of {context_ranks} context-parallel "
                f"ranks: set {key} to a multiple of {2 * context_ranks}"
            )

    def __iter__(self) -> Loader:
        self._batches = None
        return self

    def __next__(self) -> Batch:
        if self._batches is None:
            self._batches = iter(self.loader)
        if (batch := next(self._batches, None)) is None:
            raise StopIteration("the recipe has ended: give it epochs: null, or lower --train-iters")
        tokens, has_loss = batch["input_ids"], batch["targets"] != IGNORE_INDEX
        # Megatron has no ignored label: it multiplies each token's loss by the mask.
        own = {"tokens": tokens, "labels": batch["targets"] * has_loss, "loss_mask": has_loss.float()}
        own["position_ids"] = positions_of(batch)
        return own | self._segments(own["position_ids"]) if self._recipe.boundaries else own

    def _segments(self, positions: torch.Tensor) -> Batch:
        """Each row has its own edges, and the spare ones repeat its end."""
        rows, width = positions.shape
        most = self._recipe.max_segments
        edges = torch.full((rows, most + 2 if most else width + 1), width, dtype=torch.int32)
        for row, own in zip(edges, positions, strict=True):
            starts = (own == 0).nonzero()[:, 0]
            row[: len(starts)] = starts
        return {"cu_seqlens": edges, "max_seqlen": edges.diff().amax(1)}

    def save_state(self) -> dict[str, Any]:
        return self.loader.state_dict()

    def restore_state(
        self, state: Mapping[str, Any] | Sequence[Mapping[str, Any]], allow_changes: bool = False
    ) -> None:
        """As `Loader.load_state_dict`."""
        self.loader.load_state_dict(state, allow_changes)
        self._batches = None


def provider(
    train: RecipeLike, validation: RecipeLike | None = None, *, allow_changes: bool = False
) -> Callable[..., tuple[Loader, Iterator[Batch] | None, None]]:
    """The data set provider for Megatron-LM's `pretrain`. It sees to saving and resuming too."""

    def provide(_samples: Any, vp_stage: int | None = None) -> tuple[Loader, Iterator[Batch] | None, None]:
        from megatron.training import global_vars

        args = global_vars.get_args()
        loader = _for_job(train, args, args.micro_batch_size)
        # Later releases keep the iteration apart from the arguments.
        state = global_vars.get_train_state() if hasattr(global_vars, "get_train_state") else args
        if state.iteration > 0 and not args.skip_train:
            loader.restore_state(_read_states(args.load, state.iteration), allow_changes)
        if args.save:
            args.dataloader_save = os.path.join(args.save, _FOLDER)
            if vp_stage is not None:
                _save_only_the_first_stage()
        if validation is None:
            if args.eval_iters:
                raise RecipeError("there is no validation recipe: give one, or pass --eval-iters 0")
            return loader, None, None
        rows = getattr(args, "eval_micro_batch_size", None) or args.micro_batch_size
        return loader, _endless(_for_job(validation, args, rows)), None

    return provide


def _save_only_the_first_stage() -> None:
    """An interleaved pipeline has a list of iterators, on which Megatron's saving fails. It has no hook."""
    from megatron.training import checkpointing

    save = inspect.unwrap(checkpointing.maybe_save_dataloader_state)

    @functools.wraps(save)
    def save_first(iterator: Any, *others: Any, **keywords: Any) -> None:
        save(iterator[0] if isinstance(iterator, list) else iterator, *others, **keywords)

    checkpointing.maybe_save_dataloader_state = save_first


def _for_job(recipe: RecipeLike, args: Any, rows: int) -> Loader:
    keys = read_recipe(recipe)
    packed = getattr(args, "sft", False) or getattr(args, "dataloader_inter_document_masking", False)
    if args.dataloader_type != "external":
        raise RecipeError("Megatron would batch and shard the rows again: pass --dataloader-type external")
    if args.create_attention_mask_in_dataloader:
        raise RecipeError("the batches hold no mask: pass --no-create-attention-mask-in-dataloader")
    if bool(keys.get("boundaries")) != bool(packed):
        raise RecipeError(
            "Megatron keeps documents apart only with --sft or --dataloader-inter-document-masking, and then "
            "needs their edges: give one of those flags and boundaries: true, or neither"
        )
    for name in _FLAGS_OF_ITS_OWN_DATA:
        if getattr(args, name, False) and not packed:
            warn(
                f"--{name.replace('_', '-')} has no effect on a recipe's batches. To keep documents apart, "
                "give the recipe boundaries: true, and pass --dataloader-inter-document-masking"
            )
    return Loader(with_seq_len(keys, args.seq_length), batch_size=rows)


def _read_states(folder: str, iteration: int) -> list[Any]:
    step = os.path.join(folder, _FOLDER, f"iter_{iteration:07}")
    paths = glob.glob(os.path.join(glob.escape(step), "mp_rank_*", "train_dataloader_dprank*.pt"))
    if not paths:
        raise StateError(
            f"{step}: there is no state of the loader, so its position is unknown. To start the data at row "
            "0 with this checkpoint's weights, pass --finetune"
        )
    return [torch.load(path, weights_only=True)["dataloader_state_dict"] for path in sorted(paths)]


def _endless(loader: Loader) -> Iterator[Batch]:
    """Megatron takes --eval-iters steps in each evaluation, and expects no end."""
    while True:
        yield from loader
        if loader.loader.stats()["rows"] == 0:
            raise RecipeError("the validation recipe has no step: check its max_rows and drop_last")
