"""The report that `Loader.stats()` gives."""

from __future__ import annotations

import json
from typing import Any

from .. import _core
from .plan import Plan


def report(plan: Plan, position: _core.Position) -> dict[str, Any]:
    return report_counts(plan, position, json.loads(position.source_counts()))


def report_counts(plan: Plan, position: _core.Position, counts: list[dict[str, int]]) -> dict[str, Any]:
    """`counts` has each source's, as the engine names them."""
    unit = plan.recipe.share_unit
    # Shares count from the last change of recipe, since the weights beside them do.
    given = [own[unit] - own[f"earlier_{unit}"] for own in counts]
    all_given = sum(given)
    counts = [{key: count for key, count in own.items() if not key.startswith("earlier_")} for own in counts]
    totals = {
        key: sum(source[key] for source in counts) for key in counts[0] if key not in ("passes", "rows")
    }
    all_weights = sum(source.weight for source in plan.sources)
    return {
        "rows": position.row,
        "rows_filled": position.filler_rows,
        "rows_dropped": position.dropped_rows,
        **totals,
        "sources": {
            source.name: {
                "weight": source.weight / all_weights,
                "share": units / all_given if all_given else 0.0,
                **own,
            }
            for source, own, units in zip(plan.sources, counts, given, strict=True)
        },
    }
