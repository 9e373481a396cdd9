"""Takes steps through a plan's rows, starting and stopping the engine as needed."""

from __future__ import annotations

import dataclasses
from typing import Any

from .. import _core
from .._log import warn
from ..errors import RecipeError
from ..recipe.recipe import Recipe
from . import state as states
from .engine import Engine, Share
from .plan import Plan
from .ranks import check_alone, check_not_one_of_many_workers, resolve_ranks
from .resume import resume
from .stats import report


class Stepper:
    """Holds the position after the last step that its caller took. The engine only ever runs ahead of it."""

    # A state lacks the counts of what was read past its anchor, until an engine has read that again.
    _unpickled: tuple[_core.Position, dict[str, Any]] | None = None

    def __init__(self, plan: Plan, share: Share) -> None:
        self.plan = plan
        self.share = share
        self._engine: Engine | None = None
        self.progress = self._start(0)

    @classmethod
    def for_this_rank(cls, recipe: Recipe, tokenize: bool = True) -> Stepper:
        rank, ranks = resolve_ranks(recipe.dp_rank, recipe.dp_size)
        plan = Plan(recipe, tokenize=tokenize)
        plan.warn_of_costs(ranks)
        return cls(plan, Share(rank, ranks, recipe.batch_size, recipe.drop_last))

    @classmethod
    def for_all_rows(cls, recipe: Recipe, batch_size: int, keep_rows: bool = False) -> Stepper:
        """Takes the whole sequence, whatever job this process is in."""
        alone = dataclasses.replace(recipe, dp_rank=0, dp_size=1)
        return cls(Plan(alone), Share(0, 1, batch_size, False, keep_rows))

    def _start(self, round: int) -> states.Progress:
        lanes = _core.lanes_of_rank(self.plan.recipe.lanes, self.share.rank, self.share.ranks, 0)
        return states.Progress.start(self.plan, lanes, round)

    @property
    def engine(self) -> Engine:
        if self._engine is None or self._engine.inherited:
            check_not_one_of_many_workers()
            if self.plan.recipe.dp_rank is None and self.plan.recipe.dp_size is None:
                check_alone()  # The job may have been joined since the loader was built.
            self._engine = Engine(self.plan, self.share, self.progress.place)
        return self._engine

    def begin(self) -> None:
        """Starts a run that has ended again."""
        if self.progress.ended:
            self.reset(self._coming_round())

    def _coming_round(self) -> int:
        """Each round of a shuffled run has its own order. Without a shuffle every choice repeats."""
        return self.progress.round + (self.progress.ended and bool(self.plan.recipe.shuffle))

    def step(self) -> _core.Step | None:
        try:
            step = self.engine.next()
            self.progress.position = step.position
        except BaseException:
            # The engine may be a step ahead now. The next one starts from the position.
            self.close()
            raise
        if not step.is_end:
            return step
        self.progress.ended = True
        self.close()
        self._warn_of_no_step()
        return None

    def _warn_of_no_step(self) -> None:
        position = self.progress.position
        if position.row == 0 and position.dropped_rows:
            warn(
                f"the run has no step: drop_last dropped all its {position.dropped_rows} row(s), since a "
                f"step takes {self.share.batch_size * self.share.ranks}. Lower batch_size, or set "
                "drop_last: false"
            )
        elif position.row == self.progress.changed_at:
            warn(
                f"the changed recipe has no step left at row {position.row}: epochs and max_rows count from "
                "the start of the run, not from the change. Raise them, or set epochs: null"
            )

    def skip(self, steps: int) -> int:
        """Returns how many steps there were to skip."""
        if steps > 0:
            self.engine.core.expect_skip(steps)
        try:
            return next((taken for taken in range(steps) if self.step() is None), steps)
        except BaseException:
            self.close()  # It would go on leaving batches unfilled.
            raise

    def count_steps(self) -> int:
        recipe = self.plan.recipe
        if recipe.epochs is None and recipe.max_rows is None:
            raise RecipeError("an endless run has no count of steps: set epochs or max_rows")
        rows = recipe.max_rows or 0
        if recipe.epochs is not None:
            counter = Stepper(self.plan, Share(0, 1, 64, False))
            counter.reset(self._coming_round())
            counter.skip(2**62)
            rows = counter.progress.position.row
        steps, left = divmod(rows, self.share.batch_size * self.share.ranks)
        return steps + (left > 0 and not self.share.drop_last)

    def reset(self, round: int = 0) -> None:
        self.close()
        self.progress = self._start(round)

    def save(self) -> states.State:
        return states.save(self.plan, self.progress)

    def load(self, state: object, allow_changes: bool = False) -> None:
        """Leaves everything as it was if the state is refused."""
        saved = states.parse(state)
        plan = self.plan.at_revisions(saved.revisions)
        progress = resume(saved, plan, self.share.rank, self.share.ranks, allow_changes)
        self.close()
        if progress.position.row > 0:
            self._engine = Engine(plan, self.share, progress.place)
            progress.position = self._engine.first_position
        self.plan, self.progress = plan, progress

    def close(self) -> None:
        if self._engine:
            self._engine.close()
            self._engine = None

    def stats(self) -> dict[str, Any]:
        if self._unpickled and self._unpickled[0] is self.progress.position:
            return self._unpickled[1]
        return report(self.plan, self.progress.position)

    def __getstate__(self) -> dict[str, Any]:
        return {"plan": self.plan, "share": self.share, "state": self.save(), "stats": self.stats()}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        self.plan, self.share, self._engine = pickled["plan"], pickled["share"], None
        self.progress = resume(
            states.parse(pickled["state"]), self.plan, self.share.rank, self.share.ranks, False
        )
        self._unpickled = self.progress.position, pickled["stats"]
