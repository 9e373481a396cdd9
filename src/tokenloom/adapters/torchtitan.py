"""A recipe as torchtitan's data loader. Each of its minor releases has an interface of its own."""

from __future__ import annotations

import dataclasses
import importlib.util
from collections.abc import Iterator
from typing import Any

import torchtitan

from .._log import warn
from ..errors import RecipeError
from ..loader.loader import stepper_of
from ..recipe.files import read_recipe
from .pretraining import IGNORE_INDEX, positions_of, shifted_loader, with_seq_len
from .torch import Batch
from .versions import require_version

# Before 0.2.2 it takes a mean over each micro-batch, which weighs padded rows wrongly and may be NaN.
if not torchtitan.__version__.startswith("0.0.0"):  # A checkout has no version.
    require_version("torchtitan", "0.2.2", "tl.torchtitan")

if importlib.util.find_spec("torchtitan.components.data"):
    from torchtitan.components.data.loader import BaseDataLoader
    from torchtitan.components.data.types import TokenizedTrainingMicrobatch
    from torchtitan.models.deepseek_v3.mtp import get_mtp_token_counts

    _RELEASE = "0.4"
else:
    from torchtitan.components.dataloader import BaseDataLoader

    _RELEASE = "0.3" if hasattr(BaseDataLoader, "Config") else "0.2"


@dataclasses.dataclass(kw_only=True, slots=True)
class Config(getattr(BaseDataLoader, "Config", object)):  # type: ignore[misc]
    """From 0.3, a Trainer's `dataloader`. In 0.2, its `build` is a TrainSpec's `build_dataloader_fn`."""

    recipe: str
    """A recipe's file. From Python, a dict does too."""
    allow_changes: bool = False
    """Resume with new weights, sources, seq_len or epochs."""

    def build(self, **given: Any) -> Loader:
        return Loader(self, **given)


class Loader(BaseDataLoader):  # type: ignore[misc]
    """What `Config.build` gives. `loader` is the `tl.torch.Loader` that it draws on."""

    def __init__(self, config: Config, *, dp_rank: int, dp_world_size: int, **given: Any) -> None:
        self._config = config
        rows, seq_len = _batch_shape(given)
        keys = with_seq_len(read_recipe(config.recipe), seq_len)
        self.loader = shifted_loader(keys, batch_size=rows, dp_rank=dp_rank, dp_size=dp_world_size)
        recipe = stepper_of(self.loader).plan.recipe
        self.max_num_documents = most = getattr(config, "max_num_documents", None)
        if most and rows * ((recipe.max_segments or seq_len) if recipe.boundaries else 1) > most:
            raise RecipeError(
                f"max_num_documents is {most}, for micro-batches of {rows} rows: make it at least {rows} "
                "times the recipe's max_segments, and give the recipe that key"
            )
        if recipe.boundaries and _RELEASE == "0.2":
            warn(
                "torchtitan 0.2 ignores `boundaries` in attention: it parts documents at each EOS, and only "
                "with attn_mask_type block_causal"
            )

    def __iter__(self) -> Iterator[Any]:
        return map(self._convert, self.loader)

    def _convert(self, batch: Batch) -> Any:
        tokens, labels = batch["input_ids"], batch["targets"]
        if _RELEASE == "0.2":
            return {"input": tokens}, labels
        positions = positions_of(batch)
        if _RELEASE == "0.3":
            return {"input": tokens, "positions": positions}, labels
        real = batch["segment_ids" if "segment_ids" in batch else "attention_mask"]
        flat = {"positions": positions.flatten(), "padding_mask": real.flatten() == 0}
        depth = self._config.num_mtp_layers
        losses, routed = get_mtp_token_counts(
            target_mask=labels.flatten() != IGNORE_INDEX, num_mtp_layers=depth, **flat
        )
        return TokenizedTrainingMicrobatch(
            input=tokens.flatten(),
            labels=labels.flatten(),
            loss_token_counts=losses if depth else losses[0],
            routing_token_counts=routed,
            **flat,
        )

    def state_dict(self) -> dict[str, Any]:
        return self.loader.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.loader.load_state_dict(state_dict, self._config.allow_changes)

    def close(self) -> None:
        self.loader.close()


def _batch_shape(given: dict[str, Any]) -> tuple[int, int]:
    if _RELEASE == "0.2":
        return given["job_config"].training.local_batch_size, given["job_config"].training.seq_len
    if _RELEASE == "0.3":
        return given["local_batch_size"], given["seq_len"]
    tokens = given["num_tokens_per_microbatch"]
    seq_len = min(tokens, given["max_context_length"])
    if tokens % seq_len:
        raise RecipeError(
            f"a micro-batch is made of whole rows: make num_tokens_per_microbatch_per_dp_rank, {tokens}, a "
            f"multiple of max_context_length, {seq_len}"
        )
    return tokens // seq_len, seq_len
