"""The report that `Loader.stats()` gives."""

from __future__ import annotations

import json
from typing import Any

from .. import _core
from ..state.progress import Progress
from .plan import Plan


def report(plan: Plan, position: _core.Position, progress: Progress | None = None) -> dict[str, Any]:
    return report_counts(plan, position, json.loads(position.source_counts()), progress)


def report_counts(
    plan: Plan, position: _core.Position, counts: list[dict[str, int]], progress: Progress | None = None
) -> dict[str, Any]:
    """`counts` has each source's, as the engine names them. `progress` tells of changes of recipe."""
    seq_len = plan.recipe.seq_len
    tokens = (progress.token_offset if progress else 0) + position.row * seq_len
    just_changed = progress is not None and progress.changed_at == position.row
    phase = plan.mixture.phase_at(tokens if just_changed else tokens - seq_len)
    run = {"phase": phase + 1} if plan.recipe.phases else {}
    if plan.recipe.phases or plan.recipe.max_tokens is not None:
        run["run_tokens"] = tokens
    unit = plan.recipe.share_unit
    # Shares count from the last change of recipe or phase, since the weights beside them do.
    given = [own[unit] - own[f"earlier_{unit}"] for own in counts]
    all_given = sum(given)
    counts = [{key: count for key, count in own.items() if not key.startswith("earlier_")} for own in counts]
    totals = {
        key: sum(source[key] for source in counts) for key in counts[0] if key not in ("passes", "rows")
    }
    return {
        "rows": position.row,
        "rows_filled": position.filler_rows,
        "rows_dropped": position.dropped_rows,
        **run,
        **totals,
        **({"classes": list(classes)} if (classes := plan.spec.derived.get("classes")) else {}),
        "sources": {
            source.name: {
                "weight": weight,
                "share": units / all_given if all_given else 0.0,
                **own,
            }
            for source, weight, own, units in zip(
                plan.sources, plan.mixture.shares(phase), counts, given, strict=True
            )
        },
    }
