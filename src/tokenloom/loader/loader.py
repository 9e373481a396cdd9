"""The public loader."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ..recipe.checks import whole_number
from ..recipe.files import RecipeLike, override_recipe
from ..recipe.recipe import make_recipe, show_keys
from .stepper import Stepper
from .wrappers import check_wrappers, declare_iterable, is_fetched_ahead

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
        files, phases, `seq_len` and `epochs`. Phases that the run has not reached may differ without it.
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

    @show_keys
    def __init__(
        self, sources: Any = None, tokenizer: Any = None, seq_len: int | None = None, **keys: Any
    ) -> None:
        self._stepper = Stepper.for_this_rank(make_recipe(sources, tokenizer, seq_len, keys))
        self._home_pid = os.getpid()
        declare_iterable(Loader)

    @classmethod
    def from_recipe(cls: type[LoaderType], recipe: RecipeLike, /, **overrides: Any) -> LoaderType:
        """From a YAML or JSON file, or a dict. Keywords override its keys."""
        return cls(**override_recipe(recipe, overrides))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Continues from the current position, or starts again if the last iteration ran out."""
        check_wrappers(self, self.dp_size, self._home_pid)
        self._stepper.begin()
        return self._batches()

    def _batches(self) -> Iterator[dict[str, Any]]:
        check_wrappers(self, self.dp_size, self._home_pid)  # The iterator may have changed hands.
        if is_fetched_ahead():
            # A batch goes to training only when the next is asked for, so the position lags by one.
            while (step := self._stepper.peek()) is not None:
                yield step.batch()
                self._stepper.step()
        while (step := self._stepper.step()) is not None:
            yield step.batch()

    def skip(self, steps: int) -> None:
        """Drops the next `steps` steps, as taking and discarding them would."""
        steps = whole_number(steps, "the number of steps to skip", least=0)
        self._stepper.begin()
        self._stepper.skip(steps)

    def count_steps(self) -> int:
        """The steps of a whole finite run. The streaming order goes through the data; the position stays."""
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


def stepper_of(loader: Resumable) -> Stepper:
    """For the trainers' adapters, which need the recipe and the position."""
    return loader._stepper


def copy_at_start(loader: LoaderType) -> LoaderType:
    """A loader of the same recipe and rank that stands at row 0, and moves on its own."""
    other = object.__new__(type(loader))
    vars(other).update(vars(loader), _stepper=Stepper(loader._stepper.plan, loader._stepper.share))
    return other
