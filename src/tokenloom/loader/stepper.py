"""Takes steps through a plan's rows, starting and stopping the engine as needed."""

from __future__ import annotations

import dataclasses
from typing import Any

from .. import _core
from .._log import logger, warn
from ..errors import RecipeError
from ..recipe.recipe import Recipe
from ..state import format as states
from ..state.progress import Progress
from ..state.resume import resume
from .costs import check_costs
from .engine import Engine, Share
from .plan import Plan
from .ranks import check_alone, check_not_one_of_many_workers, resolve_ranks
from .stats import report


class Stepper:
    """Holds the position after the last step that its caller took. The engine only ever runs ahead of it."""

    # A state lacks the counts of what was read past its anchor, until an engine has read that again.
    _unpickled: tuple[_core.Position, dict[str, Any]] | None = None
    _peeked: _core.Step | None = None  # The engine has given it, and the caller has not taken it.

    def __init__(self, plan: Plan, share: Share) -> None:
        self.plan = plan
        self.share = share
        self._engine: Engine | None = None
        self._told: set[object] = set()  # The topics of notices so far.
        self.progress = self._start(0)

    @classmethod
    def for_this_rank(cls, recipe: Recipe, tokenize: bool = True) -> Stepper:
        rank, ranks = resolve_ranks(recipe.dp_rank, recipe.dp_size)
        plan = Plan(recipe, tokenize=tokenize)
        check_costs(plan, ranks)
        return cls(plan, Share(rank, ranks, recipe.batch_size, recipe.drop_last))

    @classmethod
    def for_all_rows(cls, recipe: Recipe, batch_size: int, keep_rows: bool = False) -> Stepper:
        """Takes the whole sequence, whatever job this process is in."""
        alone = dataclasses.replace(recipe, dp_rank=0, dp_size=1)
        return cls(Plan(alone), Share(0, 1, batch_size, False, keep_rows))

    def fork(self, share: Share, plan: Plan | None = None) -> Stepper:
        """Another stepper at this position, which moves on its own."""
        other = Stepper(plan or self.plan, share)
        other.progress, other._told = dataclasses.replace(self.progress), self._told
        return other

    def _start(self, round: int) -> Progress:
        lanes = _core.lanes_of_rank(self.plan.recipe.lanes, self.share.rank, self.share.ranks, 0)
        return Progress.start(self.plan.spec, lanes, round)

    @property
    def row_limit(self) -> int | None:
        """Where max_rows, max_tokens or the last phase ends this round."""
        return self.plan.spec.row_limit(self.progress.token_offset)

    @property
    def engine(self) -> Engine:
        if self._engine is None or self._engine.inherited:
            check_not_one_of_many_workers()
            if self.plan.recipe.dp_rank is None and self.plan.recipe.dp_size is None:
                check_alone()  # The job may have been joined since the loader was built.
            self._engine = Engine(self.plan, self.share, self.progress, self._told)
        return self._engine

    def begin(self) -> None:
        """Starts a run that has ended again."""
        if self._peeked:
            self.close()  # Its batch was handed out, and may have been written to.
        if self.progress.ended:
            self._warn_of_second_run()
            self.reset(self._coming_round())

    def _warn_of_second_run(self) -> None:
        row = self.progress.position.row
        if self.progress.loaded_as_ended and row == self.row_limit:
            key = "max_rows" if row == self.plan.recipe.max_rows else "max_tokens or the last phase's until"
            warn(
                f"the state was saved after {key} ended the run at row {row}, so iterating starts a "
                f"whole new run from row 0. To go on from there instead, raise {key}"
            )

    def _coming_round(self) -> int:
        """Each round of a shuffled run has its own order. Without a shuffle every choice repeats."""
        return self.progress.round + (self.progress.ended and bool(self.plan.recipe.shuffle))

    def peek(self) -> _core.Step | None:
        """What `step` will return. The position stays."""
        try:
            self._peeked = self._peeked or self.engine.next()
        except BaseException:
            self.close()
            raise
        return None if self._peeked.is_end else self._peeked

    def step(self) -> _core.Step | None:
        try:
            step, self._peeked = self._peeked or self.engine.next(), None
            self.progress.position = step.position
        except BaseException:
            # The engine may be a step ahead now. The next one starts from the position.
            self.close()
            raise
        if not step.is_end:
            return step
        self.close()
        self._warn_of_no_step()
        self._tell_of_early_end()
        self.progress.ended, self.progress.loaded_as_ended = True, False
        return None

    def _warn_of_no_step(self) -> None:
        position = self.progress.position
        if position.row == 0 and position.dropped_rows:
            warn(
                f"the run has no step: drop_last dropped all its {position.dropped_rows} row(s), since a "
                f"step takes {self.share.batch_size * self.share.ranks}. Lower batch_size, or set "
                "drop_last: false"
            )
        elif position.row == self.progress.changed_at and not self.progress.loaded_as_ended:
            keys, fix = "epochs and max_rows", ", or set epochs: null"
            if self.plan.recipe.has_mixture or self.plan.recipe.max_tokens is not None:
                keys, fix = "until, max_tokens, max_rows and epochs", ""
            warn(
                f"the changed recipe has no step left at row {position.row}: {keys} count from "
                f"the start of the run, not from the change. Raise them{fix}"
            )

    def _tell_of_early_end(self) -> None:
        position, recipe = self.progress.position, self.plan.recipe
        row = position.row + position.dropped_rows
        phase = self.plan.mixture.phase_at(self.progress.token_offset + row * recipe.seq_len)
        if self.plan.mixture.untils[phase] is not None and (self.row_limit is None or row < self.row_limit):
            logger.warning(
                "the run ends early, at row %d: every source of phase %d has reached its max_epochs",
                row,
                phase + 1,
            )
        elif recipe.max_tokens is not None and row < (self.row_limit or 0):
            limit = "max_epochs" if recipe.has_mixture else f"epochs ({recipe.epochs})"
            logger.warning(
                "the run ends at row %d, before max_tokens: the sources have had their %s", row, limit
            )

    def skip(self, steps: int) -> int:
        """Returns how many steps there were to skip."""
        sought = self._seek(steps) if self.plan.recipe.is_indexed else 0
        if steps > sought and not self.plan.recipe.is_indexed:
            self.engine.core.expect_skip(steps)
        try:
            return next((taken for taken in range(sought, steps) if self.step() is None), steps)
        except BaseException:
            self.close()  # It would go on leaving batches unfilled.
            raise

    def _seek(self, steps: int) -> int:
        """Passes up to `steps` whole steps at once, and returns how many."""
        if self.progress.position.end_row is None:
            self.progress.position = self.engine.first_position
        position, step_rows = self.progress.position, self.share.batch_size * self.share.ranks
        end = min(limit for limit in (position.end_row, self.row_limit) if limit is not None)
        steps = max(0, min(steps, (end - position.row) // step_rows))
        if steps:
            self.close()
            self.progress.position = position.at_row(position.row + steps * step_rows)
        return steps

    def count_steps(self) -> int:
        recipe = self.plan.recipe
        if recipe.is_endless:
            raise RecipeError(f"an endless run has no count of steps: set {recipe.keys_that_end}")
        rows = (recipe.row_limit if self.progress.ended else self.row_limit) or 0
        if recipe.may_run_out:
            counter = Stepper(self.plan, Share(0, 1, 64, False))
            counter.reset(self._coming_round())
            counter.skip(2**62)
            rows = counter.progress.position.row
        steps, left = divmod(rows, self.share.batch_size * self.share.ranks)
        return steps + (left > 0 and not self.share.drop_last)

    def reset(self, round: int = 0) -> None:
        self.close()
        self.progress = self._start(round)
        self._told.clear()

    def save(self) -> states.State:
        return states.save(self.plan.spec, self.progress)

    def load(self, state: object, allow_changes: bool = False, read_now: bool = True) -> None:
        """Leaves everything as it was if the state is refused. `read_now` checks it against the data too."""
        saved = states.parse(state)
        plan = self.plan.at_revisions(saved.revisions(self.plan.spec))
        order, own = saved.settings["order"], plan.spec.order["order"]
        if order != own and order["kind"] == own["kind"]:
            logger.info(
                "the run goes on in version %d of its order, as the state was saved", order["version"]
            )
            plan = plan.with_keys(order=order)
        progress = resume(saved, plan.spec, plan.listings, self.share.rank, self.share.ranks, allow_changes)
        self.close()
        self._told.clear()
        if read_now and progress.position.row > 0:
            self._engine = Engine(plan, self.share, progress, self._told)
            progress.position = self._engine.first_position
        self.plan, self.progress = plan, progress

    def close(self) -> None:
        self._peeked = None
        if self._engine:
            self._engine.close()
            self._engine = None

    def stats(self) -> dict[str, Any]:
        if self._unpickled and self._unpickled[0] is self.progress.position:
            return self._unpickled[1]
        return report(self.plan, self.progress.position, self.progress)

    def __getstate__(self) -> dict[str, Any]:
        return {"plan": self.plan, "share": self.share, "state": self.save(), "stats": self.stats()}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        self.plan, self.share, self._engine = pickled["plan"], pickled["share"], None
        self._told = set()
        self.progress = resume(
            states.parse(pickled["state"]), self.plan.spec, {}, self.share.rank, self.share.ranks, False
        )
        self.progress.loaded_as_ended = False
        self._unpickled = self.progress.position, pickled["stats"]
