"""Shows rows as the model gets them: their text, loss, boundaries and padding, and each piece's origin."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

from ..errors import RecipeError
from . import values
from .console import Console

if TYPE_CHECKING:
    from ..inspection.seeking import Job
    from ..recipe.recipe import Recipe

_DEFAULT_ROWS = 3
_STEP_FLAGS = ("batch_size", "dp_size", "accumulation", "dp_rank")


def configure(parser: argparse.ArgumentParser) -> None:
    index, count = values.whole_number(0), values.whole_number(1)
    parser.add_argument("recipe", metavar="RECIPE", help="a YAML or JSON file")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--row", type=index, metavar="K", help="the first row to show, from 0")
    start.add_argument("--step", type=count, metavar="S", help="show the rows of this training step, from 1")
    parser.add_argument(
        "--rows", type=count, metavar="N", help=f"how many (default: {_DEFAULT_ROWS}, or the whole step)"
    )
    parser.add_argument(
        "--state", metavar="FILE", help="start from a saved state, or a Trainer's checkpoint folder"
    )
    parser.add_argument("--allow-changes", action="store_true", help="accept a state from an earlier recipe")
    parser.add_argument(
        "--color", choices=("auto", "always", "never"), default="auto", help="default: on a terminal"
    )
    job = parser.add_argument_group("with --step")
    job.add_argument(
        "--batch-size", type=count, metavar="B", help="rows per batch on a rank (default: the recipe's)"
    )
    job.add_argument(
        "--dp-size", type=count, metavar="W", help="data-parallel ranks (default: the recipe's, or 1)"
    )
    job.add_argument("--accumulation", type=count, metavar="G", help="batches per step (default: 1)")
    job.add_argument("--dp-rank", type=index, metavar="R", help="show only this rank's rows")


def run(args: argparse.Namespace, console: Console) -> None:
    from ..inspection.recipes import load_recipe
    from ..inspection.rows import describe_rows
    from ..inspection.seeking import seek_row, seek_step
    from ..loader.stepper import Stepper
    from ..state.files import read_state_file

    recipe = load_recipe(args.recipe)
    job = _job(args, recipe)
    if args.allow_changes and args.state is None:
        raise RecipeError("--allow-changes needs --state")
    saved = None if args.state is None else read_state_file(args.state)
    stepper = Stepper.for_all_rows(recipe, 1)
    if saved:
        stepper.load(saved.states, args.allow_changes, read_now=recipe.lanes == 1)
        stepper.begin()
    report = partial(console.progress, "replaying")
    if job:
        stepper, first, count = seek_step(stepper, saved.step if saved else 0, args.step, job, report)
        shown = (
            count
            if args.rows is None
            else min(count, args.rows * (1 if args.dp_rank is None else job.dp_size))
        )
        rows = describe_rows(stepper, first, shown, report)
        rows = [{**row, "rank": (row["row"] - first) % job.dp_size} for row in rows]
        rows = [row for row in rows if args.dp_rank in (None, row["rank"])]
        heading = [
            f"step {args.step} is rows {first} to {first + count - 1}, with batch size {job.batch_size}, "
            f"dp_size {job.dp_size} and accumulation {job.accumulation}"
        ]
    else:
        first = stepper.progress.position.row if args.row is None else args.row
        stepper = seek_row(stepper, first, report)
        rows, heading = describe_rows(stepper, first, args.rows or _DEFAULT_ROWS, report), []
        if not rows:
            there_are = stepper.progress.position.row if recipe.lanes == 1 else stepper.row_limit
            raise RecipeError(f"there is no row {first}: the run has {there_are:,}, from 0")
    if round := stepper.progress.round:
        heading.append(f"these rows are from iteration {round + 1} over the loader, which has its own order")
    console.result({"round": round, "rows": rows}, _text(heading, rows, recipe, args.color))


def _job(args: argparse.Namespace, recipe: Recipe) -> Job | None:
    from ..inspection.seeking import Job

    if args.step is None:
        if given := [name for name in _STEP_FLAGS if getattr(args, name) is not None]:
            raise RecipeError(f"--{given[0].replace('_', '-')} needs --step: a row is the same in every job")
        return None
    dp_size = args.dp_size or (recipe.dp_size if isinstance(recipe.dp_size, int) else None)
    if dp_size is None and recipe.dp_rank is not None:
        raise RecipeError("--step needs --dp-size, since the recipe leaves the number of ranks to the job")
    job = Job(args.batch_size or recipe.batch_size, dp_size or 1, args.accumulation or 1)
    if args.dp_rank is not None and args.dp_rank >= job.dp_size:
        raise RecipeError(f"--dp-rank must be below --dp-size, which is {job.dp_size}")
    return job


def _text(heading: list[str], rows: list[dict[str, Any]], recipe: Recipe, color: str) -> str:
    from ..inspection.row_text import Terminal

    is_terminal = sys.stdout.isatty()
    wanted = is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    terminal = Terminal(
        colour=wanted if color == "auto" else color == "always",
        columns=shutil.get_terminal_size().columns if is_terminal else None,
        shows_ids=recipe.document_ids or recipe.exclude is not None,
    )
    body = terminal.render(rows, recipe.boundaries) or "this rank has only filler in this step"
    return "\n\n".join(filter(None, ["\n".join(heading), body]))
