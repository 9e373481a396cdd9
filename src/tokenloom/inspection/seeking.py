"""Replays a recipe up to a row, or up to a step of a training run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .._log import logger
from ..errors import RecipeError
from ..loader.stepper import Stepper
from .rows import resize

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
    """A stepper whose next row is `row`, or that stands at the end of a run which has no such row.

    With several lanes it only goes back if it must: each lane is replayed alone, when its rows are described.
    """
    if row < stepper.progress.position.row:
        _go_back(stepper, stepper.progress.round)
    if stepper.plan.recipe.lanes > 1:
        return stepper
    start = stepper.progress.position.row
    for stride in (rows_at_once(stepper.plan.recipe.seq_len), 1):
        stepper = resize(stepper, stride)
        while not stepper.progress.ended and (steps := (row - stepper.progress.position.row) // stride):
            stepper.skip(steps if stepper.plan.recipe.is_indexed else min(steps, _STEPS_PER_REPORT))
            report((stepper.progress.position.row - start) / (row - start))
    stepper.close()
    return stepper


def seek_step(
    stepper: Stepper, taken: int | None, step: int, job: Job, report: Report
) -> tuple[Stepper, int, int]:
    """As `seek_row` for `step`, which counts from 1; with its first row, and the rows in it.

    `taken` is how many steps led to the stepper's position, if that is known. A finite run starts again
    whenever it ends, as it does in a loop over epochs.
    """
    if taken is not None and step <= taken:
        _go_back(stepper, 0)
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
            return stepper, row, end - row
        if end == 0:
            raise RecipeError("the run has no step: it has too few rows")
        taken += -(-(end - first_row) // job.rows_per_step)
        stepper.progress.ended, stepper.progress.loaded_as_ended, first_row = True, False, 0
        stepper.begin()


def _reach(stepper: Stepper, row: int) -> int:
    """`row`, or the run's end if that comes first. The stepper stays where it is."""
    if not stepper.plan.recipe.may_run_out:
        return row if stepper.row_limit is None else min(row, stepper.row_limit)
    return seek_row(stepper.fork(stepper.share), row, lambda share: None).progress.position.row


def _go_back(stepper: Stepper, round: int) -> None:
    if (changed_at := stepper.progress.changed_at) is not None:
        raise RecipeError(
            f"the recipe changed at row {changed_at}, so replaying this one would show text that was never "
            f"trained on. For rows before {stepper.progress.position.row}, give an earlier state; before "
            "the change, with the recipe of that time"
        )
    logger.info("the state lies beyond that place, so the run is replayed from its start")
    stepper.reset(round)
