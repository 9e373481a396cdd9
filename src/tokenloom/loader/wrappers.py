"""Refuses the PyTorch, accelerate and Trainer wrappers that would spoil a loader's batches or its position.

None of them tells a data set what it is about to do, so the evidence is the call stack. A framework is
looked at only if the user has imported it.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ..errors import RecipeError

_SHARDERS = {"DataLoaderShard", "DataLoaderDispatcher", "IterableDatasetShard"}


def declare_iterable(kind: type) -> None:
    """Otherwise a DataLoader takes a loader for a list, and fails before `check_wrappers` can say why."""
    if data := sys.modules.get("torch.utils.data"):
        data.IterableDataset.register(kind)


def check_wrappers(loader: object, dp_size: int, home_pid: int) -> None:
    """Call it as an iteration starts. `home_pid` is the process that built the loader."""
    data = sys.modules.get("torch.utils.data")
    if data is None:
        return
    _check_not_prepared(loader, dp_size)
    if data.get_worker_info() and os.getpid() != home_pid:
        raise RecipeError(
            "a DataLoader worker would run a copy of the loader: each worker would yield every batch, each "
            "epoch would repeat the first, and state_dict() would not move. Use num_workers=0: the loader "
            "prefetches on its own threads, and `threads` sets how many"
        )
    for fetcher in _callers("torch.utils.data._utils.fetch"):
        stacks = getattr(fetcher, "collate_fn", None) is data.default_collate
        if stacks and fetcher.dataset is loader and fetcher.auto_collation:
            raise RecipeError(
                "the loader yields whole batches, and this DataLoader would stack them along a further "
                "axis. Pass batch_size=None to the DataLoader, or iterate over the loader itself"
            )


def is_fetched_ahead() -> bool:
    """Whether Lightning is asking, and holds one batch back to learn which is an epoch's last."""
    return any(
        getattr(fetcher, "prefetch_batches", 0) > 0 and fetcher.length is None
        for package in ("lightning.pytorch", "pytorch_lightning")
        if package in sys.modules
        for fetcher in _callers(f"{package}.loops.fetchers")
    )


def _check_not_prepared(loader: object, dp_size: int) -> None:
    sharders = [one for one in _callers("accelerate.data_loader") if type(one).__name__ in _SHARDERS]
    # A user's own data set may draw on an unsharded loader, and leave the sharding to accelerate.
    if not any(dp_size > 1 or _innermost(sharder) is loader for sharder in sharders):
        return
    if any(_callers("transformers.trainer")):
        raise RecipeError(
            "the plain Trainer would batch and shard the loader's batches a second time, training on a part "
            "of the data, and lose its position in checkpoints. Use `class MyTrainer(tl.torch.TrainerMixin, "
            "transformers.Trainer)`, in that order, and give it the loader itself; or give it a tl.Dataset"
        )
    raise RecipeError(
        "accelerator.prepare would shard the loader's batches a second time, training on a part of the "
        "data, and read ahead of state_dict(). Leave the loader out of prepare, and iterate over "
        'tl.torch.Loader(..., dp_rank="auto", device=accelerator.device) itself'
    )


def _innermost(wrapper: Any) -> object:
    dataset = wrapper.dataset
    return _innermost(dataset) if type(dataset).__name__ in _SHARDERS else dataset


def _callers(module: str) -> Iterator[Any]:
    """The objects whose methods, defined in `module`, led to this call."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals.get("__name__") == module and "self" in frame.f_locals:
            yield frame.f_locals["self"]
        frame = frame.f_back
