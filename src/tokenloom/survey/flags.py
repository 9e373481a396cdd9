"""What in a forecast is likely a mistake."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from .._log import abbreviate
from ..loader.plan import Plan
from .course import Course

_MANY_EPOCHS = 4
_NEARLY = 0.99  # Sources that end this close together end together.


def find_flags(plan: Plan, course: Course, forecast: dict[str, Any]) -> list[dict[str, Any]]:
    """Each message follows the name of its source, and names no other."""
    numbers = {one.name: number for number, one in enumerate(plan.sources)}
    ends = _ends_of_passes(plan, course)
    last_source, early_end = _early_end(plan, course, ends)
    flags = []
    for name, own in forecast["sources"].items():
        if why := _why_never_drawn(plan, numbers.get(name), own):
            found = [("never_drawn", f"is never drawn: {why}")]
        else:
            found = list(
                _flags_of_drawn(plan, forecast, own, ends.get(numbers[name]), max(ends.values(), default=0))
            )
        if early_end and numbers.get(name) == last_source:
            found = [("runs_out", early_end), *(flag for flag in found if flag[0] != "runs_out")]
        flags += [{"source": name, "kind": kind, "message": message} for kind, message in found]
    return sorted(flags, key=lambda flag: ("never_drawn", "runs_out", "many_epochs").index(flag["kind"]))


def _why_never_drawn(plan: Plan, number: int | None, own: dict[str, Any]) -> str | None:
    if number is None:
        return "its weight is 0"
    if not any(weights[number] for weights in plan.mixture.weights):
        return "no mix gives it a share"
    if not own["documents"]:
        if own["tokens_error"] is None:
            return "its sample has no document to train on (--exact reads it all)"
        recipe = plan.recipe
        is_passed_over = recipe.is_indexed or (recipe.epochs and recipe.effective_stop == "each_once")
        return "it has no document to train on" + ", which stops the run with an error" * (not is_passed_over)
    # The streaming order draws whole documents.
    least = 0 if plan.recipe.is_indexed else 0.5 / own["documents"]
    return "the run ends before its turn" if own["epochs"] <= least and not own["capped_at"] else None


def _ends_of_passes(plan: Plan, course: Course) -> dict[int, int]:
    """Where `stop` makes a source wait or end the run, the row at which each does."""
    recipe = plan.recipe
    if recipe.has_mixture or not recipe.weighted or recipe.effective_stop == "all_exhausted":
        return {}
    passes = 1 if recipe.effective_stop == "each_once" else recipe.epochs
    rows = {number: passes and course.row_after(number, passes) for number in range(len(plan.sources))}
    never = course.end
    return {number: row or never + never // 50 + 1 for number, row in rows.items()}


def _early_end(plan: Plan, course: Course, ends: dict[int, int]) -> tuple[int | None, str | None]:
    """If the data ends the run short of its tokens or its phases: the source that does so, and its flag."""
    recipe, mixture = plan.recipe, plan.mixture
    limit, tokens = recipe.row_limit, course.end * recipe.seq_len
    phase = mixture.phase_at(tokens)
    if course.is_endless or course.end == limit:
        return None, None
    if limit is not None and (recipe.has_mixture or recipe.max_tokens is not None):
        goal = abbreviate(limit * recipe.seq_len)
    elif mixture.untils[phase] is not None:
        goal = "its last phase"
    else:
        return None, None
    drawn = [number for number, weight in enumerate(mixture.weights[phase]) if weight]
    drawn = [number for number in drawn if course.sizes[number].used.documents] or drawn
    if ends and recipe.effective_stop == "first_exhausted":
        source = min(drawn, key=ends.__getitem__)
    else:
        source = max(
            drawn, key=lambda n: course.row_after(n, recipe.epochs or math.inf) or course.row_after_last(n)
        )
    if not recipe.has_mixture:
        cause = f"since `epochs` is {recipe.epochs}"
    else:
        cause = f"since every source{f' of phase {phase + 1}' * bool(recipe.phases)} has had its max_epochs"
    return (
        source,
        f"runs out, which ends the run before {goal}: it stops at {abbreviate(tokens)} tokens, {cause}",
    )


def _flags_of_drawn(
    plan: Plan, forecast: dict[str, Any], own: dict[str, Any], end: int | None, last_end: int
) -> Iterator[tuple[str, str]]:
    recipe, total = plan.recipe, forecast["tokens"]
    if (capped_at := own["capped_at"]) is not None:
        if capped_at < total * (1 if forecast["rows"] == recipe.row_limit else _NEARLY):
            at_cap = f"at {abbreviate(capped_at)} tokens, after its max_epochs of {own['max_epochs']:g}"
            yield "runs_out", f"runs out {at_cap}, and leaves its share to others"
    elif end is not None and end < _NEARLY * last_end and end <= forecast["rows"]:
        result = "so the mix changes there" if recipe.effective_stop == "each_once" else "which ends the run"
        yield "runs_out", f"runs out at {abbreviate(end * recipe.seq_len)} tokens, {result}"
    if round(own["epochs"], 2) > _MANY_EPOCHS:
        within = f" in the first {abbreviate(total)} tokens" if forecast["endless"] else ""
        yield "many_epochs", f"passes {_MANY_EPOCHS} epochs: it is read {own['epochs']:,.2f} times{within}"
