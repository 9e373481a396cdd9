"""A run before it is run: what each phase draws from each source, and what looks wrong."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..loader.plan import Plan
from ..recipe.mixture import rows_until
from ..recipe.source import source_names
from .course import Course
from .flags import find_flags
from .session import Report

_TIMELINE_POINTS = 96


def forecast(plan: Plan, report: Report, exact: bool = False) -> dict[str, Any]:
    recipe, course = plan.recipe, Course(plan, report, exact)
    edges = [0, *(rows_until(until, recipe.seq_len) for until in plan.mixture.untils[:-1] if until)]
    end = course.end
    if course.is_endless:  # Far enough to show every phase and every source.
        end = max(course.rows_to_read(range(len(plan.sources))), edges[-1] + edges[-1] // 10 + 1)
    edges = [min(row, end) for row in edges] + [end]
    passes = course.passes_before(edges)
    used = np.array([size.used.tokens for size in course.sizes])
    drawn = {
        one.name: own for one, own in zip(plan.sources, _describe_sources(plan, course, end), strict=True)
    }
    unopened = {"tokens": None, "tokens_error": None, "documents": None, "drawn": 0, "epochs": 0.0}
    found = {
        "order": recipe.order.kind,
        "seq_len": recipe.seq_len,
        "endless": course.is_endless,
        "rows": end,
        "exact_rows": recipe.is_indexed or end == recipe.row_limit,
        "tokens": end * recipe.seq_len,
        "drawn": round(float(passes[:, -1] @ used)),
        "sources": {
            name: drawn.get(name)
            or {"group": source.group, **unopened, "max_epochs": None, "capped_at": None}
            for source, name in zip(recipe.sources, source_names(recipe.sources), strict=True)
        },
        "phases": list(_describe_phases(plan, edges, np.diff(passes), used)),
        "timeline": _timeline(plan, course, edges, used),
    }
    return {"flags": find_flags(plan, course, found), **found}


def _describe_sources(plan: Plan, course: Course, end: int) -> Iterator[dict[str, Any]]:
    for number, (one, passes) in enumerate(zip(plan.sources, course.passes_before(end), strict=True)):
        size = course.sizes[number]
        cap, last = one.source.max_epochs, course.row_after_last(number)
        yield {
            "group": one.source.group,
            "tokens": round(size.tokens),
            "tokens_error": round(size.error * size.tokens) if size.tokens or not size.error else None,
            "documents": round(size.used.documents),
            "drawn": round(passes * size.used.tokens),
            "epochs": float(passes) if size.used.tokens else 0.0,
            "max_epochs": cap,
            "capped_at": last * plan.recipe.seq_len if course.is_capped[number] and last <= end else None,
        }


def _describe_phases(
    plan: Plan, edges: list[int], passes: NDArray[np.float64], used: NDArray[np.float64]
) -> Iterator[dict[str, Any]]:
    for phase, (first, end) in enumerate(itertools.pairwise(edges)):
        drawn = passes[:, phase] * used
        columns = zip(plan.sources, plan.mixture.shares(phase), drawn.tolist(), passes[:, phase], strict=True)
        yield {
            "first_row": first,
            "rows": end - first,
            "until": end * plan.recipe.seq_len,
            "drawn": round(drawn.sum()),
            "sources": {
                one.name: {
                    "weight": weight,
                    "share": tokens / (drawn.sum() or 1),
                    "drawn": round(tokens),
                    "epochs": float(epochs) if tokens else 0.0,
                }
                for one, weight, tokens, epochs in columns
            },
        }


def _timeline(
    plan: Plan, course: Course, edges: list[int], used: NDArray[np.float64]
) -> list[dict[str, Any]]:
    """Each source's tokens up to some rows, between which the mix holds."""
    changes = course.rows[course.rows < edges[-1]]
    if len(changes) > _TIMELINE_POINTS:
        changes = np.linspace(0, edges[-1], _TIMELINE_POINTS)
    rows = sorted({*edges, *map(round, changes)} - {0})
    names = [one.name for one in plan.sources]
    tokens = course.passes_before(rows).T * used
    return [
        {"rows": row, "drawn": dict(zip(names, map(round, own), strict=True))}
        for row, own in zip(rows, tokens, strict=True)
    ]
