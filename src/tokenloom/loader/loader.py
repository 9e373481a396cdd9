"""The public loader."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from ..recipe.checks import parse_settings, whole_number
from ..recipe.files import RecipeLike, read_recipe
from ..recipe.layouts import Layout
from ..recipe.objectives import Objective
from ..recipe.recipe import Recipe, Shuffle
from .stepper import Stepper
from .wrappers import check_wrappers, declare_iterable

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer

Self = TypeVar("Self", bound="Resumable")
LoaderType = TypeVar("LoaderType", bound="Loader")


class Resumable:
    """What a loader of batches and a loader of records share."""

    _stepper: Stepper

    def state_dict(self) -> dict[str, Any]:
        """The position after the last step that was received. Small, and JSON-serialisable."""
        return self._stepper.save()

    def load_state_dict(
        self, state: Mapping[str, Any] | Sequence[Mapping[str, Any]], allow_changes: bool = False
    ) -> None:
        """Continues with the next row, at any `dp_size` and `batch_size`.

        With several lanes, pass the list of every rank's state. `allow_changes` accepts new weights, sources,
        `seq_len` and `epochs`.
        """
        self._stepper.load(state, allow_changes)

    def stats(self) -> dict[str, Any]:
        """What was read, emitted, repeated, cut, padded and skipped up to the last step, per source."""
        return self._stepper.stats()

    def reset(self) -> None:
        """Goes back to row 0."""
        self._stepper.reset()

    def close(self) -> None:
        """Stops the threads. The position stays, and iterating starts them again."""
        self._stepper.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Loader(Resumable):
    """Yields training batches as dicts of NumPy arrays. The arguments are a recipe's keys."""

    def __init__(
        self,
        sources: Any = None,
        tokenizer: Any = None,
        seq_len: int | None = None,
        *,
        batch_size: int = 1,
        layout: Layout | str | Mapping[str, Any] | None = None,
        objective: Objective | str | Mapping[str, Any] = "causal",
        next_token_targets: bool = False,
        ignore_index: int = -100,
        boundaries: bool = False,
        source_ids: bool = False,
        mix_by: Literal["tokens", "documents"] = "tokens",
        run_length: int = 1,
        shuffle: bool | Shuffle | Mapping[str, int] = True,
        seed: int = 0,
        epochs: int | None = 1,
        stop: Literal["each_once", "first_exhausted", "all_exhausted"] | None = None,
        max_rows: int | None = None,
        drop_last: bool = False,
        lanes: int = 1,
        on_error: Literal["fail", "skip"] = "fail",
        max_record_bytes: int = 256 << 20,
        dp_rank: int | Literal["auto"] | None = None,
        dp_size: int | None = None,
        threads: int | None = None,
        **unknown: Any,
    ) -> None:
        keys = {key: value for key, value in locals().items() if key not in ("self", "unknown")}
        missing = [key for key in ("sources", "seq_len") if keys[key] is None]
        keys = {key: value for key, value in keys.items() if key not in missing}
        self._stepper = Stepper.for_this_rank(parse_settings({**keys, **unknown}, Recipe, "the recipe"))
        self._home_pid = os.getpid()
        declare_iterable(Loader)

    @classmethod
    def from_recipe(cls: type[LoaderType], recipe: RecipeLike, /, **overrides: Any) -> LoaderType:
        """From a YAML or JSON file, or a dict. Keywords override its keys."""
        return cls(**{**{str(key): value for key, value in read_recipe(recipe).items()}, **overrides})

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Continues from the current position, or starts again if the last iteration ran out."""
        check_wrappers(self, self.dp_size, self._home_pid)
        self._stepper.begin()
        return self._batches()

    def _batches(self) -> Iterator[dict[str, Any]]:
        check_wrappers(self, self.dp_size, self._home_pid)  # The iterator may have changed hands.
        while (step := self._stepper.step()) is not None:
            yield step.batch()

    def skip(self, steps: int) -> None:
        """Drops the next `steps` steps, as taking and discarding them would."""
        steps = whole_number(steps, "the number of steps to skip", least=0)
        self._stepper.begin()
        self._stepper.skip(steps)

    def count_steps(self) -> int:
        """The steps of a whole finite run. It goes through the data once; the position stays."""
        return self._stepper.count_steps()

    @property
    def tokenizer(self) -> Tokenizer:
        """The recipe's tokenizer, or its stores'."""
        return self._stepper.plan.vocabulary.tokenizer

    @property
    def batch_size(self) -> int:
        return self._stepper.share.batch_size

    @property
    def dp_rank(self) -> int:
        return self._stepper.share.rank

    @property
    def dp_size(self) -> int:
        return self._stepper.share.ranks
