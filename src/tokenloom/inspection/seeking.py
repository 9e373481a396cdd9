"""Replays a recipe up to a row, or up to a step of a training run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from .._log import logger
from ..errors import RecipeError
from ..loader.stepper import Stepper
from .rows import fork

Report = Callable[[float], None]

_TOKENS_PER_STEP = 1 << 17
_STEPS_PER_REPORT = 64


@dataclass(frozen=True)
class Job:
    """How a training run deals rows out."""

    batch_size: int
    dp_size: int
    accumulation: int

    @property
    def rows_per_batch(self) -> int:
        return self.batch_size * self.dp_size

    @property
    def rows_per_step(self) -> int:
        return self.rows_per_batch * self.accumulation


def rows_at_once(seq_len: int) -> int:
    return max(1, _TOKENS_PER_STEP // seq_len)


def seek_row(stepper: Stepper, row: int, report: Report) -> Stepper:
    """A stepper whose next row is `row`, or that stands at the end of a run which has no such row."""
    if row < stepper.progress.position.row:
        _note_replay()
        stepper.reset(stepper.progress.round)
    start = stepper.progress.position.row
    for stride in (rows_at_once(stepper.plan.recipe.seq_len), 1):
        stepper = fork(stepper, stride)
        while not stepper.progress.ended and (steps := (row - stepper.progress.position.row) // stride):
            stepper.skip(min(steps, _STEPS_PER_REPORT))
            report((stepper.progress.position.row - start) / (row - start))
    stepper.close()
    return stepper


def seek_step(
    stepper: Stepper, taken: int | None, step: int, job: Job, report: Report
) -> tuple[Stepper, int]:
    """A stepper at the start of `step`, which counts from 1, and the rows in that step.

    `taken` is how many steps led to the stepper's position, if that is known. A finite run starts again
    whenever it ends, as it does in a loop over epochs.
    """
    if taken is not None and step <= taken:
        _note_replay()
        stepper.reset()
        taken = 0
    if taken is None and stepper.progress.round > 0:
        raise RecipeError(
            "the state is from a later iteration over the loader, and does not say how many steps came "
            "before it. Leave --state out, or give --row"
        )
    # With no count, steps are taken to have had one size since row 0.
    first_row, taken = (0, 0) if taken is None else (stepper.progress.position.row, taken)
    while True:
        row = first_row + (step - 1 - taken) * job.rows_per_step
        stepper = seek_row(stepper, row, report)
        end = _reach(stepper, row + job.rows_per_step)
        if stepper.plan.recipe.drop_last:
            end -= (end - first_row) % job.rows_per_batch
        if end > row:
            return stepper, end - row
        if end == 0:
            raise RecipeError("the run has no step: it has too few rows")
        taken += -(-(end - first_row) // job.rows_per_step)
        stepper.progress.ended, first_row = True, 0
        stepper.begin()


def _reach(stepper: Stepper, row: int) -> int:
    """`row`, or the run's end if that comes first. The stepper stays where it is."""
    scout = Stepper(stepper.plan, stepper.share)
    scout.progress = replace(stepper.progress)
    return seek_row(scout, row, lambda share: None).progress.position.row


def _note_replay() -> None:
    logger.info("the state lies beyond that place, so the run is replayed from its start with this recipe")
